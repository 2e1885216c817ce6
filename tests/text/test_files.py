import gzip
import random

import pytest

from legato.errors import BadInputError
from legato.text.files import TextDecoder, read_text_file

WESTERN = "“Café” costs €5 — naïve?\nEr sagte „Gruß“.\n\nEnd\n"
MARKED = [
    (name, "\ufeff") for name in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
]
UNMARKED = [(name, "") for name in ("utf-8", "utf-16-le", "utf-16-be")]


def piped(first, *rest):
    decoder = TextDecoder()
    return "".join(map(decoder.decode, [first, *rest])) + decoder.decode(b"", final=True)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("encoding", "mark"), [*MARKED, *UNMARKED])
def test_files_and_pipes_give_the_same_text(tmp_path, encoding, mark, line_end):
    data = (mark + WESTERN.replace("\n", line_end)).encode(encoding)
    (path := tmp_path / "a.txt").write_bytes(data)
    assert read_text_file(path) == WESTERN
    assert piped(data[:33], *(bytes([byte]) for byte in data[33:])) == WESTERN


@pytest.mark.parametrize(("encoding", "mark"), [*MARKED, ("utf-8", "")])
@pytest.mark.parametrize("text", ["", "a", "Hi 🎉", "Привет, мир.", "今天下雨了。你带伞了吗？"])
def test_short_texts_and_other_scripts(encoding, mark, text):
    assert TextDecoder().decode((mark + text).encode(encoding), final=True) == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["Hello.", "Привет, мир.", "今天下雨了。你带伞了吗？\n" * 5])
def test_utf_16_needs_no_mark(encoding, text):
    assert TextDecoder().decode(text.encode(encoding), final=True) == text


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (b"It\x92s fine.", "It’s fine."),
        (b"It costs \xa35.", "It costs £5."),
        (b"Un caf\xe9", "Un café"),
        (b"word " * 50_000 + b"it\x92s", "word " * 50_000 + "it’s"),
        (b"\x1b[31mRed\x1b[0m\a", "\x1b[31mRed\x1b[0m\a"),
        ("\ufeffone \ufefftwo".encode(), "one two"),
    ],
    ids=["apostrophe", "pound", "last byte", "late", "colours", "joined"],
)
def test_slight_signs_are_read_rightly(data, text):
    assert TextDecoder().decode(data, final=True) == text


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gbk", "今天下雨了。你带伞了吗？"),
        ("big5", "今天下雨了。你帶傘了嗎？"),
        ("cp949", "오늘은 날씨가 좋네요."),
        ("shift_jis", "今日はいい天気ですね。"),
        ("euc_jp", "今日はいい天気ですね。"),
        ("cp1250", "Dzień dobry, jak się masz? Świetnie."),
        ("cp1251", "Сегодня идёт дождь, возьми зонт."),
        ("koi8_r", "Привет, как твои дела?"),
        ("cp1252", "Café au lait, please. It’s 3.14 o’clock."),
        ("cp1252", "Er sagte „Grüße aus Köln“ – für 5 €."),
        ("cp1253", "Καλημέρα, τι κάνεις;"),
        ("cp1254", "Günaydın, nasılsın? Teşekkürler."),
        ("cp1256", "مرحبا، كيف حالك اليوم؟"),
    ],
)
def test_a_code_page_is_recognised_and_the_guess_is_told(tmp_path, caplog, encoding, text):
    (path := tmp_path / "a.txt").write_bytes(data := f"{text}\r\n".encode(encoding))
    assert read_text_file(path) == f"{text}\n"
    assert "a.txt seems to be in" in caplog.text
    assert piped(data, *(bytes([byte]) for byte in data)) == f"{text}\n" * 2


@pytest.mark.parametrize("encoding", ["cp1252", "mac_roman", "utf-16-be"])
@pytest.mark.parametrize("text", [WESTERN, "Say Zoë again."])
def test_a_named_encoding_settles_what_a_guess_cannot(tmp_path, caplog, encoding, text):
    (path := tmp_path / "a.txt").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert read_text_file(path, encoding) == text
    assert not caplog.records


@pytest.mark.parametrize("data", [b"Un caf\xe9 noir", b"Un caf\xe9"])
def test_bytes_that_the_named_encoding_lacks_are_refused(data):
    with pytest.raises(BadInputError, match="utf-8"):
        TextDecoder(encoding="utf-8").decode(data, final=True)


def test_a_pipe_gives_its_text_at_once():
    decoder = TextDecoder()
    assert [decoder.decode(part) for part in (b"Hi\n", b"caf\xc3", b"\xa9")] == ["Hi\n", "caf", "é"]


def test_a_pipe_may_begin_with_half_a_character():
    assert piped(b"Sure \xf0\x9f", b"\x8e\x89") == "Sure 🎉"


def test_a_pipe_that_changes_its_encoding_is_refused():
    with pytest.raises(BadInputError, match="one encoding"):
        piped(b"Hi\n", b"caf\xe9 au lait")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (random.Random(0).randbytes(2000), "binary"),
        (bytes(100), "binary"),
        (gzip.compress(str(list(range(500))).encode(), mtime=0), "binary"),
        (b"RIFF$\x08\x00\x00WAVEfmt \x10\x00\x00\x00\x01\x00\x01\x00" + bytes(99), "binary"),
        (b"%PDF-1.7\n", "pdf"),
        (b"PK\x03\x04\x14\x00", "zip"),
        (b"{\\rtf1\\ansi Hello}", "RTF"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_text_is_refused(tmp_path, data, message):
    (path := tmp_path / "a.txt").write_bytes(data)
    with pytest.raises(BadInputError, match=rf"a\.txt .*{message}.*save it as"):
        read_text_file(path)
    with pytest.raises(BadInputError):
        piped(data)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(BadInputError, match=r"cannot read .*gone\.txt"):
        read_text_file(tmp_path / "gone.txt")
