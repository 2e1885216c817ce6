"""What an utterance carries between segments: its voice and its noise."""

from collections import OrderedDict
from collections.abc import Hashable, Sequence

import numpy as np

from ...errors import TooLargeError
from ..base import Narrator
from ..description import Reference
from ..transformer.pages import PAGE
from ..transformer.stack import MAX_POSITIONS
from .batcher import Batcher
from .generation import HiggsGeneration
from .layout import Layout, Prefill
from .prompter import LONGEST_SEGMENT, HiggsOptions, Prompt
from .rows import Ints, Rules
from .silence import SilenceLimit

_KEPT_CLONES = 64  # a ten-second voice takes about 20 KB


class Stage:
    """What all the narrators of one model share."""

    def __init__(self, layout: Layout, rules: Rules, sample_rate: int) -> None:
        self.layout, self.rules, self.sample_rate = layout, rules, sample_rate
        self._clones: OrderedDict[str, Ints] = OrderedDict()

    def clone(self, reference: Reference, transcript: Sequence[int]) -> Ints:
        """A cloned voice's tokens, which are laid out once for all who speak in it."""
        tokens = self._clones.pop(reference.key, None)
        if tokens is None:
            tokens = self.layout.voice(transcript, reference.codes)
        self._clones[reference.key] = tokens
        if len(self._clones) > _KEPT_CLONES:
            self._clones.popitem(last=False)
        return tokens


class HiggsNarrator(Narrator[Prompt]):
    """Unprompted, the model picks a new voice every time. So the first segment prompts the rest."""

    def __init__(
        self,
        stage: Stage,
        batcher: Batcher,
        clone: Reference | None,
        options: HiggsOptions,
        seed: int,
    ) -> None:
        self._stage, self._batcher, self._clone = stage, batcher, clone
        classes = stage.rules.classes
        self._settings = options.temperature, min(options.top_k or classes, classes), options.top_p
        self._random = np.random.default_rng(seed)
        self._own_key = object()
        self._own_voice: Ints | None = None
        self._first: tuple[Prompt, HiggsGeneration] | None = None

    def begin(self, prompt: Prompt) -> HiggsGeneration:
        stage = self._stage
        key, voice = self._voice(prompt)
        tokens = np.concatenate([voice, stage.layout.segment(prompt.text)])
        generation = HiggsGeneration(
            Prefill(tokens, key, len(voice) if key else 0),
            stage.rules,
            min(prompt.max_frames, self._room_after(len(tokens))),
            self._settings,
            int(self._random.integers(2**31 - MAX_POSITIONS)),
            SilenceLimit(stage.sample_rate),
            self._batcher.release,
        )
        if key is None:
            self._first, generation.is_reference = (prompt, generation), True
        return generation

    def close(self) -> None:
        self._batcher.pages.forget(self._own_key)

    def _voice(self, prompt: Prompt) -> tuple[Hashable, Ints]:
        """The tokens that come before the segment's own, and their name in the cache."""
        layout = self._stage.layout
        if self._clone:
            return self._clone.key, self._stage.clone(self._clone, prompt.transcript)
        if self._first:
            (first, generation), self._first = self._first, None
            if generation.finished and 0 < len(codes := generation.codes) <= LONGEST_SEGMENT:
                self._own_voice = layout.voice(first.text, codes)
        if self._own_voice is None:
            return None, layout.voiceless
        return self._own_key, self._own_voice

    def _room_after(self, tokens: int) -> int:
        """The frames that still fit in the context."""
        context = min(MAX_POSITIONS, self._batcher.pages.capacity * PAGE)
        room = context - tokens - self._stage.rules.codebooks
        if room < 1:
            raise TooLargeError(
                f"the voice and the text take {tokens} of the model's {context} "
                "positions; use a shorter clip, transcript or sentence"
            )
        return room
