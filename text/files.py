"""Reads text from files and pipes, in the encodings that people save it in."""

import codecs
import io
import logging
from pathlib import Path

import chardet

from ..errors import BadInputError

log = logging.getLogger(__name__)

# What terminals and DOS put in text, and chardet takes for signs of binary data.
_WITHOUT_TERMINAL_CODES = bytes.maketrans(b"\a\x1a\x1b", b"   ")


class TextDecoder:
    """Decodes bytes as they arrive. Every kind of line end becomes ``\\n``.

    Without an ``encoding``, the first bytes given settle it. ``name`` is what messages call the
    source.
    """

    def __init__(self, name: str = "the input", encoding: str | None = None) -> None:
        self._name = name
        self._encoding = encoding
        self._decoder: codecs.IncrementalDecoder | None = None
        self._newlines = io.IncrementalNewlineDecoder(None, translate=True)

    def decode(self, data: bytes, final: bool = False) -> str:
        """The text that ``data`` completes. Pass ``final`` with the last bytes, or with none."""
        self._encoding = self._encoding or self._detect(data)
        self._decoder = self._decoder or codecs.getincrementaldecoder(self._encoding)()
        try:
            text = self._decoder.decode(data, final)
        except UnicodeError:
            raise self._refuse(f"does not keep to one encoding ({self._encoding})") from None
        if text.startswith("{\\rtf"):
            raise self._refuse("is an RTF document")
        return self._newlines.decode(text.replace("\ufeff", ""), final)

    def _detect(self, head: bytes) -> str:
        found = chardet.detect(
            # A byte past max_bytes tells chardet that the last character may be cut short.
            head.translate(_WITHOUT_TERMINAL_CODES) + b" ",
            max_bytes=len(head) or 1,
            # Among the code pages of DOS and the old Macintosh, "It’s fine" is read as "Itís fine".
            encoding_era=chardet.EncodingEra.MODERN_WEB,
            compat_names=False,
        )
        if (encoding := found["encoding"]) is None:
            raise self._refuse(f"holds binary data ({found['mime_type']}), not text")
        if not encoding.startswith(("ascii", "utf")):
            log.warning(
                "%s seems to be in %s. If it is misread, save it as UTF-8", self._name, encoding
            )
        return "utf-8" if encoding == "ascii" else encoding

    def _refuse(self, problem: str) -> BadInputError:
        return BadInputError(f"{self._name} {problem}; save it as plain text in UTF-8")


def read_text_file(path: str | Path, encoding: str | None = None) -> str:
    """A file's text. Hard wraps stay: the segmenter tells them from lists and headings."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise BadInputError(f"cannot read {path}: {error.strerror}") from None
    return TextDecoder(str(path), encoding).decode(data, final=True)
