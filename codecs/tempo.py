"""Hastens or slows speech without changing its pitch, by waveform-similarity overlap-add.

Verhelst and Roelands, 1993. Output is made of short blocks. Each fades from the natural sequel
of the block before into a later piece of the input, shifted to where the two are most alike.
"""

import numpy as np

from .decoder import Samples
from .effects import Effect

_BLOCK_SECONDS = 0.012
# Either way, so that the search spans one period of a low voice.
_SHIFT_SECONDS = 0.007


class TimeStretch(Effect):
    """Gives ``round(n / factor)`` samples for ``n``, the same however they are chunked."""

    def __init__(self, factor: float, sample_rate: int) -> None:
        self._factor = factor
        self._block = round(_BLOCK_SECONDS * sample_rate)
        self._shift = round(_SHIFT_SECONDS * sample_rate)
        phase = (np.arange(self._block) + 0.5) / self._block
        self._fade = (np.sin(np.pi / 2 * phase) ** 2).astype(np.float32)
        self._held: Samples = np.zeros(0, np.float32)
        # Places in the whole input: where ``_held`` starts, and where the last block left off.
        self._start = self._sequel = 0
        self._given = 0

    def push(self, samples: Samples, *, last: bool) -> Samples:
        size, taken = self._block, self._start + len(self._held) + len(samples)
        due = round(taken / self._factor) - self._given
        silence = np.zeros(last * (2 * self._shift + 3 * size), np.float32)
        held = np.concatenate([self._held, samples, silence])
        blocks = [held[:0]]
        while (len(blocks) - 1) * size < due if last else len(blocks) * size <= due:
            first, sequel = self._earliest() - self._start, self._sequel - self._start
            stop = first + (2 * self._shift if self._given else 0) + size
            if max(stop, sequel + size) > len(held):
                break
            natural = held[sequel : sequel + size]
            at = first + _most_alike(held[first:stop], natural)
            blocks.append(natural + (held[at : at + size] - natural) * self._fade)
            self._sequel, self._given = self._start + at + size, self._given + size
        keep = min(self._earliest(), self._sequel) - self._start
        self._held, self._start = held[keep:], self._start + keep
        return np.concatenate(blocks)[:due]

    def _earliest(self) -> int:
        """The first place that the next block may be taken from."""
        return max(round(self._given * self._factor) - self._shift, 0)


def _most_alike(span: Samples, pattern: Samples) -> int:
    """Where in ``span`` the normalised correlation with ``pattern`` is highest."""
    wide = span.astype(np.float64)
    energy = np.concatenate([[0], np.cumsum(wide * wide)])
    norms = np.sqrt(energy[len(pattern) :] - energy[: -len(pattern)] + 1e-9)
    return int(np.argmax(np.correlate(wide, pattern) / norms))
