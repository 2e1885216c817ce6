"""What Higgs v3 and v2 share: everything but their checkpoints, prompts and endings."""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import uuid4

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from ...codecs.higgs.codec import HiggsCodec
from ...codecs.higgs.config import CodecConfig
from ...codecs.higgs.encoder import HiggsEncoder
from ...codecs.weights import Weights
from ...errors import ModelError, TooLargeError
from ..base import Cloner, Model, Narrator, Progress
from ..description import Description, ModelOptions, Reference, Verbatim, Voice
from ..transformer.pages import PAGE
from ..transformer.stack import MAX_POSITIONS
from .batcher import Batcher
from .generation import HiggsGeneration
from .prompt import Layout, Prompt
from .rows import Rules
from .runner import Network, Runner
from .silence import SilenceLimit

# The default cap is three seconds and then about twice an ordinary pace. Bytes even out scripts:
# a Chinese character has three, and takes about three times as long as a letter.
_SPARE_FRAMES, _FRAMES_A_BYTE = 75, 4
_LONGEST_SEGMENT = 2041  # frames in the 2,048 rows that the published servers allow


class HiggsOptions(ModelOptions):
    temperature: float = Field(0.8, ge=0, le=10)
    top_k: int = Field(30, ge=0)  # 0 keeps every class
    top_p: float = Field(0.8, gt=0, le=1)
    max_frames: int | None = Field(None, ge=1)


class HiggsCloner(Cloner):
    def __init__(self, weights: Weights, config: CodecConfig, device: torch.device) -> None:
        self._encoder = HiggsEncoder(weights, config, device)
        self.sample_rate = config.sample_rate
        self.recipe = f"higgs-{self._encoder.fingerprint}"

    def encode(self, samples: Tensor, transcript: str | None) -> Tensor:
        return self._encoder.encode(F.pad(samples, (0, max(self.sample_rate - len(samples), 0))))


@dataclass(frozen=True, slots=True)
class Audio:
    """Both directions of the codec."""

    codec: HiggsCodec
    cloner: HiggsCloner | None

    @classmethod
    def load(
        cls, weights: Weights, config: CodecConfig, rules: Rules, device: torch.device
    ) -> "Audio":
        if (config.codebooks, config.codebook_size) != (rules.codebooks, rules.begin):
            raise ModelError(
                f"the model writes {rules.codebooks} codebooks of {rules.begin} codes, but the "
                f"codec in {weights.source} reads {config.codebooks} of {config.codebook_size}"
            )
        # A codec with no encoder at all can speak, though not clone. Part of one is an error.
        parts = "fc.weight", "acoustic_encoder.conv1.weight", "encoder_semantic.conv.weight"
        encodes = any(name in weights for name in parts)
        cloner = HiggsCloner(weights, config, device) if encodes else None
        return cls(HiggsCodec(weights, config, device), cloner)


class HiggsModel(Model[HiggsOptions, HiggsGeneration]):
    by_frame = True

    def __init__(
        self,
        name: str,
        options: type[HiggsOptions],
        network: Network,
        rules: Rules,
        prompter: Layout,
        audio: Audio,
    ) -> None:
        self.decoder, self.cloner = audio.codec.decoder, audio.cloner
        self.description = Description(
            name=name,
            sample_rate=audio.codec.sample_rate,
            hop=self.decoder.hop,
            voices=[Voice(name, name)],
            options=options,
            prompter=Verbatim,
            recipe=audio.cloner.recipe if audio.cloner else None,
            tags=prompter.tags,
        )
        self.prompter = prompter
        self.runner = Runner(network, rules)
        self.batcher = Batcher(self.runner)

    def open(self, voice: Voice | Reference, options: HiggsOptions, seed: int) -> "HiggsNarrator":
        return HiggsNarrator(self, voice if isinstance(voice, Reference) else None, options, seed)

    def step(self, generations: Sequence[HiggsGeneration], most: int | None = None) -> Progress:
        return self.batcher.step(generations, most)

    def warm_up(self) -> None:
        self.runner.warm_up()
        options = HiggsOptions.model_validate({"max_frames": 1})
        generation = HiggsNarrator(self, None, options, 0).begin("")
        while not (generation.finished or generation.error):
            self.step([generation])
        if generation.error:
            raise ModelError(f"{self.description.name} does not run: {generation.error}")


class HiggsNarrator(Narrator[str]):
    """Unprompted, the model picks a new voice every time. So the first segment prompts the rest."""

    def __init__(
        self, model: HiggsModel, reference: Reference | None, options: HiggsOptions, seed: int
    ) -> None:
        self._model, self._reference, self._options = model, reference, options
        self._speed_tag = model.prompter.speed_tag(options.speed)
        self._random = np.random.default_rng(seed)
        self._own_key = uuid4().hex
        self._first: tuple[str, HiggsGeneration] | None = None

    def begin(self, spoken: str) -> HiggsGeneration:
        model, options, rules = self._model, self._options, self._model.runner.rules
        text = self._speed_tag + spoken
        prompt = self._prompt(text)
        generation = HiggsGeneration(
            prompt,
            rules,
            self._max_frames(spoken, prompt),
            (
                options.temperature,
                min(options.top_k or rules.classes, rules.classes),
                options.top_p,
            ),
            int(self._random.integers(2**31 - MAX_POSITIONS)),
            SilenceLimit(model.description.sample_rate),
            model.batcher.release,
        )
        if self._reference is None:
            self._first, generation.is_reference = (text, generation), True
        return generation

    def close(self) -> None:
        self._model.batcher.pages.forget(self._own_key)

    def _prompt(self, text: str) -> Prompt:
        if self._first:
            (transcript, generation), self._first = self._first, None
            if generation.finished and 0 < len(codes := generation.codes) <= _LONGEST_SEGMENT:
                self._reference = Reference(self._own_key, codes, transcript, 0)
        prompter, reference = self._model.prompter, self._reference
        voice = prompter.voice(reference)
        tokens = np.concatenate([voice, prompter.segment(text)])
        return Prompt(tokens, reference.key, len(voice)) if reference else Prompt(tokens)

    def _max_frames(self, spoken: str, prompt: Prompt) -> int:
        context = min(MAX_POSITIONS, self._model.batcher.pages.capacity * PAGE)
        room = context - len(prompt.tokens) - self._model.runner.rules.codebooks
        if room < 1:
            raise TooLargeError(
                f"the voice and the text take {len(prompt.tokens)} of the model's {context} "
                "positions; use a shorter clip, transcript or sentence"
            )
        length = len(spoken.encode(errors="ignore")) / min(self._options.speed, 1)
        by_length = min(_SPARE_FRAMES + int(_FRAMES_A_BYTE * length), _LONGEST_SEGMENT)
        return min(self._options.max_frames or by_length, room)
