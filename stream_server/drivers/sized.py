"""Holds a WAV back until its header can state its length."""

from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable

import anyio.lowlevel

from ...codecs.audio import pcm
from ...codecs.audio.formats import AudioFormat
from ...session.events import Audio, Done, Event
from ..config import MEBIBYTE
from ..tally import Tally

# What may be held of one file, which is 46 minutes at 24 kHz, and of all the server's together.
FILE_BYTES, SERVER_BYTES = 128 * MEBIBYTE, 1024 * MEBIBYTE


async def sized_wav(
    events: AsyncIterator[Event], audio: AudioFormat, tally: Tally, on_whole: Callable[[int], None]
) -> AsyncGenerator[Event, None]:
    """The same events. A file that there is no room to hold goes on as a stream, with no length.

    ``on_whole`` is given the bytes of a file that was held to its end, before any of them.
    """
    held: deque[Event] = deque()
    length, size = None, 0
    try:
        async for event in events:
            held.append(event)
            if isinstance(event, Done):
                length = event.samples * audio.sample_bytes
                on_whole(size)
            elif isinstance(event, Audio):
                size += len(event.data)
                tally.add("held_bytes", len(event.data))
                if size > FILE_BYTES or tally.total("held_bytes") > SERVER_BYTES:
                    break
        header = pcm.wav_header(audio, length)
        while held:
            if isinstance(event := held.popleft(), Audio) and header:
                event, header = Audio(header + event.data[len(header) :], event.samples), b""
            yield event
            await anyio.lowlevel.checkpoint()  # A quick reader never makes a send wait.
    finally:
        tally.add("held_bytes", -size)
    async for event in events:
        yield event
