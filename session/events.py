"""What an utterance tells its reader, in order."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from ..text.ignored import Ignored as Ignored


@dataclass(frozen=True, slots=True)
class Segment:
    """Comes before each piece's audio. Times are seconds from the utterance's start."""

    text: str
    spoken: str
    start: float


@dataclass(frozen=True, slots=True)
class Phoneme:
    """One sound of a word, in plain IPA, and the one of Oculus's 15 visemes that shows it."""

    ipa: str
    start: float
    end: float
    viseme: str


@dataclass(frozen=True, slots=True)
class Word:
    """One of the input's own words, with its punctuation."""

    text: str
    start: float
    end: float
    # Its place in the utterance's text as it was sent, in code points, less the markup around it.
    offset: int = 0
    length: int = 0
    # Empty unless they were asked for, and the model knows them.
    phonemes: tuple[Phoneme, ...] = ()


@dataclass(frozen=True, slots=True)
class Words:
    """Comes no later than the words' audio, unless their times are only ``estimated``."""

    words: tuple[Word, ...]
    estimated: bool = False
    # What is said for them: the next words of the segment's ``spoken``. It stays in the server.
    spoken: tuple[Word, ...] = field(default=(), compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Bookmark:
    """The time of an SSML ``mark``. It comes no later than the audio after it."""

    name: str
    time: float


@dataclass(frozen=True, slots=True)
class Audio:
    """Encoded audio, never empty. Raw encodings hold whole samples."""

    data: bytes
    samples: int  # at the output rate


@dataclass(frozen=True, slots=True)
class Flushed:
    """Answers each ``flush`` once the audio of the text before it has been given."""


@dataclass(frozen=True, slots=True)
class Done:
    """The last event of an utterance that was neither cancelled nor failed."""

    samples: int
    truncated: bool
    timings: Mapping[str, float]  # milliseconds by stage
    # As the option ``seed``, it repeats the utterance. Older servers report none.
    seed: int | None = None


Event: TypeAlias = Segment | Words | Bookmark | Ignored | Audio | Flushed | Done
