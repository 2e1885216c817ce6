"""No digit and no sign that has a meaning may vanish, whatever stands around it."""

import random
import re

import pytest
from texts import spoken

LANGUAGES = ["en-US", "en-GB", "de", "fr", "es-MX", "it", "pt-BR", "nl", "sv"]
TRIES = 80
# Choices are parted by "¦", and "N" stands for a random digit.
NUMBER = (
    "N¦NN¦NNN¦NNNN¦NNNNNN¦19NN¦N.N¦N.NN¦N,NN¦N,NNN¦N.NNN,NN¦NN:NN¦N:NN:NN¦N/N¦NN/NN/NNNN¦"
    "0N.0N.20NN¦20NN-0N-1N¦NNN-NNNN¦N-N/N¦N.N.N¦N0s¦NNth¦NhNN"
)
BEFORE = "¦¦¦$¦€¦£¦#¦~¦<¦>¦+¦-¦*¦(¦v¦x¦A-¦Rs.¦Oct ¦code ¦am ¦on "
AFTER = "¦¦¦%¦€¦#¦*¦)¦k¦km¦°C¦s¦pm¦PST¦x¦+¦/h¦\"¦'¦.¦ kg¦ May¦ Uhr"
LINK = " ¦ ¦ and ¦-¦–¦/¦:¦,¦x¦+¦*¦=¦^¦&¦@¦_¦|¦ - ¦ x ¦, ¦\n"
# What each sign may be called in English. In other languages it is named or left in place.
SIGNS = {
    "<": "less than",
    ">": "more than|greater than",
    "≤": "less than or equal",
    "≥": "greater than or equal",
    "=": "equals",
    "≠": "not equal",
    "≈": "approximately",
    "~": "about|to|tilde",
    "+": "plus",
    "−": "minus",
    "±": "plus or minus",
    "×": "times|by",
    "÷": "divided by",
    "^": "power|squared|cubed|caret",
    "√": "root",
    "%": "percent",
    "°": "degree",
    "$": "dollar|cent",
    "€": "euro|cent",
    "£": "pound|pence|penny",
    "#": "number|pound|hash",
    "&": "and",
    "@": "at",
    "§": "section",
}


def figures(pick, count):
    parts = [pick(choices.split("¦")) for choices in [BEFORE, NUMBER, AFTER, LINK] * count]
    return re.sub("N", lambda _: pick("0123456789"), "".join(parts))


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_change_of_any_digit_is_heard(language):
    pick = random.Random(language).choice
    for _ in range(TRIES):
        text = f"Say {figures(pick, pick([1, 2, 3]))} now."
        digit = pick(list(re.finditer(r"\d", text)))
        other = pick("0123456789".replace(digit[0], ""))
        changed = text[: digit.start()] + other + text[digit.end() :]
        assert spoken(text, language) != spoken(changed, language), (text, changed)


def around(sign, pick):
    sides = ["", "so", "y", "7", "42", "1.5", "2031", "9:30", "3 kg"]
    return f"Say {pick(sides)}{pick(['', ' '])}{sign}{pick(['', ' '])}{pick(sides)} now."


@pytest.mark.parametrize("sign", SIGNS)
def test_a_sign_is_named_in_english(sign):
    pick = random.Random(sign).choice
    for _ in range(TRIES // 4):
        text = around(sign, pick)
        flourish = re.search(r"\S~ ", text)  # as in "Hello~ friend"
        assert flourish or re.search(rf"\b(?:{SIGNS[sign]})", spoken(text)), text


@pytest.mark.parametrize("language", [*LANGUAGES[2:], None])
def test_a_sign_is_named_or_left_to_the_model_in_other_languages(language):
    pick = random.Random(language or "").choice
    for _ in range(TRIES):
        text = around(sign := pick(list(SIGNS)), pick)
        without = spoken(text.replace(sign, " "), language)
        assert spoken(text, language).replace(" ", "") != without.replace(" ", ""), text
