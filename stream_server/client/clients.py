"""The asyncio client, and the blocking one that wraps it."""

import asyncio
import json
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import Self, TypeAlias

import anyio.from_thread
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, WebSocketException

from ...errors import LegatoError
from ...session.events import Audio, Bookmark, Done, Ignored, Segment, Words
from ..threads import on_daemon_thread
from .remote import (
    Address,
    ConnectionFailedError,
    Option,
    Ready,
    connection_failure,
    parse_configured,
    parse_event,
    parse_greeting,
)

Event: TypeAlias = Segment | Words | Bookmark | Ignored | Audio | Done
Text: TypeAlias = str | Iterable[str] | AsyncIterable[str]

_MESSAGE_CHARS = 4096
# How far text may run ahead of speech. The server refuses to hold a whole book.
_AHEAD_CHARS = 32_768
_GREETING_SECONDS = 30


class Client:
    """One connection, which speaks any number of utterances, one at a time.

    ``options`` are the stream's query parameters: ``voice``, ``sample_rate``, ``seed`` and so on.
    """

    ready: Ready  # set on entering the ``async with`` block

    def __init__(self, url: str, *, api_key: str | None = None, **options: Option) -> None:
        self._address = Address.parse(url, api_key)
        self._options = options
        self._socket: ClientConnection | None = None
        self._utterance: _Utterance | None = None
        self._configuring: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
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
                self.ready = parse_greeting(await self._socket.recv())
        except BaseException as error:
            if self._socket is not None:
                self._socket.transport.abort()
            if isinstance(error, OSError | WebSocketException):
                raise connection_failure(self._address, error) from error
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        socket = self._connection()
        if self._utterance is not None and not self._utterance.settled:
            self._utterance.stop_sending()
            # A closing handshake would wait behind the audio that nobody is reading.
            socket.transport.abort()
        await socket.close()
        self._socket = None

    async def speak(self, text: Text) -> AsyncIterator[Event]:
        """Yield an utterance's events, ending with ``Done``, while its text is still being sent.

        An earlier utterance that was not read to its end is cancelled first.
        """
        await self._clear()
        self._utterance = utterance = _Utterance(self._connection(), self.ready, text)
        while (event := await utterance.next_event()) is not None:
            yield event

    async def synthesize(self, text: Text) -> bytes:
        """Return a whole utterance's raw audio, in the format that ``ready`` names."""
        return b"".join([e.data async for e in self.speak(text) if isinstance(e, Audio)])

    async def configure(self, **options: Option) -> None:
        """Change options for the utterances that follow. ``None`` restores a default.

        An utterance that was not read to its end is cancelled first.
        """
        await self._clear()
        self._configuring = answer = asyncio.create_task(self._configure(options))
        # The answer is read even if the caller gives up, or it would be taken for speech's.
        # A refusal is then nobody's concern, which `shield` would log from Python 3.14 on.
        answer.add_done_callback(lambda _: answer.cancelled() or answer.exception())
        await asyncio.wait([answer])
        answer.result()

    async def flush(self) -> None:
        """Have the text sent so far spoken now, without waiting for its sentence to end."""
        await _send(self._connection(), type="flush")

    async def cancel(self) -> None:
        """End the running ``speak`` loop and wait for the server to stop. Any task may call it."""
        if self._utterance is not None:
            await self._utterance.cancel()

    async def _clear(self) -> None:
        """Return once the server has nothing more to say."""
        while True:
            if self._utterance is not None and not self._utterance.settled:
                await self._utterance.cancel()
            elif self._configuring is not None and not self._configuring.done():
                await asyncio.wait([self._configuring])
            else:
                return

    async def _configure(self, options: Mapping[str, Option]) -> None:
        socket, voice = self._connection(), None
        await _send(socket, **{**options, "type": "configure"})
        while voice is None:
            voice = parse_configured(await _receive(socket))
        self.ready = replace(self.ready, voice=voice)

    def _connection(self) -> ClientConnection:
        if self._socket is None:
            raise ConnectionFailedError("the client is not connected; use it in a `with` block")
        return self._socket


class _Utterance:
    """Sends one utterance's text in the background and reads the replies to it."""

    def __init__(self, socket: ClientConnection, ready: Ready, text: Text) -> None:
        # True once the server has nothing more to say about this utterance.
        self.settled = False
        self._socket = socket
        self._ready = ready
        self._samples = 0
        self._unspoken = 0  # characters sent that no segment has come for
        self._progress = asyncio.Event()
        self._cancelling = False
        self._source_error: Exception | None = None
        self._reading = asyncio.Lock()
        self._sender = asyncio.create_task(self._send_text(text))

    async def next_event(self) -> Event | None:
        async with self._reading:
            event = None
            while event is None and not (self.settled or self._cancelling):
                event = await self._receive()
        if self._source_error is not None:
            raise self._source_error
        return None if self._cancelling else event

    async def cancel(self) -> None:
        if self.settled:
            return
        self.stop_sending()
        await self._request_cancel()
        async with self._reading:
            while not self.settled:
                await self._receive()

    def stop_sending(self) -> None:
        self._sender.cancel()

    async def _request_cancel(self) -> None:
        if not self._cancelling:
            self._cancelling = True
            await _send(self._socket, type="cancel")

    async def _send_text(self, text: Text) -> None:
        try:
            async for token in _tokens(text):
                if not isinstance(token, str):
                    raise TypeError(f"text must be made of str, not {type(token).__name__}")
                for start in range(0, len(token), _MESSAGE_CHARS):
                    await self._send_fragment(token[start : start + _MESSAGE_CHARS])
        except Exception as error:
            self._source_error = error
            await self._request_cancel()  # the answer wakes the reader, which raises the error
        else:
            await _send(self._socket, type="end")

    async def _send_fragment(self, fragment: str) -> None:
        while self._unspoken > _AHEAD_CHARS:
            self._progress.clear()
            await self._progress.wait()
        self._unspoken += len(fragment)
        await _send(self._socket, type="text", text=fragment)

    async def _receive(self) -> Event | None:
        try:
            message = await _receive(self._socket)
        except ConnectionFailedError:
            self._settle()
            raise
        if isinstance(message, bytes):
            audio = Audio(message, len(message) // self._ready.sample_width)
            self._samples += audio.samples
            return audio
        fields = json.loads(message)
        if self._cancelling:
            # Only `cancelled` marks the end: a `done` or `error` may have crossed the request.
            if fields["type"] == "cancelled":
                self._settle()
            return None
        try:
            event = parse_event(fields, self._samples / self._ready.sample_rate)
        except LegatoError:
            self.stop_sending()
            await self._request_cancel()
            raise
        if isinstance(event, Segment):
            self._unspoken -= len(event.text)
            self._progress.set()
        elif isinstance(event, Done):
            self._settle()
        return event

    def _settle(self) -> None:
        self.settled = True
        self.stop_sending()


async def _receive(socket: ClientConnection) -> str | bytes:
    try:
        return await socket.recv()
    except ConnectionClosed as error:
        raise ConnectionFailedError(f"the connection was lost: {error}") from error


async def _send(socket: ClientConnection, /, **message: Option) -> None:
    # The reader reports a lost connection, after whatever the server said before closing.
    with suppress(ConnectionClosed):
        await socket.send(json.dumps(message))


async def _tokens(text: Text) -> AsyncIterator[object]:
    if isinstance(text, str):
        yield text
    elif isinstance(text, AsyncIterable):
        async for token in text:
            yield token
    elif isinstance(text, Sequence):
        for token in text:
            yield token
    else:
        # A plain iterator may block, as a pipe or a language model's reply does.
        tokens, end = iter(text), object()
        while (item := await on_daemon_thread(lambda: next(tokens, end))) is not end:
            yield item


class BlockingClient:
    """``Client`` for code without an event loop. The connection lives on a thread of its own."""

    ready: Ready  # set on entering the ``with`` block

    def __init__(self, url: str, *, api_key: str | None = None, **options: Option) -> None:
        self._client = Client(url, api_key=api_key, **options)
        self._portal: anyio.from_thread.BlockingPortal | None = None

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            portal = stack.enter_context(anyio.from_thread.start_blocking_portal())
            stack.enter_context(portal.wrap_async_context_manager(self._client))
            self._stack = stack.pop_all()
        self._portal = portal
        self.ready = self._client.ready
        return self

    def __exit__(self, *_: object) -> None:
        self._portal = None
        self._stack.close()

    def speak(self, text: Text) -> Iterator[Event]:
        """Yield an utterance's events, ending with ``Done``, while its text is still being sent."""
        events = self._client.speak(text)

        async def next_event() -> Event | None:
            return await anext(events, None)

        while (event := self._loop().call(next_event)) is not None:
            yield event

    def synthesize(self, text: Text) -> bytes:
        """Return a whole utterance's raw audio, in the format that ``ready`` names."""
        return self._loop().call(self._client.synthesize, text)

    def configure(self, **options: Option) -> None:
        """Change options for the utterances that follow. ``None`` restores a default."""
        self._loop().call(partial(self._client.configure, **options))
        self.ready = self._client.ready

    def flush(self) -> None:
        """Have the text sent so far spoken now, without waiting for its sentence to end."""
        self._loop().call(self._client.flush)

    def cancel(self) -> None:
        """End the running ``speak`` loop and wait for the server to stop, from any thread."""
        self._loop().call(self._client.cancel)

    def _loop(self) -> anyio.from_thread.BlockingPortal:
        if self._portal is None:
            raise ConnectionFailedError("the client is not connected; use it in a `with` block")
        return self._portal
