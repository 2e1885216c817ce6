"""Wyoming, Home Assistant's protocol: JSON lines with attached bytes, over plain TCP."""

from collections.abc import Sequence
from functools import cached_property

from ...errors import BadMessageError, LegatoError, TooLargeError
from ...session.events import Audio, Done, Event
from ...session.frontend.catalog import VoiceInfo
from ...session.voices.languages import closest
from .base import (
    Close,
    Command,
    End,
    Frame,
    Messages,
    Reply,
    Say,
    SocketDialect,
    SpeechRequest,
    Turn,
)
from .wire import Fields, explain, optional, read_object, required, write

_ATTRIBUTION = {"name": "Legato", "url": ""}
# Home Assistant offers a voice only under the languages that it lists. These are its own.
_ANY_LANGUAGE = """
en en-GB af ar bg bn bs ca cs cy da de el eo es es-419 et eu fa fi fr fy ga gl gsw he hi hr hu hy id
is it ja ka ko lb lt lv mk ml nb nl nn pl pt pt-BR ro ru sk sl sr sr-Latn sv ta te th tr uk ur vi zh
zh-Hans zh-Hant
"""


class EventReader:
    """Finds events in a byte stream, however it is cut."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._buffer = bytearray()
        self._searched = 0
        self._header: Fields | None = None

    def read(self, data: bytes) -> list[tuple[str, Fields]]:
        """Return the type and data of each event that is now complete."""
        self._buffer += data
        events: list[tuple[str, Fields]] = []
        while (header := self._read_header()) is not None:
            data_length = _length(header, "data_length")
            size = data_length + _length(header, "payload_length")
            self._check(size)
            if len(self._buffer) < size:
                break
            block = read_object(bytes(self._buffer[:data_length])) if data_length else {}
            inline = optional(header, "data", dict) or {}
            events.append((required(header, "type", str), {**inline, **block}))
            del self._buffer[:size]
            self._header = None
        return events

    def _read_header(self) -> Fields | None:
        if self._header is None:
            end = self._buffer.find(b"\n", self._searched)
            self._check(len(self._buffer) if end < 0 else end)
            self._searched = len(self._buffer) if end < 0 else 0
            if end >= 0:
                self._header = read_object(bytes(self._buffer[:end]))
                del self._buffer[: end + 1]
        return self._header

    def _check(self, size: int) -> None:
        if size > self._limit:
            raise TooLargeError(f"an event may hold {self._limit} bytes; send the text in pieces")


class Wyoming(SocketDialect):
    def __init__(self, voices: Sequence[VoiceInfo], message_bytes: int) -> None:
        self._voices = voices
        self._reader = EventReader(message_bytes)
        self._streamed: _WyomingTurn | None = None

    @property
    def awaits_text(self) -> bool:
        return self._streamed is not None

    def parse(self, frame: Frame) -> Sequence[Command]:
        events = self._reader.read(frame if isinstance(frame, bytes) else frame.encode())
        return [command for kind, data in events for command in self._answer(kind, data)]

    def error(self, error: LegatoError) -> Messages:
        return _error(error)

    def _answer(self, kind: str, data: Fields) -> list[Command]:
        match kind, self._streamed:
            case "describe", _:
                return [Reply([self._info])]
            case "ping", _:
                return [Reply([_event("pong", {"text": optional(data, "text", str)})])]
            case "synthesize", None:
                turn = _WyomingTurn(self._request(data), streamed=False)
                return [Say(turn, required(data, "text", str)), End(turn)]
            case "synthesize-start", None:
                self._streamed = _WyomingTurn(self._request(data), streamed=True)
            case "synthesize-chunk", _WyomingTurn() as turn:
                return [Say(turn, required(data, "text", str))]
            case "synthesize-stop", _WyomingTurn() as turn:
                self._streamed = None
                return [End(turn)]
            case "synthesize-start" | "synthesize-chunk" | "synthesize-stop", _:
                raise BadMessageError(f"{kind} is out of order; send start, chunks, then stop")
        # Among the ignored is the `synthesize` that repeats a stream's text for older servers.
        return []

    def _request(self, data: Fields) -> SpeechRequest:
        voice = optional(data, "voice", dict) or {}
        name, language = optional(voice, "name", str), optional(voice, "language", str)
        if not name and language and (fitting := closest(self._voices, language)):
            name = fitting.id
        speaker = optional(voice, "speaker", str)
        if name and speaker and any(known.id.startswith(f"{name}:") for known in self._voices):
            name = f"{name}:{speaker}"
        given = {"voice": name, "language": language}
        return SpeechRequest(
            {key: value for key, value in given.items() if value}, loose_language=True
        )

    @cached_property
    def _info(self) -> bytes:
        common = {"attribution": _ATTRIBUTION, "installed": True, "version": None}
        voices = [
            {
                "name": voice.id,
                "description": voice.name,
                "languages": _spellings(voice),
                **common,
            }
            for voice in self._voices
        ]
        program = {"name": "legato", "description": "Legato", "voices": voices, **common}
        return _event("info", {"tts": [{**program, "supports_synthesize_streaming": True}]})


class _WyomingTurn(Turn):
    def __init__(self, request: SpeechRequest, *, streamed: bool) -> None:
        super().__init__(request)
        self._streamed = streamed
        self._started = False

    def render(self, event: Event) -> Messages:
        if not isinstance(event, Audio | Done):
            return []
        shape = {"rate": self.format.sample_rate, "width": self.format.sample_bytes, "channels": 1}
        start = b"" if self._started else _event("audio-start", shape)
        self._started = True
        if isinstance(event, Audio):
            return [start + _event("audio-chunk", shape, event.data)]
        stopped = _event("synthesize-stopped", {}) if self._streamed else b""
        return [start + _event("audio-stop", {}) + stopped]

    def fail(self, error: LegatoError) -> Messages:
        return _error(error)


def _spellings(voice: VoiceInfo) -> list[str]:
    """``tts.speak`` refuses any other, and automations written for Piper have ``en_US``."""
    if (language := voice.language) is None:
        every = _ANY_LANGUAGE.split()
        return [tag for tag in every if tag.partition("-")[0] in voice.languages] or every
    return list(dict.fromkeys([language, language.replace("-", "_")]))


def _error(error: LegatoError) -> Messages:
    # Home Assistant skips error events, and would wait for as long as the socket is open.
    return [_event("error", {"text": explain(error), "code": error.code}), Close.because(error)]


def _event(kind: str, data: Fields, payload: bytes = b"") -> bytes:
    block = write(data) if data else ""
    lengths = {"data_length": len(block), "payload_length": len(payload)}
    header = write({"type": kind, **{name: size for name, size in lengths.items() if size}})
    return f"{header}\n{block}".encode() + payload


def _length(header: Fields, name: str) -> int:
    length = optional(header, name, int) or 0
    if length < 0:
        raise BadMessageError(f'"{name}" cannot be negative')
    return length
