"""The clients of a running server, over a websocket."""

import asyncio
from collections.abc import Mapping
from typing import Self, cast

from websockets.asyncio.client import connect
from websockets.exceptions import WebSocketException

from .blocking import BlockingConversation
from .conversation import Conversation
from .remote import (
    Address,
    ConnectionFailedError,
    Option,
    Ready,
    connection_failure,
    parse_configured,
    parse_greeting,
)
from .websocket import Websocket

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

    async def _connect(self) -> tuple[Websocket, Ready]:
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
                connection = Websocket(socket, self._reconnect)
                ready = parse_greeting(await socket.recv())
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

    async def _reconnect(self) -> Websocket:
        # As with ``configure``, the format lasts whatever the voice.
        self._configured |= {"sample_rate": self.ready.sample_rate}
        connection, _ = await self._connect()
        return connection

    async def _clear(self) -> None:
        """A server that is stopping closes between utterances, to send the next elsewhere."""
        connection = cast(Websocket, self._connected())
        try:
            await super()._clear()
        except ConnectionFailedError:
            if not connection.server_has_gone:
                raise
        await connection.move_if_gone()
        await super()._clear()  # Another task may have been quicker.
        connection.begin_request()


class BlockingClient(BlockingConversation):
    """``Client`` for code without an event loop."""

    def __init__(self, url: str, *, api_key: str | None = None, **options: Option) -> None:
        super().__init__(Client(url, api_key=api_key, **options))
