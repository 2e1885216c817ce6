"""One utterance on a connection: its text going out, and its events coming back."""

import asyncio
import concurrent.futures
import json
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Sequence
from typing import Protocol, TypeAlias

from ...errors import LegatoError
from ...session.events import Audio, Bookmark, Done, Ignored, Segment, Words
from ..threads import on_daemon_thread
from .remote import Option, Ready, parse_event

Event: TypeAlias = Segment | Words | Bookmark | Ignored | Audio | Done
Text: TypeAlias = str | Iterable[str] | AsyncIterable[str]

_MESSAGE_CHARS = 4096
# How far text may run ahead of speech. The server refuses to hold a whole book.
_AHEAD_CHARS = 32_768


class Connection(Protocol):
    """Carries the messages of ``/v1/stream``, to a server or within this process."""

    async def send(self, /, **message: Option) -> None:
        """It never fails: ``receive`` reports a loss, after whatever was said before it."""

    async def receive(self) -> str | bytes:
        """Raises a ``LegatoError`` once nothing more can come."""

    async def close(self, *, abruptly: bool) -> None: ...


class Exchange:
    """Sends one utterance's text in the background and reads the replies to it."""

    def __init__(self, connection: Connection, ready: Ready, text: Text) -> None:
        # True once the server has nothing more to say about this utterance.
        self.settled = False
        self._connection = connection
        self._ready = ready
        self._samples = 0
        self._unspoken = 0  # characters sent that no segment has come for
        self._progress = asyncio.Event()
        self._cancelling = self._stopped_sending = False
        self._source_error: BaseException | None = None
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
        self._stopped_sending = True
        self._sender.cancel()

    async def _request_cancel(self) -> None:
        if not self._cancelling:
            self._cancelling = True
            await self._connection.send(type="cancel")

    async def _send_text(self, text: Text) -> None:
        try:
            if not isinstance(text, Sequence):
                # A server that is stopping must not close while the first token is awaited.
                await self._connection.send(type="text", text="")
            async for token in _tokens(text):
                if not isinstance(token, str):
                    raise TypeError(f"text must be made of str, not {type(token).__name__}")
                for start in range(0, len(token), _MESSAGE_CHARS):
                    await self._send_fragment(token[start : start + _MESSAGE_CHARS])
        except BaseException as error:  # Even a KeyboardInterrupt, which would stop the loop.
            if self._stopped_sending or isinstance(error, GeneratorExit):
                return
            # A source that was cancelled is a barge-in, and ends the speech as ``cancel`` does.
            if not isinstance(error, asyncio.CancelledError | concurrent.futures.CancelledError):
                self._source_error = error
            await self._request_cancel()  # The answer wakes the reader.
        else:
            if not self._stopped_sending:  # A source may swallow its cancel, and end.
                await self._connection.send(type="end")

    async def _send_fragment(self, fragment: str) -> None:
        while self._unspoken > _AHEAD_CHARS:
            self._progress.clear()
            await self._progress.wait()
        self._unspoken += len(fragment)
        await self._connection.send(type="text", text=fragment)

    async def _receive(self) -> Event | None:
        try:
            message = await self._connection.receive()
        except LegatoError:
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
