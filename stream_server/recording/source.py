"""The text that ``legato say`` speaks: an argument, or files and pipes one after another."""

from collections.abc import AsyncIterator, Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO

from ...errors import BadInputError
from ...text.files import TextDecoder, read_text_file
from ..threads import on_daemon_thread
from .cues import is_subtitles, words_of

# The first read settles a pipe's encoding, so it takes all that is waiting.
_READ_BYTES = 1 << 20


class Text:
    """Text that is all there from the start."""

    def __init__(self, content: str, name: str) -> None:
        self._content = words_of(content) if is_subtitles(content) else content
        if not self._content.strip():
            raise BadInputError(f"{name} is empty; there is nothing to say")
        self.name, self.length = name, len(self._content)

    async def __aiter__(self) -> AsyncIterator[str]:
        yield self._content


class Pipe:
    """An unbuffered stream, which is read as it fills."""

    length = None

    def __init__(self, stream: BinaryIO, name: str, encoding: str | None) -> None:
        self.name = name
        self._read = partial(stream.read, _READ_BYTES)
        self._decoder = TextDecoder(name, encoding)

    async def __aiter__(self) -> AsyncIterator[str]:
        pieces = self._pieces()
        head = await anext(pieces)
        if is_subtitles(head):
            head = words_of("".join([head, *[piece async for piece in pieces]]))
        yield head
        async for piece in pieces:
            yield piece

    async def _pieces(self) -> AsyncIterator[str]:
        while data := await on_daemon_thread(self._read):
            yield self._decoder.decode(data)
        yield self._decoder.decode(b"", final=True)


def open_part(path: Path, encoding: str | None) -> Text | Pipe:
    if path.is_fifo() or path.is_char_device():
        return Pipe(path.open("rb", buffering=0), str(path), encoding)
    return Text(read_text_file(path, encoding), str(path))


class TextSource:
    """Its parts in turn, each starting a new paragraph."""

    def __init__(self, parts: Sequence[Text | Pipe]) -> None:
        self._parts = parts
        self.name = " and ".join(part.name for part in parts)
        lengths = [part.length for part in parts if part.length is not None]
        self.length = sum(lengths) if len(lengths) == len(parts) else None

    async def __aiter__(self) -> AsyncIterator[str]:
        for number, part in enumerate(self._parts):
            if number:
                yield "\n\n"
            async for piece in part:
                yield piece
