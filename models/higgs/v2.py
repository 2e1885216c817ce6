"""Higgs Audio v2: a Llama stack in which audio rows have their own norms and MLPs."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor

from ...codecs.higgs.codec import codec_beside
from ...runtime.checkpoints.weights import Weights
from ...runtime.devices.memory_plan import Memory
from ...runtime.devices.placement import Placement
from ...runtime.transformer.config import StackConfig
from ...runtime.transformer.loading import StackLayout, join, read_config, stack_memory
from ...runtime.transformer.sampler import sample
from ...runtime.transformer.sampler_constants import MIN_TEMPERATURE
from ...runtime.transformer.tokenizer import TextTokenizer
from .layout import Layout
from .model import Audio, HiggsModel, TextSide
from .rows import Ints, Rules, Sign
from .runner import HiggsNetwork, join_embeddings
from .v2_prompter import INSTRUCTION, TAGS, V2Options, V2Prompter, message_body

_TEXT_EMBEDDING = "model.embed_tokens.weight"
_AUDIO_EMBEDDING = "model.embed_audio_tokens.embed_audio_tokens.weight"
_HEAD, _OLD_HEAD = "audio_lm_head.weight", "audio_decoder_proj.audio_lm_head.weight"
_REPEAT_ROWS, _REPEATS = 7, 2


class Config(StackConfig):
    num_codebooks: int = Field(ge=2)
    codebook_size: int = Field(ge=3)
    audio_stream_bos_id: int
    audio_stream_eos_id: int

    @model_validator(mode="after")
    def _check_markers(self) -> Self:
        size = self.codebook_size
        if (self.audio_stream_bos_id, self.audio_stream_eos_id) != (size - 2, size - 1):
            raise ValueError("audio_stream_bos_id and _eos_id must be the last of codebook_size")
        return self

    @property
    def layout(self) -> StackLayout:
        return StackLayout(self, "model.", head_norms=False)

    def shapes(self, head: str = _HEAD) -> dict[str, tuple[int, ...]]:
        """Every tensor that generation uses."""
        audio = self.num_codebooks * self.codebook_size, self.hidden_size
        return {
            _TEXT_EMBEDDING: (self.vocab_size, self.hidden_size),
            _AUDIO_EMBEDDING: audio,
            head: audio,
            **self.layout.shapes(),
            **self.layout.shapes("audio_"),
        }


class V2Rules(Rules):
    """Any codebook starts the ending. Each later row closes one more, until all are closed."""

    def playable(self, frames: Ints) -> Ints:
        return np.minimum(frames, self.begin - 1)

    def _read_endings(self, recent: Ints, numbers: Ints) -> Ints:
        closed = recent[:, -1] == self.end
        last = closed.all(1) * (Sign.LAST | Sign.NO_ROW)
        return np.asarray(closed.any(1) * Sign.OPENS_ENDING | last)

    def _sample(self, logits: Tensor, settings: Tensor, keys: Tensor, recent: Tensor) -> Tensor:
        rows = sample(logits, settings, keys)
        # The model loops easily, so a code that keeps coming is sampled again with no filter.
        repeats = (recent[:, -_REPEAT_ROWS:] == rows[:, None]).sum(1)
        looping = (repeats >= _REPEATS) & (rows < self.begin) & (settings[:, :1] >= MIN_TEMPERATURE)
        unfiltered = torch.ones_like(settings)
        unfiltered[:, 1].fill_(self.classes)
        rows = sample(logits, unfiltered, ~keys).where(looping, rows)
        closed = (recent == self.end).any(2).sum(1, keepdim=True)
        return rows.masked_fill(torch.arange(self.codebooks, device=rows.device) < closed, self.end)


class V2Layout(Layout):
    def __init__(self, tokenizer: TextTokenizer, rules: Rules) -> None:
        def token(name: str) -> int:
            return tokenizer.token(f"<|{name}|>")

        def header(role: str) -> list[int]:
            return [token("start_header_id"), *tokenizer.encode(role), token("end_header_id")]

        self._rules, over = rules, token("eot_id")
        self._first, self._over = [token("begin_of_text"), *header("system")], over
        self._usual_system = message_body(tokenizer, INSTRUCTION)
        self._ask = header("user")
        answer = [*header("assistant"), *message_body(tokenizer, ""), token("audio_out_bos")]
        self._answer = [over, *answer]
        self._answered = rules.text_tokens([token("audio_eos"), over])
        self._begin, self._end = (
            np.full((1, rules.codebooks), code) for code in (rules.begin, rules.end)
        )
        self._first_row = rules.audio_tokens(self._begin)

    def opening(self, system: Sequence[int]) -> Ints:
        return self._rules.text_tokens([*self._first, *(system or self._usual_system), self._over])

    def reference(self, transcript: Sequence[int], codes: Ints) -> Ints:
        rules, frames = self._rules, np.concatenate([self._begin, codes, self._end])
        rows = rules.audio_tokens(rules.delay(frames))
        return np.concatenate([self._question(transcript), rows, self._answered])

    def segment(self, text: Sequence[int]) -> Ints:
        return np.concatenate([self._question(text), self._first_row])

    def _question(self, text: Sequence[int]) -> Ints:
        return self._rules.text_tokens([*self._ask, *text, *self._answer])


def memory(folder: Path, placement: Placement) -> Memory:
    config = read_config(folder, Config)
    return stack_memory(placement, config.shapes(_HEAD), codec_beside(folder)[0], config)


def load(folder: Path, name: str, placement: Placement) -> HiggsModel:
    config, weights = read_config(folder, Config), Weights.open(folder)
    head = _OLD_HEAD if _OLD_HEAD in weights else _HEAD
    weights.check(config.shapes(head))
    rules = V2Rules(config.num_codebooks, config.codebook_size)
    tokenizer = TextTokenizer(folder, config.vocab_size)
    layout = V2Layout(tokenizer, rules)
    text = TextSide(V2Options, partial(V2Prompter, tokenizer), TAGS)
    audio = Audio.load(*codec_beside(folder), rules, placement.device, needs_transcript=True)
    text_stack = config.layout.load(weights, placement)
    network = HiggsNetwork(
        [text_stack, config.layout.load_branch(weights, placement, text_stack, "audio_")],
        join_embeddings(weights[_AUDIO_EMBEDDING], weights[_TEXT_EMBEDDING], placement),
        join(weights, [head], placement),
    )
    return HiggsModel(name, text, network, rules, layout, audio, placement.cache_bytes)
