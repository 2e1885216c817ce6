"""What a client and a synthesizer have in common: all but how they connect."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping
from dataclasses import replace
from os import PathLike
from typing import Self, TypeAlias, cast

from ...codecs.audio.formats import AudioFormat, Encoding
from ...codecs.audio.pcm import Samples, decode
from ...session.events import Audio, Done
from .exchange import Connection, Event, Exchange, Text
from .remote import ConnectionFailedError, Option, Ready, parse_configured

StrPath: TypeAlias = str | PathLike[str]


class Conversation(ABC):
    """One connection, which speaks any number of utterances, one at a time."""

    ready: Ready  # set on entering the ``async with`` block

    def __init__(self) -> None:
        self._connection: Connection | None = None
        self._exchange: Exchange | None = None
        self._configuring: asyncio.Task[None] | None = None
        # Calls for a whole utterance take turns, or each would cut short the one before it.
        self._whole = asyncio.Lock()

    @abstractmethod
    async def _connect(self) -> tuple[Connection, Ready]:
        """Open a connection and read its greeting."""

    async def __aenter__(self) -> Self:
        self._connection, self.ready = await self._connect()
        self._whole = asyncio.Lock()  # A lock keeps to one event loop, and this may be another.
        return self

    async def __aexit__(self, *_: object) -> None:
        connection, exchange = self._connected(), self._exchange
        self._connection = self._exchange = None
        if exchange is not None:
            exchange.stop_sending()
        # A closing handshake would wait behind the audio that nobody is reading.
        await connection.close(abruptly=exchange is not None and not exchange.settled)

    async def speak(self, text: Text) -> AsyncIterator[Event]:
        """Yield an utterance's events, ending with ``Done``, while its text is still being sent.

        An earlier utterance that was not read to its end is cancelled first.
        """
        await self._clear()
        self._exchange = exchange = Exchange(self._connected(), self.ready, text)
        while (event := await exchange.next_event()) is not None:
            yield event

    async def synthesize(self, text: Text) -> bytes:
        """Return a whole utterance's raw audio, in the format that ``ready`` names."""
        async with self._whole:
            return b"".join([e.data async for e in self.speak(text) if isinstance(e, Audio)])

    async def array(self, text: Text) -> Samples:
        """Return a whole utterance as a NumPy array of float32 samples, from -1 to 1."""
        return decode(await self.synthesize(text), cast(Encoding, self.ready.encoding))

    async def save(
        self,
        text: Text,
        path: StrPath,
        *,
        subtitles: StrPath | None = None,
        loudness: float | None = None,
    ) -> Done:
        """Speak into a file, whose extension gives its format. It appears whole or not at all.

        ``subtitles`` names an ``.srt`` or ``.vtt`` file to write too. ``loudness`` is in LUFS.
        """
        from ..recording.recorder import Recorder  # It brings FFmpeg and the text rules.

        async with self._whole:
            with Recorder(path, subtitles=subtitles, loudness=loudness) as recorder:
                rate, encoding = self.ready.sample_rate, cast(Encoding, self.ready.encoding)
                return await recorder.record(self.speak(text), AudioFormat(rate, encoding))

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
        await self._connected().send(type="flush")

    async def cancel(self) -> None:
        """End the running ``speak`` loop and wait for the server to stop. Any task may call it."""
        if self._exchange is not None:
            await self._exchange.cancel()

    async def _clear(self) -> None:
        """Return once the server has nothing more to say."""
        while True:
            if self._exchange is not None and not self._exchange.settled:
                await self._exchange.cancel()
            elif self._configuring is not None and not self._configuring.done():
                await asyncio.wait([self._configuring])
            else:
                return

    async def _configure(self, options: Mapping[str, Option]) -> None:
        connection, voice = self._connected(), None
        await connection.send(**{**options, "type": "configure"})
        while voice is None:
            voice = parse_configured(await connection.receive())
        self.ready = replace(self.ready, voice=voice)

    def _connected(self) -> Connection:
        if self._connection is None:
            raise not_connected(self)
        return self._connection


def not_connected(user: object) -> ConnectionFailedError:
    kind = type(user).__name__
    return ConnectionFailedError(f"this {kind} is not connected; use it in a `with` block")
