"""Legato's own HTTP routes."""

from typing import Annotated, Any, Literal

from pydantic import Field

from ...codecs.audio.formats import MAX_BIT_RATE, MIN_BIT_RATE
from ..tokens import MAX_SECONDS
from .base import Shape, option, optional, required

CODE = "A stable name for the cause, such as `bad_option`."
MESSAGE = "The cause and the fix, in words."
RETRY_AFTER = "When the server is full, the seconds to wait before trying again."
BIT_RATES: dict[str, Any] = {"minimum": MIN_BIT_RATE, "maximum": MAX_BIT_RATE}
Lifetime = Annotated[
    float, Field(gt=0, le=MAX_SECONDS, description="Seconds until the token expires.")
]


class Error(Shape):
    """Says what went wrong."""

    type: Literal["error"]
    code: str = required(CODE)
    message: str = required(MESSAGE)
    retry_after: float = optional(RETRY_AFTER)


class Health(Shape):
    status: Literal["ok", "unavailable"] = required("Whether the server takes new calls.")


class Reloaded(Shape):
    added: list[str] = required("The models that were loaded.")
    replaced: list[str] = required("The models that were loaded again, since their files changed.")
    removed: list[str] = required("The models that were unloaded.")
    needs_restart: list[str] = required("The changed settings that only a restart applies.")


class Voice(Shape):
    voice_id: str = required("Give this as the option `voice`.")
    name: str = required("A name to show to people.")
    category: Literal["premade", "cloned"] = required("Whether it came with its model.")
    language: str | None = required("Its language as a BCP 47 tag, or null if it speaks many.")
    model: str = required("The model that speaks it.")
    sample_rate: int = required("The model's own samples a second.")
    is_owner: bool = required("True if the caller's key cloned it, and so may delete it.")


class Voices(Shape):
    voices: list[Voice] = required("Every voice that the caller may use.")
    default: str | None = required("The voice that speaks when none is named.")
    can_clone: bool = required("Whether a loaded model can clone voices.")


class VoiceForm(Shape):
    name: str = required("The new voice's name, from which its id is made.")
    clip: bytes = required("A recording of the voice. The field may also be called `file`.")
    transcript: str | None = optional("The words that are spoken in the clip.")


class AddedVoice(Shape):
    voice_id: str = required("Give this as the option `voice`.")
    name: str = required("The name as it was stored.")
    category: Literal["cloned"] = required("It did not come with a model.")
    seconds: float = required("How much of the clip was kept.")


class TokenRequest(Shape):
    expires_in: Lifetime = 60


class Expiry(Shape):
    expires_in: float = required("Seconds until it expires.")
    expires_at: int = required("When it expires, in seconds since 1970.")


class Token(Expiry):
    token: str = required("Use it in place of the key, to speak and to list.")


class CompareRequest(Shape):
    text: str = required("What to say.", minLength=1, examples=["Hello there."])
    voice: str | None = option("voice")
    decoder: str | None = option("decoder")
    seed: int | None = option("seed")


class Decode(Shape):
    wav: str = required("The audio, as a WAV file in base64.")
    peaks: list[float] = required("Its loudness over time, from 0 to 1.")
    errors: list[float] = required("How far it is from the one-shot decode, over time.")
    peak_error: float = required("The largest of those errors.")


class Comparison(Shape):
    seconds: float = required("How long the speech is.")
    context: float = required("The seconds of context that the usual decode had for each chunk.")
    joins: list[float] = required("The times at which chunks meet.")
    usual: Decode = required("The chunks decoded as most servers decode them.")
    exact: Decode = required("The chunks as Legato streams them.")
