"""Rewriting text without losing track of which input word each part came from.

Each word of the input owns a *slot*. Slots are parted by a tab, or by a newline where the input
had a line break, and the words within a slot by spaces. Every rewrite keeps the number of slots,
so at the end the n-th slot holds what is said for the n-th input word.
"""

import re
from collections.abc import Callable, Collection
from typing import TypeAlias

Match: TypeAlias = re.Match[str]
# Gives the replacement, or None to leave the match alone.
Say: TypeAlias = Callable[[Match], str | None]

DIVIDER = re.compile(r"[\t\n]")
# Text that no rule may touch is swapped for one of these private-use characters meanwhile.
STAND_INS = "\U000f0000-\U0010ffff"
DASH = r"(?P<before>\s?)[-–—](?P<after>\s?)"
_NOTHING_MORE = re.compile(rf"[^\w,;:?!{STAND_INS}]*\Z")
_CONTEXT = 64


class Rule:
    """A pattern and what is said in its place: a template, or a function of the match."""

    def __init__(self, pattern: str, say: str | Say, flags: int = 0) -> None:
        self._pattern = re.compile(pattern, flags)
        self._say = say

    def __call__(self, text: str) -> str:
        return self._pattern.sub(self._replace, text)

    def _replace(self, match: Match) -> str:
        if isinstance(self._say, str):  # expanding is slow, and most templates name no group
            return refit(match.expand(self._say) if "\\" in self._say else self._say, match[0])
        said = self._say(match)
        return match[0] if said is None else refit(said, match[0])


class Rules:
    """Rules applied in order, and skipped together unless ``trigger`` occurs in the text."""

    def __init__(self, trigger: str, *rules: Callable[[str], str]) -> None:
        self._trigger = re.compile(trigger)
        self._rules = rules

    def __call__(self, text: str) -> str:
        if self._trigger.search(text):
            for rule in self._rules:
                text = rule(text)
        return text


def any_of(options: Collection[str]) -> str:
    """A pattern for the longest of ``options``. It turns most places down by their first letter."""
    initials = re.escape("".join(sorted({option[0] for option in options})))
    longest_first = sorted(options, key=len, reverse=True)
    return f"(?:(?=[{initials}])(?:{'|'.join(map(re.escape, longest_first))}))"


def refit(said: str, written: str) -> str:
    """Give ``said`` as many slots as ``written`` has, sharing its words out from the end."""
    dividers = DIVIDER.findall(written)
    if len(DIVIDER.findall(said)) == len(dividers):
        return said
    parts = DIVIDER.sub(" ", said).rsplit(" ", len(dividers))
    parts += [""] * (len(dividers) + 1 - len(parts))
    return "".join(part + divider for part, divider in zip(parts, [*dividers, ""], strict=True))


def hold(text: str, held: dict[str, str]) -> str:
    """A stand-in for each slot of ``text``. ``held`` remembers them for ``restore``."""
    return re.sub(
        r"[^\t\n]+", lambda part: held.setdefault(part[0], chr(ord(STAND_INS[0]) + len(held))), text
    )


def restore(text: str, held: dict[str, str]) -> str:
    """Put back what ``hold`` took out."""
    return text.translate({ord(key): kept for kept, key in held.items()}) if held else text


def apart(match: Match, said: str) -> str:
    """``said``, spaced off from any letter or digit that touches the match."""
    before = match.string[max(match.start() - 1, 0) : match.start()]
    after = match.string[match.end() : match.end() + 1]
    return " " * before.isalnum() + said + " " * after.isalnum()


def between(match: Match, said: str) -> str:
    """``said`` in place of a sign, within the groups "before" and "after": its gaps, if any."""
    return f"{match['before'] or ' '}{said}{match['after'] or ' '}"


def preceded(match: Match, pattern: re.Pattern[str]) -> bool:
    """Whether ``pattern``, which ends in ``\\Z``, matches just before the match."""
    return bool(pattern.search(match.string, max(match.start() - _CONTEXT, 0), match.start()))


def word_before(match: Match) -> str:
    """The last word before the match, with any punctuation."""
    return "".join(match.string[max(match.start() - _CONTEXT, 0) : match.start()].split()[-1:])


def followed(match: Match, pattern: re.Pattern[str]) -> bool:
    """Whether ``pattern`` matches just after the match."""
    return bool(pattern.match(match.string, match.end()))


def near(match: Match, pattern: re.Pattern[str]) -> bool:
    """Whether ``pattern`` occurs a few words before or after the match."""
    start, end = max(match.start() - _CONTEXT, 0), match.end() + _CONTEXT
    return bool(pattern.search(match.string, start, end))


def full_stop(match: Match) -> str:
    """The dot that closed an abbreviation, if it closes the segment too."""
    return "." if match[0].endswith(".") and followed(match, _NOTHING_MORE) else ""
