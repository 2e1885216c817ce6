"""The phones are those of the CMU Pronouncing Dictionary."""

import pytest

from legato.text.phonetics import from_arpabet, phonemes_in, plain_ipa, to_arpabet


@pytest.mark.parametrize(
    ("ipa", "phones"),
    [("/ˈʧɪ.kən/", "CH IH1 K AH0 N"), ("tə'meɪˌtoʊ", "T AH0 M EY1 T OW2"), ("bɝd", "B ER1 D")],
)
def test_ipa_and_cmu_phones_turn_into_each_other(ipa, phones):
    assert to_arpabet(plain_ipa(ipa)) == phones
    assert to_arpabet(from_arpabet(phones)) == phones


def test_what_english_lacks_has_no_phones():
    assert to_arpabet("bˈax") is None
    assert from_arpabet("B XX1") is None


@pytest.mark.parametrize(
    ("symbols", "expected"),
    [
        ("ʧˈIᵊl, Tᵻ", [("tʃ", 0), ("ˈaɪ", 1), ("ə", 3), ("l", 4), ("ɾ", 7), ("ɪ", 8)]),
        ("dʒˈɔːɔɪ", [("dʒ", 0), ("ˈɔː", 2), ("ɔɪ", 5)]),
        ("bˈɔ\u0303 a ɪ", [("b", 0), ("ˈɔ\u0303", 1), ("a", 5), ("ɪ", 7)]),
        ("ˈpa", [("p", 1), ("ˈa", 2)]),
    ],
)
def test_symbols_are_grouped_into_phonemes(symbols, expected):
    assert phonemes_in(symbols) == expected
