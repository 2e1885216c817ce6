import re
from pathlib import Path

import pytest
from texts import spoken

from legato.text.reading import Reader

LINES = Path(__file__).with_name("english.txt").read_text(encoding="utf-8").splitlines()
EXAMPLES = [line for line in LINES if line and not line.startswith("# ")]


def plain(text):
    return re.findall(r"[^\s,.?-]+", text.lower())


@pytest.mark.parametrize(
    ("written", "said"), [line.split(" => ") for line in EXAMPLES if " => " in line]
)
def test_reading(written, said):
    assert plain(spoken(written)) == plain(said)


@pytest.mark.parametrize("prose", [line for line in EXAMPLES if " => " not in line])
def test_prose_is_unchanged(prose):
    assert spoken(prose) == prose


def test_the_voice_settles_an_ambiguous_date():
    assert spoken("03/04/2031", "en-US") == "March fourth, twenty thirty-one"
    assert spoken("03/04/2031", "en_GB") == "the third of April, twenty thirty-one"


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("Is it $5, or 6%?", "Is it five dollars, or six percent?"),
        ("We leave at 6 p.m.", "We leave at six PM."),
        ("At 6 p.m., or later!", "At six PM, or later!"),
        ("Figs, dates, etc.", "Figs, dates, et cetera."),
        ("(See example.com.)", "(See example dot com.)"),
    ],
)
def test_punctuation_stays_for_prosody(written, said):
    assert spoken(written) == said


@pytest.mark.parametrize("form", ["{}", "${}", "{}th", "{} km", "1/{}", "0.{}", "v{}", "{}-1"])
def test_a_number_too_long_for_int_is_read_digit_by_digit(form):
    assert Reader(language="en").read(form.format("7" * 4400)).spoken.count("seven") == 4400


def test_a_label_tells_how_to_read_the_next_line():
    assert spoken("Your code:\n\n4821") == "Your code: four eight two one"


def test_the_manual_tells_the_truth():
    manual = (Path(__file__).parents[2] / "docs" / "text.md").read_text(encoding="utf-8")
    rows = re.findall(r"(?m)^\|[^|`\n]*\| `([^`\n]+)` \| ([^|\n]+) \|$", manual)
    assert len(rows) > 15
    assert [(written, spoken(written)) for written, _ in rows] == rows


@pytest.mark.parametrize(
    ("written", "said"),
    [
        (
            "It was a well-\nknown and remark-\nable thing",
            "It was a well-known and remarkable thing",
        ),
        (
            "in pre-\nand post-war New-\nYork, sum\u00ad\nmer",
            "in pre- and post-war New-York, summer",
        ),
    ],
)
def test_a_word_that_a_line_broke_is_joined(written, said):
    assert spoken(written) == said
