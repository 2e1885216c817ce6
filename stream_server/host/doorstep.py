"""Websockets that are accepted before they have a key, since it comes in their first message."""

from collections import deque
from contextlib import suppress

import anyio
from starlette.types import Message, Receive, Scope, Send
from starlette.websockets import WebSocketDisconnect

from ...errors import BadMessageError, OverloadedError, UnauthorizedError
from ..config import Limits
from ..dialects.wire import Fields, read_object
from ..tokens import offered_scheme

# ElevenLabs closes a silent socket after as long.
WAIT_SECONDS = 20.0
MOST_WAITING = 128
# A stranger's message is parsed on the event loop.
_MOST_CHARS = 64 * 1024


class Doorstep:
    """One process's waiting sockets. They hold no place, and a newcomer pushes the oldest out."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._waiting: dict[anyio.CancelScope, None] = {}

    async def wait(self, receive: Receive) -> Message:
        if len(self._waiting) >= MOST_WAITING:
            oldest = next(iter(self._waiting))
            del self._waiting[oldest]
            oldest.cancel()
        seconds = min(WAIT_SECONDS, self._limits.request_seconds)
        with anyio.move_on_after(seconds) as patience:
            self._waiting[patience] = None
            try:
                return await receive()
            finally:
                pushed_out = patience not in self._waiting
                self._waiting.pop(patience, None)
        if pushed_out:
            raise OverloadedError("too many sockets have yet to send a key; send yours at once")
        raise UnauthorizedError(f"no key came in {seconds:g} s; send xi_api_key in a first message")


class Visitor:
    """A connection's channels. To their users, it looks as if ``first_message`` had never run."""

    def __init__(self, doorstep: Doorstep, scope: Scope, receive: Receive, send: Send) -> None:
        self.accepted = False
        self._doorstep = doorstep
        self._scope = scope
        self._receive = receive
        self._send = send
        self._unread: deque[Message] = deque()

    async def first_message(self) -> Fields:
        """Accept the websocket and read one message, which is left to be received again."""
        self._unread.append(await self._receive())
        try:
            await self._send(
                {"type": "websocket.accept", "subprotocol": offered_scheme(self._scope)}
            )
        except (OSError, RuntimeError):
            raise WebSocketDisconnect from None
        self.accepted = True
        message = await self._doorstep.wait(self._receive)
        if message["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        self._unread.append(message)
        if len(text := message.get("text") or "") > _MOST_CHARS:
            raise UnauthorizedError(
                f"a message that brings the key may have {_MOST_CHARS} characters; "
                "send the text after it"
            )
        with suppress(BadMessageError):
            return read_object(text)
        return {}

    async def receive(self) -> Message:
        return self._unread.popleft() if self._unread else await self._receive()

    async def send(self, message: Message) -> None:
        if not (self.accepted and message["type"] == "websocket.accept"):
            await self._send(message)
