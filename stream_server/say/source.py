"""The text to speak, given out no faster than it is spoken."""

import asyncio
import re
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

from ...errors import BadInputError
from ...session.text.files import TextDecoder, read_text_file
from ..threads import on_daemon_thread

# The first read settles a pipe's encoding, so it takes all that is waiting.
_READ_BYTES = 1 << 20
_BLOCK = 4096
# A block ends at a space where it can, so that a wait for the next never splits "3.14".
_BLOCKS = re.compile(rf".{{1,{_BLOCK}}}(?:\s|\Z)|.{{{_BLOCK}}}", re.DOTALL)
# Well inside what an utterance buffers, and well past what the engine works ahead.
_AHEAD_CHARS = 50_000


class Source:
    """``content`` is the whole text, or an unbuffered pipe that is read as it fills."""

    def __init__(self, content: str | BinaryIO, name: str) -> None:
        if isinstance(content, str) and not content.strip():
            raise BadInputError(f"{name} is empty; there is nothing to say")
        self.name = name
        self.length = len(content) if isinstance(content, str) else None
        self._content = content
        self._ahead = 0
        self._advanced = asyncio.Event()

    @classmethod
    def from_file(cls, path: Path) -> "Source":
        if path.is_fifo() or path.is_char_device():
            return cls(path.open("rb", buffering=0), str(path))
        return cls(read_text_file(path), str(path))

    async def __aiter__(self) -> AsyncIterator[str]:
        async for text in self._texts():
            for block in _BLOCKS.findall(text):
                self._ahead += len(block)
                yield block
                while self._ahead > _AHEAD_CHARS:
                    self._advanced.clear()
                    await self._advanced.wait()

    def advance(self, characters: int) -> None:
        """Note that this much more of the text has been reached."""
        self._ahead -= characters
        self._advanced.set()

    async def _texts(self) -> AsyncIterator[str]:
        if isinstance(self._content, str):
            yield self._content
            return
        decoder, read = TextDecoder(self.name), partial(self._content.read, _READ_BYTES)
        while data := await on_daemon_thread(read):
            yield decoder.decode(data)
        yield decoder.decode(b"", final=True)
