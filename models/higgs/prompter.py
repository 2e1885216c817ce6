"""The text side that Higgs v3 and v2 share."""

import re
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, ClassVar

from pydantic import Field

from ...text.duration import usual_seconds
from ...text.lexicon import primary_language
from ...text.unheard import unheard_sentence
from ..description import ModelOptions, Prompter, Reference, Voice

_LONGEST_SEGMENT = 2041  # frames in the 2,048 rows that the published servers allow

# The default cap is three seconds and then about twice an ordinary pace. Bytes even out scripts:
# a Chinese character has three, and takes about three times as long as a letter.
_SPARE_FRAMES, _FRAMES_A_BYTE = 75, 4
# Less speech than this shows the model too little of a voice for it to keep to that voice.
_SHORTEST_REFERENCE = 3.0


# The versions differ in their defaults.
Temperature = Annotated[
    float, Field(ge=0, le=10, description="How varied the speech is. 0 takes the likeliest code.")
]
TopK = Annotated[
    int, Field(ge=0, description="Choose among this many of the likeliest codes. 0 keeps them all.")
]
TopP = Annotated[
    float,
    Field(gt=0, le=1, description="Choose among the likeliest codes whose chances add up to this."),
]


class HiggsOptions(ModelOptions):
    temperature: Temperature = 0.8
    top_k: TopK = 30
    top_p: TopP = 0.8
    max_frames: int | None = Field(
        None,
        ge=1,
        description="The most frames in a segment, at 25 a second. Unset, its text decides.",
    )


@dataclass(frozen=True, slots=True)
class HiggsPrompt:
    """One segment, in the tokenizer's ids."""

    text: tuple[int, ...]
    transcript: tuple[int, ...]  # of the cloned voice, if there is one
    # Whose voice it shows, or ``None`` if it is only sounds.
    speaker: int | None
    max_frames: int
    # What stands in for the usual system message, in a version that has one.
    system: tuple[int, ...] = ()
    # What to make first and never play, if this is too short to set its speaker's voice.
    unheard: "HiggsPrompt | None" = None


class HiggsPrompter(Prompter[HiggsPrompt]):
    """The model sees one segment at a time, so a version repeats the tags that are in force."""

    # The tags that hold for all that follows them.
    _lasting: ClassVar[re.Pattern[str]]

    def __init__(
        self, voice: Voice | Reference, options: HiggsOptions, tags: re.Pattern[str]
    ) -> None:
        self._voice, self._options, self._tags = voice, options, tags

    def may_follow(self, earlier: str, sentence: str) -> bool:
        """A new speaker or delivery opens a segment, and a tag with no words stays apart."""
        lead, words = split_at_first_word(sentence, self._tags)
        return bool(words) and not self._lasting.search(lead)

    def _prompt(self, text: str, speaker: int | None, label: str = "") -> HiggsPrompt:
        """``label`` is what names the speaker to the model."""
        options = self._options
        prompt = self._capped(text, speaker, options.speed)
        seconds = usual_seconds(text, self._tags) / max(options.speed, 1)
        if isinstance(self._voice, Reference) or speaker is None or seconds >= _SHORTEST_REFERENCE:
            return prompt
        sentence = unheard_sentence(primary_language(options.language), text)
        return replace(prompt, unheard=self._capped(label + sentence, speaker, speed=1))

    def _capped(self, text: str, speaker: int | None, speed: float) -> HiggsPrompt:
        length = len(text.encode(errors="ignore")) / min(speed, 1)
        by_length = min(_SPARE_FRAMES + int(_FRAMES_A_BYTE * length), _LONGEST_SEGMENT)
        max_frames = self._options.max_frames or by_length
        return HiggsPrompt(
            tuple(self._encode(text)), self._transcript, speaker, max_frames, self._system
        )

    @cached_property
    def _system(self) -> tuple[int, ...]:
        return ()

    @cached_property
    def _transcript(self) -> tuple[int, ...]:
        voice = self._voice
        return tuple(self._encode(voice.transcript or "")) if isinstance(voice, Reference) else ()

    @abstractmethod
    def _encode(self, text: str) -> list[int]:
        """The ids of a segment or a transcript."""


def split_at_first_word(text: str, tags: re.Pattern[str]) -> tuple[str, str]:
    """The tags and marks that open a segment, and the rest, which is empty if it has no words."""
    lead = re.match(rf"(?:{tags.pattern}|[\W_])*", text)
    assert lead
    return lead[0], text[lead.end() :]
