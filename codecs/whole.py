"""The decoder for a network that needs a whole segment before it can give a sample."""

from collections.abc import Sequence

import numpy as np

from ..runtime.networks.whole.runner import Run, Runner
from .decoder import Decoder, DecoderKind, Frames, Pending, Samples, Stream


class WholeStream(Stream):
    """Its first chunks are empty: each pays for as much of the work as its samples stand for."""

    def __init__(self, decoder: "WholeDecoder") -> None:
        self._decoder = decoder
        self._fed: list[Frames] = []
        self._ended = self._abandoned = False
        self._length = self._paid = self._given = 0
        self._samples: Samples | None = None
        self.run: Run | None = None

    @property
    def ready(self) -> int:
        return self._length - self._given if self._ended else 0

    @property
    def owed(self) -> int:
        return max(self.ready - self._paid, 1) if self.ready and self._samples is None else 0

    def feed(self, frames: Frames) -> None:
        if self._ended:
            raise ValueError("the stream has ended")
        if frames.shape[1:] != (self._decoder.width,):
            raise ValueError(f"expected frames of {self._decoder.width}, not {list(frames.shape)}")
        self._fed.append(frames)
        self._length += len(frames) * self._decoder.hop

    def end(self) -> None:
        self._ended = True

    def abandon(self) -> None:
        self._abandoned = True

    def drain(self) -> Samples:
        chunks = [np.empty(0, np.float32)]
        while self.ready:
            chunks += self._decoder.submit([(self, self.ready)]).result()
        return np.concatenate(chunks)

    @property
    def is_wanted(self) -> bool:
        """Whether it has work to be done, and someone to do it for."""
        return bool(self.owed) and not self._abandoned

    def frames(self) -> Frames:
        return np.concatenate(self._fed) if len(self._fed) > 1 else self._fed[0]

    def pay(self, samples: int) -> float:
        """Count a chunk towards the work, and return the share of it that should now be done."""
        self._paid += samples
        return self._paid / self._length

    def settle(self, samples: Samples) -> None:
        self._samples, self._fed, self.run = samples, [], None

    def take(self, count: int) -> Samples:
        if self._samples is None and self._abandoned:
            self.settle(np.zeros(self.ready, np.float32))
        if self._samples is None:
            return np.empty(0, np.float32)
        taken = self._samples[self._given : self._given + min(count, self._decoder.max_chunk)]
        self._given += len(taken)
        return taken


class _Chunks(Pending):
    def __init__(
        self, chunks: Sequence[tuple[WholeStream, int]], run: Run | None, batch: list[WholeStream]
    ) -> None:
        self._chunks = chunks
        self._run = run
        self._batch = batch

    def done(self) -> bool:
        return not self._run or self._run.done()

    def result(self) -> list[Samples]:
        if self._run and self._run.finished:
            for stream, rows in zip(self._batch, self._run.result(), strict=True):
                stream.settle(rows.reshape(-1))
        return [stream.take(count) for stream, count in self._chunks]


class WholeDecoder(Decoder[WholeStream]):
    """Both kinds of stream are the same here, and a voice comes in its frames."""

    def __init__(self, runner: Runner, *, width: int, hop: int, max_chunk: int) -> None:
        self.device, self.kernel = str(runner.kernels.device), runner.kernels.name
        self.exact = runner.kernels.exact
        self.width, self.hop, self.max_chunk = width, hop, max_chunk
        self._runner = runner

    def stream(self, kind: DecoderKind = "window", *, speaker: int = 0) -> WholeStream:
        return WholeStream(self)

    def final(self, frames: int) -> int:
        return 0

    def submit(self, chunks: Sequence[tuple[WholeStream, int]]) -> Pending:
        """Work for as many streams as one run holds. The others give only what they have."""
        waiting = [(stream, count) for stream, count in chunks if stream.is_wanted]
        if not waiting:
            return _Chunks(chunks, None, [])
        chosen = self._runner.choose([stream.ready // self.hop for stream, _ in waiting])
        batch, (first, count) = [waiting[n][0] for n in chosen], waiting[0]
        run = first.run or self._runner.start([stream.frames() for stream in batch])
        # One that fails cannot go on, and a finished one may hold others' samples.
        first.run = None
        run.advance(first.pay(count) * run.work)
        if not run.finished:
            first.run = run
        return _Chunks(chunks, run, batch)

    def warm_up(self) -> None:
        self._runner.warm_up()
