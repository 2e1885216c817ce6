"""Cartesia: the websocket ``/tts/websocket``, ``POST /tts/bytes`` and ``POST /tts/sse``."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from http import HTTPStatus
from typing import NamedTuple
from uuid import uuid4

from ...codecs.audio.formats import Container
from ...errors import BadOptionError, LegatoError
from ...session.events import Audio, Done, Event, Flushed, Phoneme, Word, Words
from ..failures import status_of
from ..shapes.cartesia import CartesiaMessage
from .base import (
    Call,
    Cancel,
    Command,
    End,
    Fail,
    Flush,
    Frame,
    Messages,
    Say,
    SocketDialect,
    SpeechRequest,
    Turn,
)
from .contexts import Contexts, context_id, salvage
from .delivery import Delivery
from .wire import (
    Fields,
    Query,
    choice,
    explain,
    optional,
    read_frame,
    required,
    retry_hint,
    server_sent,
    vendor_request,
    voice_id,
    write,
    write_with_audio,
)

_STOCK_VOICE = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_LOCALE = re.compile(r"([A-Za-z]{2,3})([-_][A-Za-z0-9]{2,8})*")
_ENCODINGS = {
    "pcm_s16le": "pcm_s16le",
    "pcm_f32le": "pcm_f32le",
    "pcm_mulaw": "mulaw",
    "pcm_alaw": "alaw",
}
_RAW: Mapping[str, Container] = {"raw": "raw"}
_FILES: Mapping[str, Container] = {"raw": "raw", "wav": "wav", "mp3": "mp3"}
_SPEEDS = {"slowest": 0.7, "slow": 0.85, "normal": 1.0, "fast": 1.2, "fastest": 1.4}
# Cartesia's default is 3000, which is also when Pipecat gives up on a silent context.
_DEFAULT_DELAY_MS, _MAX_DELAY_MS = 2500, 5000


class Cartesia(SocketDialect):
    def __init__(self) -> None:
        self._open: Contexts[_CartesiaTurn] = Contexts()

    def parse(self, frame: Frame) -> Sequence[Command]:
        message = read_frame(frame)
        context = context_id(message)
        if (asked := CartesiaMessage.read(message)).cancel:
            self._open.remove(context)
            return [Cancel(context)]
        text, flush, goes_on = asked.transcript or "", asked.flush, asked.goes_on
        delay = _buffer_delay(message)
        if not (flush or "continue" in message):
            required(message, "transcript", str)
        # Only a context's first message sets its voice: the SDK's last may carry a stock one.
        turn = self._open.get(context) or self._open.add(_CartesiaTurn.read(message, context))
        tags = turn.delivery.change_to(_controls(message)) if text else ""
        commands: list[Command] = [Say(turn, tags + text, flush_after=delay or None)]
        if flush or (goes_on and text and not delay):
            commands.append(Flush(turn, answered=bool(flush)))
        if not goes_on:
            self._open.remove(context)
            commands.append(End(turn))
        return commands

    def error(self, error: LegatoError) -> Messages:
        return [write(error_shape(error))]

    def refuse(self, frame: Frame, error: LegatoError) -> Sequence[Command]:
        if (found := salvage(frame)) is None:
            return super().refuse(frame, error)
        context, message = found
        turn = self._open.get(context) or self._open.add(_CartesiaTurn(SpeechRequest(), context))
        if message.get("continue") is not True:
            self._open.remove(context)
        return [Fail(turn, error)]


class _Timing(NamedTuple):
    """The times that a context asked for."""

    words: bool = False
    phonemes: bool = False
    # Those of the words as they are spoken, in place of the input's own.
    normalized: bool = False


_UNTIMED = _Timing()


class _CartesiaTurn(Turn):
    # LiveKit's barge-in is to stop using the socket, with the context still open.
    patience_seconds = 60.0

    def __init__(
        self, request: SpeechRequest, context: str | None, timing: _Timing = _UNTIMED
    ) -> None:
        super().__init__(request, context)
        self._timing = timing
        self._flush_id = 1
        self.delivery = Delivery(request.options)

    @classmethod
    def read(cls, message: Fields, context: str | None) -> "_CartesiaTurn":
        asked = "add_timestamps", "add_phoneme_timestamps", "use_normalized_timestamps"
        timing = _Timing(*(bool(optional(message, name, bool)) for name in asked))
        request = _request(message, _RAW, timing.words)
        if timing.phonemes:
            request = replace(request, options={**request.options, "phonemes": True})
        return cls(request, context, timing)

    def render(self, event: Event) -> Messages:
        match event:
            case Audio(data):
                chunk = self._reply("chunk", step_time=0.0, flush_id=self._flush_id)
                return [write_with_audio(chunk, "data", data)]
            case Words():
                return self._timestamps(event)
            case Flushed():
                # An answer bears the id of the chunks before it.
                answer = self._reply("flush_done", flush_done=True, flush_id=self._flush_id)
                self._flush_id += 1
                return [write(answer)]
            case Done():
                return [write(self._reply("done", done=True, status_code=200))]
        return []

    def heartbeat(self) -> Messages:
        # Pipecat counts only a chunk. LiveKit warns of an empty one, unless it has times.
        times: Fields = {"words": [], "start": [], "end": []}
        chunk = self._reply("chunk", step_time=0.0, flush_id=self._flush_id, word_timestamps=times)
        return [write_with_audio(chunk, "data", b"")]

    def fail(self, error: LegatoError) -> Messages:
        return [write({**error_shape(error), "context_id": self.context})]

    def _timestamps(self, event: Words) -> Messages:
        replies = []
        words = event.spoken if self._timing.normalized else event.words
        if words and self._timing.words:
            times = {"words": [word.text for word in words], **_times(words)}
            replies.append(self._reply("timestamps", word_timestamps=times))
        if phonemes := [phoneme for word in event.spoken for phoneme in word.phonemes]:
            times = {"phonemes": [phoneme.ipa for phoneme in phonemes], **_times(phonemes)}
            replies.append(self._reply("phoneme_timestamps", phoneme_timestamps=times))
        return list(map(write, replies))

    def _reply(self, kind: str, **fields: object) -> Fields:
        head = {"type": kind, "context_id": self.context, "status_code": 206, "done": False}
        return {**head, **fields}


class _EventStream(_CartesiaTurn):
    def render(self, event: Event) -> Messages:
        return [server_sent(str(message)) for message in super().render(event)]

    def fail(self, error: LegatoError) -> Messages:
        return [server_sent(str(message)) for message in super().fail(error)]


def parse_bytes(body: Fields, _: Query) -> Call:
    return Call(Turn(_request(body, _FILES)), required(body, "transcript", str), whole=True)


def parse_sse(body: Fields, _: Query) -> Call:
    turn = _EventStream.read(body, context_id(body))
    return Call(turn, required(body, "transcript", str), "text/event-stream")


def error_shape(error: LegatoError) -> Fields:
    status = status_of(error)
    return {
        "type": "error",
        "context_id": None,
        "status_code": status,
        "done": False,  # LiveKit takes `done: true` for a normal end, whatever the type
        "title": HTTPStatus(status).phrase,
        "message": explain(error),
        "error_code": error.code,
        "request_id": str(uuid4()),
        **retry_hint(error),
    }


def _request(
    message: Fields, containers: Mapping[str, Container], timed: bool = False
) -> SpeechRequest:
    output = optional(message, "output_format", dict) or {}
    container = choice(output, "container", containers, "raw")
    encoding = None if container == "mp3" else choice(output, "encoding", _ENCODINGS, "pcm_s16le")
    dictionary = optional(message, "pronunciation_dict_id", str)
    return vendor_request(
        voice_id(message),
        _STOCK_VOICE,
        container,
        optional(output, "bit_rate", int) if container == "mp3" else None,
        model=message.get("model_id"),
        encoding=encoding,
        sample_rate=output.get("sample_rate"),
        language=_language(message),
        normalize=optional(message, "normalization", str) != "off",
        seed=message.get("seed"),
        pronunciations=message.get("pronunciations"),
        dictionaries=[dictionary] if dictionary else (),
        timed=timed,
        **_controls(message),
    )


def _language(message: Fields) -> object:
    """``normalization`` may name a locale too, but one language serves to read and to speak."""
    language = message.get("locale") or message.get("language")
    read_as = optional(message, "normalization", str) or "auto"
    if read_as in ("auto", "off"):
        return language
    if not (locale := _LOCALE.fullmatch(read_as)):
        raise BadOptionError("normalization", "must be auto, off or a locale such as en-GB")
    if isinstance(language, str) and re.split("[-_]", language.lower())[0] != locale[1].lower():
        raise BadOptionError(
            "normalization", "must be in the language that is spoken; make it auto or the same"
        )
    return read_as


def _times(timed: Sequence[Word | Phoneme]) -> Fields:
    return {"start": [each.start for each in timed], "end": [each.end for each in timed]}


def _buffer_delay(message: Fields) -> float:
    """How many seconds an unfinished sentence may wait for more text."""
    match message.get("max_buffer_delay_ms"):
        case None:
            return _DEFAULT_DELAY_MS / 1000
        case int(delay) | float(delay) if 0 <= delay <= _MAX_DELAY_MS:
            return delay / 1000
    raise BadOptionError("max_buffer_delay_ms", f"must be from 0 to {_MAX_DELAY_MS}")


def _controls(message: Fields) -> Fields:
    """Speed, volume and emotion, from wherever the client's version of the API puts them."""
    voice = message.get("voice")
    old = (
        dict(optional(voice, "__experimental_controls", dict) or {}) if type(voice) is dict else {}
    )
    if isinstance(speed := old.get("speed"), int | float) and -1 <= speed <= 1:
        old["speed"] = _SPEEDS["fastest"] ** speed
    places = (
        old,
        {"speed": message.get("speed")},
        optional(message, "generation_config", dict) or {},
    )
    given = {name: value for place in places for name, value in place.items() if value is not None}
    speed, emotion = given.get("speed"), given.get("emotion")
    if isinstance(emotion, list):
        emotion = ", ".join(each for each in emotion if isinstance(each, str))
    return {
        "speed": _SPEEDS.get(speed, speed) if isinstance(speed, str) else speed,
        "volume": given.get("volume"),
        "instructions": "" if emotion == "neutral" else emotion,
    }
