"""All that a front end and the engine say to each other.

A front end numbers its utterances and its errands. A model is named by the number in its
description. That holds for as long as the model is loaded, and may then go to another.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

from ..codecs.decoder import DecoderKind
from ..errors import LegatoError
from ..models.description import ModelOptions, Reference, Voice

if TYPE_CHECKING:
    from .voices.file import VoiceFile

# Models' numbers are below this.
MOST_MODELS = 256


class Recorded(NamedTuple):
    """A segment's frames, and any that the decoder took to come before them, such as a clip's."""

    frames: NDArray[Any]
    primer: NDArray[Any] | None = None


# From a front end.


class Open(NamedTuple):
    """Comes with an utterance's first ``Speak``, so one with nothing to say costs nothing."""

    utterance: int
    model: int
    voice: Voice | Reference
    options: ModelOptions
    # The caller's, or one that was drawn for this utterance.
    seed: int
    decoder: DecoderKind
    # Seconds that the front end gathers before it sends any, if the caller has fixed that.
    chunk: float
    # Whether each segment's frames are wanted too.
    record: bool
    # Seconds by which it goes before other newcomers, so that no team waits for another's burst.
    head_start: float = 0.0


class Voicing(NamedTuple):
    """Who speaks and how, where the text has changed what ``Open`` gave."""

    model: int
    voice: Voice | Reference
    options: ModelOptions


class Speak(NamedTuple):
    """The next segment, as the model's prompter made it."""

    utterance: int
    prompt: Any
    # The seconds that it will last, judged by its text, and those of the silence before it.
    length: float
    pause: float
    # The seconds of the model's audio that are heard in one.
    haste: float
    # Given only where it changes, and it holds from here on.
    voicing: Voicing | None = None


class Extend(NamedTuple):
    """More has come of the latest segment's text. These take the place of its ``Speak``'s."""

    utterance: int
    prompt: Any
    length: float


class Expect(NamedTuple):
    """Whether the text of another segment is on its way. It is told only to a model that holds."""

    utterance: int
    more: bool


class Credit(NamedTuple):
    """So many more samples may be sent. The engine decodes nothing for a stream with none."""

    utterance: int
    samples: int


class Close(NamedTuple):
    """The utterance is over or cancelled: free all that it holds."""

    utterance: int


class Keep(NamedTuple):
    """All the models that this front end may still name. It is sent when they change."""

    models: frozenset[int]


class AddVoice(NamedTuple):
    """Encode a recording for every model that clones, and store it. Gives a ``StoredVoice``."""

    recorded: "VoiceFile"
    # Whose it is to be, and how many voices that team may have.
    team: str | None = None
    most: int | None = None


class PrepareVoice(NamedTuple):
    """Make what a stored voice lacks for a model. Gives a ``Reference``."""

    voice: str
    model: int
    # Whether a transcript is to be made too, if the model needs one.
    transcribe: bool = True
    team: str | None = None


class EncodeVoice(NamedTuple):
    """Encode a recording for one model, and store nothing. Gives a ``Reference``."""

    recorded: "VoiceFile"
    model: int


class DecodeThreeWays(NamedTuple):
    """Decode segments' frames for the page's comparison. Gives ``Decodes``."""

    model: int
    speaker: int
    decoder: DecoderKind
    segments: Sequence[Recorded]


class IssueTicket(NamedTuple):
    """Make a ticket good for one use."""

    ticket: bytes
    team: str | None


class RedeemTicket(NamedTuple):
    """Use a ticket up. Gives whether it was still good."""

    ticket: bytes
    team: str | None


# Work for the engine's process, which is done beside the engine and outside its rounds.
Errand: TypeAlias = (
    AddVoice | PrepareVoice | EncodeVoice | DecodeThreeWays | IssueTicket | RedeemTicket
)


class Reload(NamedTuple):
    """Have the server read its settings again. Gives its report."""


class Ask(NamedTuple):
    number: int
    errand: Errand | Reload


class Withdraw(NamedTuple):
    """Nobody waits for that errand any more."""

    number: int


# From the engine.


class SegmentEnd(NamedTuple):
    """How a segment went. Times are in seconds, and a batch counts in full for all in it."""

    truncated: bool
    queue: float
    generate: float
    decode: float
    # If it was asked for.
    recorded: Recorded | None
    # The family's own names for the parts of these.
    stages: Mapping[str, float]
    # When its generation and its decoding began, by ``time.perf_counter``.
    generating_at: float
    decoding_at: float


class Decoded(NamedTuple):
    """The next float32 samples of an utterance's earliest unfinished segment.

    With no samples and no ``ending``, it says that the pause before the segment may be played.
    """

    utterance: int
    samples: NDArray[Any]
    # With a segment's first samples, from a model that knows them: each spoken word's frames.
    word_frames: Sequence[tuple[int, ...]] | None
    # A listener with no buffer had run dry.
    late: bool
    ending: SegmentEnd | None


class Fault(NamedTuple):
    """What a caller is told, and what the log is told, which quotes no text."""

    error: LegatoError
    trace: str | None = None


class Failed(NamedTuple):
    """Nothing more will come for this utterance."""

    utterance: int
    fault: Fault


class Capacity(NamedTuple):
    """What one model can carry. Front ends admit by it, and ask the engine nothing."""

    # The part of the engine that one listener needs.
    share: float
    # How many utterances, over all front ends, may be waiting for their first audio.
    starts: float
    # Whether the engine holds a first chunk back until the next segments will be in time.
    holds: bool = False


class Capacities(NamedTuple):
    # By their numbers, some of which may be unused.
    by_model: tuple[Capacity, ...]


class Answer(NamedTuple):
    number: int
    outcome: Any | Fault


# From either.


class Hangup(NamedTuple):
    """The last message. A link makes one up if the other process has died."""

    # It is a shutdown, not a fault.
    planned: bool = False


Message: TypeAlias = (
    Open
    | Speak
    | Extend
    | Expect
    | Credit
    | Close
    | Keep
    | Ask
    | Withdraw
    | Decoded
    | Failed
    | Capacities
    | Answer
    | Hangup
)
