import unicodedata

import pytest

from legato.text.phonemizer.hanja import by_character


@pytest.mark.parametrize(
    ("word", "first", "later"),
    [
        ("李", "이", "리"),
        ("老人", "노인", "로인"),
        ("女子", "여자", "녀자"),
        ("南北", "남북", "남북"),
    ],
)
def test_a_word_starts_as_korean_allows(word, first, later):
    assert [by_character(word, starts_word=starts) for starts in (True, False)] == [first, later]


def test_every_hanja_of_the_national_standard_has_a_reading():
    codes = (bytes((row, cell)) for row in range(0xCA, 0xFE) for cell in range(0xA1, 0xFF))
    hanja = unicodedata.normalize("NFKC", b"".join(codes).decode("cp949"))
    assert all("가" <= syllable <= "힣" for syllable in by_character(hanja, starts_word=False))
