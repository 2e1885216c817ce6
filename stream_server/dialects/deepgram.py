"""Deepgram: ``/v1/speak``, as a websocket and as ``POST``. The second serves ``/v2/speak`` too."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from uuid import uuid4

from ...codecs.audio.formats import AudioFormat, Container, Encoding
from ...errors import BadMessageError, BadOptionError, LegatoError
from ...session.events import Done, Event, Segment
from ...text.asides import Asides
from ..shapes.deepgram import DeepgramSpeak
from .base import (
    Call,
    Cancel,
    Command,
    End,
    Finish,
    Frame,
    Messages,
    Reply,
    Say,
    SocketDialect,
    SpeechRequest,
    Turn,
)
from .wire import (
    Fields,
    Query,
    choice,
    explain,
    read_frame,
    required,
    retry_hint,
    vendor_request,
    write,
)


class _Format(NamedTuple):
    encoding: Encoding
    container: Container
    default_rate: int


_STOCK_VOICE = re.compile(r"(?:aura|flux)(-[a-z0-9]+)*")
_PAUSE = re.compile(r"\\\{pause: ?([0-9.]{1,6}m?s)\\\}")
_RAW = {
    "linear16": _Format("pcm_s16le", "raw", 24_000),
    "mulaw": _Format("mulaw", "raw", 8_000),
    "alaw": _Format("alaw", "raw", 8_000),
}
_FORMATS = {
    **_RAW,
    "mp3": _Format("pcm_s16le", "mp3", 22_050),
    "opus": _Format("pcm_s16le", "opus", 48_000),
    "flac": _Format("pcm_s16le", "flac", 48_000),
    "aac": _Format("pcm_s16le", "aac", 22_050),
}
_RAW_CONTAINERS: Mapping[str, Container] = {"wav": "wav", "none": "raw"}


class Deepgram(SocketDialect):
    """The text up to each ``Flush`` is one utterance, so no place is held between turns."""

    def __init__(self, query: Query) -> None:
        self._query = query
        self._turn = DeepgramTurn(SpeechRequest())
        self._flushes = 0
        self._clears = 0

    def request(self) -> SpeechRequest:
        self._turn = DeepgramTurn(socket_request(self._query))
        return self._turn.request

    def greet(self, voice: str, audio: AudioFormat) -> Messages:
        model = {"model_name": voice, "model_version": "legato", "model_uuid": voice}
        return [write({"type": "Metadata", "request_id": str(uuid4()), **model})]

    def parse(self, frame: Frame) -> Sequence[Command]:
        message = read_frame(frame)
        match message.get("type"):
            case "Speak":
                return [Say(self._turn, DeepgramSpeak.read(message).text)]
            case "Flush":
                turn = self._next_turn()
                turn.precede(self._turn)
                turn.answer = [write({"type": "Flushed", "sequence_id": self._flushes})]
                self._flushes += 1
                return [Reply(turn.answer) if turn.over else End(turn)]
            case "Clear":
                self._next_turn()
                cleared = write({"type": "Cleared", "sequence_id": self._clears})
                self._clears += 1
                return [Cancel(), Reply([cleared])]
            case "Close":
                return [End(self._turn), Finish()] if self._turn.begun else [Finish()]
        raise BadMessageError('"type" must be "Speak", "Flush", "Clear" or "Close"')

    def error(self, error: LegatoError) -> Messages:
        return [complaint(error)]

    def _next_turn(self) -> "DeepgramTurn":
        finished, self._turn = self._turn, DeepgramTurn(self._turn.request)
        return finished


class DeepgramTurn(Turn):
    survives_overflow = True
    answer: Messages = ()  # `Flushed`, which a failed turn sends too: clients wait for it

    def __init__(self, request: SpeechRequest) -> None:
        super().__init__(request)
        self._successor: Turn | None = None
        self._asides = Asides()
        self._unfinished = ""

    def precede(self, turn: Turn) -> None:
        """A ``Flush`` may fall within an aside, whose rest must not be spoken either."""
        self._successor, turn.lead_in = turn, self._unfinished

    def render(self, event: Event) -> Messages:
        if isinstance(event, Segment):
            self._asides.push(event.text)
        elif isinstance(event, Done):
            self._unfinished = self._asides.unfinished
            if self._successor:
                self.precede(self._successor)
            return self.answer
        return super().render(event)

    def heartbeat(self) -> Messages:
        return [b""]

    def fail(self, error: LegatoError) -> Messages:
        return [_notice("Error", error), *self.answer]


def socket_request(query: Query) -> SpeechRequest:
    return _request(query, choice(query, "encoding", _RAW, "linear16"))


def parse_speak(body: Fields, query: Query) -> Call:
    audio = choice(query, "encoding", _FORMATS, "mp3")
    if audio.container == "raw":
        audio = audio._replace(container=choice(query, "container", _RAW_CONTAINERS, "wav"))
    text = _PAUSE.sub(r'<break time="\1"/>', required(body, "text", str))
    return Call(Turn(_request(query, audio)), text, whole=True)


def error_shape(error: LegatoError) -> Fields:
    return {"err_code": error.code, "err_msg": explain(error), "request_id": str(uuid4())}


def complaint(error: LegatoError) -> str:
    """A warning if the turn may go on, since LiveKit gives it up on an error."""
    return _notice("Warning" if error.code in ("bad_message", "too_large") else "Error", error)


def _notice(kind: str, error: LegatoError) -> str:
    text = explain(error)
    fields = {"type": kind, "code": error.code, "description": text, "warn_msg": text}
    return write({**fields, **retry_hint(error)})


def _request(query: Query, audio: _Format) -> SpeechRequest:
    bit_rate = query.get("bit_rate")
    if bit_rate is not None and not re.fullmatch(r"[0-9]{1,7}(\.0)?", bit_rate):
        raise BadOptionError("bit_rate", "must be a whole number of bits a second")
    stock = _STOCK_VOICE.fullmatch(query.get("model", ""))
    return vendor_request(
        query.get("model"),
        _STOCK_VOICE,
        audio.container,
        None if bit_rate is None else int(float(bit_rate)),
        encoding=audio.encoding,
        sample_rate=query.get("sample_rate", audio.default_rate),
        speed=query.get("speed"),
        # Their names end in their language, as aura-2-celeste-es does.
        language=stock[1][1:] if stock and stock[1] else None,
        seed=query.get("seed"),
        pronunciations=query.get("pronunciations"),
    )
