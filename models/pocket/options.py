"""What a caller may ask of Pocket TTS."""

from pydantic import Field

from ..description import ModelOptions


class PocketOptions(ModelOptions):
    temperature: float | None = Field(
        None,
        ge=0,
        le=4,
        description="How varied the speech is. 0 adds no noise. Unset, the model's own: 0.3.",
    )
    max_frames: int | None = Field(
        None,
        ge=1,
        description="The most frames in a segment, at 12.5 a second. Unset, its text decides.",
    )
