"""What the engine asks of a decoder: frames in, and the samples of a one-shot decode out.

Both are NumPy arrays, so that nothing above a decoder depends on what does its arithmetic.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, Literal, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

DecoderKind: TypeAlias = Literal["window", "ring"]
# [frames, channels] of floats, or [frames, codebooks] of integers.
Frames: TypeAlias = NDArray[Any]
Samples: TypeAlias = NDArray[np.float32]


class Pending(Protocol):
    """A batch of chunks that may still be running."""

    def done(self) -> bool: ...

    def result(self) -> list[Samples]:
        """Wait, then give each chunk's samples."""


class Finished(NamedTuple):
    """A batch that was decoded as soon as it was submitted."""

    samples: list[Samples]

    def done(self) -> bool:
        return True

    def result(self) -> list[Samples]:
        return self.samples


class Stream(ABC):
    """One segment being decoded."""

    @property
    @abstractmethod
    def ready(self) -> int:
        """How many undecoded samples no later frame can change."""

    @property
    def owed(self) -> int:
        """How many samples must be asked for before any comes, since all the work is first."""
        return 0

    def prime(self, frames: Frames) -> None:
        """Begin after these frames, whose samples are not wanted. It comes before any ``feed``."""
        raise NotImplementedError("this decoder cannot begin after other frames")

    @abstractmethod
    def feed(self, frames: Frames) -> None:
        """Add frames without decoding anything."""

    @abstractmethod
    def end(self) -> None:
        """No more frames will come, so all samples are final."""

    def abandon(self) -> None:  # noqa: B027
        """Let a decode under way stop early; from here on samples may be zeros. Any thread may."""

    @abstractmethod
    def drain(self) -> Samples:
        """Decode all that is ready."""

    def push(self, frames: Frames) -> Samples:
        """Add frames and return the samples that are now final, which may be none."""
        self.feed(frames)
        return self.drain()

    def finish(self) -> Samples:
        """End the stream and return the rest of its samples."""
        self.end()
        return self.drain()


StreamT = TypeVar("StreamT", bound=Stream)


class Decoder(ABC, Generic[StreamT]):
    """Weights that are ready on a device, and shared by any number of streams and threads."""

    # As ``--device`` names it.
    device = "cpu"
    # Samples in a frame, and the most in one chunk.
    hop: int
    max_chunk: int
    # What does the arithmetic, and whether any chunking gives it identical bits.
    kernel: str
    exact: bool

    @abstractmethod
    def stream(self, kind: DecoderKind = "window", *, speaker: int = 0) -> StreamT: ...

    @abstractmethod
    def final(self, frames: int) -> int:
        """The samples that so many frames settle, if more may follow.

        It is 0 for a decoder that needs a whole segment.
        """

    @abstractmethod
    def submit(self, chunks: Sequence[tuple[StreamT, int]]) -> Pending:
        """Start a short pass towards so many samples of each stream, as one batch.

        A chunk may be shorter, or empty if its pass only prepared for them. If this raises, no
        stream has moved on.
        """

    def decode(self, frames: Frames, *, speaker: int = 0) -> Samples:
        """Decode a whole clip."""
        stream = self.stream("ring", speaker=speaker)
        stream.feed(frames)
        return stream.finish()

    def warm_up(self) -> None:
        """Compile and allocate whatever the first chunk would otherwise wait for."""
