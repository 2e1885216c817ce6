"""Phonemes, judged by misaki's."""

import jiwer
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kokoro_files import MISAKI
from seeded_kokoro import SYMBOLS

from legato.models.description import ModelOptions, Voice
from legato.models.kokoro.prompter import KokoroPrompter


def prompter(language="en-US", **options):
    symbols = {symbol: n for n, symbol in enumerate(SYMBOLS)}
    return KokoroPrompter(symbols, Voice("v", "v", language), ModelOptions(**options))


def spell(ids):
    return "".join(SYMBOLS[n] for n in ids)


def phonemes(text, language="en-US"):
    return spell(prompter(language).prompt(text).ids[1:-1])


@pytest.mark.parametrize("language", MISAKI)
def test_phonemes_are_misakis(language):
    expected = MISAKI[language]
    found = [phonemes(text, language) for text in expected]
    allowed = 0.005 if language.startswith("en") else 0.03
    assert jiwer.cer(list(expected.values()), found) < allowed


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I do.", "ˌI dˈu."),
        ("Plan A is a plan", "plˈæn ˈA ɪz ɐ plˈæn"),
        ("the end, the start", "ði ˈɛnd, ðə stˈɑɹt"),
        ("to record a record", "tə ɹəkˈɔɹd ɐ ɹˈɛkəɹd"),
        ("STOP THE CAR", "stˈɑp ðə kˈɑɹ"),
        ("two GPUs", "tˈu ʤˌipˌijˈuz"),
        ("the U.S. and us", "ðə jˌuˈɛs. ænd ˌʌs"),
        ('"Don’t" (go)... now--please', "“dˈOnt” (ɡˌO)… nˈW—plˈiz"),
        ("zorblax", "zˈɔɹblæks"),
        ("⟦kˈæt⟧'s", "kˈæts"),
    ],
)
def test_english(text, expected):
    assert phonemes(text) == expected


@pytest.mark.parametrize("language", ["en-GB", "es"])
def test_given_phonemes_are_said(language):
    notation = prompter(language).pronounce("tʃˈaɪ")
    assert phonemes(f"({notation}), no", language).startswith("(ʧˈI), n")
    assert prompter(language).pronounce("ǂʘ") is None


@pytest.mark.parametrize("language", ["en-US", "fr-FR"])
def test_each_word_has_its_span_of_ids(language):
    prompt = prompter(language).prompt("“Paris, - Paris!”")
    first, dash, last = (spell(prompt.ids[a:b]) for a, b in prompt.words)
    assert first == last and first.isalpha() and not dash


def test_punctuation_alone_is_not_spoken():
    assert prompter().prompt("... !") is None


def test_slow_speech_fits_less():
    text = "one two three four " * 12
    assert prompter().fits(text) and not prompter(speed=0.25).fits(text)
    assert not prompter().fits(text * 3)


@settings(max_examples=60)
@given(
    st.text(
        st.sampled_from("aIAsé'’.,-—\"(⟦⟧ \u0301ß7%я中") | st.characters(codec="utf-8"), max_size=24
    ),
    st.sampled_from(["en-US", "en-GB", "it"]),
)
def test_any_text_gives_ordered_spans(text, language):
    if prompt := prompter(language).prompt(text):
        edges = [edge for span in prompt.words for edge in span]
        assert len(prompt.words) == len(text.split())
        assert edges == sorted(edges) and edges[0] >= 1 and edges[-1] < len(prompt.ids)
