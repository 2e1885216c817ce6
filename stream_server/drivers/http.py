"""Streams one utterance as the body of an HTTP response."""

from collections.abc import AsyncIterator
from contextlib import aclosing

import anyio
from starlette.types import Receive, Scope, Send

from ...errors import LegatoError
from ...session.events import Audio, Done, Event
from ...session.frontend.callers import Caller
from ...session.frontend.front_end import FrontEnd
from ...session.frontend.unspoken import MAX_TEXT
from ..callers import caller_of
from ..dialects.base import Call, Close, IdleError, Messages
from .sized import sized_wav
from .speaking import pieces, resolve

# Pipecat reads JSON lines with aiohttp, which refuses a line much over 64 KiB.
_AUDIO_BYTES = 24 * 1024
# Set in a request's state: its reply goes at the reader's pace, even if it states its length.
REPLIES_IN_PIECES = "replies_in_pieces"


class SpeechResponse:
    """The status line waits for the first audio, so that any earlier failure has its own status.

    Errors are raised. Once audio has left, that aborts the body, which is the only sign of
    failure that plain audio can give.
    """

    def __init__(self, call: Call, front_end: FrontEnd, idle_seconds: float) -> None:
        self._call = call
        self._front_end = front_end
        self._idle_seconds = idle_seconds
        self._started = False
        self._length: list[tuple[bytes, bytes]] = []

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        caller = caller_of(scope)
        scope["state"][REPLIES_IN_PIECES] = True
        with (
            scope["app"].state.drain.attending(self._front_end.stats, caller.team),
            self._front_end.backlog.holding(caller, min(len(self._call.text), MAX_TEXT)),
        ):
            await self._speak(caller, scope, receive, send)

    async def _speak(self, caller: Caller, scope: Scope, receive: Receive, send: Send) -> None:
        turn = self._call.turn
        settings = await resolve(self._front_end, turn.request, caller.team)
        turn.format, turn.has_text = settings.format, bool(self._call.text)
        failure = None
        with await self._front_end.open(settings, caller) as utterance:
            utterance.push(self._call.text)
            utterance.end()
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_cancel_on_disconnect, receive, tasks.cancel_scope)
                try:
                    if self._call.whole and turn.format.container == "wav":
                        tally = scope["app"].state.tally
                        sized = sized_wav(utterance, turn.format, tally, self._state_length)
                        async with aclosing(sized):
                            await self._stream(sized, send)
                    else:
                        await self._stream(utterance, send)
                except LegatoError as error:
                    failure = error  # raised outside the task group, which would wrap it
                tasks.cancel_scope.cancel()
        if failure is not None:
            if self._started and not isinstance(failure, IdleError):
                await self._send(send, turn.fail(failure))
            raise failure

    async def _stream(self, events: AsyncIterator[Event], send: Send) -> None:
        held: Messages = []
        async for event in events:
            for piece in pieces(self._call.turn, event, _AUDIO_BYTES):
                held = [*held, *self._call.turn.render(piece)]
                # Times that come before audio leave with it.
                if isinstance(piece, Audio | Done):
                    await self._send(send, held, last=isinstance(piece, Done))
                    held = []

    async def _send(self, send: Send, messages: Messages, *, last: bool = False) -> None:
        frames = (message for message in messages if not isinstance(message, Close))
        body = b"".join(frame.encode() if isinstance(frame, str) else frame for frame in frames)
        with anyio.move_on_after(self._idle_seconds):
            if not self._started:
                self._started = True
                await send({"type": "http.response.start", "status": 200, "headers": self._head()})
            await send({"type": "http.response.body", "body": body, "more_body": not last})
            return
        raise IdleError(f"the client read nothing for {self._idle_seconds:g} s")

    def _state_length(self, size: int) -> None:
        if self._call.media_type is None:  # Otherwise the file is only a part of the body.
            self._length = [(b"content-length", b"%d" % size)]

    def _head(self) -> list[tuple[bytes, bytes]]:
        media_type = self._call.media_type or self._call.turn.format.media_type
        return [
            (b"content-type", media_type.encode()),
            (b"cache-control", b"no-store"),
            (b"x-accel-buffering", b"no"),  # or nginx holds the stream back
            *self._length,
        ]


async def _cancel_on_disconnect(receive: Receive, scope: anyio.CancelScope) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    scope.cancel()
