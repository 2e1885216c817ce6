"""The heteronyms that are known, and how each of their senses is said."""

import functools
from pathlib import Path
from typing import NamedTuple

from ..phonetics import with_s

TAGS = ("NN", "NNS", "NNP", "JJ", "RB", "VB", "VBZ", "VBD", "VBG")
_WITH_S = {"NN": "NNS", "VB": "VBZ"}


class Sense(NamedTuple):
    name: str  # which the form with an -s shares
    tags: tuple[str, ...]
    american: str
    british: str


@functools.cache
def senses() -> dict[str, list[Sense]]:
    """By word, in lower case."""
    found: dict[str, list[Sense]] = {}
    for line in Path(__file__).with_name("senses.tsv").read_text("utf-8").splitlines():
        if line.startswith("#"):
            continue
        word, name, listed, american, british = line.split("\t")
        tags = tuple(tag for tag in listed.split() if tag != "+s")
        found.setdefault(word, []).append(Sense(name, tags, american, british))
        if listed.endswith("+s"):
            form = word + ("es" if word.endswith(("s", "x", "sh", "ch")) else "s")
            tags = tuple(_WITH_S[tag] for tag in tags if tag in _WITH_S)
            found.setdefault(form, []).append(Sense(name, tags, with_s(american), with_s(british)))
    return found
