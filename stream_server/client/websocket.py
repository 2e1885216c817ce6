"""A client's connection, which moves to another server when one that is stopping closes it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.protocol import State

from .remote import ConnectionFailedError, Option, as_json


class Websocket:
    """Such a server closes only between requests, but its close may cross the next on the way."""

    def __init__(
        self, socket: ClientConnection, reconnect: Callable[[], Awaitable["Websocket"]]
    ) -> None:
        self._socket = socket
        self._reconnect = reconnect
        # A request's messages, until the first reply shows that the server has taken it.
        self._unanswered: list[str] | None = None
        self._moving = asyncio.Lock()
        self._is_wanted = True

    @property
    def server_has_gone(self) -> bool:
        """It closed for a restart, or without a word: a reset can overtake its close."""
        protocol = self._socket.protocol
        if protocol.close_rcvd is None:
            return self._is_wanted and protocol.state is State.CLOSED
        return self._is_wanted and protocol.close_rcvd.code == CloseCode.SERVICE_RESTART

    def begin_request(self) -> None:
        """The server has nothing more to say, so any other could answer what is sent next."""
        self._unanswered = []

    async def send(self, /, **message: Option) -> None:
        text = as_json(message)
        if self._unanswered is not None:
            self._unanswered.append(text)
        with suppress(ConnectionClosed):
            await self._socket.send(text)

    async def receive(self) -> str | bytes:
        try:
            message = await self._socket.recv()
        except ConnectionClosed as error:
            if self._unanswered is None or not self.server_has_gone:
                raise ConnectionFailedError(f"the connection was lost: {error}") from error
            await self.move_if_gone()
            return await self.receive()
        self._unanswered = None
        return message

    async def move_if_gone(self) -> None:
        """Connect again, and repeat a request that has had no reply. Each is repeated only once."""
        async with self._moving:
            if not self.server_has_gone:
                return
            try:
                await self._repeat_on((await self._reconnect())._socket)
            finally:
                self._unanswered = None

    async def close(self, *, abruptly: bool) -> None:
        self._is_wanted = False
        if abruptly:
            self._socket.transport.abort()
        await self._socket.close()

    async def _repeat_on(self, socket: ClientConnection) -> None:
        try:
            with suppress(ConnectionClosed):
                for text in self._unanswered or ():  # It grows if more is sent meanwhile.
                    await socket.send(text)
            if self._is_wanted:
                self._socket = socket
        finally:
            if self._socket is not socket:
                socket.transport.abort()
