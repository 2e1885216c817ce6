import copy
import random

import pytest
from texts import fragments, passages, read, spoken

from legato.text.asides import Asides
from legato.text.passages import Cutter
from legato.text.reading import Reader
from legato.text.segmenter import Segmenter

THOUGHT = "Is 5 < 3? See [this, `that and <b>so</b>.\n\n1. No. " * 50
ASIDES = [
    f"<think>{THOUGHT}</think>",
    "<THINKING>\n\n</thinking >",
    '<tool_call>\n{"name": "a. B", "arguments": {"ids": [4]}}\n</tool_call>',
    '<function=find>{"id": 4}</function><tool_response>Found.</tool_response>',
    f'<tool_call name="a > b" id="{"x" * 200}">secret</tool_call>',
    """<tool_call name="find" arguments='{"id": 4}'/>""",
    '<tool_call {"id": 4}</tool_call>',
    "<thought_process>secret</thought_process><internal>secret</internal>",
    "<thinking process is hard>secret</thinking><tool call>secret</tool call>",
    "<seed:think>secret</seed:think>",
    "<think>one <think>two</think> three</think>",
    "<think>End with `</think>`, not the <think> tag. Secret.</think>",
    "<tool- call>secret</ tool- call>",
    "< think >secret< /think >",
    "&lt;think&gt;secret&lt;/think&gt;",
    "[THINK]secret[/THINK]",
    "<|begin_of_thought|>secret<|end_of_thought|>",
    "<|tool_call|>secret<|/tool_call|>",
    "<|tool_call>secret<tool_call|>",
    "<|tool_calls_section_begin|><|tool_call_begin|>a<|tool_call_end|><|tool_calls_section_end|>",
    "<｜tool▁calls▁begin｜>secret<｜tool▁calls▁end｜>",
    "<|channel|>analysis<|message|>secret<|end|><|start|>assistant<|channel|>final<|message|>",
    "```tool_code\nfind(4)\n```",
    "</think>",
]


def said(found, **options):
    reader = Reader(language="en", **options)
    return " ".join(read(reader, passage).spoken for passage in found).split()


@pytest.mark.parametrize("aside", ASIDES, ids=range(len(ASIDES)))
def test_an_aside_is_silent_however_it_arrives(aside):
    text = f"Look for {aside}Ready."
    whole = passages(text)
    assert passages(list(text)) == passages(fragments(text, random.Random(0))) == whole
    assert "".join(passage.raw for passage in whole) == text
    assert said(whole) == said(whole, normalize=False) == ["Look", "for", "Ready."]


@pytest.mark.parametrize("aside", ASIDES[1:], ids=range(1, len(ASIDES)))
def test_pauses_and_flushes_anywhere_release_none_of_it(aside):
    cutter, found = Cutter(Segmenter()), []
    for char in f"I {aside}":
        found += cutter.push(char) + cutter.idle() + cutter.flush(last=False)
    assert said(found + cutter.push("Ready.") + cutter.flush(last=True)) == ["I", "Ready."]


@pytest.mark.parametrize("before", ["or ", "that ", "the ", 'a "', "`", "x", "<<", "[", "<w>"])
@pytest.mark.parametrize("after", ["", "`", " tag "])
def test_it_is_silent_whatever_stands_beside_its_opener(before, after):
    words = spoken(f"Yes {before}<think>{after}secret</think> no.")
    assert "secret" not in words and "think" not in words and words.endswith("no.")


def test_words_before_a_tool_call_do_not_wait_for_it():
    assert Cutter(Segmenter()).push("Let me look <tool_call>")[0].text == "Let me look "


def test_a_long_aside_is_given_back_as_it_comes():
    given = Cutter(Segmenter()).push(f"<think>{THOUGHT * 10}")
    assert sum(len(passage.raw) for passage in given) > 5 * len(THOUGHT)


@pytest.mark.parametrize(
    "rest", ["<think>One. Two.", "<tool_ca", '<tool_call id="4', "[TOOL_CALLS]find{}", "<!-- one"]
)
def test_one_that_is_never_closed_lasts_to_the_end(rest):
    assert spoken(f"Ask for {rest}") == "Ask for"


@pytest.mark.parametrize("text", ["Use the <think> tag.", "Use `<think>` tag."])
def test_a_tag_that_is_talked_about_is_text_if_nothing_closes_it(text):
    assert spoken(f"{text} <think>Secret.</think>Go.").endswith("think tag. Go.")
    assert "Go" not in spoken(f"{text} {'Go on. ' * 400}")


def test_the_next_text_can_go_on_from_within_one():
    text = 'One <tool_call id="4">secret</tool_call> two'
    for at in range(len(text)):
        first, second = Asides(), Asides()
        parts = first.push(text[:at])
        parts += second.push(first.unfinished + text[at:]) + second.end()
        assert "".join(part for part in parts if isinstance(part, str)) == "One  two"


@pytest.mark.parametrize("text", ["Your code is:", "[a](http://a.org/b", "Das ist nicht gut."])
def test_a_copy_of_a_reader_leaves_the_original_as_it_was(text):
    reader = Reader()
    reader.read("This is the one.")
    other = copy.copy(reader)
    other.read(text)
    assert reader.read("4821").spoken == "four thousand eight hundred twenty-one"
    assert other.read("4821").spoken != "four thousand eight hundred twenty-one"
