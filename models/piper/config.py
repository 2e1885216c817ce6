"""A voice's ``.onnx.json``. piper-tts's own reader would import ONNX Runtime."""

from string import digits
from typing import Annotated, Any, Literal

from pydantic import (
    AliasPath,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

PhonemeType = Literal["espeak", "text", "pinyin", "hebrew", "japanese", "thai"]
PAD, START, END = "_", "^", "$"


def _plain(phoneme_type: object) -> str:
    """Some published voices have the name of a Python enum's member."""
    return str(phoneme_type).removeprefix("PhonemeType.").lower()


class VoiceConfig(BaseModel):
    model_config = ConfigDict(frozen=True)

    sample_rate: int = Field(validation_alias=AliasPath("audio", "sample_rate"), gt=0)
    espeak_voice: str = Field(validation_alias=AliasPath("espeak", "voice"))
    locale: str | None = Field(None, validation_alias=AliasPath("language", "code"))
    length_scale: float = Field(1.0, validation_alias=AliasPath("inference", "length_scale"))
    noise_scale: float = Field(0.667, validation_alias=AliasPath("inference", "noise_scale"))
    noise_w: float = Field(0.8, validation_alias=AliasPath("inference", "noise_w"))
    phoneme_type: Annotated[PhonemeType, BeforeValidator(_plain)] = "espeak"
    phoneme_id_map: dict[str, tuple[int, ...]]
    # Phonemes that were replaced by others when the voice was trained.
    phoneme_map: dict[str, tuple[str, ...]] = {}
    # Runs of phonemes that have one id.
    vowel_clusters: list[tuple[str, ...]] = []
    speaker_id_map: dict[str, int] = {}
    default_speaker_id: int = 0

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, published: dict[str, Any]) -> dict[str, Any]:
        """Exporters write an unused field as null, as [] or as {}."""
        return {name: value for name, value in published.items() if value}

    @field_validator("phoneme_id_map")
    @classmethod
    def _has_marks(cls, ids: dict[str, tuple[int, ...]]) -> dict[str, tuple[int, ...]]:
        if not all(ids.get(mark) for mark in (PAD, START, END)):
            raise ValueError(f"it needs ids for {PAD}, {START} and {END}")
        return ids

    @property
    def reads_digits(self) -> bool:
        if self.phoneme_type == "text":
            return all(digit in self.phoneme_id_map for digit in digits)
        return self.phoneme_type != "hebrew"

    @property
    def language(self) -> str:
        """Such as "en-US"."""
        return (self.locale or self.espeak_voice).replace("_", "-")
