"""Puts a checkpoint's parts together."""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from ...codecs.convolutional import ConvDecoder
from ...errors import ModelError
from ...runtime.checkpoints.weights import Weights
from ...runtime.devices.memory_plan import Memory
from ...runtime.devices.placement import Placement
from ...runtime.transformer.batcher import Batcher
from ...runtime.transformer.loading import read_config, stack_memory
from ..base import Cadence, Model, Progress
from ..description import Description, Joining, Reference, Rehearsal, Voice
from .clip_codes import ClipConfig, ClipEncoder
from .cloner import QwenCloner
from .codec import CodecConfig, decoder_shapes, describe
from .config import Config, SpeakerConfig
from .files import DEFAULT_PRESET, Files
from .generation import QwenGeneration
from .layout import Layout
from .narrator import Parts, QwenNarrator
from .network import load_network
from .options import QwenOptions, language_tags
from .prompter import Preset, QwenPrompter, Vocabulary
from .runner import TalkerRunner
from .sampling import GenerationConfig
from .speaker import SpeakerEncoder
from .tokenizer import QwenTokenizer

# Users report that the pace and the timbre drift over much longer speech.
_JOINING = Joining(longest=30)
_GENERATION_CONFIG = "generation_config.json"
# Of what the plan gives for a cache. The rest is for the decoder's rings, each up to a page's size.
_TALKERS_SHARE = Fraction(3, 4)
# The predictor's narrowed tables, and the decoder's state after the latest voices' clips.
_KEPT_BYTES = 256 << 20


def memory(files: Files, placement: Placement) -> Memory:
    config, codec = read_config(files.folder, Config), Weights.open(files.codec).under("decoder.")
    stack = stack_memory(placement, config.shapes(), codec, config.talker_config)
    return replace(
        stack,
        workspace=stack.workspace + _KEPT_BYTES,
        least_cache=math.ceil(stack.least_cache / _TALKERS_SHARE),
        most_cache=math.ceil(stack.most_cache / _TALKERS_SHARE),
    )


class QwenModel(Model[QwenOptions, QwenGeneration]):
    cadence = Cadence.FRAME

    def __init__(self, files: Files, placement: Placement) -> None:
        config, codec = read_config(files.folder, Config), read_config(files.codec, CodecConfig)
        sizes = codec.decoder_config
        _check_codes(config, files, "decoder", sizes.num_quantizers, sizes.codebook_size)
        self._defaults = GenerationConfig()
        if (files.folder / _GENERATION_CONFIG).exists():
            self._defaults = read_config(files.folder, GenerationConfig, _GENERATION_CONFIG)
        talker, weights = config.talker_config, Weights.open(files.folder)
        vocabulary = _vocabulary(files, config, self._defaults)
        network = load_network(config, weights, placement)
        decoder = Weights.open(files.codec).under("decoder.")
        stack = describe(decoder.load(decoder_shapes(sizes)), sizes)
        planned = placement.cache_bytes
        cache_bytes = planned and int(planned * _TALKERS_SHARE)
        self.decoder = ConvDecoder(
            stack,
            device=placement.device,
            half=network.head.itemsize == 2,
            streams_bytes=planned and int(planned * (1 - _TALKERS_SHARE)),
        )
        self.cloner = cloner = _cloner(files, config, weights, placement)
        silent = cloner.silent_codes() if cloner else []
        self.runner = TalkerRunner(network, config, cache_bytes, silent)
        self.batcher: Batcher[Any] = Batcher(self.runner)
        self.description = Description(
            name=files.name,
            sample_rate=codec.output_sample_rate,
            hop=self.decoder.hop,
            voices=_voices(files.name, vocabulary),
            options=QwenOptions,
            prompter=partial(QwenPrompter, vocabulary),
            compose=vocabulary.compose,
            languages=tuple(vocabulary.languages),
            recipe=cloner.recipe if cloner else None,
            most_own_speed=1,
            joining=_JOINING,
            rehearsal=_rehearsal(config) if cloner else None,
        )
        self._classes = talker.vocab_size
        self._parts = Parts(
            Layout(config, vocabulary.tokenizer),
            self.batcher.cache.pages,
            codec.output_sample_rate,
            talker.num_code_groups,
            np.isin(np.arange(self._classes), silent) if cloner else None,
            vocabulary.designs,
            self.runner.update,
        )

    def open(self, voice: Voice | Reference, options: QwenOptions, seed: int) -> QwenNarrator:
        clone = voice if isinstance(voice, Reference) else None
        return QwenNarrator(
            self._parts, clone, self._defaults.sampling(options, self._classes), seed
        )

    def step(self, generations: Sequence[QwenGeneration], most: int | None = None) -> Progress:
        return Progress(*self.batcher.step(generations, most))

    def warm_up(self) -> None:
        self.runner.warm_up()


def _check_codes(config: Config, files: Files, half: str, *theirs: int) -> None:
    """``theirs`` are the codebooks of that half of the codec, and the codes in each."""
    talker = config.talker_config
    books, codes = talker.num_code_groups, talker.code_predictor_config.vocab_size
    if (books, codes) != theirs:
        raise ModelError(
            f"the model has {books} codebooks of {codes} codes, but the {half} in {files.codec} "
            f"has {theirs[0]} of {theirs[1]}"
        )


def _vocabulary(files: Files, config: Config, defaults: GenerationConfig) -> Vocabulary:
    talker, kind, tags = config.talker_config, config.tts_model_type, language_tags()
    codes, dialects = talker.codec_language_id, talker.spk_is_dialect or {}
    presets = (talker.spk_id or {}) if kind == "custom_voice" else {}
    if kind == "custom_voice" and not presets:
        raise ModelError(f"{files.folder / 'config.json'} is of a custom voice, but has no spk_id")
    return Vocabulary(
        QwenTokenizer(files.folder, talker.text_vocab_size),
        {tags[name.lower()]: code for name, code in codes.items() if name.lower() in tags},
        {name: Preset(code, codes.get(dialects.get(name) or "")) for name, code in presets.items()},
        directs=kind == "custom_voice" and config.tts_model_size != "0b6",
        designs=kind == "voice_design",
        most_frames=defaults.max_new_tokens - 1,
    )


def _voices(model: str, vocabulary: Vocabulary) -> list[Voice]:
    """Each speaks every language."""
    presets = sorted(vocabulary.presets, key=lambda name: name != DEFAULT_PRESET)
    return [Voice(name, name) for name in ([model] if vocabulary.designs else presets)]


def _cloner(
    files: Files, config: Config, weights: Weights, placement: Placement
) -> QwenCloner | None:
    if config.tts_model_type != "base":
        return None
    width, device = config.talker_config.hidden_size, placement.device
    clip = read_config(files.codec, ClipConfig)
    books, codes = clip.encoder_valid_num_quantizers, clip.encoder_config.codebook_size
    _check_codes(config, files, "encoder", books, codes)
    return QwenCloner(
        ClipEncoder(Weights.open(files.codec), clip, device),
        SpeakerEncoder(weights, config.speaker_encoder_config or SpeakerConfig(), width, device),
    )


def _rehearsal(config: Config) -> Rehearsal:
    """A blank clip of five seconds."""
    talker = config.talker_config
    codes = np.zeros((64, talker.num_code_groups), np.int64)
    vector = np.zeros(talker.hidden_size, np.float32)
    voice = Reference("rehearsal", codes, "This is how it sounds.", 0.0, {"speaker": vector})
    return Rehearsal(voice, "Good morning, the train leaves at half past nine.", {})
