import copy

import pytest
from texts import cut, spoken

from legato.text.reading import Reader
from legato.text.segmenter import Segmenter

THOUGHT = "Is 5 < 3? See [this, `that and <b>so</b>.\n\n1. No. " * 12


@pytest.mark.parametrize("language", ["en", "de", None])
@pytest.mark.parametrize(
    "aside",
    [
        f"<think>{THOUGHT}</think>",
        "<THINKING>\n\n</thinking>\n\n",
        '<tool_call>\n{"name": "a. B", "arguments": {"ids": [4]}}\n</tool_call>',
        '<function=find>{"id": 4}</function><tool_response>Found.</tool_response>',
        f"<think>{'x' * 295}</think>",
    ],
    ids=["long", "empty", "call", "two", "closer at the limit"],
)
def test_an_aside_is_silent_however_it_arrives(aside, language):
    text = f"Well.{aside}Ready."
    assert cut(list(text), language=language) == cut(text, language=language)
    assert spoken(text, language) == "Well. Ready."


def test_words_before_a_tool_call_do_not_wait_for_it():
    assert Segmenter().push("Let me look <tool_call>")[0].text == "Let me look "


def test_pauses_and_flushes_within_an_aside_release_none_of_it():
    segmenter, reader = Segmenter(), Reader()
    segments = []
    for char in "<think>":
        segments += segmenter.push(char) + segmenter.idle()
    for char in "Hm. So.</think>":
        segments += segmenter.push(char) + segmenter.flush()
    segments += segmenter.push("Ready.") + segmenter.flush()
    assert "".join(reader.read(segment.text).spoken for segment in segments) == "Ready."


def test_an_aside_that_is_never_closed_lasts_to_the_end():
    assert spoken("Well. <think>One. Two.") == "Well."


@pytest.mark.parametrize("text", ["Use the <think> tag. Go.", "Use `<think>` tag. Go."])
def test_a_tag_that_is_talked_about_opens_nothing(text):
    assert spoken(text).endswith("think tag. Go.")


@pytest.mark.parametrize(
    "text", ["<think>", "Your code is:", "[a](http://a.org/b", "Das ist nicht gut."]
)
def test_a_copy_of_a_reader_leaves_the_original_as_it_was(text):
    reader = Reader()
    reader.read("This is the one.")
    other = copy.copy(reader)
    other.read(text)
    assert reader.read("4821").spoken == "four thousand eight hundred twenty-one"
    assert other.read("4821").spoken != "four thousand eight hundred twenty-one"
