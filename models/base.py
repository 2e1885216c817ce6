"""What the engine asks of a model family.

A ``Model`` holds shared weights. A ``Narrator`` holds what one utterance carries from segment to
segment, and a ``Generation`` is the model's work on one segment. Unless a method says otherwise,
only the engine's thread calls it. The text side of a family is in ``description.py``.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..codecs.decoder import Decoder, Frames, Samples
from ..codecs.effects import Effect
from .description import Description, ModelOptions, Reference, Voice

if TYPE_CHECKING:
    from .origin import Origin


class Cloner(ABC):
    """Turns a clip into the codes that a model is prompted with."""

    sample_rate: int
    recipe: str  # names the codec and the preparation: equal recipes give equal codes
    needs_transcript = False  # the model was never trained on a clip without its words

    @abstractmethod
    def encode(self, samples: Samples, transcript: str | None) -> NDArray[np.int64]:
        """Map mono float32 samples to int64 [frames, codebooks]. Any thread may call this."""

    def features(self, samples: Samples) -> dict[str, NDArray[np.float32]]:
        """What the model takes from a clip besides its codes. Any thread may call this."""
        return {}


class Generation:
    """One segment being generated. ``Model.step`` fills it in and the engine empties it."""

    def __init__(self) -> None:
        # New frames that the engine has not collected yet.
        self.frames: list[Frames] = []
        # Frames that the decoder takes to come before these, such as a clone's reference. They are
        # set by ``Narrator.begin``, and are not heard.
        self.primer: Frames | None = None
        # What the decoded samples go through, in order. They are set no later than the first
        # frames, and from then on belong to the stream, which outlasts the generation.
        self.effects: list[Effect] = []
        # Seconds of audio that its listener has in hand, as the engine last saw. The more there
        # is, the longer frames may be held back, to be handed over in blocks.
        self.lead = 0.0
        self.finished = False
        # A frame cap ended the segment, not the model.
        self.truncated = False
        # A fault of this generation alone; the rest of its batch is unharmed.
        self.error: Exception | None = None
        # For each word of ``spoken.split()``: its first frame, those at which its phonemes meet if
        # they were asked for, and its end. A model that knows them sets them by its first frames.
        self.word_frames: Sequence[tuple[int, ...]] | None = None
        # What the latest step's time counts as, if the ``Description`` lists stages.
        self.stage: str | None = None

    def foresee(self, prompt: Any) -> None:
        """Its narrator's next ``begin`` will have this prompt. Be quick: it may be told again."""

    @property
    def awaits_text(self) -> bool:
        """Whether it has given every frame that its text so far allows. It then gets no step."""
        return False

    def wind_up(self) -> None:
        """An effect has cut the segment short, so further frames will not be heard."""

    @property
    def may_retry(self) -> bool:
        """Whether its samples may still prove to hold no speech. The next segment waits to know."""
        return False

    def retry(self) -> "Generation | None":
        """All of it has been decoded. If that held no speech, return another try at the segment."""
        return None

    def close(self) -> None:
        """Free what generation holds, finished or not."""


PromptT_contra = TypeVar("PromptT_contra", contravariant=True)


class Narrator(ABC, Generic[PromptT_contra]):
    """One utterance's state. It has at most one unfinished generation at a time."""

    # It remembers the voice that it has made, so it is kept when the text changes speed, language
    # or emotion, which must then reach it through its prompts. Any other is replaced.
    holds_voice: ClassVar[bool] = False

    @abstractmethod
    def begin(self, prompt: PromptT_contra) -> Generation:
        """Start the next segment from what the family's ``Prompter`` made of it. Be quick."""

    def extend(self, generation: Any, prompt: PromptT_contra) -> None:
        """The latest generation, finished or not, has a later ``Prompter.prompt_so_far``."""
        raise NotImplementedError

    def close(self) -> None:
        """Free what the utterance holds."""


class Progress(NamedTuple):
    """What one pass did."""

    # Those that it advanced.
    ran: Sequence[Generation]
    # The work, in frames, whether or not they can be collected yet.
    frames: float
    # It could have held no more, so its time shows what the device can carry.
    full: bool
    # The part of the model's cache that one generation needs, on average.
    memory: float = 0.0


class Cadence(Enum):
    """How a model's work becomes audio. It is all that the scheduler is told of a family."""

    # A step gives each of its generations a frame, so it must be quicker than a frame is played.
    FRAME = auto()
    # Steps work on a segment for a while, and then give many frames at once.
    SEGMENT = auto()
    # Likewise, and the decoder too does all of a segment's work before it gives a sample.
    WHOLE = auto()


OptionsT = TypeVar("OptionsT", bound=ModelOptions)
GenerationT = TypeVar("GenerationT", bound=Generation)


class Model(ABC, Generic[OptionsT, GenerationT]):
    """A loaded model."""

    description: Description
    decoder: Decoder[Any]
    cloner: Cloner | None = None
    cadence = Cadence.SEGMENT
    # Legato sets this on a model that it has loaded from a source.
    origin: "Origin | None" = None

    @abstractmethod
    def open(self, voice: Voice | Reference, options: OptionsT, seed: int) -> Narrator[Any]:
        """Start an utterance. Equal arguments and prompts give equal frames."""

    @abstractmethod
    def step(self, generations: Sequence[GenerationT], most: int | None = None) -> Progress:
        """Run one short pass for unfinished generations, given most urgent first.

        The model serves as many as one pass holds, and no more than ``most``. The others wait
        their turn, but a generation that is left out of a call is paused, perhaps for long.
        """

    def warm_up(self) -> None:
        """Compile and capture whatever the first request would otherwise wait for."""
