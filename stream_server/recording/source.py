"""The text that ``legato say`` speaks: an argument, a file or a pipe."""

from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

from ...errors import BadInputError
from ...text.files import TextDecoder, read_text_file
from ..threads import on_daemon_thread

# The first read settles a pipe's encoding, so it takes all that is waiting.
_READ_BYTES = 1 << 20


class Source:
    """``content`` is the whole text, or an unbuffered pipe that is read as it fills."""

    def __init__(self, content: str | BinaryIO, name: str) -> None:
        if isinstance(content, str) and not content.strip():
            raise BadInputError(f"{name} is empty; there is nothing to say")
        self.name = name
        self.length = len(content) if isinstance(content, str) else None
        self._content = content

    @classmethod
    def from_file(cls, path: Path) -> "Source":
        if path.is_fifo() or path.is_char_device():
            return cls(path.open("rb", buffering=0), str(path))
        return cls(read_text_file(path), str(path))

    async def __aiter__(self) -> AsyncIterator[str]:
        if isinstance(self._content, str):
            yield self._content
            return
        decoder, read = TextDecoder(self.name), partial(self._content.read, _READ_BYTES)
        while data := await on_daemon_thread(read):
            yield decoder.decode(data)
        yield decoder.decode(b"", final=True)
