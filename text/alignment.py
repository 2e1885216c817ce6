"""Finds each written word in a sentence's phonemes.

Spaces alone do not tell: espeak-ng runs "of the" together, and reads "1974" as several words.
So each word's phonemes out of context are matched against the sentence's.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, pairwise

_PAUSES = frozenset(" .,;:!?")
_STRESS = frozenset("ˈˌ")
_NO_STRESS = str.maketrans("", "", "".join(_STRESS))
# difflib is cubic at worst, so it sees only this many runs of each side at a time.
_WINDOW = 32


def align(phonemes: Sequence[str], words: Sequence[str]) -> list[tuple[int, int]]:
    """For each word's own phonemes, its span in ``phonemes``. A silent word's is empty."""
    spans = _runs(phonemes)
    heard = ["".join(phonemes[a:b]).translate(_NO_STRESS) for a, b in spans]
    alone = [[word[a:b].translate(_NO_STRESS) for a, b in _runs(word)] for word in words]
    expected = [run for word in alone for run in word]

    found: list[tuple[int, int]] = []
    for first, stop, heard_first, heard_stop in _blocks(expected, heard):
        block = spans[heard_first:heard_stop]
        if stop - first == len(block):
            found += block
        elif block:
            found += _share(phonemes, block, expected[first:stop])
        else:
            found += [(found[-1][1],) * 2 if found else (0, 0)] * (stop - first)

    result: list[tuple[int, int]] = []
    for first, stop in pairwise(accumulate(map(len, alone), initial=0)):
        end = found[stop - 1][1] if stop else 0
        result.append((found[first][0] if stop > first else end, end))
    return result


def _blocks(left: list[str], right: list[str]) -> Iterator[tuple[int, int, int, int]]:
    """Pair off all of both sides, in ranges that are equal or else have nothing in common."""
    a = b = 0
    while a < len(left) or b < len(right):
        window = left[a : a + _WINDOW], right[b : b + _WINDOW]
        is_last = max(len(left) - a, len(right) - b) <= _WINDOW
        for _, a0, a1, b0, b1 in SequenceMatcher(None, *window, autojunk=False).get_opcodes():
            yield a + a0, a + a1, b + b0, b + b1
            # The far half of a window is matched again, with what follows it in view.
            if a1 + b1 >= _WINDOW and not is_last:
                break
        a, b = a + a1, b + b1


def _runs(phonemes: Sequence[str]) -> list[tuple[int, int]]:
    pauses = [-1, *(n for n, phoneme in enumerate(phonemes) if phoneme in _PAUSES), len(phonemes)]
    return [(a + 1, b) for a, b in pairwise(pauses) if b > a + 1]


def _share(
    phonemes: Sequence[str], block: list[tuple[int, int]], runs: Sequence[str]
) -> list[tuple[int, int]]:
    """Divide a block among runs by their lengths, cutting at a space where one is close."""
    sounds = [n for a, b in block for n in range(a, b) if phonemes[n] not in _STRESS]
    if not sounds:
        return [(block[0][0], block[0][0])] * len(runs)
    spaces = [bisect_left(sounds, start) for start, _ in block[1:]]
    total = max(sum(map(len, runs)), 1)
    cuts = [round(n * len(sounds) / total) for n in accumulate(map(len, runs), initial=0)]
    cuts[1:-1] = [next((s for s in spaces if abs(s - cut) <= 1), cut) for cut in cuts[1:-1]]
    ends = [block[0][0], *(n + 1 for n in sounds)]
    run_starts = {end: a for a, _ in reversed(block) for end in range(a - 2, a + 1)}
    starts = [run_starts.get(end, end) for end in ends]
    return [(min(starts[a], ends[b]), ends[b]) for a, b in pairwise(accumulate(cuts, max))]
