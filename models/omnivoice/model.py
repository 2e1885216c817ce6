"""OmniVoice as the engine sees it."""

from collections.abc import Hashable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from cachetools import LRUCache
from numpy.typing import NDArray
from torch import Tensor

from ...codecs.decoder import Samples
from ...codecs.higgs.codec import SUBFOLDER, HiggsCodec, codec_beside
from ...codecs.higgs.config import CodecConfig
from ...codecs.higgs.encoder import HiggsEncoder
from ...errors import ModelError
from ...runtime.checkpoints.weights import Weights
from ...runtime.devices.memory_plan import Memory
from ...runtime.devices.placement import Placement
from ...runtime.transformer.loading import allow_float16, read_config, stack_memory
from ...runtime.transformer.tokenizer import TextTokenizer
from ..base import Cloner, Model, Progress
from ..description import Description, Joining, Reference, Voice
from .clips import prepare_clip
from .layout import TAGS, Layout
from .narrator import OmniVoiceGeneration, OmniVoiceNarrator
from .network import Network, NetworkConfig
from .options import OmniVoiceOptions
from .packing import pack
from .prompter import OmniVoicePrompter
from .unmasker import Unmasker

_UNHEARD_KEPT = 256  # of about 8 kB each


class OmniVoiceCloner(Cloner):
    needs_transcript = True

    def __init__(self, encoder: HiggsEncoder, codec: CodecConfig) -> None:
        self._encoder = encoder
        self._hop = codec.hop
        self.sample_rate = codec.sample_rate
        self.recipe = f"omnivoice-1-{encoder.fingerprint}"

    def encode(self, samples: Samples, transcript: str | None) -> NDArray[np.int64]:
        clip = prepare_clip(samples, self.sample_rate)
        whole_frames = torch.tensor(clip[: len(clip) // self._hop * self._hop])
        return self._encoder.encode(whole_frames).numpy(force=True)


class OmniVoiceModel(Model[OmniVoiceOptions, OmniVoiceGeneration]):
    def __init__(
        self, name: str, network: Network, layout: Layout, codec: HiggsCodec, cloner: Cloner
    ) -> None:
        self.description = Description(
            name=name,
            sample_rate=codec.sample_rate,
            hop=codec.decoder.hop,
            voices=[Voice(name, name)],
            options=OmniVoiceOptions,
            prompter=partial(OmniVoicePrompter, layout),
            recipe=cloner.recipe,
            needs_transcript=cloner.needs_transcript,
            tags=TAGS,
            pause=0.1,
            # About 6 s: a step still costs little more than reading the weights, and the segment
            # is long enough to be the reference for the rest.
            first_segment_chars=100,
            # As much as its makers put on one canvas.
            joining=Joining(longest=30, delay=0.1),
        )
        self.decoder = codec.decoder
        self.cloner = cloner
        self.network = network
        self._unmasker = Unmasker(network)
        self._unheard: LRUCache[Hashable, Tensor] = LRUCache(_UNHEARD_KEPT)

    def open(
        self, voice: Voice | Reference, options: OmniVoiceOptions, seed: int
    ) -> OmniVoiceNarrator:
        clone = voice if isinstance(voice, Reference) else None
        return OmniVoiceNarrator(
            self.network, self._unheard, clone, options, seed, self.description.sample_rate
        )

    def step(self, generations: Sequence[OmniVoiceGeneration], most: int | None = None) -> Progress:
        waiting = [
            generation.canvas
            for generation in generations
            if generation.canvas and generation.canvas.counts
        ]
        chosen = pack(waiting[:most])
        self._unmasker.step(chosen)
        packed = set(chosen)
        ran = [generation for generation in generations if generation.canvas in packed]
        for generation in generations:
            generation.collect()
        frames = sum(canvas.frames / canvas.steps for canvas in chosen)
        return Progress(ran, frames, full=len(chosen) < len(waiting))

    def warm_up(self) -> None:
        self._unmasker.warm_up()
        # Where it is quick, this also makes the unheard reference that default options ask for.
        options = OmniVoiceOptions.model_validate({} if self.network.fused else {"steps": 1})
        voice = self.description.voices[0]
        prompt = self.description.prompter(voice, options).prompt("Hello.")
        assert prompt is not None
        generation = self.open(voice, options, seed=0).begin(prompt)
        while generation.canvas:
            self.step([generation])


def memory(found: tuple[Path, str], placement: Placement) -> Memory:
    shapes, (codec, _) = read_config(found[0], NetworkConfig).shapes(), codec_beside(found[0])
    return stack_memory(allow_float16(placement), shapes, codec, None)


def load(found: tuple[Path, str], placement: Placement) -> OmniVoiceModel:
    folder, name = found
    config = read_config(folder, NetworkConfig)
    layout = Layout(TextTokenizer(folder, config.stack.vocab_size))
    weights, sizes = codec_beside(folder)
    placement = allow_float16(placement)  # which its authors run it in
    network = Network(Weights.open(folder), config, placement)
    needed = (sizes.codebooks, sizes.codebook_size + 1, sizes.codebook_size)
    if (config.codebooks, config.classes, config.mask) != needed:
        raise ModelError(
            f"{folder} does not match its codec, which needs num_audio_codebook, audio_vocab_size "
            f"and audio_mask_id to be {needed}; use the {SUBFOLDER} that came with the weights"
        )
    cloner = OmniVoiceCloner(HiggsEncoder(weights, sizes, placement.device), sizes)
    return OmniVoiceModel(
        name, network, layout, HiggsCodec(weights, sizes, placement.device), cloner
    )
