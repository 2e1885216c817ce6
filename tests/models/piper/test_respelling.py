"""What espeak-ng makes of the text that it is given, from the input on."""

import pytest
from hypothesis import given
from piper.phonemize_espeak import EspeakPhonemizer
from texts import awkward_text, spoken

from legato.models.piper.respelling import respell


def heard(written):
    text = " ".join(respell(spoken(written).split(), "en-us"))
    sentences = EspeakPhonemizer().phonemize("en-us", text)
    return " / ".join(map("".join, sentences)).translate(str.maketrans("", "", "ˈˌʲ"))


@pytest.mark.parametrize(
    ("written", "letters"),
    [
        ("Option A is good for vitamin A levels.", 2),
        ("A is for apple, from point A to B.", 2),
        ("Type-A people look at A/B tests.", 2),
        ("It is for A.I. work.", 1),
        ("Look at AT&T's FAQs.", 2),
        ("If a = 3, then a + b = 7.", 2),
        ("At 6 a.m. Dr. A. Orr of the U.S. Army took seat 7A for a Q&A session.", 4),
        ("A T-shirt is a plus, and a minus sign is not.", 0),
        ("How To Build A House", 0),
        ("Note: A dog is here.", 0),
    ],
)
def test_the_letter_a_is_told_from_the_article(written, letters):
    assert heard(written).count("eɪ") == letters
    assert "/" not in heard(written)


@pytest.mark.parametrize(
    ("written", "phonemes"),
    [
        ("Well... maybe", "wɛl, meɪbiː"),
        ("Well…maybe", "wɛl, meɪbiː"),
        ("Wait—no", "weɪt, noʊ"),
        ("Wait - no", "weɪt, noʊ"),
        ("Tea (hot) helps", "tiː, hɑːt, hɛlps"),
        ("Settings > Sound", "sɛɾɪŋz, saʊnd"),
        ("Good 🎉 Now go", "ɡʊd. / naʊ ɡoʊ"),
        ("an IV", "ɐn aɪviː"),
        ("two GPUs.", "tuː dʒiːpiːjuːz."),
    ],
)
def test_what_is_heard(written, phonemes):
    assert heard(written) == phonemes


@given(awkward_text)
def test_every_word_keeps_its_place(text):
    assert len(respell(text.split(), "en-us")) == len(text.split())
