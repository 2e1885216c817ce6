"""What the server sends on ``/v1/stream``."""

from typing import Literal

from ...codecs.audio.formats import Encoding
from .base import Shape, optional, required
from .native import Error

_START = "When it starts, in seconds from the start of the utterance."
_END = "When it ends, in seconds from the start of the utterance."


class Ready(Shape):
    """The first message. It says how the audio will be encoded."""

    type: Literal["ready"]
    protocol: int = required("The version of this protocol.")
    voice: str = required("The id of the voice that was chosen.")
    sample_rate: int = required("Samples a second.")
    encoding: Encoding = required("How each sample is written.")


class Segment(Shape):
    """Comes before the audio of each piece of the text."""

    type: Literal["segment"]
    text: str = required("The piece as it was sent.")
    spoken: str = required("The words that it is read as.")
    start: float = required(_START)


class Phoneme(Shape):
    """One sound of a word."""

    ipa: str = required("The sound in IPA. A stress mark goes with its vowel.")
    start: float = required(_START)
    end: float = required(_END)
    viseme: str = required("The mouth's shape, as one of Oculus Lipsync's 15.")


class Word(Shape):
    """One of the input's own words."""

    text: str = required("The word, with its punctuation.")
    start: float = required(_START)
    end: float = required(_END)
    offset: int = required("Where it begins in the utterance's text, in code points.")
    length: int = required("How many code points it takes there.")
    phonemes: list[Phoneme] = optional("Its sounds, with the option `phonemes`.")


class Words(Shape):
    """Says when words are heard."""

    type: Literal["words"]
    words: list[Word] = required("The next words, in order.")
    estimated: bool = optional("True if the times are estimates, which follow their audio.")


class Mark(Shape):
    """Says when an SSML `mark` is reached."""

    type: Literal["mark"]
    name: str = required("The mark's name.")
    time: float = required("Seconds from the start of the utterance.")


class Ignored(Shape):
    """Says that something in the text was not honoured. Speech goes on."""

    type: Literal["warning"]
    control: str = required("What was not honoured, such as `break`.")
    message: str = required("Why not.")


class Done(Shape):
    """Follows an utterance's last sample."""

    type: Literal["done"]
    samples: int = required("How many samples the utterance had.")
    truncated: bool = required("True if a cap on frames ended the speech early.")
    seed: int | str = required(
        "Give this as the option `seed` to repeat the utterance. It is a string of digits only "
        "if you gave a seed of 2^53 or more, which JavaScript would round."
    )
    timings: dict[str, float] = required("The milliseconds that each stage of the work took.")


class Cancelled(Shape):
    """Answers each `cancel`. What follows it belongs to new text."""

    type: Literal["cancelled"]
    samples: int = required("How many samples of the interrupted utterance were sent.")


class Configured(Shape):
    """Answers each `configure` that was accepted."""

    type: Literal["configured"]
    voice: str = required("The id of the voice that will speak next.")


class StreamError(Error):
    """Says what went wrong."""

    ends_utterance: bool = optional("True if it comes in place of the utterance's `done`.")


EVENTS = (Ready, Segment, Words, Mark, Ignored, Done, Cancelled, Configured, StreamError)
