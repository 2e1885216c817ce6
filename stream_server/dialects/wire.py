"""Reading and writing the JSON that the dialects share."""

import json
import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

from ...codecs.audio.formats import Container
from ...errors import BadMessageError, BadOptionError, LegatoError, OverloadedError
from ...models.description import MAX_INSTRUCTIONS
from .base import Frame, SpeechRequest

Fields: TypeAlias = Mapping[str, Any]
Query: TypeAlias = Mapping[str, str]
T = TypeVar("T")

# What clients of vLLM-Omni and SGLang-Omni send when they have no voice in mind.
DEFAULT_VOICE = "default"
_MESSAGE_CHARS = 2000
# More than any option may have. A request is kept with its context before it is checked.
_OPTION_CHARS = 2000
_KINDS: dict[type, str] = {
    str: "a string",
    bool: "true or false",
    int: "a whole number",
    dict: "an object",
    list: "an array",
}


def read_object(data: str | bytes) -> Fields:
    try:
        value = json.loads(data)
    except RecursionError:
        raise BadMessageError("the JSON is nested too deeply; send a flat object") from None
    except ValueError as error:
        raise BadMessageError(f"not valid JSON ({error}); send one JSON object") from None
    if not isinstance(value, dict):
        raise BadMessageError("expected a JSON object, in braces")
    return value


def read_frame(frame: Frame) -> Fields:
    """Read a websocket message."""
    if isinstance(frame, bytes):
        raise BadMessageError("got a binary frame; send JSON in a text frame")
    return read_object(frame)


def optional(fields: Fields, name: str, kind: type[T]) -> T | None:
    """Read a field that may be absent or null."""
    value = fields.get(name)
    if value is None or type(value) is kind:
        return value
    raise BadMessageError(f'"{name}" must be {_KINDS[kind]}')


def required(fields: Fields, name: str, kind: type[T]) -> T:
    value = optional(fields, name, kind)
    if value is None:
        raise BadMessageError(f'"{name}" is missing; it must be {_KINDS[kind]}')
    return value


def choice(fields: Fields, name: str, table: Mapping[str, T], default: str) -> T:
    """Look a field's value up in a table."""
    key = optional(fields, name, str) or default
    if key not in table:
        raise BadOptionError(name, f"must be one of {', '.join(table)}, not {key!r:.40}")
    return table[key]


def voice_id(fields: Fields) -> str | None:
    """Read a ``voice`` given as a string or as an object with an ``id``."""
    match fields.get("voice"):
        case None:
            return None
        case str(voice) | {"id": str(voice)}:
            return voice.strip()  # SillyTavern splits its list of voices at bare commas.
    raise BadOptionError("voice", 'must be a string or an object with a string in "id"')


def vendor_request(
    voice: str | None,
    stock: re.Pattern[str],
    container: Container = "raw",
    bit_rate: int | None = None,
    *,
    model: object = None,
    language: object = None,
    instructions: object = None,
    pronunciations: object = None,
    dictionaries: Sequence[str] = (),
    timed: bool = False,
    normalize: bool = True,
    **options: object,
) -> SpeechRequest:
    """Gather the options that a vendor's client gave. ``stock`` matches the vendor's voices."""
    given = {name: value for name, value in options.items() if value is not None}
    if voice:
        given["voice"] = voice
    for name, value in given.items():
        if isinstance(value, dict | list | bool):
            raise BadOptionError(name, "must be a number")
    # Pipecat and LiveKit send "en" when their user has said nothing, whatever the voice speaks.
    if isinstance(language, str) and language.lower() != "en":
        given["language"] = language
    if isinstance(instructions, str) and instructions:
        given["instructions"] = instructions[:MAX_INSTRUCTIONS].encode(errors="ignore").decode()
    if isinstance(model, str):
        model = model[:_OPTION_CHARS]
    given = {k: v[:_OPTION_CHARS] if isinstance(v, str) else v for k, v in given.items()}
    if pronunciations is not None:
        given["pronunciations"] = pronunciations
    if dictionaries:
        given["dictionaries"] = dictionaries
    if timed:
        given["estimate_words"] = True
    if not normalize:
        given["normalize"] = False
    is_stock = bool(voice and (voice == DEFAULT_VOICE or stock.fullmatch(voice)))
    named = model if isinstance(model, str) else None
    return SpeechRequest(given, container, bit_rate, is_stock, loose_language=True, model=named)


def write(fields: Fields) -> str:
    """Write ASCII JSON, in which even half a surrogate pair is safe to send."""
    return json.dumps(fields, separators=(",", ":"))


def write_with_audio(fields: Fields, name: str, audio: bytes) -> str:
    """Write ``fields`` plus base64 audio, which needs none of the JSON encoder's escaping."""
    return f'{write(fields)[:-1]},"{name}":"{b64encode(audio).decode()}"}}'


def server_sent(data: str) -> str:
    """Frame one server-sent event."""
    return f"data: {data}\n\n"


def retry_hint(error: LegatoError) -> Fields:
    return {"retry_after": error.retry_after} if isinstance(error, OverloadedError) else {}


def explain(error: LegatoError) -> str:
    """An error's message, which may quote the client, at a length fit to send."""
    return str(error)[:_MESSAGE_CHARS]
