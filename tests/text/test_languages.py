import re
import subprocess
import sys
from pathlib import Path

import pytest
from num2words import num2words
from texts import spoken

from legato.text.cldr.grammars import GRAMMARS
from legato.text.cldr.units import UNITS

LISTING = Path(__file__).with_name("languages.txt").read_text(encoding="utf-8")


def plain(text):
    return text.lower().replace("-", " ")


@pytest.mark.parametrize(
    ("language", "written", "said"), re.findall(r"(?m)^([\w-]+): (.+) => (.+)$", LISTING)
)
def test_reading(language, written, said):
    assert plain(spoken(written, language)) == plain(said)


@pytest.mark.parametrize("language", ["de", "fr", "es", "it", "nl", "pt_BR"])
def test_numbers_agree_with_num2words(language):
    for value in [0, 1, 16, 21, 23, 71, 80, 99, 100, 200, 555, 2031, 48200]:
        assert plain(spoken(str(value), language)) == plain(num2words(value, lang=language))


@pytest.mark.parametrize("tag", ["de", "DE", "de_AT", "de-Latn-DE", "de-ZZ", "de-1996", "de-\0/"])
def test_a_given_language_is_not_taken_for_english(tag):
    assert spoken("The Hotel: 2", tag) == "The Hotel: zwei"


@pytest.mark.parametrize("tag", ["", "auto", "und"])
def test_a_tag_that_names_no_language_leaves_it_to_be_guessed(tag):
    assert spoken("This is 2.", tag) == "This is two."


def test_the_manual_tells_the_truth():
    manual = (Path(__file__).parents[2] / "docs" / "text.md").read_text(encoding="utf-8")
    rows = re.findall(r"(?m)^\| `([\w-]+)` \| `([^`\n]+)` \| ([^|\n]+) \|$", manual)
    assert len(rows) > 4
    assert [(tag, written, spoken(written, tag)) for tag, written, _ in rows] == rows


def test_english_loads_no_other_language():
    check = (
        "import sys; from legato.text.reading import Reader;"
        "Reader(language='en').read('$5'); sys.exit('babel' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", check], check=True)


@pytest.mark.parametrize("language", [*GRAMMARS, "zh", "zh-TW", "yue", "ja", "ko", "ru", "hi"])
def test_no_unit_is_called_by_its_key(language):
    """Babel before 2.19 gives the key where a locale's name for a unit is inherited."""
    said = plain(spoken(", ".join(f"2 {symbol}" for symbol in UNITS), language))
    assert not [unit for unit in UNITS.values() if plain(unit) in said]
