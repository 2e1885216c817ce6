"""What an utterance carries between segments: its voice and its noise."""

from collections.abc import Hashable, Sequence
from functools import partial

import numpy as np
from cachetools import LRUCache

from ...codecs.higgs.codec import HiggsCodec
from ...runtime.transformer.context import context_length, room_after
from ...runtime.transformer.noise_keys import draw_key, next_key
from ...runtime.transformer.pages import Pages
from ...runtime.transformer.sampler_constants import is_greedy
from ..base import Narrator
from ..description import Reference
from ..retries import TRIES
from ..seeds import voice_seed
from .ending import Ending
from .generation import Draw, HiggsGeneration
from .layout import Layout, Prefill
from .prompter import HiggsOptions, HiggsPrompt
from .rows import Ints, Rules

_KEPT_CLONES = 64  # a ten-second voice takes about 20 KB
_KEPT_UNHEARD = 256  # of about 8 KB each


class Parts:
    """What all the narrators of one model share."""

    def __init__(self, layout: Layout, rules: Rules, codec: HiggsCodec, silence: Ints) -> None:
        self.layout, self.rules, self.silence = layout, rules, silence
        self.sample_rate, self.decoder = codec.sample_rate, codec.decoder
        self._clones: LRUCache[str, Ints] = LRUCache(_KEPT_CLONES)
        self.unheard: LRUCache[Hashable, Ints] = LRUCache(_KEPT_UNHEARD)

    def clone(self, reference: Reference, transcript: Sequence[int]) -> Ints:
        """A cloned voice's tokens, which are laid out once for all who speak in it."""
        if reference.key not in self._clones:
            self._clones[reference.key] = self.layout.reference(transcript, reference.codes)
        return self._clones[reference.key]


class HiggsNarrator(Narrator[HiggsPrompt]):
    """Unprompted, the model picks a new voice every time.

    So with no clone, each speaker's first whole segment is a reference for all that follow. If it
    is too short for that, a reference that is never played is made before it.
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
        self._is_greedy = is_greedy(options.temperature, options.top_k)
        self._random = np.random.default_rng(seed)
        self._unheard_key = draw_key(np.random.default_rng([voice_seed(seed), 1]))
        self._has_adopted = False  # a segment that was heard, which no other utterance can share
        self._own_prefix = b""  # the latest that showed its own voice, which nobody else will need
        self._own_voice: Ints = np.zeros((0, parts.rules.codebooks), np.int64)
        self._speakers: set[int | None] = set()  # those in ``_own_voice``
        self._candidate: tuple[HiggsPrompt, HiggsGeneration] | None = None

    def begin(self, prompt: HiggsPrompt) -> HiggsGeneration:
        if self._candidate:
            (shown, generation), self._candidate = self._candidate, None
            if generation.finished:
                self._has_adopted |= self._adopt(shown, generation.example)
        return self._try(prompt, draw_key(self._random), 1 if self._is_greedy else TRIES)

    def close(self) -> None:
        self._candidate = None  # It refers back to this, which would wait for the collector.
        self._pages.forget(self._own_prefix)

    def _try(self, prompt: HiggsPrompt, key: int, tries: int) -> HiggsGeneration:
        parts, unheard = self._parts, self._recall(prompt)
        generation = HiggsGeneration(
            unheard[1] if unheard else self._draw(prompt, key),
            parts.rules,
            self._settings,
            Ending(parts.sample_rate, parts.decoder.hop, parts.decoder.reach.before),
            parts.sample_rate,
        )

        def after_unheard(codes: Ints) -> Draw:
            assert unheard
            parts.unheard[unheard[0]] = codes.copy()
            self._recall(prompt)
            generation.is_reference = self._lacks_voice(prompt)
            return self._draw(prompt, key)

        generation.after_unheard = after_unheard if unheard else None
        if tries > 1:
            generation.again = partial(self._try, prompt, next_key(key), tries - 1)
        generation.is_reference = self._lacks_voice(prompt)
        self._candidate = (prompt, generation) if generation.is_reference else None
        return generation

    def _lacks_voice(self, prompt: HiggsPrompt) -> bool:
        return not (self._clone or prompt.speaker is None or prompt.speaker in self._speakers)

    def _recall(self, prompt: HiggsPrompt) -> tuple[Hashable, Draw] | None:
        """Adopt the unheard reference that a prompt needs, or return how to keep and make it."""
        if not (prompt.unheard and self._lacks_voice(prompt)):
            return None
        draw = self._draw(prompt.unheard, self._unheard_key)
        name = draw.prefill.tokens.tobytes(), draw.max_frames, draw.key, self._settings
        if (codes := self._parts.unheard.get(name)) is None:
            return name, draw
        self._adopt(prompt.unheard, codes)
        return None

    def _draw(self, prompt: HiggsPrompt, key: int) -> Draw:
        prefill = self._prefill(prompt)
        spare = self._parts.rules.codebooks
        room = room_after(len(prefill.tokens), prefill.shared, self._pages, spare)
        return Draw(prefill, min(prompt.max_frames, room), key)

    def _prefill(self, prompt: HiggsPrompt) -> Prefill:
        voice = self._own_voice
        if self._clone:
            voice = self._parts.clone(self._clone, prompt.transcript)
        voice = np.concatenate([self._parts.layout.opening(prompt.system), voice])
        tokens = np.concatenate([voice, self._parts.layout.segment(prompt.text)])
        if not (self._clone or self._speakers):
            return Prefill(tokens, 0, b"")
        prefix = voice.astype(np.int32).tobytes()
        if self._has_adopted and prefix != self._own_prefix:
            self._pages.forget(self._own_prefix)
            self._own_prefix = prefix
        return Prefill(tokens, len(voice), prefix)

    def _adopt(self, prompt: HiggsPrompt, codes: Ints) -> bool:
        """Keep the voice of these codes for the prompt's speaker, if there are any and they fit."""
        if not (len(codes) and self._lacks_voice(prompt)):
            return False
        parts = self._parts
        shown = parts.layout.reference(prompt.text, np.concatenate([codes, parts.silence]))
        opening = parts.layout.opening(prompt.system)
        if len(opening) + len(self._own_voice) + len(shown) > context_length(self._pages) // 2:
            return False
        self._own_voice = np.concatenate([self._own_voice, shown])
        self._speakers.add(prompt.speaker)
        return True
