"""A server as its clients see it: where it is, what it says and how reaching it fails. No I/O."""

import json
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias
from urllib.parse import SplitResult, parse_qsl, urlencode, urlsplit, urlunsplit

from websockets.exceptions import InvalidStatus

from ... import errors
from ...errors import BadInputError, BadOptionError, LegatoError, UnknownVoiceError
from ...session.events import Bookmark, Done, Ignored, Phoneme, Segment, Word, Words

Option: TypeAlias = str | float | bool | Mapping[str, str] | None

_PLAIN_ERRORS = {
    kind.code: kind
    for kind in (
        errors.BadInputError,
        errors.BadMessageError,
        errors.GenerationError,
        errors.ModelError,
        errors.TooLargeError,
        errors.UnauthorizedError,
    )
}


class ConnectionFailedError(LegatoError):
    """The server could not be reached, or the connection to it was lost."""

    code = "connection_failed"


@dataclass(frozen=True, slots=True)
class Ready:
    """The voice and the audio format of a connection. Audio is mono."""

    voice: str
    sample_rate: int
    encoding: str

    @property
    def sample_width(self) -> int:
        """Bytes in one sample."""
        return {"pcm_s16le": 2, "pcm_f32le": 4}.get(self.encoding, 1)


@dataclass(frozen=True, slots=True)
class Address:
    """A server's base URL, which may have a proxy's prefix, and the key to it."""

    base: SplitResult
    api_key: str | None = field(repr=False)

    @classmethod
    def parse(cls, url: str, api_key: str | None = None) -> Self:
        try:
            base = urlsplit(url if "://" in url else f"http://{url}")
            usable = base.scheme in ("http", "https", "ws", "wss") and base.port != 0
        except ValueError:
            usable = False
        if not (usable and base.hostname):
            raise BadInputError(f"{url!r} is not a server's URL; use one like http://host:8000")
        if api_key and not (api_key.isascii() and api_key.isprintable()):
            raise BadInputError("the API key must be printable ASCII; check for a stray newline")
        path = base.path.rstrip("/")
        for route in ("/v1/stream", "/v1/audio/speech", "/v1"):
            path = path.removesuffix(route)
        return cls(base._replace(path=path), api_key)

    def __str__(self) -> str:
        """The URL without its user name, password and query, fit for a message."""
        return f"{self.base.scheme}://{self.base.netloc.rpartition('@')[2]}{self.base.path}"

    @property
    def is_local(self) -> bool:
        """Whether a proxy named in the environment could not reach it."""
        return self.base.hostname in ("localhost", "127.0.0.1", "::1")

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.api_key}"} if self.api_key else {}

    def websocket(self, route: str, options: Mapping[str, Option]) -> str:
        return self._url("ws", route, options)

    def http(self, route: str) -> str:
        return self._url("http", route, {})

    def _url(self, scheme: str, route: str, options: Mapping[str, Option]) -> str:
        query = dict(parse_qsl(self.base.query)) | as_query(options)
        scheme += "s" if self.base.scheme in ("https", "wss") else ""
        return urlunsplit((scheme, self.base.netloc, self.base.path + route, urlencode(query), ""))


def as_json(value: object) -> str:
    return json.dumps(value, default=dict)


def as_query(options: Mapping[str, Option]) -> dict[str, str]:
    return {
        name: as_json(value) if isinstance(value, bool | Mapping) else str(value)
        for name, value in options.items()
        if value is not None
    }


def parse_greeting(message: str | bytes) -> Ready:
    """Read a connection's first message, or raise the error that came in its place."""
    try:
        fields = json.loads(message)
    except ValueError:
        fields = None
    match fields:
        case {"type": "ready", "voice": voice, "sample_rate": rate, "encoding": encoding}:
            return Ready(voice, rate, encoding)
        case {"type": "error", "code": str(), "message": str()}:
            raise _server_error(fields)
    raise ConnectionFailedError("the server did not answer as Legato does; check the URL")


def parse_configured(message: str | bytes) -> str | None:
    """Read the voice in the answer to ``configure``, or raise. Other messages give ``None``."""
    match json.loads(message):
        case {"type": "configured", "voice": str(voice)}:
            return voice
        case {"type": "error"} as fields:
            raise _server_error(fields)
    return None


def parse_event(
    fields: Mapping[str, Any], seconds: float
) -> Segment | Words | Bookmark | Ignored | Done | None:
    """Read a message that came after ``seconds`` of audio. Unknown kinds give ``None``."""
    match fields["type"]:
        case "segment":
            return Segment(fields["text"], fields["spoken"], fields.get("start", seconds))
        case "words":
            return Words(tuple(map(_word, fields["words"])), fields.get("estimated", False))
        case "mark":
            return Bookmark(fields["name"], fields["time"])
        case "warning":
            return Ignored(fields["control"], fields["message"])
        case "done":
            seed = int(fields["seed"]) if "seed" in fields else None
            timings = fields.get("timings", {})
            return Done(fields["samples"], fields.get("truncated", False), timings, seed)
        case "error":
            raise _server_error(fields)
    return None


def _word(fields: Mapping[str, Any]) -> Word:
    sounds = fields.get("phonemes", ())
    phonemes = tuple(Phoneme(p["ipa"], p["start"], p["end"], p["viseme"]) for p in sounds)
    place = fields.get("offset", 0), fields.get("length", 0)
    return Word(fields["text"], fields["start"], fields["end"], *place, phonemes)


def _server_error(fields: Mapping[str, Any]) -> LegatoError:
    """Rebuild the error that the server raised."""
    code, message = fields["code"], fields["message"]
    if code == errors.OverloadedError.code:
        return errors.OverloadedError(message, fields.get("retry_after", 1.0))
    option, colon, problem = message.partition(": ")
    if colon and code == UnknownVoiceError.code:
        return UnknownVoiceError(problem)
    if colon and code == BadOptionError.code:
        return BadOptionError(option, problem)
    return _PLAIN_ERRORS.get(code, LegatoError)(message)


def refusal(address: Address, status: int, body: bytes | bytearray) -> LegatoError:
    """Explain an HTTP error status, in the server's own words where it gave any."""
    try:
        detail = json.loads(body)
        reason = f": {detail.get('error', detail)['message']}"
    except (ValueError, LookupError, TypeError, AttributeError):
        reason = "; check the API key" if status in (401, 403) else ""
    message = f"{address} answered HTTP {status}{reason}"
    if status in (401, 403):
        return errors.UnauthorizedError(message)
    if status in (429, 503):
        return errors.OverloadedError(message)
    if status in (400, 413, 422):
        return BadInputError(message)
    return ConnectionFailedError(message if reason else f"{message}; check the URL")


def connection_failure(address: Address, error: Exception) -> LegatoError:
    """Explain in one line why a connection could not be made."""
    if isinstance(error, InvalidStatus):
        return refusal(address, error.response.status_code, error.response.body or b"")
    # Windows has numbers of its own for these errors, and words that say as much.
    if isinstance(error, ConnectionError) and error.errno and sys.platform != "win32":
        cause = os.strerror(error.errno)
    else:
        cause = str(error) or "no answer in time"
    return ConnectionFailedError(
        f"cannot reach {address} ({cause}); check the URL and that the server is running"
    )
