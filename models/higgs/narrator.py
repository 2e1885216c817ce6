"""What an utterance carries between segments: its voice and its noise."""

from collections.abc import Sequence

import numpy as np
from cachetools import LRUCache

from ...codecs.higgs.codec import HiggsCodec
from ...errors import TooLargeError
from ...runtime.transformer.pages import PAGE, Pages, gap_after
from ...runtime.transformer.stack import MAX_POSITIONS
from ..base import Narrator
from ..description import Reference
from .ending import Ending
from .generation import HiggsGeneration
from .layout import Layout, Prefill
from .prompter import HiggsOptions, HiggsPrompt
from .rows import Ints, Rules
from .silence import SilenceLimit

_KEPT_CLONES = 64  # a ten-second voice takes about 20 KB


class Parts:
    """What all the narrators of one model share."""

    def __init__(self, layout: Layout, rules: Rules, codec: HiggsCodec, silence: Ints) -> None:
        self.layout, self.rules, self.silence = layout, rules, silence
        self.sample_rate, self.decoder = codec.sample_rate, codec.decoder
        self._clones: LRUCache[str, Ints] = LRUCache(_KEPT_CLONES)

    def clone(self, reference: Reference, transcript: Sequence[int]) -> Ints:
        """A cloned voice's tokens, which are laid out once for all who speak in it."""
        if reference.key not in self._clones:
            self._clones[reference.key] = self.layout.reference(transcript, reference.codes)
        return self._clones[reference.key]


class HiggsNarrator(Narrator[HiggsPrompt]):
    """Unprompted, the model picks a new voice every time.

    So with no clone, each speaker's first whole segment is a reference for all that follow.
    """

    holds_voice = True

    def __init__(
        self,
        parts: Parts,
        pages: Pages,
        clone: Reference | None,
        options: HiggsOptions,
        seed: int,
    ) -> None:
        self._parts, self._pages, self._clone = parts, pages, clone
        classes = parts.rules.classes
        self._settings = options.temperature, min(options.top_k or classes, classes), options.top_p
        self._random = np.random.default_rng(seed)
        self._own_prefix = b""  # the latest that showed its own voice, which nobody else will need
        self._own_voice: Ints = np.zeros((0, parts.rules.codebooks), np.int64)
        self._speakers: set[int | None] = set()  # those in ``_own_voice``
        self._candidate: tuple[HiggsPrompt, HiggsGeneration] | None = None

    def begin(self, prompt: HiggsPrompt) -> HiggsGeneration:
        parts, prefill = self._parts, self._prefill(prompt)
        generation = HiggsGeneration(
            prefill,
            parts.rules,
            min(prompt.max_frames, self._frames_after(prefill)),
            self._settings,
            int(self._random.integers(2**31 - MAX_POSITIONS)),
            Ending(parts.sample_rate, parts.decoder.hop, parts.decoder.reach.before),
            SilenceLimit(parts.sample_rate),
        )
        if not (self._clone or prompt.speaker is None or prompt.speaker in self._speakers):
            self._candidate, generation.is_reference = (prompt, generation), True
        return generation

    def close(self) -> None:
        self._pages.forget(self._own_prefix)

    def _prefill(self, prompt: HiggsPrompt) -> Prefill:
        if self._candidate:
            self._adopt(*self._candidate)
            self._candidate = None
        voice = self._own_voice
        if self._clone:
            voice = self._parts.clone(self._clone, prompt.transcript)
        voice = np.concatenate([self._parts.layout.opening(prompt.system), voice])
        tokens = np.concatenate([voice, self._parts.layout.segment(prompt.text)])
        if not (self._clone or self._speakers):
            return Prefill(tokens, 0, b"")
        prefix = voice.astype(np.int32).tobytes()
        if not self._clone and prefix != self._own_prefix:
            self._pages.forget(self._own_prefix)
            self._own_prefix = prefix
        return Prefill(tokens, len(voice), prefix)

    def _adopt(self, prompt: HiggsPrompt, generation: HiggsGeneration) -> None:
        """A segment that was cut short would teach the model to break off, or to babble on."""
        if not generation.finished or generation.capped or not len(codes := generation.codes):
            return
        parts = self._parts
        shown = parts.layout.reference(prompt.text, np.concatenate([codes, parts.silence]))
        opening = parts.layout.opening(prompt.system)
        if len(opening) + len(self._own_voice) + len(shown) <= self._context(0) // 2:
            self._own_voice = np.concatenate([self._own_voice, shown])
            self._speakers.add(prompt.speaker)

    def _context(self, shared: int) -> int:
        """The positions that a segment can have, were it alone in the cache."""
        return min(MAX_POSITIONS, self._pages.capacity * PAGE - gap_after(shared))

    def _frames_after(self, prefill: Prefill) -> int:
        """The frames that still fit in the context."""
        tokens, context = len(prefill.tokens), self._context(prefill.shared)
        frames = context - tokens - self._parts.rules.codebooks
        if frames < 1:
            raise TooLargeError(
                f"the voice and the text take {tokens} of the model's {context} "
                "positions; use a shorter clip, transcript or sentence"
            )
        return frames
