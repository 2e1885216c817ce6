"""A model as a front end knows it. Nothing here, or in a family's text side, imports torch.

All of it may be pickled, since front ends can be other processes.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, field_validator

from .hints import ClipHints

MAX_INSTRUCTIONS = 1024
MIN_SPEED, MAX_SPEED = 0.25, 4.0
_LANGUAGE_TAG = re.compile(r"[a-z]{2,3}(?:[-_][a-z0-9]{1,8})*", re.ASCII | re.IGNORECASE)
_NO_LANGUAGE = ("", "auto", "none", "und", "mul")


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
    codes: NDArray[np.int64]  # [frames, codebooks]
    transcript: str | None
    rms: float  # of the clip as it was given
    # What else the model takes from a clip, by name.
    features: Mapping[str, NDArray[np.float32]] = field(default_factory=dict)


class ModelOptions(BaseModel):
    """The options every family takes. A family subclasses this to add its own.

    Each field's ``description`` is shown to callers, in ``/openapi.json`` and on the page.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    speed: float = Field(
        default=1.0,
        ge=MIN_SPEED,
        le=MAX_SPEED,
        description="How fast to speak. 2 is twice as fast.",
    )
    seed: int | None = Field(
        default=None,
        ge=0,
        lt=2**63,
        description="The same seed, text and options give the same audio. Without one, each "
        "utterance draws its own.",
    )
    normalize: bool = Field(
        default=True, description="Rewrite numbers, symbols and markdown as they are spoken."
    )
    phonemes: bool = Field(
        default=False,
        description="Report each word's phonemes and mouth shapes, if they are known.",
    )
    language: str | None = Field(
        default=None,
        max_length=64,
        description="The text's language, such as de or pt-BR. Without it, the voice's own is "
        "used, or it is guessed.",
    )
    instructions: str | None = Field(
        default=None,
        max_length=MAX_INSTRUCTIONS,
        description="How to speak, in free words. A model follows what it can.",
    )

    @field_validator("language")
    @classmethod
    def _checked_language(cls, language: str | None) -> str | None:
        given = (language or "").strip()
        return None if given.lower() in _NO_LANGUAGE else cls.known_language(given)

    @classmethod
    def known_language(cls, given: str) -> str | None:
        """The family's own spelling of a language. It raises ``ValueError`` if it has none."""
        if not _LANGUAGE_TAG.fullmatch(given):
            raise ValueError("must be a BCP 47 tag, such as de or pt-BR")
        return given.replace("_", "-")


class Intake(Enum):
    """How much of a segment's text a model needs, before it can begin to speak."""

    WHOLE = auto()
    # Many words, so that ``eager`` still gains by ending the first segment at a clause.
    MUCH = auto()
    # A word or two. ``eager`` then leaves the first sentence in one piece.
    LITTLE = auto()


PromptT_co = TypeVar("PromptT_co", covariant=True)


class Prompter(ABC, Generic[PromptT_co]):
    """One utterance's text side. It is called on worker threads, one call at a time."""

    # The model's own notation for a laugh, if it can.
    laughter: str | None = None
    # With any other, ``eager`` has the first segment made by ``prompt_so_far``.
    intake = Intake.WHOLE

    def pronounce(self, word: str) -> str | None:
        """The model's own notation for a word of ``plain_ipa``, if it has one."""
        return None

    def readable(self, word: str) -> str:
        """What the voice can read of a spoken word. The rest is skipped, with a warning."""
        return word

    def dictate(self, code: Sequence[str]) -> list[str]:
        """The spoken words of a code, so written that the model leaves time to note each down."""
        paused = (
            word + "," if word[-1].isalnum() else word.replace(",", ";") for word in code[:-1]
        )
        return [*paused, *code[-1:]]

    def shows(self, emotion: str) -> bool:
        """Whether the model has the like of an emotion that is given as ``instructions``."""
        return False

    def succeed(self, earlier: Self) -> None:
        """Take over from the prompter of the same voice, when the text has changed an option."""

    def fits(self, spoken: str) -> bool:
        """Whether the model can say this much at one go. It must allow any one letter."""
        return True

    def may_follow(self, earlier: str, sentence: str) -> bool:
        """Whether a sentence may be said in the same segment as the ones before it."""
        return True

    @abstractmethod
    def prompt(self, spoken: str) -> PromptT_co | None:
        """What the next segment is generated from, or ``None`` if it has nothing to say.

        A prompt is a frozen value of numbers and arrays, and holds no text.
        """

    def prompt_so_far(self, spoken: str, *, is_whole: bool) -> PromptT_co | None:
        """``prompt`` for a segment that may be begun early, or ``None`` if it cannot be yet.

        Until it ``is_whole``, ``spoken`` stops at the end of a word, and each call has more. The
        frames must not depend on how many calls there were: for whole text there is only the last.
        """
        raise NotImplementedError

    def phonemes(self) -> Sequence[Sequence[str]] | None:
        """Each word's phonemes in the latest prompt, as plain IPA, if asked for and known.

        The generation's ``word_frames`` then hold the frames at which they meet.
        """
        return None


class Joining(NamedTuple):
    """How sentences after an utterance's first are joined into longer segments."""

    # The most seconds of speech, at an ordinary pace.
    longest: float
    # A segment lasts no more than this many times as long as all the speech before it.
    growth: float = 2.0
    # The seconds of work that each second of a segment needs before any of it can be heard.
    delay: float = 0.0


class Rehearsal(NamedTuple):
    """What a model that may have no voice of its own says at start-up, unheard."""

    voice: Reference
    text: str
    options: Mapping[str, object]


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Description:
    """All that can be known of a model without its weights. Its first voice is its default.

    One that speaks only in cloned voices has none, and has a ``rehearsal``.
    """

    name: str
    sample_rate: int
    # Samples in a frame.
    hop: int
    voices: Sequence[Voice]
    options: type[ModelOptions]
    # Its only language, if it has just one, which is then that of its cloned voices too.
    language: str | None = None
    # Takes a voice and checked ``options``. It is quick, and raises if they do not go together.
    prompter: Callable[[Voice | Reference, Any], Prompter[Any]]
    # The voice that a name stands for, if the model makes more than it lists, such as blends.
    # It is quick, and raises if the name is meant for this model but cannot be used.
    compose: Callable[[str], Voice | None] | None = None
    # Takes what a request says of a voice's clip, then the voice and the others that it names.
    adapt: Callable[[ClipHints, Sequence[Voice | Reference]], Voice] | None = None
    # If it refuses other languages: the primary tags, such as "de", of those that it speaks.
    languages: Collection[str] = ()
    # Those of the model's ``Cloner``, if it has one.
    recipe: str | None = None
    needs_transcript: bool = False
    # What its user can do, if it has no ``Cloner`` only for want of some weights.
    how_to_clone: str | None = None
    # The names of the files that its weights came from, for clients that choose a model by them.
    weight_files: Sequence[str] = ()
    # Control tags that pass through text clean-up untouched.
    tags: re.Pattern[str] | None = None
    # Seconds of silence that the session puts between sentences.
    pause: float = 0.0
    # Faster speech is made at this speed and then hastened, so its listener needs frames sooner.
    most_own_speed: float = MAX_SPEED
    # The longest segment, and the longest first segment, in characters.
    segment_chars: int = 300
    first_segment_chars: int = 300
    # A shorter piece is spoken with its neighbour.
    min_segment_chars: int = 0
    # With ``eager``, clauses go on being cut while a segment would be so many times as long as all
    # before it. It is for a model that makes a whole segment, slowly, before any of it is heard.
    growth: float | None = None
    # With none, each sentence is a segment.
    joining: Joining | None = None
    rehearsal: Rehearsal | None = None
    # For ``done.timings``: all that ``Generation.stage`` may be, and its own name for decoding.
    stages: Sequence[str] = ()
    decoder_stage: str | None = None
    # What messages call it. The server sets this on the copy that front ends have.
    number: int = 0
