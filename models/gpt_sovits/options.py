"""What a caller may set. The defaults are upstream's."""

from pydantic import Field

from ..description import ModelOptions

MOST_TOKENS, MOST_STEPS = 1500, 128
_LANGUAGES = {"zh": "zh", "cmn": "zh", "en": "en", "ja": "ja", "ko": "ko", "yue": "yue"}


class SovitsOptions(ModelOptions):
    """Every version takes them all, so that a client need not know which one it talks to."""

    temperature: float = Field(
        default=1.0,
        ge=0,
        le=2,
        description="How varied the speech is. 0 takes the likeliest token.",
    )
    top_k: int = Field(
        default=15, ge=1, le=2**31, description="Choose among this many of the likeliest tokens."
    )
    top_p: float = Field(
        default=1.0,
        gt=0,
        le=1,
        description="Choose among the likeliest tokens whose chances add up to this.",
    )
    repetition_penalty: float = Field(
        default=1.35,
        gt=0,
        le=10,
        description="Above 1, tokens that have been used are less likely.",
    )
    max_frames: int | None = Field(
        default=None,
        ge=1,
        le=MOST_TOKENS,
        description="The most tokens in a segment, at 25 a second. Unset, its text decides.",
    )
    noise_scale: float | None = Field(
        default=None, ge=0, le=2, description="How much the sound varies. Unset, the model decides."
    )
    steps: int | None = Field(
        default=None,
        ge=1,
        le=MOST_STEPS,
        description="V5's diffusion steps. Fewer are quicker. Unset, the model decides.",
    )
    guidance: float | None = Field(
        default=None,
        ge=0,
        le=10,
        description="How hard V5 is pushed towards the prompt. Unset, the model decides.",
    )
    cache_threshold: float = Field(
        default=0.0,
        ge=0,
        le=1,
        description="Above 0, V5 skips part of some steps, which changes the sound.",
    )

    @classmethod
    def known_language(cls, given: str) -> str | None:
        """The tag with its first part as one of five. The session reads the region, as in en-GB."""
        first, *rest = given.replace("_", "-").split("-")
        language = _LANGUAGES.get(first.lower())
        if language is None:
            raise ValueError("must be zh, en, ja, ko or yue, which are all that GPT-SoVITS speaks")
        super().known_language(given)
        # As browsers and cloud services have it, Hong Kong's and Macau's Chinese is Cantonese.
        if language == "zh" and {"yue", "hk", "mo"} & {part.lower() for part in rest}:
            return "zh" if first.lower() == "cmn" else "yue"
        return "-".join([language, *rest])
