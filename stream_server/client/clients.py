"""The clients of a running server, over a websocket."""

import asyncio
import json
from contextlib import suppress

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, WebSocketException

from .blocking import BlockingConversation
from .conversation import Conversation
from .exchange import Connection
from .remote import (
    Address,
    ConnectionFailedError,
    Option,
    Ready,
    connection_failure,
    parse_greeting,
)

_GREETING_SECONDS = 30


class Client(Conversation):
    """One connection, which speaks any number of utterances, one at a time.

    ``options`` are the stream's query parameters: ``voice``, ``sample_rate``, ``seed`` and so on.
    """

    def __init__(self, url: str, *, api_key: str | None = None, **options: Option) -> None:
        super().__init__()
        self._address = Address.parse(url, api_key)
        self._options = options
        self._socket: ClientConnection | None = None

    async def _connect(self) -> tuple[Connection, Ready]:
        try:
            async with asyncio.timeout(_GREETING_SECONDS):
                self._socket = await connect(
                    self._address.websocket("/v1/stream", self._options),
                    additional_headers=self._address.headers,
                    proxy=None if self._address.is_local else True,
                    compression=None,
                    max_size=None,
                    # For a caller that reads at playback speed, a pong waits behind the audio.
                    ping_timeout=None,
                )
                return _Websocket(self._socket), parse_greeting(await self._socket.recv())
        except BaseException as error:
            if self._socket is not None:
                self._socket.transport.abort()
            if isinstance(error, OSError | WebSocketException):
                raise connection_failure(self._address, error) from error
            raise


class BlockingClient(BlockingConversation):
    """``Client`` for code without an event loop."""

    def __init__(self, url: str, *, api_key: str | None = None, **options: Option) -> None:
        super().__init__(Client(url, api_key=api_key, **options))


class _Websocket:
    def __init__(self, socket: ClientConnection) -> None:
        self._socket = socket

    async def send(self, /, **message: Option) -> None:
        with suppress(ConnectionClosed):
            await self._socket.send(json.dumps(message))

    async def receive(self) -> str | bytes:
        try:
            return await self._socket.recv()
        except ConnectionClosed as error:
            raise ConnectionFailedError(f"the connection was lost: {error}") from error

    async def close(self, *, abruptly: bool) -> None:
        if abruptly:
            self._socket.transport.abort()
        await self._socket.close()
