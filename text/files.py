"""Reads text from files and pipes, in the encodings that people save it in."""

import codecs
import io
from pathlib import Path

import chardet

from ..errors import BadInputError

# With more code pages to choose from, short Windows-1252 texts are taken for them.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
# What terminals and DOS put in text, and chardet takes for signs of binary data.
_WITHOUT_TERMINAL_CODES = bytes.maketrans(b"\a\x1a\x1b", b"   ")


class TextDecoder:
    """Decodes bytes as they arrive. Every kind of line end becomes ``\\n``.

    The first bytes given settle the encoding. ``name`` is what errors call the source.
    """

    def __init__(self, name: str = "the input") -> None:
        self._name = name
        self._decoder: codecs.IncrementalDecoder | None = None
        self._newlines = io.IncrementalNewlineDecoder(None, translate=True)

    def decode(self, data: bytes, final: bool = False) -> str:
        """The text that ``data`` completes. Pass ``final`` with the last bytes, or with none."""
        self._decoder = self._decoder or codecs.getincrementaldecoder(self._encoding(data))()
        try:
            text = self._decoder.decode(data)
        except UnicodeDecodeError:
            raise self._refuse("does not keep to one encoding") from None
        if text.startswith("{\\rtf"):
            raise self._refuse("is an RTF document")
        return self._newlines.decode(text.replace("\ufeff", ""), final)

    def _encoding(self, head: bytes) -> str:
        # A byte past max_bytes tells chardet that the last character may be cut short.
        found = chardet.detect(
            head.translate(_WITHOUT_TERMINAL_CODES) + b" ",
            max_bytes=len(head) or 1,
            include_encodings=_ENCODINGS,
        )
        if found["encoding"] is None:
            raise self._refuse(f"holds binary data ({found['mime_type']}), not text")
        return "utf-8" if found["encoding"] == "ascii" else found["encoding"]

    def _refuse(self, problem: str) -> BadInputError:
        return BadInputError(f"{self._name} {problem}; save it as plain text in UTF-8")


def read_text_file(path: str | Path) -> str:
    """A file's text. Hard wraps stay: the segmenter tells them from lists and headings."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise BadInputError(f"cannot read {path}: {error.strerror}") from None
    return TextDecoder(str(path)).decode(data, final=True)
