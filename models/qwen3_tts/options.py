"""What a caller may ask of Qwen3-TTS. The names are those of the makers' package."""

import re
from functools import cache
from typing import Annotated

from pydantic import Field

from ..description import ModelOptions

_UNSET = " Unset, the checkpoint's own."
Temperature = Annotated[float, Field(ge=0, le=10)]
TopK = Annotated[int, Field(ge=0)]
TopP = Annotated[float, Field(gt=0, le=1)]
Penalty = Annotated[float, Field(ge=0.5, le=10)]


class QwenOptions(ModelOptions):
    temperature: Temperature | None = Field(
        None, description=f"How varied the speech is. 0 takes the likeliest codes.{_UNSET}"
    )
    top_k: TopK | None = Field(
        None, description=f"Choose among this many of the likeliest codes. 0 keeps all.{_UNSET}"
    )
    top_p: TopP | None = Field(
        None, description=f"Choose among the likeliest codes whose chances add up to this.{_UNSET}"
    )
    repetition_penalty: Penalty | None = Field(
        None, description=f"Above 1, a code that has been used is less likely again.{_UNSET}"
    )
    subtalker_temperature: Temperature | None = Field(
        None, description="As temperature, for the 15 codes that give a frame its detail."
    )
    subtalker_top_k: TopK | None = Field(None, description="As top_k, for those 15 codes.")
    subtalker_top_p: TopP | None = Field(None, description="As top_p, for those 15 codes.")
    max_frames: int | None = Field(
        None,
        ge=1,
        description="The most frames in a segment, at 12.5 a second. Unset, its text decides.",
    )
    non_streaming_mode: bool | None = Field(
        None,
        description="Show the model a segment's whole text first, and not a token with each frame. "
        "Unset, the voice and the text's length decide.",
    )
    x_vector_only_mode: bool = Field(
        False, description="Take only the timbre of a cloned voice, and not its clip's speech."
    )

    @classmethod
    def known_language(cls, given: str) -> str | None:
        """The makers name a language in English, and espeak-ng's tag for Mandarin is ``cmn``."""
        is_name = len(given) > len("deu") and given.isalpha()
        tag = (is_name and language_tags().get(given.lower())) or super().known_language(given)
        return tag and re.sub(r"(?i)^cmn\b", "zh", tag)


@cache
def language_tags() -> dict[str, str]:
    """By lower-case English name."""
    from babel import Locale

    return {name.lower(): tag for tag, name in Locale("en").languages.items() if tag.isalpha()}
