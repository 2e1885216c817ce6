"""The cases in cases.jsonl. Their expected values are model-labelled."""

import json
import random
import re
from pathlib import Path

import pytest
from texts import cut, fragments, spoken

from legato.text.segmenter import Segmenter

LINES = Path(__file__).with_name("cases.jsonl").read_text(encoding="utf-8").splitlines()
CASES = [json.loads(line) for line in LINES]


def plain(text):
    return " ".join(re.findall(r"[\w']+", text.lower())).replace("p m", "pm")


def letters(texts):
    return [kept for text in texts if (kept := "".join(filter(str.isalnum, text)))]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case_whole_by_character_and_in_fragments(case):
    text, language = case["text"], case.get("language", "en-US")
    segments = cut(text, language=language)
    assert cut(list(text), language=language) == segments
    for seed in range(5):
        assert cut(fragments(text, random.Random(seed)), language=language) == segments

    said = spoken(text, language)
    if "spoken" in case:
        assert plain(said) in map(plain, case["spoken"])
    assert not set(plain(said).split()) & set(case.get("must_not_say", ()))
    if "segments" in case:
        assert letters(segment.text for segment in segments) == letters(case["segments"])
    if case.get("expect") == "silence":
        assert not said.strip()
    if case["kind"] == "long":
        assert Segmenter(language="en-US").push(text[: len(text) // 2])
