"""Which of a segment's frames are heard, and when its words are.

The model's own energy curve tells speech from silence, so all is known before any sample is.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...runtime.networks.sentence import Floats

# Below this energy, the sound is some 40 dB under that of speech.
_QUIET = -1.0
# The sound comes so many frames before the durations say, and after a pause up to so many more.
_LEAD, _EARLY = 2, 4
# Frames kept before the first loud one, for a soft onset.
_ONSET = 1


class Timeline(NamedTuple):
    # The frames that are heard.
    first: int
    stop: int
    # Counted from ``first``.
    words: list[tuple[int, ...]]


def lay_out(
    durations: NDArray[np.int64], energy: Floats, words: Sequence[tuple[int, ...]], tail: int
) -> Timeline:
    """``words`` are as in a prompt, and ``tail`` the frames of silence to keep after the last."""
    edges = np.concatenate([[0], durations.cumsum() - _LEAD]).clip(0).tolist()
    loud = (energy.reshape(-1, 2).max(axis=1) > _QUIET).tolist()
    sounds = [frame for frame, is_loud in enumerate(loud) if is_loud]
    # However quietly it is said, nothing from the first phoneme to the start of the last is cut.
    onset = min([edges[1], *sounds[:1]])
    end = max([edges[words[-1][-1] - 1], onset, *sounds[-1:]]) + 1
    first, stop = max(onset - _ONSET, 0), min(end + tail, len(loud))
    spans, finish = [], first
    starts = [edges[word[0]] for word in words]
    for (a, *cuts, b), following in zip(words, [*starts[1:], end], strict=True):
        heard = [frame for frame in range(edges[a], edges[b]) if loud[frame]]
        # Most of a pause is booked to the phoneme before it, and the next word's start to the mark.
        before = range(edges[a], max(edges[a] - _EARLY, finish, 1) - 1, -1)
        onsets = [frame for frame in before if loud[frame] and not loud[frame - 1]] if heard else []
        start = max([*onsets, *heard, edges[a]][0], finish)
        finish = max(heard[-1] + 1 if heard else edges[b], start)
        while heard and finish < following and loud[finish]:
            finish += 1
        frames = start, *_within([edges[cut] for cut in cuts], start, finish), finish
        spans.append(tuple(min(frame, stop) - first for frame in frames))
    return Timeline(first, stop, spans)


def _within(cuts: Sequence[int], start: int, finish: int) -> list[int]:
    """Move cuts into a word's frames, so that each phoneme keeps one if there are enough."""
    return [
        max(min(max(cut, start + n), finish - len(cuts) + n - 1), start)
        for n, cut in enumerate(cuts, start=1)
    ]
