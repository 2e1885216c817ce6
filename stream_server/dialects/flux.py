"""Deepgram's websocket ``/v2/speak``, which it calls Flux."""

import secrets
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from uuid import uuid4

from ...codecs.audio.formats import AudioFormat
from ...errors import BadMessageError, LegatoError
from ...models.description import MAX_SPEED, MIN_SPEED
from ...session.events import Audio, Done, Event, Words
from ..shapes.deepgram import DeepgramSpeak
from ..shapes.flux import FluxConfigure, FluxInterrupt
from .base import (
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
)
from .deepgram import DeepgramTurn, complaint, socket_request
from .wire import Fields, Query, read_frame, write

# What a connection remembers, so that it can say how much of an interrupted turn was heard.
_REMEMBERED_TURNS, _REMEMBERED_CHARS = 1024, 50_000
_NO_CONTROLS = {"pronunciations_applied": 0, "breaks_applied": 0, "pronunciation_warnings": 0}


@dataclass(slots=True)
class _Totals:
    # The session's clock: the audio sent, less what an interruption said was never played.
    milliseconds: float = 0.0
    characters: int = 0


class _FluxTurn(DeepgramTurn):
    def __init__(self, request: SpeechRequest, totals: _Totals) -> None:
        super().__init__(request)
        self.id = f"dg_sp_{secrets.token_hex(6)}"
        self.flushed = False
        self.characters = 0
        self.text: str | None = ""  # None once it is forgotten
        self._totals = totals
        self._start: float | None = None
        self._milliseconds = 0.0
        # For each word, when it has been heard and where it ends in the text.
        self._word_ends: list[tuple[float, int]] = []

    def forget_text(self) -> None:
        self.text, self._word_ends = None, []

    def ends_after(self, milliseconds: float) -> bool:
        return self._start is not None and milliseconds < round(self._start + self._milliseconds)

    def split_at(self, milliseconds: float) -> Fields:
        if self.text is None:
            return {}
        heard = 0 if self._start is None else milliseconds - self._start
        cut = max((place for end, place in self._word_ends if end <= heard), default=0)
        return {"text_spoken": self.text[:cut], "text_remaining": self.text[cut:]}

    def metadata(self) -> Fields:
        return {
            "speech_id": self.id,
            "audio_duration_ms": round(self._milliseconds),
            "input_character_count": self.characters,
            "billable_character_count": self.characters,
            "controls_applied": _NO_CONTROLS,
        }

    def ending(self) -> Messages:
        """Clients wait for ``SpeechMetadata``, so a failed turn sends it too."""
        flushed = [write({"type": "Flushed", "speech_id": self.id})] if self.flushed else []
        return [*self._opening(), *flushed, write({"type": "SpeechMetadata", **self.metadata()})]

    def render(self, event: Event) -> Messages:
        messages = [*self._opening(), *super().render(event)]
        match event:
            case Audio(_, samples):
                milliseconds = 1000 * samples / self.format.sample_rate
                self._milliseconds += milliseconds
                self._totals.milliseconds += milliseconds
            case Words(words) if self.text is not None:
                shift = len(self.lead_in)
                self._word_ends += ((1000 * w.end, w.offset + w.length - shift) for w in words)
            case Done():
                messages += self.ending()
        return messages

    def heartbeat(self) -> Messages:
        return [*self._opening(), *super().heartbeat()]

    def fail(self, error: LegatoError) -> Messages:
        return [*super().fail(error), *(self.ending() if self.flushed else ())]

    def _opening(self) -> Messages:
        if self._start is not None:
            return []
        self._start = self._totals.milliseconds
        return [write({"type": "SpeechStarted", "speech_id": self.id})]


class Flux(SocketDialect):
    """The text up to each ``Flush`` is one turn, as on ``/v1/speak``."""

    def __init__(self, query: Query) -> None:
        self._query = query
        self._request = SpeechRequest()
        self._totals = _Totals()
        self._open: _FluxTurn | None = None  # the one that takes text
        self._turns: deque[_FluxTurn] = deque()
        self._remembered_chars = 0
        self._interrupted_at = -1

    def request(self) -> SpeechRequest:
        self._request = socket_request(self._query)
        self._set("estimate_words", True)
        return self._request

    def greet(self, voice: str, audio: AudioFormat) -> Messages:
        model = {"model_name": voice, "model_version": "legato", "model_uuids": [voice]}
        return [write({"type": "Connected", "request_id": str(uuid4()), **model})]

    def parse(self, frame: Frame) -> Sequence[Command]:
        message = read_frame(frame)
        match message.get("type"):
            case "Speak":
                return self._speak(DeepgramSpeak.read(message).text)
            case "Flush":
                return self._flush()
            case "Interrupt":
                offset = FluxInterrupt.read(message).playback_offset
                return self._interrupt(offset.value if offset else None)
            case "Configure":
                return [Reply([write(self._configure(FluxConfigure.read(message).speed))])]
            case "Close":
                return [End(self._open), Finish()] if self._open else [Finish()]
        raise BadMessageError(
            '"type" must be "Speak", "Flush", "Interrupt", "Configure" or "Close"'
        )

    def error(self, error: LegatoError) -> Messages:
        return [complaint(error)]

    def farewell(self) -> Messages:
        totals = {
            "total_audio_duration_ms": round(self._totals.milliseconds),
            "total_input_character_count": self._totals.characters,
            "total_billable_character_count": self._totals.characters,
        }
        return [write({"type": "SessionMetadata", **totals})]

    def _speak(self, text: str) -> Sequence[Command]:
        if not text:
            return [Say(self._open, "")] if self._open else []
        turn = self._open = self._open or self._begin()
        turn.characters += len(text)
        self._totals.characters += len(text)
        if turn.text is not None:
            turn.text += text
            self._remembered_chars += len(text)
        for oldest in self._turns:
            if self._remembered_chars <= _REMEMBERED_CHARS:
                break
            self._forget_text(oldest)
        return [Say(turn, text)]

    def _begin(self) -> _FluxTurn:
        turn = _FluxTurn(self._request, self._totals)
        if self._turns:
            self._turns[-1].precede(turn)
        self._turns.append(turn)
        if len(self._turns) > _REMEMBERED_TURNS:
            self._forget_text(self._turns.popleft())
        return turn

    def _forget_text(self, turn: _FluxTurn) -> None:
        self._remembered_chars -= len(turn.text or "")
        turn.forget_text()

    def _flush(self) -> Sequence[Command]:
        turn, self._open = self._open, None
        if turn is None:
            return _warning("NO_ACTIVE_SPEECH", "there is no text to flush")
        turn.flushed = True
        return [Reply(turn.ending()) if turn.over else End(turn)]

    def _interrupt(self, offset: int | None) -> Sequence[Command]:
        """Audio is sent faster than it plays, so an offset may fall in a turn that is over."""
        if offset is not None and offset <= self._interrupted_at:
            problem = f"playback_offset must be past {self._interrupted_at}, the last one"
            return _warning("INVALID_INTERRUPT_OFFSET", problem)
        played = round(self._totals.milliseconds) if offset is None else offset
        unheard = (turn for turn in self._turns if turn.ends_after(played) or not turn.over)
        if (turn := next(unheard, self._open)) is None:
            return _warning("NO_ACTIVE_SPEECH", "there is no speech to interrupt")
        answer = {
            "type": "SpeechInterrupted",
            "audio_played_ms": played,
            **({} if offset is None else turn.split_at(offset)),
            "metadata": turn.metadata(),
        }
        self._totals.milliseconds = min(self._totals.milliseconds, played)
        self._open, self._remembered_chars, self._interrupted_at = None, 0, played
        self._turns.clear()
        return [Cancel(), Reply([write(answer)])]

    def _configure(self, speed: float | None) -> Fields:
        """A turn keeps the speed that it began with."""
        if speed is not None:
            if not MIN_SPEED <= speed <= MAX_SPEED:
                return {
                    "type": "ConfigureFailure",
                    "code": "SPEED_OUT_OF_RANGE",
                    "field": "speed",
                    "value": speed,
                    "description": f"speed must be from {MIN_SPEED:g} to {MAX_SPEED:g}",
                }
            self._set("speed", speed)
        return {"type": "ConfigureSuccess", "applied": {} if speed is None else {"speed": speed}}

    def _set(self, option: str, value: object) -> None:
        self._request = replace(self._request, options={**self._request.options, option: value})


def _warning(code: str, description: str) -> Sequence[Command]:
    fields = {"code": code, "description": description, "warn_msg": description}
    return [Reply([write({"type": "Warning", **fields})])]
