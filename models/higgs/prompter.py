"""The text side that Higgs v3 and v2 share."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

from pydantic import Field

from ..description import ModelOptions, Prompter, Reference, Voice

LONGEST_SEGMENT = 2041  # frames in the 2,048 rows that the published servers allow

# The default cap is three seconds and then about twice an ordinary pace. Bytes even out scripts:
# a Chinese character has three, and takes about three times as long as a letter.
_SPARE_FRAMES, _FRAMES_A_BYTE = 75, 4


class HiggsOptions(ModelOptions):
    temperature: float = Field(0.8, ge=0, le=10)
    top_k: int = Field(30, ge=0)  # 0 keeps every class
    top_p: float = Field(0.8, gt=0, le=1)
    max_frames: int | None = Field(None, ge=1)


@dataclass(frozen=True, slots=True)
class Prompt:
    """One segment, in the tokenizer's ids."""

    text: tuple[int, ...]
    transcript: tuple[int, ...]  # of the cloned voice, if there is one
    max_frames: int


class HiggsPrompter(Prompter[Prompt]):
    def __init__(self, voice: Voice | Reference, options: HiggsOptions) -> None:
        self._voice, self._options = voice, options

    def prompt(self, spoken: str) -> Prompt | None:
        if not any(map(str.isalnum, spoken)):
            return None
        length = len(spoken.encode(errors="ignore")) / min(self._options.speed, 1)
        by_length = min(_SPARE_FRAMES + int(_FRAMES_A_BYTE * length), LONGEST_SEGMENT)
        text = tuple(self._encode(self._tagged(spoken)))
        return Prompt(text, self._transcript, self._options.max_frames or by_length)

    @cached_property
    def _transcript(self) -> tuple[int, ...]:
        voice = self._voice
        return tuple(self._encode(voice.transcript or "")) if isinstance(voice, Reference) else ()

    def _tagged(self, spoken: str) -> str:
        """The segment with the tags that it does not spell out itself."""
        return spoken

    @abstractmethod
    def _encode(self, text: str) -> list[int]:
        """The ids of a segment or a transcript."""
