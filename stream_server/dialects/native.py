"""Legato's own protocol, on the websocket ``/v1/stream``."""

from collections.abc import Sequence

from ...codecs.audio.formats import AudioFormat
from ...errors import BadMessageError, LegatoError
from ...session.events import Audio, Done, Event, Segment, Words
from ..failures import error_body
from .base import (
    Cancel,
    Command,
    End,
    Flush,
    Frame,
    Messages,
    Reply,
    Request,
    Say,
    SocketDialect,
    Turn,
)
from .wire import Query, explain, read_frame, required, write

PROTOCOL = 1
_CREDENTIALS = ("api_key", "access_token")


class Native(SocketDialect):
    def __init__(self, query: Query) -> None:
        self._request = Request({k: v for k, v in query.items() if k not in _CREDENTIALS})
        self._turn = _Turn(self._request, self)
        self.samples = 0  # sent so far for the utterance being spoken

    def request(self) -> Request:
        return self._request

    def greet(self, voice: str, audio: AudioFormat) -> Messages:
        ready = {"type": "ready", "protocol": PROTOCOL, "voice": voice}
        return [write({**ready, "sample_rate": audio.sample_rate, "encoding": audio.encoding})]

    def parse(self, frame: Frame) -> Sequence[Command]:
        message = read_frame(frame)
        match message.get("type"):
            case "text":
                return [Say(self._turn, required(message, "text", str))]
            case "flush":
                return [Flush(self._turn)] if self._turn.begun else []
            case "end":
                return [End(self._next_turn())]
            case "cancel":
                self._next_turn()
                samples, self.samples = self.samples, 0
                return [Cancel(), Reply([write({"type": "cancelled", "samples": samples})])]
        raise BadMessageError('"type" must be "text", "flush", "end" or "cancel"')

    def error(self, error: LegatoError) -> Messages:
        return [_error(error, ends_utterance=False)]

    def _next_turn(self) -> Turn:
        finished, self._turn = self._turn, _Turn(self._request, self)
        return finished


class _Turn(Turn):
    survives_overflow = True
    needs_audio = False

    def __init__(self, request: Request, connection: Native) -> None:
        super().__init__(request)
        self._connection = connection

    def render(self, event: Event) -> Messages:
        match event:
            case Audio(data, samples):
                self._connection.samples += samples
                return [data]
            case Segment(text, spoken, start):
                return [write({"type": "segment", "text": text, "spoken": spoken, "start": start})]
            case Words(words):
                timed = [{"text": w.text, "start": w.start, "end": w.end} for w in words]
                return [write({"type": "words", "words": timed})]
            case Done(samples, truncated, timings):
                self._connection.samples = 0
                done = {"type": "done", "samples": samples, "truncated": truncated}
                return [write({**done, "timings": dict(timings)})]
        return []

    def fail(self, error: LegatoError) -> Messages:
        self._connection.samples = 0
        return [_error(error, ends_utterance=True)]


def _error(error: LegatoError, *, ends_utterance: bool) -> str:
    return write({**error_body(error), "message": explain(error), "ends_utterance": ends_utterance})
