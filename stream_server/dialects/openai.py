"""OpenAI: ``POST /v1/audio/speech``, as a streamed body or as server-sent events."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from ...codecs.audio.formats import Container
from ...errors import BadOptionError, LegatoError
from ...session.events import Audio, Done, Event
from ..failures import status_of
from ..shapes.openai import DATA_URL
from .base import Call, Messages, SpeechRequest, Turn
from .wire import (
    Fields,
    Query,
    choice,
    explain,
    optional,
    required,
    server_sent,
    vendor_request,
    voice_id,
    write,
    write_with_audio,
)

_STOCK_VOICE = re.compile(
    "alloy|ash|ballad|cedar|coral|echo|fable|marin|nova|onyx|sage|shimmer|verse", re.IGNORECASE
)
_CONTAINERS: Mapping[str, Container] = {
    "mp3": "mp3",
    "opus": "opus",
    "aac": "aac",
    "flac": "flac",
    "wav": "wav",
    "pcm": "raw",
}
# OpenAI's own clients have no field for a rate, and assume this one.
_SAMPLE_RATE = 24_000
_DATA_URL = re.compile(DATA_URL)


def parse_speech(body: Fields, _: Query) -> Call:
    request = vendor_request(
        voice_id(body),
        _STOCK_VOICE,
        choice(body, "response_format", _CONTAINERS, "mp3"),
        model=body.get("model"),
        sample_rate=body.get("sample_rate") or _SAMPLE_RATE,
        speed=body.get("speed"),
        instructions=body.get("instructions"),
        language=body.get("language"),
        seed=body.get("seed"),
        pronunciations=body.get("pronunciations"),
    )
    request = _with_own(request, optional(body, "options", dict) or {})
    text = required(body, "input", str)
    if choice(body, "stream_format", {"audio": False, "sse": True}, "audio"):
        return Call(_EventStream(request), text, "text/event-stream")
    return Call(Turn(request), text, whole=not (body.get("stream") or body.get("stream_format")))


def _with_own(request: SpeechRequest, options: Fields) -> SpeechRequest:
    """Legato's own options are meant as they are written, so nothing stands in for a bad one."""
    return replace(
        request,
        options={**request.options, **options},
        stock_voice=request.stock_voice and "voice" not in options,
        loose_language="language" not in options,
        model=None if "model" in options else request.model,
    )


class Clip(NamedTuple):
    base64: str
    transcript: str | None


def inline_clip(body: Fields) -> Clip | None:
    """The clip that a request brings to be cloned. Only its data is taken, never its address."""
    audio, transcript = _inline_fields(body)
    if audio is None:
        return None
    if not isinstance(audio, str) or not (head := _DATA_URL.match(audio)):
        raise BadOptionError(
            "ref_audio",
            "must be the clip itself, as data:audio/wav;base64,... "
            "This server fetches no URL and opens no path",
        )
    if not isinstance(transcript, str | None):
        raise BadOptionError("ref_text", "must be a string")
    return Clip(audio[head.end() :], transcript)


def _inline_fields(body: Fields) -> tuple[object, object]:
    """vLLM-Omni's form, or the list that SGLang-Omni also takes."""
    match body.get("references") or None:
        case None:
            return body.get("ref_audio") or None, body.get("ref_text")
        case [{"audio_path": audio} as only] if audio and not body.get("ref_audio"):
            return audio, only.get("text")
    raise BadOptionError(
        "references", 'give one clip, as [{"audio_path": "data:...", "text": "..."}]'
    )


def error_shape(error: LegatoError) -> Fields:
    return {
        "error": {
            "message": explain(error),
            "type": "invalid_request_error" if status_of(error) < 500 else "server_error",
            "param": error.option if isinstance(error, BadOptionError) else None,
            "code": error.code,
        }
    }


class _EventStream(Turn):
    def render(self, event: Event) -> Messages:
        match event:
            case Audio(data):
                delta = write_with_audio({"type": "speech.audio.delta"}, "audio", data)
                return [server_sent(delta)]
            case Done():
                return [server_sent(write({"type": "speech.audio.done"}))]
        return []

    def fail(self, error: LegatoError) -> Messages:
        return [server_sent(write({"type": "error", **error_shape(error)}))]
