"""What a caller may ask of a Piper voice."""

from pydantic import Field

from ..description import ModelOptions


class PiperOptions(ModelOptions):
    """Unset noise levels are the voice's own."""

    noise_scale: float | None = Field(
        default=None, ge=0, le=2, description="How much the sound varies. Unset, the voice decides."
    )
    noise_w: float | None = Field(
        default=None,
        ge=0,
        le=2,
        description="How much the rhythm varies. Unset, the voice decides.",
    )
