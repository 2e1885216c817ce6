"""Signs in spoken text on its way to Piper or Kokoro: for given phonemes, and for beats."""

import re
from collections.abc import Callable

from .heteronyms.model import find_heteronyms

GIVEN = re.compile(r"⟦([^⟦⟧]+)⟧")
# Such a word with its marks and any possessive, or else the text between two of them.
_PART = re.compile(rf"[^\w⟦]*{GIVEN.pattern}(?:['’]s\b)?[^\w⟦]*|[^⟦]+|⟦")

# It follows each pause of a code, and within a spoken word it stands for a space.
BEAT = "‸"
_BETWEEN_CHARACTERS = re.compile(r"(?<=[A-Z])(?:-(?=\w)|(?=[A-Z]))|(?<=\w)-(?=[A-Z])")

# These have no vowel, so they would be spelled.
_NOISES = {"shh+": "ʃʃ", "ps{2,}t": "pst", "pff+t?": "pft", "brr+": "bɹˈɜː", "grr+": "ɡɹˈɜː"}
_NOISES |= {"hmmm+": "hˈʌm", "mmm+": "mˈʌm"}
_NOISE = re.compile(rf"(?<![\w⟦])(?:({')|('.join(_NOISES)}))(?![\w⟧])", re.IGNORECASE)


def given(phonemes: str) -> str:
    return f"⟦{phonemes}⟧"


def with_beats(word: str) -> str:
    """A word of a code, such as "QX-four,", with a pause between its characters."""
    return _BETWEEN_CHARACTERS.sub(f",{BEAT}", word) + BEAT * word.endswith((",", ";"))


def parts_of(word: str) -> list[str]:
    """A word such as "well-⟦ɹˈɛd⟧", cut so that given phonemes stand by themselves."""
    return [part[0].strip("-") for part in _PART.finditer(word)] if "⟦" in word else [word]


def settle_english(text: str, british: bool, notate: Callable[[str], str | None]) -> str:
    """Put heteronyms and noises into a model's notation, where it has their sounds."""
    parts, done = [], 0
    for start, end, sense in find_heteronyms(text):
        if notated := notate(sense.british if british else sense.american):
            parts += [text[done:start], notated]
            done = end

    def noise(found: re.Match[str]) -> str:
        return notate(list(_NOISES.values())[(found.lastindex or 1) - 1]) or found[0]

    return _NOISE.sub(noise, "".join(parts) + text[done:])
