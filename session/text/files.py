"""Reads text from files and pipes, in the encodings that people save it in."""

import codecs
import io
import re
import unicodedata
from pathlib import Path

from ...errors import BadInputError

# UTF-32 comes first, as its little-endian mark begins with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_DOCUMENTS = {
    b"%PDF-": "a PDF",
    b"PK\x03\x04": "a Word document or another zip archive",
    b"\xd0\xcf\x11\xe0": "an Office document",
    b"{\\rtf": "an RTF document",
}
_SAMPLE_BYTES = 4096
# Control characters that text does not hold. Bells, backspaces, escapes and Ctrl-Z do turn up.
_BINARY = re.compile("[\x00-\x06\x0e-\x19\x1c-\x1f]")
_COMMON = re.compile(
    "[\n\r -~“”‘’\u0400-\u045f\u0621-\u064a\u3001\u3002\u3041-\u30ff\uff01-\uff1f]"
)
# Bytes that are not UTF-8 are decoded to these surrogates.
_STRAY_OR_PAIR = re.compile("[\udc80-\udcff\u0100-\u07ff]")
_STRAY_RUN = re.compile("[\udc80-\udcff\u0100-\u07ff]{6}")


class TextDecoder:
    """Decodes bytes as they arrive. Every kind of line end becomes ``\\n``.

    The first bytes tell UTF-16 from UTF-8, and bytes that are not UTF-8 are read as Windows-1252.
    ``name`` is what errors call the source.
    """

    def __init__(self, name: str = "the input") -> None:
        self._name = name
        self._head = b""
        self._decoder: codecs.IncrementalDecoder | None = None
        self._newlines = io.IncrementalNewlineDecoder(None, translate=True)
        self._windows: bool | None = None
        self._characters = self._controls = 0

    def decode(self, data: bytes, final: bool = False) -> str:
        """The text that ``data`` completes. Pass ``final`` with the last bytes, or with none."""
        if self._decoder is None:
            data = self._head = self._head + data
            if not final and _too_short_to_tell(data):
                return ""
            encoding = self._encoding(data[:_SAMPLE_BYTES])
            errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
            self._decoder, self._head = codecs.getincrementaldecoder(encoding)(errors), b""
        text = self._decoder.decode(data, final)
        self._refuse_binary((final and text.rstrip("\x00")) or text)  # files are padded with zeros
        text = _STRAY_OR_PAIR.sub(self._mend, text)
        return self._newlines.decode(text.replace("\ufeff", "").replace("\x00", ""), final)

    def _refuse_binary(self, text: str) -> None:
        """A stray control character is dirt; one in every hundred is data."""
        self._characters += len(text)
        self._controls += len(_BINARY.findall(text))
        if self._controls > max(1, self._characters // 100):
            raise self._refuse("holds binary data, not text")

    def _encoding(self, head: bytes) -> str:
        for magic, kind in _DOCUMENTS.items():
            if head.startswith(magic):
                raise self._refuse(f"is {kind}, not plain text")
        for mark, encoding in _MARKS.items():
            if head.startswith(mark):
                return encoding
        if not _BINARY.search(head.decode("latin-1")):
            return "utf-8"
        return max(("utf-8", "utf-16-le", "utf-16-be"), key=lambda name: _likeness(head, name))

    def _mend(self, match: re.Match[str]) -> str:
        # Two Windows-1252 characters, such as ß“, can pass for one of UTF-8. Whichever kind comes
        # first in the text settles how such pairs are read.
        stray = match[0] >= "\udc80"
        if self._windows is None:
            self._windows = stray
        if not (stray or self._windows):
            return match[0]
        if self._windows and _STRAY_RUN.match(match.string, match.start()):
            raise self._refuse("is not UTF-8, UTF-16 or Windows-1252 text")
        return match[0].encode("utf-8", "surrogateescape").decode("cp1252", "replace")

    def _refuse(self, problem: str) -> BadInputError:
        return BadInputError(f"{self._name} {problem}; save it as plain text in UTF-8")


def read_text_file(path: str | Path) -> str:
    """A file's text. Hard wraps stay: the segmenter tells them from lists and headings."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise BadInputError(f"cannot read {path}: {error.strerror}") from None
    return TextDecoder(str(path)).decode(data, final=True)


def _too_short_to_tell(head: bytes) -> bool:
    if any(len(head) < len(start) and start.startswith(head) for start in (*_MARKS, *_DOCUMENTS)):
        return True
    return len(head) < 4 and not (head.endswith(b"\n") and len(head) > 1)


def _likeness(head: bytes, encoding: str) -> float:
    """How much ``head`` looks like text in ``encoding``. Data never wins as UTF-16."""
    text = codecs.getincrementaldecoder(encoding)("replace").decode(head).rstrip("\x00") or "\x00"
    categories = map(unicodedata.category, re.sub("[\t-\r]", "", text))
    odd = text.count("\ufffd") + sum(category in ("Cc", "Cn", "Co") for category in categories)
    if encoding != "utf-8" and odd * 50 > len(text):
        return -float("inf")
    return (len(_COMMON.findall(text)) - 3 * odd) / len(text)
