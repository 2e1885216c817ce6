"""Deepgram's routes and its websocket."""

from typing import Literal

from .base import Shape, option, optional, required
from .native import BIT_RATES, CODE, MESSAGE, RETRY_AFTER, Expiry, Lifetime
from .openai import VOICE

_RAW = ["linear16", "mulaw", "alaw"]


class DeepgramSocketQuery(Shape):
    model: str | None = optional(VOICE)
    encoding: str | None = optional("How each sample is written.", enum=_RAW, default="linear16")
    sample_rate: object = option("sample_rate", "Samples a second. It depends on `encoding`.")
    speed: object = option("speed")
    seed: object = option("seed")
    pronunciations: object = option("pronunciations")


class DeepgramQuery(DeepgramSocketQuery):
    encoding: str | None = optional(
        "The audio's format.", enum=[*_RAW, "mp3", "opus", "flac", "aac"], default="mp3"
    )
    container: str | None = optional(
        "Whether plain samples get a WAV header. Other formats ignore it.",
        enum=["wav", "none"],
        default="wav",
    )
    bit_rate: int | None = optional("Bits a second, for compressed audio.", **BIT_RATES)


class DeepgramSpeech(Shape):
    text: str = required("What to say.", examples=["Hello there."])


class DeepgramSpeak(DeepgramSpeech):
    """Adds text to the utterance."""

    type: Literal["Speak"]


class DeepgramControl(Shape):
    """`Flush` ends the utterance, `Clear` drops it, and `Close` hangs up once it is spoken."""

    type: Literal["Flush", "Clear", "Close"]


class DeepgramMetadata(Shape):
    """The first message."""

    type: Literal["Metadata"]
    request_id: str = required("A random id.")
    model_name: str = required("The id of the voice that was chosen.")
    model_version: str = required("Always `legato`.")
    model_uuid: str = required("The same as `model_name`.")


class DeepgramAnswer(Shape):
    """Answers a `Flush` after its audio, or a `Clear` at once."""

    type: Literal["Flushed", "Cleared"]
    sequence_id: int = required("Counts the answers of this type, from 0.")


class DeepgramNotice(Shape):
    """Says what went wrong. After a warning, the utterance goes on."""

    type: Literal["Warning", "Error"]
    code: str = required(CODE)
    description: str = required(MESSAGE)
    warn_msg: str = required("The same as `description`.")
    retry_after: float = optional(RETRY_AFTER)


class DeepgramError(Shape):
    err_code: str = required(CODE)
    err_msg: str = required(MESSAGE)
    request_id: str = required("A random id.")


class DeepgramGrantRequest(Shape):
    ttl_seconds: Lifetime = 30


class DeepgramGrant(Expiry):
    access_token: str = required("Use it in place of the key, to speak and to list.")
