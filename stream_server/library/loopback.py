"""``/v1/stream`` with no socket. The server's own code answers, so the bytes are the server's."""

import asyncio
import json
import math
from collections.abc import Mapping
from contextlib import suppress

import anyio

from ...session.frontend.front_end import FrontEnd
from ..client.conversation import Conversation
from ..client.exchange import Connection
from ..client.remote import ConnectionFailedError, Option, Ready, as_query, parse_greeting
from ..config import Limits
from ..dialects.base import Close, Frame
from ..dialects.native import Native
from ..drivers.connection import PeerGoneError, converse

# A notebook may sit unused for days.
_LIMITS = Limits(idle_seconds=math.inf)
_BUFFERED_MESSAGES = 4
_CLOSED = (anyio.EndOfStream, anyio.BrokenResourceError, anyio.ClosedResourceError)


class LocalConversation(Conversation):
    """A conversation with a front end that outlives it."""

    def __init__(self, front_end: FrontEnd, options: Mapping[str, Option]) -> None:
        super().__init__()
        self._front_end = front_end
        self._options = options

    async def _connect(self) -> tuple[Connection, Ready]:
        return await connect(self._front_end, self._options)


async def connect(front_end: FrontEnd, options: Mapping[str, Option]) -> tuple[Connection, Ready]:
    connection = _Loopback(front_end, options)
    try:
        return connection, parse_greeting(await connection.receive())
    except BaseException:
        await connection.close(abruptly=True)
        raise


class _Loopback:
    def __init__(self, front_end: FrontEnd, options: Mapping[str, Option]) -> None:
        self._far = far = _FarEnd()
        dialect = Native(as_query(options))
        self._serving = asyncio.create_task(converse(far, dialect, front_end, _LIMITS))
        self._serving.add_done_callback(lambda _: far.hang_up())

    async def send(self, /, **message: Option) -> None:
        with suppress(*_CLOSED):
            await self._far.requests.send(json.dumps(message))

    async def receive(self) -> str | bytes:
        try:
            return await self._far.replies.receive()
        except _CLOSED:
            raise ConnectionFailedError("the synthesizer has been closed") from None

    async def close(self, *, abruptly: bool) -> None:
        self._far.requests.close()
        self._far.replies.close()
        self._serving.cancel()
        with anyio.CancelScope(shield=True):
            await asyncio.wait([self._serving])
        del self._serving  # Its frames hold the models, and a notebook's last error may hold this.


class _FarEnd:
    """The server's side. ``requests`` and ``replies`` are the client's."""

    def __init__(self) -> None:
        self.requests, self._inbox = anyio.create_memory_object_stream[Frame](_BUFFERED_MESSAGES)
        self._outbox, self.replies = anyio.create_memory_object_stream[Frame](_BUFFERED_MESSAGES)

    async def receive(self) -> Frame:
        try:
            return await self._inbox.receive()
        except _CLOSED:
            raise PeerGoneError from None

    async def send(self, frame: Frame) -> None:
        try:
            await self._outbox.send(frame)
        except _CLOSED:
            raise PeerGoneError from None

    async def close(self, close: Close) -> None:
        self.hang_up()

    def hang_up(self) -> None:
        self._inbox.close()
        self._outbox.close()
