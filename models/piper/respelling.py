"""Rewrites the few things that espeak-ng misreads, in the forms that it gets right."""

from collections.abc import Callable, Sequence

import regex

from ...text.capitals import lower_capitals, spells_a_word

_Rules = list[tuple[str, str | Callable[[regex.Match[str]], str]]]

# A tab parts the words. A rule may add or remove anything else.
_ANY_LANGUAGE: _Rules = [
    # espeak-ng makes no pause for these, and at an ellipsis it runs the two words together.
    (r"(?:\.{2,}+|…++)(?=\W*+\Z)", "."),
    (r"(?<=\w)(?:\.{2,}|…+|—|--)", ", "),
    (r"(?<=[\w\"”])(\t)(?:\.{2,}|…+|[-–—]++(?=\t\D)|—|(?=\())", r",\1"),
    (r"(?<=\w\))(?=\t\w)", ","),
]
# Any form of "A" may be taken for the article, even beside a dot or a hyphen.
_LETTER_A = "eigh"
_NO_NOUN = r"(?:is|and|or|to|equals|squared|cubed|divided|(?:plus|minus|times)\t(?:\w|two|one))\b"


def _spell(letters: str) -> str:
    return "-".join(letters.upper()).replace("A", _LETTER_A)


_ENGLISH: _Rules = [
    # "Build A House" and "Note: A dog" keep their article.
    (r"(?<=\w[\t -])A(?=\t\p{Ll})|(?<![\w.])A(?=[\t -][B-HJ-Z]\b(?!-)|-\w)", _LETTER_A),
    (rf"(?<![\w'’.])[Aa](?=\t{_NO_NOUN})|(?<![\w.])A\.(?=\t\p{{Lu}})", _LETTER_A),
    (r"(?<![\w.])A(?:\.\p{Lu})+\b", lambda match: _spell(match[0][::2])),
    # Said as words, or as "Roman four".
    (r"\b(?:IV|VI|XI|NYC|YoY|FA|CA|WA|GA)\b", lambda match: _spell(match[0])),
    (r"\b\p{Lu}{2,3}\b", lambda match: _spell(match[0]) if spells_a_word(match[0]) else match[0]),
    # Before punctuation, "GPUs" loses its plural.
    (r"\b(?!GIF|SIM|LAN)(\p{Lu}{2,3})s(?=[^\w\t]|\Z)", lambda match: _spell(match[1]) + "'s"),
]
_RULES = {
    english: [(regex.compile(pattern), say) for pattern, say in _ANY_LANGUAGE + _ENGLISH * english]
    for english in (False, True)
}


def respell(words: Sequence[str], espeak_voice: str) -> list[str]:
    """What to give espeak-ng for each word."""
    text, english = lower_capitals("\t".join(words), espeak_voice), espeak_voice.startswith("en")
    for pattern, say in _RULES[english]:
        text = pattern.sub(say, text)
    return text.split("\t") if words else []
