"""What a caller may set. The defaults are upstream's."""

from pydantic import Field

from ..description import ModelOptions

MOST_TOKENS, MOST_STEPS = 1500, 128
_LANGUAGES = {"zh": "zh", "cmn": "zh", "en": "en", "ja": "ja", "ko": "ko", "yue": "yue"}


class SovitsOptions(ModelOptions):
    """Every version takes them all, so that a client need not know which one it talks to."""

    temperature: float = Field(default=1.0, ge=0, le=2)
    top_k: int = Field(default=15, ge=1, le=2**31)
    top_p: float = Field(default=1.0, gt=0, le=1)
    repetition_penalty: float = Field(default=1.35, gt=0, le=10)
    # Tokens, 25 a second. If it is not given, the length of each segment's text decides.
    max_frames: int | None = Field(default=None, ge=1, le=MOST_TOKENS)
    # These three are the version's own if they are not given.
    noise_scale: float | None = Field(default=None, ge=0, le=2)
    steps: int | None = Field(default=None, ge=1, le=MOST_STEPS)
    guidance: float | None = Field(default=None, ge=0, le=10)
    cache_threshold: float = Field(default=0.0, ge=0, le=1)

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
