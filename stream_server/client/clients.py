"""The clients of a running server, over a websocket."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Self

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.frames import CloseCode

from .blocking import BlockingConversation
from .conversation import Conversation
from .exchange import Connection
from .remote import (
    Address,
    ConnectionFailedError,
    Option,
    Ready,
    as_json,
    connection_failure,
    parse_configured,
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
        self._configured: dict[str, Option] = {}

    async def __aenter__(self) -> Self:
        self._configured = {}
        return await super().__aenter__()

    async def _connect(self) -> tuple[Connection, Ready]:
        socket, options = None, self._options | self._configured
        # A list may be too long for a URL, and its names are not for a proxy's log.
        pronunciations = options.pop("pronunciations", None)
        try:
            async with asyncio.timeout(_GREETING_SECONDS):
                socket = await connect(
                    self._address.websocket("/v1/stream", options),
                    additional_headers=self._address.headers,
                    proxy=None if self._address.is_local else True,
                    compression=None,
                    max_size=None,
                    # For a caller that reads at playback speed, a pong waits behind the audio.
                    ping_timeout=None,
                )
                connection, ready = _Websocket(socket), parse_greeting(await socket.recv())
                if pronunciations:
                    await connection.send(type="configure", pronunciations=pronunciations)
                    parse_configured(await connection.receive())
                return connection, ready
        except BaseException as error:
            if socket is not None:
                socket.transport.abort()
            if isinstance(error, OSError | WebSocketException):
                raise connection_failure(self._address, error) from error
            raise

    async def _configure(self, options: Mapping[str, Option]) -> None:
        await super()._configure(options)
        self._configured |= options

    async def _clear(self) -> None:
        """A server that is stopping closes between utterances, to send the next elsewhere."""
        old = self._connection
        if isinstance(old, _Websocket) and old.closed_for_restart:
            with suppress(ConnectionFailedError):
                await super()._clear()
            # As with ``configure``, the format lasts whatever the voice.
            self._configured |= {"sample_rate": self.ready.sample_rate}
            new, _ = await self._connect()
            if self._connection is old:
                self._connection = new
            else:  # Another task was quicker.
                await new.close(abruptly=True)
        await super()._clear()


class BlockingClient(BlockingConversation):
    """``Client`` for code without an event loop."""

    def __init__(self, url: str, *, api_key: str | None = None, **options: Option) -> None:
        super().__init__(Client(url, api_key=api_key, **options))


class _Websocket:
    def __init__(self, socket: ClientConnection) -> None:
        self._socket = socket

    @property
    def closed_for_restart(self) -> bool:
        close = self._socket.protocol.close_rcvd
        return close is not None and close.code == CloseCode.SERVICE_RESTART

    async def send(self, /, **message: Option) -> None:
        with suppress(ConnectionClosed):
            await self._socket.send(as_json(message))

    async def receive(self) -> str | bytes:
        try:
            return await self._socket.recv()
        except ConnectionClosed as error:
            raise ConnectionFailedError(f"the connection was lost: {error}") from error

    async def close(self, *, abruptly: bool) -> None:
        if abruptly:
            self._socket.transport.abort()
        await self._socket.close()
