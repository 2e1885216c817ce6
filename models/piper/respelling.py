"""Rewrites the few things that espeak-ng misreads, in the forms that it gets right."""

from collections.abc import Callable, Sequence

import regex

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
    (r"\b(?:IV|VI|XI|ETA|ROI|NYC|YoY|FA|(?<=\p{Ll}[\t ])AM)\b", lambda match: _spell(match[0])),
    (r"(?<=\p{Ll},\t)(?:CA|OR|IN|OH|ME|HI|PA|AL|WA|GA)\b(?!\t\p{Lu}{2})", lambda m: _spell(m[0])),
    # Before punctuation, "GPUs" loses its plural.
    (r"\b(?!GIF|PIN|SIM|LAN)(\p{Lu}{2,3})s(?=[^\w\t]|\Z)", lambda match: _spell(match[1]) + "'s"),
]
_RULES = {
    english: [(regex.compile(pattern), say) for pattern, say in _ANY_LANGUAGE + _ENGLISH * english]
    for english in (False, True)
}
# An English voice says "Chinese letter" or "Japanese letter" for each of these.
_UNREADABLE = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}ー]+")
_READABLE = regex.compile(r"[A-Za-z]")


def respell(words: Sequence[str], espeak_voice: str) -> list[str]:
    """What to give espeak-ng for each word."""
    text, english = "\t".join(words), espeak_voice.startswith("en")
    if english and _READABLE.search(text):
        text = _UNREADABLE.sub(" ", text)
    for pattern, say in _RULES[english]:
        text = pattern.sub(say, text)
    return text.split("\t") if words else []
