"""One English word's phones: from the dictionary, or else from its letters or its parts."""

import bisect
import functools
import lzma
from pathlib import Path
from typing import Any, NamedTuple

from .english_guesser import guess
from .supplies import once, package_file

# Sorted lines of a word and its phones, after a header with their sources and licences.
# A name is capitalised, and is found only when it is written so.
DICTIONARY = Path(__file__).with_name("english_dictionary.txt.xz")
_LONGEST_SPELLED = 3
# Splitting takes time with the cube of the length, so a longer row of letters is cut first.
_LONGEST_SPLIT = 28
_VOICELESS, _HISSING = ("P", "T", "K", "F", "TH", "HH"), ("S", "Z", "SH", "ZH", "CH", "JH")


class Homograph(NamedTuple):
    special: list[str]
    usual: list[str]
    part: str  # of speech, in which it has the special sound


@once
def homographs() -> dict[str, Homograph]:
    """g2p-en's list. Importing that package would download NLTK's data."""
    lines = package_file("g2p_en", "homographs.en").read_text("utf-8").splitlines()
    rows = (line.strip().split("|") for line in lines if not line.startswith("#"))
    return {
        word.lower(): Homograph(one.split(), two.split(), part) for word, one, two, part in rows
    }


def say(written: str) -> tuple[str, ...]:
    """For ASCII letters, with at most one apostrophe among them."""
    return ("AH0",) if written == "a" else _say(written)  # within a word, "a" is the letter


@functools.lru_cache(maxsize=8192)
def _say(written: str) -> tuple[str, ...]:
    word = written.lower()
    if word == "a":
        return ("EY1",)
    if known := _look_up(word) or (written.istitle() and _look_up(written)):
        return known
    if len(word) <= _LONGEST_SPELLED:
        return tuple(phone for letter in word if letter != "'" for phone in _say(letter))
    if word.endswith("'s"):
        stem = _say(word[:-2])
        last = "".join(stem[-1:])
        if last in _HISSING:
            return (*stem, "AH0", "Z")
        return (*stem, "S" if last in _VOICELESS else "Z")
    starts = range(0, len(word), _LONGEST_SPLIT)
    parts = [p for at in starts for p in _splitter().segment(word[at : at + _LONGEST_SPLIT])]
    return guess(word) if len(parts) == 1 else tuple(phone for p in parts for phone in _say(p))


def _look_up(word: str) -> tuple[str, ...]:
    lines = _lines()
    at = bisect.bisect_left(lines, f"{word} ")
    found, *phones = lines[at].split() if at < len(lines) else [""]
    return tuple(phones) if found == word else ()


@once
def _lines() -> list[str]:
    lines = lzma.decompress(DICTIONARY.read_bytes()).decode().splitlines()
    return [line for line in lines if not line.startswith("#")]


@once
def _splitter() -> Any:
    import wordsegment

    splitter = wordsegment.Segmenter()
    splitter.load()
    splitter.words.clear()  # 12 MB that it never reads
    return splitter
