"""Finds each written word in a sentence's phonemes.

Spaces alone do not tell: espeak-ng runs "of the" together, and reads "1974" as several words.
So each word's phonemes out of context are matched against the sentence's.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, pairwise

_PAUSES = frozenset(" .,;:!?")
_RUN = re.compile(f"[^{''.join(_PAUSES)}]+")
_STRESS = frozenset("ˈˌ")
_WEAK_VOWELS = "əɐ"  # any vowel may become one of these
_NO_STRESS = str.maketrans("", "", "".join(_STRESS))
# How many expected runs may be heard as how many. One that is not heard joins its neighbour.
_EVEN, _JOINED, _SPLIT = [(1, 1)], [(2, 1), (3, 1), (1, 0)], [(1, 2), (1, 3)]
# What these cost, where each sound that differs costs one. Context seldom changes a first sound.
_UNEVEN, _OTHER_START = 2, 4
# A word may sound wholly different alone, as "a" and "CAM" do, and is still the same word.
_MOST_EVEN = 6
# The search keeps so many paths, if they cost no more than this much over the best.
_BEAM, _MARGIN = 3, 7
# What a path is expected to cost yet, for each run that one side has left over the other.
_ASKEW = 3


def align(phonemes: Sequence[str], words: Sequence[str]) -> list[tuple[int, int]]:
    """For each word's own phonemes, its span in ``phonemes``. A silent word's is empty."""
    spans = _runs(phonemes)
    heard = ["".join(phonemes[a:b]).translate(_NO_STRESS) for a, b in spans]
    alone = [[run.translate(_NO_STRESS) for run in _RUN.findall(word)] for word in words]
    expected = [run for word in alone for run in word]

    found: list[tuple[int, int]] = []
    for (first, heard_first), (stop, heard_stop) in pairwise(_blocks(expected, heard)):
        block = spans[heard_first:heard_stop]
        if stop - first == len(block):
            found += block
        elif block:
            found += _share(phonemes, block, expected[first:stop])
        else:
            found += [(0, 0)] * (stop - first)

    result: list[tuple[int, int]] = []
    for first, stop in pairwise(accumulate(map(len, alone), initial=0)):
        end = found[stop - 1][1] if stop else 0
        result.append((found[first][0] if stop > first else end, end))
    return result


def _blocks(expected: list[str], heard: list[str]) -> list[tuple[int, int]]:
    """The counts of expected and of heard runs at which blocks meet, from none to all.

    Runs are paired in order, so that a word which is repeated cannot be taken for its twin, and a
    block has runs of both sides, so that nothing is left over. It is a beam search.
    """
    if len(expected) == len(heard) and all(
        _pairings(*pair, 0) is _EVEN for pair in zip(expected, heard, strict=True)
    ):
        return [(n, n) for n in range(len(heard) + 1)]
    # After so many expected runs: for each count of heard runs, the least cost and the step before.
    layers: list[dict[int, tuple[int, int, int]]] = [{} for _ in range(len(expected) + 1)]
    layers[0][0] = 0, 0, 0
    for a, layer in enumerate(layers[:-1]):
        even = len(heard) - len(expected) + a  # where as many runs would be left on each side
        best = sorted((step[0] + _ASKEW * abs(b - even), b) for b, step in layer.items())[:_BEAM]
        for outlook, b in best:
            if outlook > best[0][0] + _MARGIN:
                break
            cost, surplus = layer[b][0], b - even
            for ours, theirs in _pairings(expected[a], "".join(heard[b : b + 1]), surplus):
                if a + ours <= len(expected) and b + theirs <= len(heard):
                    total = cost + _unlikeness(expected[a : a + ours], heard[b : b + theirs])
                    step, reached = (total, a, b), layers[a + ours]
                    reached[b + theirs] = min(step, reached.get(b + theirs, step))
    a = len(expected)
    b = min(layers[a], key=lambda b: layers[a][b][0] + sum(map(len, heard[b:])))
    meetings = [(a, len(heard))]
    while a:
        _, a, b = layers[a][b]
        if not a or 0 < b < meetings[-1][1]:
            meetings.append((a, b))
    return meetings[::-1]


def _pairings(expected: str, heard: str, surplus: int) -> list[tuple[int, int]]:
    """Those worth trying here, with so many more runs still expected than are still to be heard."""
    if (heard and expected == heard) or (not surplus and abs(len(expected) - len(heard)) < 2):
        return _EVEN
    return _EVEN + _JOINED * (surplus >= 0) + _SPLIT * (surplus <= 0)


def _unlikeness(expected: list[str], heard: list[str]) -> int:
    one, other = "".join(expected), "".join(heard)
    if one == other:
        return 0
    if len(expected) == 1 < len(heard) and one in heard:  # with the name of a sign that touches it
        return 2 * _MOST_EVEN
    cost = abs(len(one) - len(other)) + len(set(one) ^ set(other))
    cost += _OTHER_START * (other[:1] not in (one[:1], *_WEAK_VOWELS))
    return min(cost, _MOST_EVEN) if len(expected) == len(heard) else cost + _UNEVEN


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
    for n in range(1, len(runs)):  # Each run gets a sound, as far as they go round.
        cuts[n] = min(max(cuts[n], cuts[n - 1] + 1), len(sounds) - len(runs) + n)
    ends = [block[0][0], *(n + 1 for n in sounds)]
    run_starts = {end: a for a, _ in reversed(block) for end in range(a - 2, a + 1)}
    starts = [run_starts.get(end, end) for end in ends]
    return [(min(starts[a], ends[b]), ends[b]) for a, b in pairwise(accumulate(cuts, max))]
