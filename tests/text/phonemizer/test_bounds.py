"""What reaches espeak-ng. Ordinary text is judged against piper-tts's own phonemiser."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from piper.phonemize_espeak import EspeakPhonemizer

from legato.text.phonemizer.bounds import pieces
from legato.text.phonemizer.client import transcribe

ORDINARY = [
    ("en-us", "Dr. Smith's U.S.A. trip (in 1974) cost $1,234.56; was it worth it? Yes... mostly!"),
    ("en-us", "See www.example.co.uk, v1.2.3 or 192.168.0.1, e.g. at 5 p.m. on Jan. 3rd."),
    ("en-gb-x-rp", "The antidisestablishmentarianism of the keepers was, I think, overdone. " * 4),
    ("de", "Die Donaudampfschifffahrtsgesellschaft fährt z. B. am 3.10.2024 über 21 Brücken."),
    ("fr", "Qu'est-ce qu'il y a ? Aujourd'hui, l'œuvre coûte 1 250,50 € : c'est « trop » !"),
    ("es", "¿Cuántos años tiene el Sr. Muñoz? ¡Setenta y tres, en los EE. UU.!"),
    ("hu", "A legmegszentségteleníthetetlenebb templom 1896-ban épült."),
    ("ru", "В 1974 г. смотритель маяка, т. е. мой дед, поднялся по лестнице и зажёг лампу. " * 3),
    ("el", "Ο φύλακας του φάρου ανέβηκε τις σκάλες; Ναι, και άναψε τη λάμπα."),
    ("hi", "बूढ़ा चौकीदार सीढ़ियाँ चढ़ा, और उसने ७ दीपक जलाए। फिर वह सो गया।"),
    ("vi", "Người gác hải đăng leo lên cầu thang, rồi thắp đèn."),
    ("cmn", "老人爬上楼梯，点亮了灯。今天是2024年10月3日！"),
]
LETTERS = {
    "en-us": "é", "de": "ü", "fr": "a", "es": "ñ", "pt-br": "ã", "it": "è", "nl": "b", "pl": "ł",
    "tr": "ğ", "ru": "я", "uk": "ї", "el": "α", "hi": "क", "ka": "ა",
}  # fmt: skip


def phonemes(voice, text):
    return "".join(transcribe("espeak", voice, text.split(), each_alone=False).phonemes)


@pytest.mark.parametrize(("voice", "text"), ORDINARY, ids=[voice for voice, _ in ORDINARY])
def test_ordinary_text_has_the_phonemes_that_piper_tts_gives(voice, text):
    sentences = EspeakPhonemizer().phonemize(voice, text.strip())
    assert phonemes(voice, text) == " ".join("".join(found) for found in sentences if found)


@pytest.mark.parametrize(("voice", "letter"), LETTERS.items())
def test_letters_joined_by_stops_are_all_spoken(voice, letter):
    for joint in (".", " .", "_.", ".,", ".?"):
        assert sum(map(str.isalpha, phonemes(voice, f"{letter}{joint}" * 110))) >= 110


@pytest.mark.parametrize(("text", "sound"), [("'s", "[sz]"), ("ness", "n"), ("un", "n")])
def test_a_stack_of_affixes_is_all_spoken(text, sound):
    heard = phonemes("en-us", text * 150)
    assert sum(map(heard.count, sound.strip("[]"))) >= 150


@pytest.mark.parametrize(("text", "word"), [("√" * 290, "skwˈɛɹ"), ("7" * 300, "sˈɛvən")])
def test_the_end_of_a_long_clause_is_not_dropped(text, word):
    assert phonemes("en-us", text).count(word) >= len(text)


@pytest.mark.parametrize("text", ["Hi..", "a\x0118Y b", "a\0b", "\ud800"], ids=ascii)
def test_no_text_changes_how_the_next_is_read(text):
    before = phonemes("en-us", "Good day, 21 times.")
    phonemes("en-us", text)
    assert phonemes("en-us", "Good day, 21 times.") == before


def test_a_character_whose_name_overruns_its_buffer_is_skipped():
    assert phonemes("fi", "yksi ⣿ kaksi") == phonemes("fi", "yksi kaksi")


@given(st.lists(st.tuples(st.text("aé7.,' √好한", min_size=1, max_size=3), st.integers(1, 200))))
def test_pieces_are_the_whole_text(patterns):
    text = "".join(pattern * times for pattern, times in patterns[:3])
    assert "".join(pieces(text)) == text
    assert all(piece and len(piece.replace(" ", "").encode()) <= 700 for piece in pieces(text))
