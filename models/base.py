"""What the engine asks of a model family.

A ``Model`` holds shared weights. A ``Speaker`` holds what one utterance carries from segment to
segment, and a ``Take`` is one segment being generated. Unless a method says otherwise, only the
engine's thread calls it.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, NamedTuple, TypeVar

import torch
from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor

from ..codecs.decoder import Decoder


@dataclass(frozen=True, slots=True)
class Placement:
    """Where a model runs. ``dtype`` is the generator's; ``None`` leaves it to the family."""

    device: torch.device
    dtype: torch.dtype | None = None


@dataclass(frozen=True, slots=True)
class Voice:
    """A voice that comes with a model."""

    id: str
    name: str
    language: str | None = None  # such as "en-US"; None if the model speaks many
    speaker: int = 0  # the row of the decoder's per-speaker biases


@dataclass(frozen=True, slots=True, eq=False)
class Reference:
    """A cloned voice, as one model's ``Cloner`` encoded it."""

    key: str  # changes whenever the content does, so caches may be keyed by it
    codes: Tensor  # int64 [frames, codebooks], on the CPU
    transcript: str | None
    rms: float  # of the clip as it was given


class Cloner(ABC):
    """Turns a clip into the codes that a model is prompted with."""

    sample_rate: int
    recipe: str  # names the codec and the preparation: equal recipes give equal codes

    @abstractmethod
    def encode(self, samples: Tensor, transcript: str | None) -> Tensor:
        """Map mono float32 samples to int64 [frames, codebooks]. Any thread may call this."""


class ModelOptions(BaseModel):
    """The options every family takes. A family subclasses this to add its own."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    speed: float = Field(default=1.0, ge=0.25, le=4.0)
    seed: int | None = Field(default=None, ge=0, lt=2**63)
    # Off, text is neither reworded by the session nor respelled by the model.
    normalize: bool = True


class Take:
    """One segment being generated. ``Model.step`` fills it in and the engine empties it."""

    def __init__(self) -> None:
        # New frames, time-major and on the CPU, that the engine has not collected yet.
        self.frames: list[Tensor] = []
        self.finished = False
        # A frame cap ended the segment, not the model.
        self.truncated = False
        # A fault of this take alone; the rest of its batch is unharmed.
        self.error: Exception | None = None
        # First and past-the-last frame of each word of ``spoken.split()``. A model that knows
        # them sets them no later than its first frames.
        self.word_frames: Sequence[tuple[int, int]] | None = None

    def shape(self, samples: Tensor, *, last: bool) -> Tensor:
        """Apply the family's gain, fades or trimming, the same way however audio is chunked."""
        return samples

    def close(self) -> None:
        """Free what generation holds, finished or not. ``shape`` still works afterwards."""


class Speaker(ABC):
    """One utterance's state. It has at most one unfinished take at a time."""

    @abstractmethod
    def begin(self, spoken: str) -> Take:
        """Run the text front end on the next segment."""

    def close(self) -> None:  # noqa: B027
        """Free what the utterance holds."""


class Progress(NamedTuple):
    """What one pass did."""

    takes: int
    # The work, in frames, whether or not they can be collected yet.
    frames: float
    # It could have held no more, so its time shows what the device can carry.
    full: bool


OptionsT = TypeVar("OptionsT", bound=ModelOptions)
TakeT = TypeVar("TakeT", bound=Take)


class Model(ABC, Generic[OptionsT, TakeT]):
    """A loaded model. Its first voice is its default."""

    family: ClassVar[str]
    options: type[OptionsT]
    name: str
    sample_rate: int
    decoder: Decoder
    voices: Sequence[Voice]
    cloner: Cloner | None = None
    # Control tags that pass through text clean-up untouched.
    tags: re.Pattern[str] | None = None
    # Seconds of silence that the session puts between sentences.
    pause: float = 0.0
    # The longest segment, and the longest first segment, in characters.
    segment_chars: int = 300
    first_segment_chars: int = 300
    # A step gives each of its takes one frame, so it has to be quicker than a frame is played.
    by_frame: ClassVar[bool] = False

    @abstractmethod
    def open(self, voice: Voice | Reference, options: OptionsT, seed: int) -> Speaker:
        """Start an utterance. Equal arguments and text give equal frames."""

    @abstractmethod
    def step(self, takes: Sequence[TakeT], most: int | None = None) -> Progress:
        """Run one short pass for unfinished takes, given most urgent first.

        The model serves as many as one pass holds, and no more than ``most``. The others wait
        their turn, but a take that is left out of a call is paused, perhaps for long.
        """

    def warm_up(self) -> None:
        """Compile and capture whatever the first request would otherwise wait for."""
