"""What an utterance carries between segments: its voice and its noise."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...codecs.tempo import TimeStretch
from ...runtime.transformer.context import room_after
from ...runtime.transformer.noise_keys import draw_key, next_key
from ...runtime.transformer.pages import Pages
from ...runtime.transformer.sampler_constants import is_greedy
from ..base import Narrator
from ..description import Reference
from ..retries import TRIES
from .generation import QwenGeneration
from .layout import Layout
from .prompter import QwenPrompt
from .request import Ints
from .sampling import Sampling

# A shorter prefix is prefilled sooner than it is found and read apart.
_LEAST_SHARED = 16
# 3 s, which is what the makers clone a voice from.
_VOICE_FRAMES = 38
# From a vector alone, the model mostly opens with half a second of silence unless it may not.
_LOUD_FRAMES = 2


class Parts(NamedTuple):
    """What all the narrators of one model share."""

    layout: Layout
    pages: Pages
    sample_rate: int
    codebooks: int
    # By first code, if the model clones.
    silent: NDArray[np.bool_] | None
    designs: bool
    # Tells the runner of a running request's new settings.
    update: Callable[[QwenGeneration], None]


class QwenNarrator(Narrator[QwenPrompt]):
    """A description fits many voices, and the model picks a new one every time.

    So each later segment of a designed voice goes on from the utterance's first seconds, just as
    it would if the model had been given both texts at once.
    """

    holds_voice = True

    def __init__(
        self, parts: Parts, clone: Reference | None, sampling: Sampling, seed: int
    ) -> None:
        self._parts, self._clone, self._sampling = parts, clone, sampling
        self._random = np.random.default_rng(seed)
        self._said: Sequence[int] = ()
        self._frames: Ints = np.empty((0, parts.codebooks), np.int64)
        # The latest segment's prompt, and its generation if the voice may be taken from that.
        self._prompt: QwenPrompt
        self._candidate: QwenGeneration | None = None

    def begin(self, prompt: QwenPrompt) -> QwenGeneration:
        if self._candidate:
            self._adopt(self._prompt, self._candidate)
        self._prompt = prompt
        tries = 1 if is_greedy(self._sampling.temperature, self._sampling.top_k) else TRIES
        return self._try(draw_key(self._random), tries)

    def extend(self, generation: QwenGeneration, prompt: QwenPrompt) -> None:
        added, self._prompt = prompt.text[len(self._prompt.text) :], prompt
        if not generation.finished:
            *later, end = generation.text
            room = room_after(generation.prompt_length, generation.shared, self._parts.pages)
            cap = min(prompt.max_frames, room)
            generation.follow([*later, *added, end], cap, is_whole=prompt.is_whole)
        if generation.slot:
            self._parts.update(generation)

    def close(self) -> None:
        self._candidate = None  # It refers back to this, which would wait for the collector.

    def _try(self, key: int, tries: int) -> QwenGeneration:
        parts, clone, prompt = self._parts, self._clone, self._prompt
        said, frames, vector = self._said, self._frames, None
        if clone and prompt.transcript:
            said, frames, vector = prompt.transcript, clone.codes, clone.features["speaker"]
        elif clone:
            vector = clone.features["speaker_alone"]
        tokens, text, shared = parts.layout.prefill(prompt, said, frames, has_vector=bool(clone))
        shared *= shared >= _LEAST_SHARED
        prefix = tokens[:shared].tobytes() + (b"" if vector is None else vector.tobytes())
        generation = QwenGeneration(
            parts.sample_rate,
            parts.silent,
            limit=min(prompt.max_frames, room_after(len(tokens), shared, parts.pages)),
            key=key,
            shared=shared,
            prefix=prefix if shared else b"",
            prompt=tokens,
            text=text,
            sampling=self._sampling,
            vector=vector,
            loud_frames=_LOUD_FRAMES if clone and not said else 0,
        )
        if prompt.is_eager:
            generation.follow(text, generation.cap, is_whole=prompt.is_whole)
        generation.primer = frames if len(frames) else None
        if prompt.speed != 1:
            generation.effects.append(TimeStretch(prompt.speed, parts.sample_rate))
        if tries > 1:
            generation.again = lambda: self._try(next_key(key), tries - 1)
        generation.sets_voice = parts.designs and len(frames) < _VOICE_FRAMES
        self._candidate = generation if generation.sets_voice else None
        return generation

    def _adopt(self, prompt: QwenPrompt, generation: QwenGeneration) -> None:
        """A segment that was cut short would teach the model to break off or to babble on."""
        if generation.finished and not (generation.truncated or generation.opening.has_cut):
            self._said = (*self._said, *prompt.text)
            self._frames = np.concatenate([self._frames, generation.codes])
