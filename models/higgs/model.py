"""What Higgs v3 and v2 share: everything but their checkpoints, prompts and endings."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from ...codecs.higgs.codec import HiggsCodec
from ...codecs.higgs.config import CodecConfig
from ...errors import ModelError
from ...runtime.checkpoints.weights import Weights
from ...runtime.transformer.batcher import Batcher
from ..base import Cadence, Model, Progress
from ..description import Description, Joining, Reference, Voice
from .cloner import HiggsCloner
from .generation import HiggsGeneration
from .layout import Layout
from .narrator import HiggsNarrator, Parts
from .prompter import HiggsOptions, HiggsPrompt, HiggsPrompter
from .rows import Rules
from .runner import HiggsNetwork, HiggsRunner

# The model can say over a minute at one go, but a segment holds its cache until it ends, and the
# engine pauses one that is further ahead of its listener than this.
_JOINING = Joining(longest=30)


@dataclass(frozen=True, slots=True)
class Audio:
    """Both directions of the codec."""

    codec: HiggsCodec
    cloner: HiggsCloner | None

    @classmethod
    def load(
        cls,
        weights: Weights,
        config: CodecConfig,
        rules: Rules,
        device: torch.device,
        *,
        needs_transcript: bool = False,
    ) -> "Audio":
        if (config.codebooks, config.codebook_size) != (rules.codebooks, rules.begin):
            raise ModelError(
                f"the model writes {rules.codebooks} codebooks of {rules.begin} codes, but the "
                f"codec in {weights.source} reads {config.codebooks} of {config.codebook_size}"
            )
        # A codec with no encoder at all can speak, though not clone. Part of one is an error.
        parts = "fc.weight", "acoustic_encoder.conv1.weight", "encoder_semantic.conv.weight"
        encodes = any(name in weights for name in parts)
        cloner = HiggsCloner(weights, config, device, needs_transcript) if encodes else None
        return cls(HiggsCodec(weights, config, device), cloner)


@dataclass(frozen=True, slots=True)
class TextSide:
    """What a version gives to its ``Description``."""

    options: type[HiggsOptions]
    prompter: Callable[[Voice | Reference, Any], HiggsPrompter]
    tags: re.Pattern[str]


class HiggsModel(Model[HiggsOptions, HiggsGeneration]):
    cadence = Cadence.FRAME

    def __init__(
        self,
        name: str,
        text: TextSide,
        network: HiggsNetwork,
        rules: Rules,
        layout: Layout,
        audio: Audio,
        cache_bytes: int | None,
    ) -> None:
        self.decoder, self.cloner = audio.codec.decoder, audio.cloner
        self.description = Description(
            name=name,
            sample_rate=audio.codec.sample_rate,
            hop=self.decoder.hop,
            voices=[Voice(name, name)],
            options=text.options,
            prompter=text.prompter,
            recipe=audio.cloner.recipe if audio.cloner else None,
            needs_transcript=bool(audio.cloner and audio.cloner.needs_transcript),
            tags=text.tags,
            joining=_JOINING,
        )
        silence = audio.cloner.silence() if audio.cloner else audio.codec.decoder.blank(0)
        self._parts = Parts(layout, rules, audio.codec, silence)
        self.runner = HiggsRunner(network, rules, cache_bytes)
        self.batcher = Batcher(self.runner)

    def open(self, voice: Voice | Reference, options: HiggsOptions, seed: int) -> HiggsNarrator:
        clone = voice if isinstance(voice, Reference) else None
        return HiggsNarrator(self._parts, self.batcher.cache.pages, clone, options, seed)

    def step(self, generations: Sequence[HiggsGeneration], most: int | None = None) -> Progress:
        return Progress(*self.batcher.step(generations, most))

    def warm_up(self) -> None:
        self.runner.warm_up()
        voice, options = self.description.voices[0], self.description.options()
        assert isinstance(options, HiggsOptions)
        prompt = self.description.prompter(voice, options).prompt("Hello.")
        assert isinstance(prompt, HiggsPrompt)
        # Where it is quick, this also makes the unheard reference that default options ask for.
        unheard = prompt.unheard if self.runner.device.type == "cuda" else None
        generation = self.open(voice, options, 0).begin(
            replace(prompt, max_frames=1, unheard=unheard)
        )
        while not (generation.finished or generation.error):
            self.step([generation])
        if generation.error:
            raise ModelError(f"{self.description.name} does not run: {generation.error}")
