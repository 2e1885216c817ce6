"""What is read of an unfinished segment is how the whole will be read."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from texts import awkward_text, read

from legato.session.frontend.begun import Begun
from legato.text.controls.style import Style
from legato.text.passages import Cutter
from legato.text.pronunciations import Pronunciations
from legato.text.reading import Reader
from legato.text.segmenter import Segmenter

LISTED = Pronunciations({"new york": "the big apple", "SQL": "sequel", "Word Word": "words"})


def settled(cutter, reader):
    reading, end = reader.read_start(cutter.begun(Style()))
    return Begun().grown(reading.spoken, end) or Begun()


def check(text, language, **options):
    cutter = Cutter(Segmenter(language=language))
    reader, starts = Reader(language=language, **options), set()
    for character in text:
        if passages := cutter.push(character):
            break
        if not character.isalnum():
            starts.add(settled(cutter, reader))
    else:
        passages = cutter.flush(last=True)
    whole = read(reader, passages[0]).spoken if passages else ""
    assert [start.spoken for start in starts if not start.opens(whole)] == [], whole


def examples(name):
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return [line.partition(" => ")[0] for line in lines if line and not line.startswith("#")]


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        ("Hello", "en", ""),
        ("Hello ", "en", "Hello"),
        ("Sure, th", None, "Sure"),
        ("**Sure**, I can ", None, "Sure, I can"),
        ("It costs $5 ", "en", "It costs"),
        ("It costs $5 for you ", "en", "It costs five dollars for you"),
        ("It costs $5 for you ", None, "It costs"),
        ("Well 482915 is your one time ", "en", "Well"),
        ("Ask Dr. ", "en", "Ask"),
        ("Ask Dr. Vale about ", "en", "Ask Doctor Vale about"),
        ("Learn SQL near New ", "en", "Learn sequel near"),
        ("Learn SQL near New York now ", "en", "Learn sequel near the big apple now"),
        ("Hello <thi", "en", "Hello"),
        ("<think>Hidden words </think>Hello there ", "en", "Hello there"),
        ("See [this page ", "en", "See"),
        ("Das kostet 5 € bei uns ", "de", "Das kostet fünf Euro bei uns"),
        ("好的我帮", None, ""),
        ("好的，我帮", None, "好的"),
    ],
)
def test_words_are_passed_on_as_soon_as_they_are_sure(text, language, expected):
    cutter = Cutter(Segmenter(language=language))
    assert not cutter.push(text)
    assert settled(cutter, Reader(language=language, pronunciations=LISTED)).spoken == expected


def test_no_english_example_is_begun_wrongly():
    for text in examples("english.txt"):
        check(f"Well then {text} and then some more", "en")


def test_no_example_in_another_language_is_begun_wrongly():
    for line in examples("languages.txt") + examples("figures.txt"):
        language, _, text = line.partition(": ")
        check(f"{text} ", language)
        check(f"{text} ", None)


@given(st.lists(awkward_text, max_size=3), st.sampled_from(["en", "de", "zh", None]), st.booleans())
def test_no_awkward_text_is_begun_wrongly(parts, language, normalize):
    text = " some plain words ".join(["Hello", *parts])
    check(text, language, normalize=normalize, pronunciations=LISTED)
