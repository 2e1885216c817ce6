"""Pocket TTS as a model family. It runs on the CPU, whatever else the machine has."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from ...codecs.convolutional import ConvDecoder
from ...codecs.tempo import TimeStretch
from ...runtime.devices.placement import Placement
from ...runtime.devices.reclaim import trim_heap
from ...runtime.networks.noise import normal
from ...runtime.transformer.batcher import Batcher
from ..base import Cadence, Model, Narrator, Progress
from ..description import Description, Joining, Reference, Rehearsal, Voice
from ..retries import TRIES
from .checkpoint import read_weights
from .cloner import PocketCloner, cloner_of
from .codec import describe_decoder
from .config import PocketConfig
from .files import Files, how_to_clone
from .generation import PocketGeneration, Prefix
from .options import PocketOptions
from .presets import Preset
from .prompter import PocketPrompt, PocketPrompter
from .runner import PocketRunner
from .tokenizer import read_tokenizer

# The most of a clip that is used, and the pause after it.
_CLIP_SECONDS = 31
# About three words. The model garbles many a shorter piece.
_MIN_SEGMENT_CHARS = 16
# The makers fill each piece with sentences. Its tokens run out before these seconds do.
_JOINING = Joining(longest=20)
_REHEARSED = "Good morning, the train to the coast leaves from the old station."


class PocketNarrator(Narrator[PocketPrompt]):
    """Every segment starts from the voice, as the makers' pieces do."""

    def __init__(
        self, config: PocketConfig, voice: Prefix, options: PocketOptions, seed: int
    ) -> None:
        self._mimi, self._voice, self._speed, self._seed = config.mimi, voice, options.speed, seed
        given = options.temperature
        self._deviation = math.sqrt(config.default_temperature if given is None else given)
        self._segments = 0

    def begin(self, prompt: PocketPrompt) -> PocketGeneration:
        self._segments += 1
        return self._try(prompt, self._segments, 1)

    def _try(self, prompt: PocketPrompt, segment: int, number: int) -> PocketGeneration:
        random, rate = np.random.default_rng((segment, number, self._seed)), self._mimi.sample_rate
        noise = normal(random, prompt.max_frames, self._mimi.quantizer.dimension)
        generation = PocketGeneration(self._voice, prompt, noise * self._deviation, rate)
        if self._speed != 1:
            generation.effects.append(TimeStretch(self._speed, rate))
        if self._deviation and number < TRIES:
            generation.again = partial(self._try, prompt, segment, number + 1)
        return generation


class PocketModel(Model[PocketOptions, PocketGeneration]):
    cadence = Cadence.FRAME
    cloner: PocketCloner | None

    def __init__(self, files: Files, placement: Placement) -> None:
        self._config = config = files.config
        tokenizer = read_tokenizer(files.tokenizer, config.flow_lm.lookup_table)
        weights, mimi = read_weights(files), config.mimi
        self._presets = {f.stem: Preset(f, config.flow_lm.transformer) for f in files.presets}
        self._clip_frames = math.ceil(_CLIP_SECONDS * mimi.frame_rate)
        longest = max([self._clip_frames + 1, *(each.length for each in self._presets.values())])
        octets = placement.quantization_name == "int8"
        self.batcher = Batcher(
            PocketRunner(weights.under("flow_lm."), config, longest, octets=octets)
        )
        self.decoder = ConvDecoder(describe_decoder(weights, mimi), device="cpu")
        del weights
        self.cloner = cloner_of(files)
        trim_heap()
        silence = {"latents": np.zeros((1, mimi.voice_width), np.float32)}
        nobody = Reference("rehearsal", np.zeros((1, 1), np.int64), None, 0.0, silence)
        self.description = Description(
            name=files.name,
            sample_rate=mimi.sample_rate,
            hop=mimi.hop,
            voices=[Voice(n, each.title, files.language) for n, each in self._presets.items()],
            options=PocketOptions,
            language=files.language,
            prompter=partial(PocketPrompter, config, tokenizer, files.language),
            recipe=self.cloner.recipe if self.cloner else None,
            how_to_clone=how_to_clone(config),
            most_own_speed=1,
            min_segment_chars=_MIN_SEGMENT_CHARS,
            joining=_JOINING,
            rehearsal=None if self._presets else Rehearsal(nobody, _REHEARSED, {}),
        )

    def open(self, voice: Voice | Reference, options: PocketOptions, seed: int) -> PocketNarrator:
        if isinstance(voice, Voice):
            preset = self._presets[voice.id]
            prefix = Prefix(f"preset {voice.id}".encode(), preset.length, preset)
        else:
            latents = voice.features["latents"][: self._clip_frames]
            length = self._config.flow_lm.insert_bos_before_voice + len(latents)
            prefix = Prefix(f"clone {voice.key}".encode(), length, latents)
        return PocketNarrator(self._config, prefix, options, seed)

    def step(self, generations: Sequence[PocketGeneration], most: int | None = None) -> Progress:
        return Progress(*self.batcher.step(generations, most))

    def warm_up(self) -> None:
        if self.cloner:
            self.cloner.warm_up()
