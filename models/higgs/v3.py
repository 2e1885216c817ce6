"""Higgs Audio v3: a Qwen3 stack whose audio embedding is also its head."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from ...codecs.higgs.codec import EMBEDDED_PREFIX
from ...codecs.higgs.config import CodecConfig
from ...runtime.checkpoints.weights import Weights
from ...runtime.devices.memory_plan import Memory
from ...runtime.devices.placement import Placement
from ...runtime.transformer.config import StackConfig
from ...runtime.transformer.loading import StackLayout, join, read_config, stack_memory
from ...runtime.transformer.tokenizer import TextTokenizer
from .layout import Layout
from .model import Audio, HiggsModel, TextSide
from .prompter import HiggsOptions
from .rows import Ints, Rules, Sign
from .runner import HiggsNetwork, join_embeddings
from .v3_prompter import V3Prompter, V3Vocabulary

_TEXT_EMBEDDING = "tied.embedding.text_embedding.weight"
_AUDIO_EMBEDDING = "tied.embedding.modality_embeddings.0.embedding.weight"


class _AudioConfig(BaseModel):
    num_codebooks: int = Field(ge=2)
    vocab_size: int = Field(ge=3)
    tie_word_embeddings: Literal[True] = True
    use_delay_pattern: Literal[True] = True


class Config(BaseModel):
    text_config: StackConfig
    audio_encoder_config: _AudioConfig

    @property
    def layout(self) -> StackLayout:
        return StackLayout(self.text_config, "body.", head_norms=True)

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Every tensor that generation uses."""
        text, audio = self.text_config, self.audio_encoder_config
        return {
            _TEXT_EMBEDDING: (text.vocab_size, text.hidden_size),
            _AUDIO_EMBEDDING: (audio.num_codebooks * audio.vocab_size, text.hidden_size),
            **self.layout.shapes(),
        }


class V3Rules(Rules):
    """Codebook 0 ends the audio, and the rows go on until the others have caught up."""

    def playable(self, frames: Ints) -> Ints:
        return np.where(frames < self.begin, frames, 0)

    def _read_endings(self, recent: Ints, numbers: Ints) -> Ints:
        books = self.codebooks
        opens = (recent[:, -1, 0] == self.end) & (numbers >= books)
        last = (recent[:, 1, 0] == self.end) & (numbers - (books - 2) >= books)
        return np.asarray(opens * Sign.OPENS_ENDING | last * Sign.LAST)


class V3Layout(Layout):
    def __init__(self, tokenizer: TextTokenizer, rules: Rules) -> None:
        self._rules = rules
        names = "tts", "ref_text", "ref_audio", "text", "audio"
        self._ids = {name: tokenizer.token(f"<|{name}|>") for name in names}
        self._opening = rules.text_tokens([self._ids["tts"]])

    def opening(self, system: Sequence[int]) -> Ints:
        return self._opening

    def reference(self, transcript: Sequence[int], codes: Ints) -> Ints:
        rules, ids = self._rules, self._ids
        said = [ids["ref_text"], *transcript] if transcript else []
        text = rules.text_tokens([*said, ids["ref_audio"]])
        return np.concatenate([text, rules.audio_tokens(rules.delay(codes))])

    def segment(self, text: Sequence[int]) -> Ints:
        return self._rules.text_tokens([self._ids["text"], *text, self._ids["audio"]])


def load_network(config: Config, weights: Weights, placement: Placement) -> HiggsNetwork:
    weights.check(config.shapes())
    return HiggsNetwork(
        [config.layout.load(weights, placement)],
        join_embeddings(weights[_AUDIO_EMBEDDING], weights[_TEXT_EMBEDDING], placement),
        join(weights, [_AUDIO_EMBEDDING], placement),
    )


def memory(folder: Path, placement: Placement) -> Memory:
    config, codec = read_config(folder, Config), Weights.open(folder).under(EMBEDDED_PREFIX)
    return stack_memory(placement, config.shapes(), codec, config.text_config)


def load(folder: Path, name: str, placement: Placement) -> HiggsModel:
    config, weights = read_config(folder, Config), Weights.open(folder)
    rules = V3Rules(
        config.audio_encoder_config.num_codebooks, config.audio_encoder_config.vocab_size
    )
    tokenizer = TextTokenizer(folder, config.text_config.vocab_size)
    layout, vocabulary = V3Layout(tokenizer, rules), V3Vocabulary(tokenizer)
    text = TextSide(HiggsOptions, partial(V3Prompter, vocabulary), vocabulary.tags)
    codec = weights.under(EMBEDDED_PREFIX)
    network = load_network(config, weights, placement)
    audio = Audio.load(codec, CodecConfig.infer(codec, rules.codebooks), rules, placement.device)
    return HiggsModel(name, text, network, rules, layout, audio, placement.cache_bytes)
