"""The websockets ``stream-input`` and ``multi-stream-input``."""

import re
from collections import deque
from collections.abc import Sequence

from ....errors import BadMessageError, BadOptionError, LegatoError
from ....session.events import Audio, Done, Event, Segment, Words
from ...shapes.elevenlabs import ElevenLabsContextText, ElevenLabsText
from ..base import (
    Cancel,
    Close,
    Command,
    End,
    Fail,
    Finish,
    Flush,
    Frame,
    Messages,
    Reply,
    Say,
    SocketDialect,
    SpeechRequest,
    Turn,
)
from ..contexts import Contexts, context_id, salvage
from ..wire import Fields, Query, read_frame, write, write_with_audio
from .alignment import Aligner, Alignments, SocketTimes
from .options import read_request, socket_error_shape

_SENTENCE_END = re.compile(r"""[.!?;…。！？；]["'”’)\]]*\s*\Z""")
# The SDK puts a space after a token that ends in punctuation, which turns 3.50 into "3. 50".
_NUMBER_CUT = re.compile(r"\d([.,:]) \Z")
_NUMBER_GOES_ON = {
    ".": re.compile(r"\d"),
    ",": re.compile(r"\d{3}(?!\d)"),
    ":": re.compile(r"[0-5]\d(?!\d)"),
}
_REMEMBERED_FLUSHES = 1024


class _ElevenLabsTurn(Turn):
    def __init__(self, request: SpeechRequest, query: Query, context: str | None = None) -> None:
        super().__init__(request, context)
        self._auto_mode = _is_on(query, "auto_mode")
        # Only LiveKit asks for this, and only LiveKit counts from the start of the context.
        absolute = _is_on(query, "sync_alignment")
        self._written, self._spoken = SocketTimes(absolute=absolute), SocketTimes(absolute=absolute)
        self._aligner = Aligner()

    def say(self, text: str, *, flush: bool) -> list[Command]:
        if not (self.begun or text.strip()):
            return []  # an opener, which must not take a place in the engine
        if flush or (self._auto_mode and _SENTENCE_END.search(text[-16:])):
            return [Say(self, text), Flush(self)]
        return [Say(self, text)]

    def render(self, event: Event) -> Messages:
        self._align(event)
        match event:
            case Audio(data):
                return [self._audio(data, self._aligner.take())]
            # A pause is covered before the next words, whose times then count from their audio.
            # Estimates follow their audio, and no more may come before the caller interrupts.
            case Segment() | Words(estimated=True):
                return self._times_alone()
            case Done():
                return [*self._times_alone(), *self.final()]
        return []

    def final(self) -> Messages:
        """The end, in a message of its own: Pipecat discards audio that comes with it."""
        return [write({**self._address(), "audio": None, "isFinal": True})]

    def _align(self, event: Event) -> None:
        self._aligner.follow(event, self.format.sample_rate)

    def _times_alone(self) -> Messages:
        return [self._audio(b"", times)] if (times := self._aligner.take()) else []

    def _audio(self, data: bytes, times: Alignments | None) -> str:
        # Both or neither: Pipecat takes one for the other if that is missing.
        fields = {
            "isFinal": None,
            "alignment": times and self._written.write(times.written),
            "normalizedAlignment": times and self._spoken.write(times.spoken),
        }
        return write_with_audio({**self._address(), **fields}, "audio", data)

    def _address(self) -> Fields:
        return {}


class _OnlyTurn(_ElevenLabsTurn):
    """The SDK returns when the socket closes, and raises if the last message is an error."""

    def final(self) -> Messages:
        return [*super().final(), Close()]

    def fail(self, error: LegatoError) -> Messages:
        return [write(socket_error_shape(error)), Close.because(error)]


class StreamInput(SocketDialect):
    """One utterance to a connection. Empty text ends it."""

    def __init__(self, query: Query) -> None:
        self._query = query
        self._turn: _OnlyTurn | None = None
        self._ended = False
        self._cut: str | None = None  # the mark before a space that is being held back

    @property
    def awaits_text(self) -> bool:
        return self._turn is not None

    def request(self) -> SpeechRequest:
        return read_request(self._query, {})

    def parse(self, frame: Frame) -> Sequence[Command]:
        message = read_frame(frame)
        asked = ElevenLabsText.read(message)
        text, flush = asked.text, bool(asked.flush)
        if text is None and not flush:
            raise BadMessageError('expected "text", or "flush": true')
        if self._turn is None:
            self._turn = _OnlyTurn(read_request(self._query, message), self._query)
        if self._ended:
            return []
        if text == "" and not flush:
            self._ended = True
            return [End(self._turn) if self._turn.begun else Reply(self._turn.final())]
        from_sdk = message.get("try_trigger_generation") is True and not flush
        return self._turn.say(self._mend(text or "", from_sdk), flush=flush)

    def error(self, error: LegatoError) -> Messages:
        return [write(socket_error_shape(error))]

    def refuse(self, frame: Frame, error: LegatoError) -> Sequence[Command]:
        if isinstance(error, BadMessageError):
            return super().refuse(frame, error)
        # Text was lost. The SDK would read past the error and return speech with a hole in it.
        return [Reply([*self.error(error), Close.because(error)])]

    def _mend(self, text: str, from_sdk: bool) -> str:
        """Hold the space after a number's mark until the next piece shows if it is real."""
        if self._cut is not None and not _NUMBER_GOES_ON[self._cut].match(text):
            text = f" {text}"
        cut = _NUMBER_CUT.search(text[-3:]) if from_sdk else None
        self._cut = cut[1] if cut else None
        return text[:-1] if cut else text


class _Context(_ElevenLabsTurn):
    """Tells the end of a turn from a barge-in, which are both ``close_context``.

    It is an end if the context has been flushed, as ElevenLabs' SDK describes. Pipecat flushes
    only to end a turn, and interrupts one that it has ended by closing it again.
    """

    patience_seconds = 180.0

    def __init__(self, request: SpeechRequest, query: Query, context: str | None) -> None:
        super().__init__(request, query, context)
        self.closed = self._flushed = self._close_is_end = False
        # Places in the text, in characters.
        self._received = 0
        self._segmented = 0
        self._flushed_at: deque[int] = deque(maxlen=_REMEMBERED_FLUSHES)
        # With these, LiveKit flushes every sentence. It ends a turn by a flush with no text, and
        # discards whatever follows any other close.
        self._flushes_sentences = self._auto_mode and _is_on(query, "sync_alignment")

    def say(self, text: str, *, flush: bool) -> list[Command]:
        commands = super().say(text, flush=flush)
        self._received += len(text) if commands else 0
        if commands and isinstance(commands[-1], Flush):
            self._flushed_at.append(self._received)
        self._flushed |= flush
        self._close_is_end |= flush and not (self._flushes_sentences and text.strip())
        return commands

    def close(self, *, with_socket: bool = False) -> list[Command]:
        """Closing the socket is never a barge-in on text that was flushed."""
        again, self.closed = self.closed, True
        if self.over or not self._received:
            return [] if again else [Reply(self.final())]
        if not again and (self._flushed if with_socket else self._close_is_end):
            return [End(self)]
        return [Cancel(self.context), Reply(self.final())]

    def render(self, event: Event) -> Messages:
        if isinstance(event, Segment):
            self._segmented += len(event.text)
        return super().render(event)

    def heartbeat(self) -> Messages:
        # Pipecat and LiveKit skip empty audio. A line break is not empty, and decodes to nothing.
        fields = {"isFinal": None, "alignment": None, "normalizedAlignment": None, "audio": "\n"}
        return [write({**self._address(), **fields})]

    def fail(self, error: LegatoError) -> Messages:
        failure = write({**self._address(), **socket_error_shape(error)})
        if isinstance(error, BadOptionError) and error.option not in ("speed", "seed"):
            # The URL is at fault, so no context can succeed. Pipecat notices only a close.
            return [failure, Close.because(error)]
        # Pipecat ignores errors, and ends the turn on the final message.
        return [failure, *self.final()] if self.closed else [failure]

    def _align(self, event: Event) -> None:
        """Pipecat sends no space after a sentence, yet it ends a word at nothing else."""
        super()._align(event)
        ends = isinstance(event, Done)
        while (
            self._aligner.is_caught_up
            and self._flushed_at
            and self._flushed_at[0] <= self._segmented
        ):
            ends |= self._flushed_at.popleft() == self._segmented
        if ends:
            self._aligner.end_word()

    def _address(self) -> Fields:
        return {"contextId": self.context}


class MultiStreamInput(SocketDialect):
    """Several contexts to a connection. Empty text is a keepalive.

    A bad URL is reported to the first context. LiveKit waits for ever on a socket that closes
    before it has opened one.
    """

    def __init__(self, query: Query) -> None:
        self._query = query
        self._contexts: Contexts[_Context] = Contexts()

    def parse(self, frame: Frame) -> Sequence[Command]:
        message = read_frame(frame)
        context = context_id(message)
        asked = ElevenLabsContextText.read(message)
        text, flush = asked.text or "", bool(asked.flush)
        close, close_socket = asked.close_context, bool(asked.close_socket)
        if not message.keys() & {"text", "flush", "close_context", "close_socket", "context_id"}:
            raise BadMessageError('expected "text", "flush", "close_context" or "close_socket"')
        turn = self._contexts.get(context)
        if text and (turn is None or turn.closed):
            request = read_request(self._query, message)
            turn = self._contexts.add(_Context(request, self._query, context))
        commands = [] if turn is None or turn.closed else turn.say(text, flush=flush)
        if close and turn is not None:
            commands += turn.close(with_socket=close_socket)
        if close_socket:
            for turn in self._contexts:
                commands += [] if turn.closed else turn.close(with_socket=True)
            commands.append(Finish())
        return commands

    def error(self, error: LegatoError) -> Messages:
        return [write(socket_error_shape(error))]

    def refuse(self, frame: Frame, error: LegatoError) -> Sequence[Command]:
        if (found := salvage(frame)) is None:
            return super().refuse(frame, error)
        turn = self._contexts.get(found[0])
        if turn is None or turn.closed:
            turn = self._contexts.add(_Context(SpeechRequest(), self._query, found[0]))
        return [Fail(turn, error)]


def _is_on(query: Query, name: str) -> bool:
    return query.get(name, "").lower() == "true"
