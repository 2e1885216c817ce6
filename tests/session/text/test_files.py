import gzip
import random

import pytest

from legato.errors import BadInputError
from legato.session.text.files import TextDecoder, read_text_file

WESTERN = "“Café” costs €5 — naïve?\nEr sagte „Gruß“.\n\nEnd\n"
MARKED = [
    (name, "\ufeff") for name in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
]
UNMARKED = [(name, "") for name in ("utf-8", "utf-16-le", "utf-16-be")]


def piped(data, size):
    decoder = TextDecoder()
    parts = [decoder.decode(data[start : start + size]) for start in range(0, len(data), size)]
    return "".join(parts) + decoder.decode(b"", final=True)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("encoding", "mark"), [*MARKED, *UNMARKED, ("cp1252", "")])
def test_files_and_pipes_give_the_same_text(tmp_path, encoding, mark, line_end):
    data = (mark + WESTERN.replace("\n", line_end)).encode(encoding)
    (path := tmp_path / "a.txt").write_bytes(data)
    assert read_text_file(path) == WESTERN
    for size in (1, 3, 16):
        assert piped(data, size) == WESTERN


@pytest.mark.parametrize(("encoding", "mark"), MARKED + UNMARKED)
@pytest.mark.parametrize("text", ["", "a", "Hi 🎉", "Привет, мир.", "今天下雨了。你带伞了吗？"])
def test_short_texts_and_other_scripts(encoding, mark, text):
    assert TextDecoder().decode((mark + text).encode(encoding), final=True) == text


@pytest.mark.parametrize(
    ("data", "text"),
    [
        ("Łódź ".encode() + b"caf\xe9", "Łódź café"),
        (b"Hi\x00 there, you", "Hi there, you"),
        (b"Padded with zeros." + bytes(500), "Padded with zeros."),
        ("\ufeffone \ufefftwo".encode(), "one two"),
    ],
)
def test_slightly_damaged_files_are_read(data, text):
    assert TextDecoder().decode(data, final=True) == text


def test_a_pipe_gives_its_text_at_once():
    decoder = TextDecoder()
    assert [decoder.decode(part) for part in (b"Hi\n", b"caf\xc3", b"\xa9")] == ["Hi\n", "caf", "é"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (random.Random(0).randbytes(2000), "binary"),
        (bytes(100), "binary"),
        (gzip.compress(WESTERN.encode(), mtime=0), "binary"),
        (b"RIFF$\x08\x00\x00WAVEfmt \x10\x00\x00\x00\x01\x00\x01\x00" + bytes(99), "binary"),
        (b"%PDF-1.7\n", "a PDF"),
        (b"PK\x03\x04\x14\x00", "Word"),
        (b"{\\rtf1\\ansi Hello}", "RTF"),
        ("Здравствуйте, мир".encode("cp1251"), "not UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_text_is_refused(tmp_path, data, message):
    (path := tmp_path / "a.txt").write_bytes(data)
    with pytest.raises(BadInputError, match=rf"a\.txt .*{message}.*save it as"):
        read_text_file(path)
    with pytest.raises(BadInputError):
        piped(data, 32)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(BadInputError, match=r"cannot read .*gone\.txt"):
        read_text_file(tmp_path / "gone.txt")
