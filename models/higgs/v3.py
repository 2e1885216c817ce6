"""Higgs Audio v3: a Qwen3 stack whose audio embedding is also its head."""

import re
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from ...codecs.higgs.codec import EMBEDDED_PREFIX
from ...codecs.higgs.config import CodecConfig
from ...codecs.weights import Weights
from ...errors import BadOptionError
from ..base import Placement
from ..description import Reference
from ..transformer.config import StackConfig
from ..transformer.loading import StackLayout, join, read_config
from ..transformer.tokenizer import TextTokenizer
from .model import Audio, HiggsModel, HiggsOptions
from .prompt import Layout
from .rows import Ints, Rules, Sign
from .runner import Network, embedding_table

_TEXT_EMBEDDING = "tied.embedding.text_embedding.weight"
_AUDIO_EMBEDDING = "tied.embedding.modality_embeddings.0.embedding.weight"
_CONTROL_TAG = re.compile(r"<\|(?:emotion|style|sfx|prosody|env):\w+\|>")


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

    def _playable(self, frames: Ints) -> Ints:
        return np.where(frames < self.begin, frames, 0)

    def _read_endings(self, recent: Ints, numbers: Ints) -> Ints:
        books = self.codebooks
        opens = (recent[:, -1, 0] == self.end) & (numbers >= books)
        last = (recent[:, 1, 0] == self.end) & (numbers - (books - 2) >= books)
        return np.asarray(opens * Sign.OPENS_ENDING | last * Sign.LAST)


class V3Layout(Layout):
    def __init__(self, tokenizer: TextTokenizer, rules: Rules) -> None:
        self._tokenizer, self._rules = tokenizer, rules
        names = "tts", "ref_text", "ref_audio", "text", "audio"
        self._ids = {name: tokenizer.token(f"<|{name}|>") for name in names}
        self._tags = {k: v for k, v in tokenizer.structural.items() if _CONTROL_TAG.fullmatch(k)}
        self.tags = re.compile("|".join(map(re.escape, self._tags))) if self._tags else None

    def voice(self, reference: Reference | None) -> Ints:
        rules, ids = self._rules, [self._ids["tts"]]
        if reference is None:
            return rules.text_tokens(ids)
        if reference.transcript:
            ids += [self._ids["ref_text"], *self._encode(reference.transcript)]
        rows = rules.audio_tokens(rules.delay(reference.codes))
        return np.concatenate([rules.text_tokens([*ids, self._ids["ref_audio"]]), rows])

    def segment(self, text: str) -> Ints:
        return self._rules.text_tokens([self._ids["text"], *self._encode(text), self._ids["audio"]])

    def speed_tag(self, speed: float) -> str:
        if speed == 1:
            return ""
        degree = "" if 0.75 <= speed <= 1.3 else "very_"
        tag = f"<|prosody:speed_{degree}{'slow' if speed < 1 else 'fast'}|>"
        if tag not in self._tags:
            raise BadOptionError("speed", f"this checkpoint has no {tag} tag; leave it at 1")
        return tag

    def _encode(self, text: str) -> list[int]:
        ids, start = [], 0
        for tag in self.tags.finditer(text) if self.tags else ():
            ids += [*self._tokenizer.encode(text[start : tag.start()]), self._tags[tag[0]]]
            start = tag.end()
        return ids + self._tokenizer.encode(text[start:])


def load_network(config: Config, weights: Weights, placement: Placement) -> Network:
    weights.check(config.shapes())
    audio, text = (join(weights, [n], placement) for n in (_AUDIO_EMBEDDING, _TEXT_EMBEDDING))
    table = embedding_table(audio, text)
    return Network([config.layout.load(weights, placement)], table, table[: len(audio)])


def load(folder: Path, name: str, placement: Placement) -> HiggsModel:
    config, weights = read_config(folder, Config), Weights.open(folder)
    rules = V3Rules(
        config.audio_encoder_config.num_codebooks, config.audio_encoder_config.vocab_size
    )
    prompter = V3Layout(TextTokenizer(folder, config.text_config.vocab_size), rules)
    network = load_network(config, weights, placement)
    codec = weights.under(EMBEDDED_PREFIX)
    audio = Audio.load(codec, CodecConfig.infer(codec, rules.codebooks), rules, placement.device)
    return HiggsModel(name, HiggsOptions, network, rules, prompter, audio)
