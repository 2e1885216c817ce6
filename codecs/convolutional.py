"""The two ways to stream a stack of convolutions, each giving the one-shot decode.

``window`` keeps only frames, and recomputes the context of each chunk, trimmed at every layer.
``ring`` keeps each layer's recent output in a ring buffer, and computes nothing twice.
Attention reaches too far back to recompute, so a stack that has any keeps a ring either way.
"""

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, get_args
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import LRUCache

from ..errors import BadInputError, BadOptionError
from ..runtime.devices.placement import is_cpu
from ..runtime.networks.layers import Layer
from ..runtime.networks.program import Program
from .backends.base import ChunkRequest, Ring
from .backends.choice import choose_backend
from .decoder import Decoder, DecoderKind, Frames, Pending, Samples, Stream
from .geometry import OPEN_ENDED, Geometry

if TYPE_CHECKING:
    import torch

HISTORY_FRAMES = 32
# A pass is as long as keeps its widest layer near this size, which bounds memory and latency.
_PASS_BYTES = 4 << 20
_MOST_PASS_FRAMES = 256
# In 16 bits a GPU is so quick that shorter passes would leave it waiting for the host.
_FEWEST_HALF_FRAMES = 16
# For the rings of the latest primers, from which their next streams are copied.
_PRIMED_BYTES = 128 << 20
# For the rings of streams with attention, unless a model has planned their memory.
_STREAMS_BYTES = 512 << 20


class ConvDecoder(Decoder["ConvStream"]):
    """Frames are float ``[frames, channels]``, or integer ``[frames, codebooks]`` for a lookup.

    ``half`` lets a GPU keep its numbers in 16 bits, for a model that is loaded in 16 bits itself.
    ``streams_bytes`` bounds the rings that streams with attention hold between their chunks.
    """

    def __init__(
        self,
        stack: Sequence[Layer],
        *,
        device: "torch.device | str" = "cpu",
        fused: bool = True,
        half: bool = False,
        streams_bytes: int | None = None,
        pass_frames: int | None = None,
    ) -> None:
        program = Program(stack)
        geometry = Geometry(program)
        if program.attends and geometry.reach.before:
            raise ValueError("a stack with attention must be causal")
        widest = max(4 * rate * program.channels(node) for node, rate in enumerate(program.rates))
        fewest = _FEWEST_HALF_FRAMES if half and not is_cpu(device) else 1
        pass_frames = pass_frames or min(max(_PASS_BYTES // widest, fewest), _MOST_PASS_FRAMES)
        self.device = str(device)
        self.hop = program.hop
        self.reach = geometry.reach
        self.history = max(HISTORY_FRAMES, -(-self.reach.after // self.hop))
        self.flops_per_frame = program.flops_per_frame
        self.max_chunk = pass_frames * self.hop
        self.backend = choose_backend(
            program, geometry, pass_frames, self.device, fused=fused, half=half
        )
        self.kernel, self.exact = self.backend.name, self.backend.exact
        self.attends = program.attends
        # What a stream with a ring holds on the device.
        self.ring_bytes = self.backend.number_bytes * self.backend.ring_size
        most_primed = max(_PRIMED_BYTES // max(self.ring_bytes, 1), 1)
        self._primed: LRUCache[tuple[int, bytes], Ring] = LRUCache(most_primed)
        self._most_holders = max((streams_bytes or _STREAMS_BYTES) // max(self.ring_bytes, 1), 1)
        # The streams that hold attention's ring, from the one that has waited longest.
        self._holders: WeakKeyDictionary[ConvStream, None] = WeakKeyDictionary()
        self._speakers = program.speakers
        lookup = program.lookup
        self._width = len(lookup.tables) if lookup else program.input_width
        # Kept as an array, since a tensor's shape and a plain number are both slow to ask for.
        self._entries = np.array(lookup.tables.shape[1], np.uint64) if lookup else None
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lock": None, "_holders": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock(), _holders=WeakKeyDictionary())

    def stream(self, kind: DecoderKind = "window", *, speaker: int = 0) -> "ConvStream":
        if kind not in get_args(DecoderKind):
            raise BadOptionError("decoder", f'must be "window" or "ring", not {kind!r}')
        if not 0 <= speaker < self._speakers:
            raise BadOptionError("speaker", f"must be from 0 to {self._speakers - 1}")
        # Attention's ring is large, so it is not made until the stream is first decoded.
        has_ring = kind == "ring" and not self.attends
        return ConvStream(self, speaker, self.backend.new_ring() if has_ring else None)

    def final(self, frames: int) -> int:
        return max(frames * self.hop - self.reach.before, 0)

    def submit(self, chunks: Sequence[tuple["ConvStream", int]]) -> Pending:
        planned = [stream.next_chunk(samples) for stream, samples in chunks]
        try:
            pending = self.run(planned)
        except BaseException:
            for stream, _ in chunks:
                stream.drop_ring()
            raise
        for stream, samples in chunks:
            stream.advance(samples)
        return pending

    def run(self, chunks: Sequence[ChunkRequest]) -> Pending:
        with self._lock:
            return self.backend.run(chunks)

    def ring_at(self, position: int, frames: Frames, offset: int, speaker: int) -> Ring:
        """The ring of a stream that has reached that sample, from its frames since ``offset``.

        Only the rows that later samples depend on are computed, so the costly layers after the
        last attention run for a few frames, however many there are.
        """
        ring = self.backend.new_ring()
        for first in range(offset * self.hop, position, self.max_chunk):
            stop = min(first + self.max_chunk, position)
            stream = frames, offset, OPEN_ENDED, speaker, ring, bytearray(1)
            self.run([ChunkRequest(first, stop, *stream, position)])
        return ring

    def note_use(self, stream: "ConvStream") -> None:
        """Callers who stop reading must not fill the memory, so the idlest lose their rings."""
        with self._lock:
            self._holders.pop(stream, None)
            self._holders[stream] = None
            if len(self._holders) > self._most_holders:
                idlest = next(iter(self._holders))
                del self._holders[idlest]
                idlest.drop_ring()

    def primed(self, frames: Frames, speaker: int) -> Ring:
        """The ring after a stream's first frames. It is shared, so a stream must take a copy."""
        key = speaker, frames.tobytes()
        with self._lock:
            ring = self._primed.get(key)
        if ring is None:
            ring = self.ring_at(len(frames) * self.hop, frames, 0, speaker)
            with self._lock:
                self._primed[key] = ring
        return ring

    def warm_up(self) -> None:
        with self._lock:
            self.backend.warm_up()
        stream = self.stream()
        frames = HISTORY_FRAMES + 2 * (self.max_chunk + self.reach.before) // self.hop
        stream.feed(self.blank(frames))
        stream.finish()

    def blank(self, frames: int) -> Frames:
        """That many frames of zeros, in the form that streams hold."""
        return np.zeros((frames, self._width), np.float32 if self._entries is None else np.int64)

    def checked(self, frames: Frames) -> Frames:
        """The frames in the form that streams hold, or an error that says what is wrong."""
        width, entries = self._width, self._entries
        if frames.ndim != 2 or frames.shape[1] != width:
            raise BadInputError(f"frames must be [frames, {width}], not {list(frames.shape)}")
        if entries is None:
            return frames.astype(np.float32, copy=False)
        if frames.dtype.kind not in "iub":
            raise BadInputError(f"codes must be integers, not {frames.dtype}")
        codes = frames.astype(np.int64, copy=False)
        # Seen as unsigned, a negative code is a huge one.
        if np.count_nonzero(outside := codes.view(np.uint64) >= entries):
            frame, codebook = np.argwhere(outside)[0]
            raise BadInputError(
                f"code {codes[frame, codebook]} in codebook {codebook} is out of range: "
                f"codes must be from 0 to {entries - 1}"
            )
        return codes


class ConvStream(Stream):
    """One clip being decoded. It holds the frames still to decode, and a few before them."""

    def __init__(self, decoder: ConvDecoder, speaker: int, ring: Ring | None) -> None:
        self._decoder = decoder
        self._speaker = speaker
        self._ring = ring
        self._frames = decoder.blank(0)
        self._offset = 0
        self._position = 0
        self._final = 0
        self._ended = False
        self._abandoned = bytearray(1)

    @property
    def held_frames(self) -> int:
        return len(self._frames)

    @property
    def ready(self) -> int:
        return self._final - self._position if self._final > self._position else 0

    @property
    def drained(self) -> bool:
        return self._ended and not self.ready

    def prime(self, frames: Frames) -> None:
        if self._offset or len(self._frames):
            raise BadInputError("a stream can only be primed before it has been given frames")
        self.feed(frames)
        decoder, self._ring = self._decoder, None
        if decoder.attends:
            self._ring = decoder.backend.new_ring(decoder.primed(self._frames, self._speaker))
            decoder.note_use(self)
        self.advance(len(frames) * decoder.hop)

    def feed(self, frames: Frames) -> None:
        if self._ended:
            raise BadInputError("this stream has finished: open a new one for more frames")
        self._frames = np.concatenate([self._frames, self._decoder.checked(frames)])
        self._final = self._decoder.final(self._offset + len(self._frames))

    def end(self) -> None:
        self._ended = True
        self._final = (self._offset + len(self._frames)) * self._decoder.hop

    def abandon(self) -> None:
        self._abandoned[0] = 1

    def next_chunk(self, samples: int) -> ChunkRequest:
        if not 0 < samples <= self._decoder.max_chunk or samples > self._final - self._position:
            raise ValueError(
                f"cannot decode {samples} samples in one pass when {self.ready} are ready"
            )
        length = self._offset + len(self._frames) if self._ended else OPEN_ENDED
        first, stop = self._position, self._position + samples
        decoder, ring = self._decoder, self._ring  # Another thread may drop it meanwhile.
        if decoder.attends:
            if ring is None:
                self._ring = ring = decoder.ring_at(
                    first, self._frames, self._offset, self._speaker
                )
            decoder.note_use(self)
        return ChunkRequest(
            first,
            stop,
            self._frames,
            self._offset,
            length,
            self._speaker,
            ring,
            self._abandoned,
            0,
        )

    def advance(self, samples: int) -> None:
        self._position += samples
        keep_from = max(self._position // self._decoder.hop - self._decoder.history, 0)
        self._frames = self._frames[keep_from - self._offset :]
        self._offset = keep_from

    def drop_ring(self) -> None:
        """For a ring that is half-written or long unused. The held frames give the same samples.

        The stream goes on as a window, or with attention makes its ring again.
        """
        self._ring = None

    def drain(self) -> Samples:
        samples = np.empty(self.ready, np.float32)
        for first in range(0, len(samples), self._decoder.max_chunk):
            piece = samples[first : first + self._decoder.max_chunk]
            piece[:] = self._decoder.submit([(self, len(piece))]).result()[0]
        return samples
