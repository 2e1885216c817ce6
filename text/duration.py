"""How long words take to say, judged by their letters alone."""

import re
import unicodedata

import regex

# The letters that an ordinary voice says in a second.
USUAL_PACE = 15.0
# A Chinese, Japanese or Korean character is a syllable, and a pause lasts about as long.
_SYLLABLE = 3
_PAUSE = regex.compile(r"(?r)[\p{Terminal_Punctuation}…—][^\p{L}\p{N}]*")


def ends_in_pause(word: str) -> bool:
    return bool(_PAUSE.match(word))


def word_length(word: str) -> int:
    """In letters, with the space or the pause after it."""
    letters = (letter for letter in word if letter.isalnum())
    said = sum(_SYLLABLE if unicodedata.east_asian_width(each) == "W" else 1 for each in letters)
    return said + 1 + _SYLLABLE * ends_in_pause(word)


def usual_seconds(spoken: str, tags: re.Pattern[str] | None = None) -> float:
    """At the usual pace. A model's ``tags`` take no time."""
    words = (tags.sub(" ", spoken) if tags else spoken).split()
    return sum(map(word_length, words)) / USUAL_PACE
