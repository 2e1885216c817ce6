"""OpenAI: ``POST /v1/audio/speech``, as a streamed body or as server-sent events."""

import re
from collections.abc import Mapping

from ...codecs.audio.formats import Container
from ...errors import BadOptionError, LegatoError
from ...session.events import Audio, Done, Event
from ..failures import status_of
from .base import Call, Messages, Turn
from .wire import (
    Fields,
    Query,
    choice,
    explain,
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
# No field selects a rate, and clients assume this one.
_SAMPLE_RATE = 24_000


def parse_speech(body: Fields, _: Query) -> Call:
    request = vendor_request(
        voice_id(body),
        _STOCK_VOICE,
        choice(body, "response_format", _CONTAINERS, "mp3"),
        sample_rate=_SAMPLE_RATE,
        speed=body.get("speed"),
        instructions=body.get("instructions"),
        language=body.get("language"),
        seed=body.get("seed"),
    )
    text = required(body, "input", str)
    if choice(body, "stream_format", {"audio": False, "sse": True}, "audio"):
        return Call(_EventStream(request), text, "text/event-stream")
    return Call(Turn(request), text)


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
