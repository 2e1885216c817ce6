"""The English rules, in the order that they apply."""

from ..slots import Rule

_AMPERSAND = Rule("&", " and ")


def read_english(text: str, *, day_first: bool) -> str:
    """Spell out what a phonemiser would misread."""
    return _AMPERSAND(text)
