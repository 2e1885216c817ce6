"""Controls that stand within a sentence and do not cut it."""

import html
from typing import NamedTuple

from ..phonetics import from_arpabet
from .scanner import Control

_SAY_AS = {
    **dict.fromkeys(("characters", "spell-out", "verbatim", "letters"), "characters"),
    **{kind: kind for kind in ("cardinal", "ordinal", "date", "time", "telephone", "currency")},
    **{"digits": "digits", "number_digit": "digits", "number": "cardinal"},
}
# The ways that only a model with a notation for them can say.
NOTATED = ("phoneme", "laughter", "direction")


class Insert(NamedTuple):
    """Words that are said in a way of their own.

    ``way`` is a kind of ``say-as``, whose format is ``value``, or it is one of these:

    - "alias": ``value`` is read in place of the words;
    - "phoneme", "laughter" and "direction": the model is to be asked for its own notation;
    - "literal": ``value`` goes to the model as it is.
    """

    written: str
    way: str
    value: str = ""
    # ``written`` is the control itself, so there are no words to fall back on.
    is_bare: bool = False

    @property
    def is_silent(self) -> bool:
        return self.way == "alias" and not self.value

    def plain(self) -> "Insert":
        """What is said if it cannot be said in its way."""
        return Insert(self.written, "alias", "" if self.is_bare else self.written)


class Place(NamedTuple):
    """A ``mark``."""

    name: str


def insert_for(element: Control) -> tuple[Insert, str | None]:
    """What an element stands for, and why it is read as plain text, if it must be."""
    given, content = element.attributes, html.unescape(element.content or "")
    bare = not content.strip()
    insert = Insert("".join(element.raw.split()) if bare else content, element.name, "", bare)
    match element.name:
        case "laughter" | "direction":
            return insert._replace(value=element.raw), None
        case "sub":
            return insert._replace(way="alias", value=given.get("alias", content)), None
        case "phoneme":
            alphabet, phones = given.get("alphabet", "ipa").lower(), given.get("ph", "")
            ipa = {"ipa": phones, "cmu-arpabet": from_arpabet(phones)}.get(alphabet)
            if not ipa:
                return insert.plain(), 'it needs "ph" in the alphabet ipa or cmu-arpabet'
            return insert._replace(value=ipa), None
    kind = given.get("interpret-as", "characters" if element.name == "spell" else "").lower()
    if kind not in _SAY_AS:
        return insert.plain(), f"interpret-as {kind!r:.40} is not supported"
    said = insert._replace(way=_SAY_AS[kind], value=given.get("format", "").lower())
    return insert.plain() if bare else said, None
