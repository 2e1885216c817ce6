"""What a caller may ask of OmniVoice."""

from pydantic import Field, field_validator

from ..description import ModelOptions
from .instruct import parse_traits
from .languages import language_id


class OmniVoiceOptions(ModelOptions):
    """The defaults are those of the model's authors."""

    instruct: str | None = Field(
        None,
        max_length=256,
        description="The voice's traits, separated by commas, such as: female, low pitch.",
    )
    steps: int = Field(
        32, ge=1, le=256, description="Passes of the model over each segment. Fewer are quicker."
    )
    guidance: float = Field(
        2.0, ge=0.0, le=20.0, description="How hard speech is pushed towards the prompt. 0 is off."
    )
    position_temperature: float = Field(
        5.0,
        ge=0.0,
        le=100.0,
        description="Randomness in the order in which the speech is filled in. 0 is off.",
    )

    @classmethod
    def known_language(cls, given: str) -> str | None:
        return language_id(given)

    @field_validator("instruct")
    @classmethod
    def _known_traits(cls, instruct: str | None) -> str | None:
        return ", ".join(parse_traits(instruct or "")) or None
