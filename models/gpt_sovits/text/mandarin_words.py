"""Mandarin's words, from jieba, and their syllables, from pypinyin."""

import functools
import warnings
from itertools import pairwise
from typing import Any, NamedTuple

from .supplies import once
from .symbols import MARKS

# For each character; a pair takes about half a microsecond.
_MOST_PAIRS = 6000


class TaggedWord(NamedTuple):
    text: str
    part: str  # of speech, in jieba's tags


class Syllable(NamedTuple):
    sound: str  # pinyin with v for ü
    tone: int  # 5 is neutral. What has no reading, such as a mark, has 0 and no sound


def cut(clause: str) -> list[TaggedWord]:
    jieba = _jieba()
    # To guess at unlisted words, jieba tries every pair of states of every two neighbours. A rare
    # character may be in any state, so a row of them would take seconds.
    states = [
        len(jieba.char_state_tab_P.get(character, jieba.trans_P))
        for character in clause.rstrip(MARKS)
    ]
    is_quick = sum(one * other for one, other in pairwise(states)) <= _MOST_PAIRS * len(clause)
    return [TaggedWord(*pair) for pair in jieba.dt.cut(clause, HMM=is_quick)]


@functools.lru_cache(maxsize=8192)
def seam(word: str) -> int:
    """Where a word divides. Its shortest part is taken to be at one end."""
    shortest: str = min(_jieba().dt.tokenizer.cut_for_search(word), key=len)
    return len(shortest) if word.startswith(shortest) else len(word) - len(shortest)


@functools.lru_cache(maxsize=8192)
def syllables(word: str) -> tuple[Syllable, ...]:
    """One for each character, with its tone in the dictionary."""
    from pypinyin import Style, lazy_pinyin

    spelled = lazy_pinyin(word, Style.TONE3, errors=_toneless, neutral_tone_with_five=True)
    return tuple(Syllable(each[:-1], int(each[-1])) for each in spelled)


def _toneless(unread: str) -> Any:
    return ["0"] * len(unread)


@once
def _jieba() -> Any:
    with warnings.catch_warnings():
        # It has bad escapes in its patterns, and tries pkg_resources.
        warnings.filterwarnings("ignore", "invalid escape|.*is an invalid escape|.*pkg_resources")
        import jieba.posseg

    # Left to itself, it would log, and trust a file of a fixed name in the temporary folder.
    words = jieba.dt
    if not words.initialized:
        words.FREQ, words.total = words.gen_pfdict(words.get_dict_file())
        words.initialized = True
    return jieba.posseg
