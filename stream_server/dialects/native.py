"""Legato's own protocol, on the websocket ``/v1/stream``."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial

from ...codecs.audio.formats import AudioFormat
from ...errors import BadMessageError, BadOptionError, LegatoError
from ...session.events import Audio, Bookmark, Done, Event, Ignored, Segment, Word, Words
from ..failures import error_body
from ..shapes.stream import Text
from .base import (
    Cancel,
    Command,
    End,
    Flush,
    Frame,
    Messages,
    Propose,
    Reply,
    Say,
    SocketDialect,
    SpeechRequest,
    Turn,
)
from .wire import Fields, Query, explain, read_frame, write

PROTOCOL = 1
_CREDENTIALS = ("api_key", "access_token")
# JavaScript rounds whole numbers from here on.
_JAVASCRIPT_EXACT = 2**53


class Native(SocketDialect):
    def __init__(self, query: Query) -> None:
        self._request = SpeechRequest({k: v for k, v in query.items() if k not in _CREDENTIALS})
        self._turn = _NativeTurn(self._request, self)
        self._announced: Fields = {}  # the format, which lasts as long as the connection
        self.samples = 0  # sent so far for the utterance being spoken

    @property
    def awaits_text(self) -> bool:
        return self._turn.expected

    def request(self) -> SpeechRequest:
        return self._request

    def greet(self, voice: str, audio: AudioFormat) -> Messages:
        self._announced = {"sample_rate": audio.sample_rate, "encoding": audio.encoding}
        return [write({"type": "ready", "protocol": PROTOCOL, "voice": voice, **self._announced})]

    def parse(self, frame: Frame) -> Sequence[Command]:
        message = read_frame(frame)
        match message.get("type"):
            case "text":
                text = Text.read(message).text
                self._turn.expected = True
                return [Say(self._turn, text)]
            case "flush":
                return [Flush(self._turn)] if self._turn.begun else []
            case "end":
                return [End(self._next_turn())]
            case "cancel":
                self._next_turn()
                samples, self.samples = self.samples, 0
                return [Cancel(), Reply([write({"type": "cancelled", "samples": samples})])]
            case "configure":
                request = self._changed(message)
                return [Propose(request, partial(self._adopt, request))]
        raise BadMessageError('"type" must be "text", "flush", "end", "cancel" or "configure"')

    def error(self, error: LegatoError) -> Messages:
        return [_error(error, ends_utterance=False)]

    def _changed(self, message: Fields) -> SpeechRequest:
        for name, value in self._announced.items():
            if str(message.get(name, value)) != str(value):
                raise BadOptionError(name, f"is {value} on this connection; open another")
        options = {**self._request.options, **message, **self._announced, "type": None}
        return SpeechRequest({name: value for name, value in options.items() if value is not None})

    def _adopt(self, request: SpeechRequest, voice: str) -> Messages:
        self._request = request
        if not self._turn.begun:
            self._turn.request = request
        return [write({"type": "configured", "voice": voice})]

    def _next_turn(self) -> Turn:
        finished, self._turn = self._turn, _NativeTurn(self._request, self)
        return finished


class _NativeTurn(Turn):
    survives_overflow = True
    needs_audio = False
    # A text message has come for it, if only an empty one.
    expected = False

    def __init__(self, request: SpeechRequest, connection: Native) -> None:
        super().__init__(request)
        self._connection = connection

    def render(self, event: Event) -> Messages:
        match event:
            case Audio(data, samples):
                self._connection.samples += samples
                return [data]
            case Segment(text, spoken, start):
                return [write({"type": "segment", "text": text, "spoken": spoken, "start": start})]
            case Words(words, estimated) if words:
                timed = [_word(word) for word in words]
                caveat = {"estimated": True} if estimated else {}
                return [write({"type": "words", "words": timed, **caveat})]
            case Bookmark(name, time):
                return [write({"type": "mark", "name": name, "time": time})]
            case Ignored(control, reason):
                return [write({"type": "warning", "control": control, "message": reason})]
            case Done(samples, truncated, timings, int(seed)):
                self._connection.samples = 0
                done = {"type": "done", "samples": samples, "truncated": truncated}
                exact = seed if seed < _JAVASCRIPT_EXACT else str(seed)
                return [write({**done, "seed": exact, "timings": dict(timings)})]
        return []

    def fail(self, error: LegatoError) -> Messages:
        self._connection.samples = 0
        return [_error(error, ends_utterance=True)]


def _word(word: Word) -> Fields:
    place = {"offset": word.offset, "length": word.length}
    sounds = {"phonemes": list(map(asdict, word.phonemes))} if word.phonemes else {}
    return {"text": word.text, "start": word.start, "end": word.end, **place, **sounds}


def _error(error: LegatoError, *, ends_utterance: bool) -> str:
    return write({**error_body(error), "message": explain(error), "ends_utterance": ends_utterance})
