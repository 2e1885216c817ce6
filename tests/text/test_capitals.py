"""Words in capitals are words, and initialisms stay letters. The cases are model-labelled."""

import pytest
from hypothesis import given
from texts import awkward_text

from legato.text.capitals import lower_capitals


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("Do NOT take ONE pill, it's VERY strong.", "Do not take one pill, it's very strong."),
        ("STOP IT NOW AND CALL US", "stop it now and call us"),
        ("TAKE A PILL AT TEN AM", "take a pill at ten AM"),
        ("I AM HERE, AREN'T YOU?", "I am here, aren't you?"),
        ("HI KIM, IT'S JOE", "hi Kim, it's Joe"),
        ("THE US ARMY AND THE FBI'S IT TEAM", "the US army and the FBI's IT team"),
        ("PLAN A WORKS", "plan A works"),
        (
            "Just do IT, OR give US money. WHO said so?",
            "Just do it, or give us money. who said so?",
        ),
        ("She SAT on two PINs.", "She sat on two pins."),
    ],
)
def test_ordinary_words_lose_their_capitals(written, expected):
    assert lower_capitals(written, "en-us") == expected


@pytest.mark.parametrize(
    "text",
    [
        "The US and the WHO need IT support.",
        "Ask IT about the LED, the SAT and an IRA.",
        "WHO guidelines are in US dollars.",
        "UPS took the ID to the ER in Portland, OR at nine AM.",
        "NASA has two GPUs, made in the U.S.A.",
    ],
)
def test_initialisms_keep_theirs(text):
    assert lower_capitals(text, "en") == text


@pytest.mark.parametrize(
    ("language", "written", "expected"),
    [
        ("it", "NON è UNA PEC", "non è una PEC"),
        ("pt-br", "SIM, é o CPF", "sim, é o CPF"),
        ("es", "NO es el DNI", "no es el DNI"),
    ],
)
def test_other_languages(language, written, expected):
    assert lower_capitals(written, language) == expected


@given(awkward_text)
def test_nothing_but_case_changes(text):
    shouted = text.upper()
    assert lower_capitals(shouted, "en").upper() == shouted.upper()
