"""Higgs Audio v2: a Llama stack in which audio rows have their own norms and MLPs."""

import re
from pathlib import Path
from typing import Self

import numpy as np
import torch
from pydantic import Field, field_validator, model_validator
from torch import Tensor

from ...codecs.higgs.codec import DEFAULT_REPOSITORY, SUBFOLDER, open_codec
from ...codecs.weights import Weights
from ..base import Placement
from ..description import Reference
from ..transformer.config import StackConfig
from ..transformer.loading import StackLayout, join, read_config
from ..transformer.sampler import MIN_TEMPERATURE, draw
from ..transformer.tokenizer import TextTokenizer
from .model import Audio, HiggsModel, HiggsOptions
from .prompt import Layout
from .rows import Ints, Rules, Sign
from .runner import Network, embedding_table

_TEXT_EMBEDDING = "model.embed_tokens.weight"
_AUDIO_EMBEDDING = "model.embed_audio_tokens.embed_audio_tokens.weight"
_HEAD, _OLD_HEAD = "audio_lm_head.weight", "audio_decoder_proj.audio_lm_head.weight"
_INSTRUCTION = "Generate audio following instruction."
_SOUNDS = {
    "[laugh]": "<SE>[Laughter]</SE>",
    **{f"[{x.lower()}]": f"<SE>[{x}]</SE>" for x in ("Music", "Applause", "Cheering", "Cough")},
}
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


class V2Options(HiggsOptions):
    temperature: float = Field(1.0, ge=0, le=10)
    top_k: int = Field(50, ge=0)
    top_p: float = Field(0.95, gt=0, le=1)

    @field_validator("speed")
    @classmethod
    def _refuse_speed(cls, speed: float) -> float:
        if speed != 1:
            raise ValueError("Higgs v2 cannot change its pace; leave it at 1")
        return speed


class V2Rules(Rules):
    """Any codebook starts the ending. Each later row closes one more, until all are closed."""

    def _playable(self, frames: Ints) -> Ints:
        return np.minimum(frames, self.begin - 1)

    def _read_endings(self, recent: Ints, numbers: Ints) -> Ints:
        closed = recent[:, -1] == self.end
        last = closed.all(1) * (Sign.LAST | Sign.NO_FRAME)
        return np.asarray(closed.any(1) * Sign.OPENS_ENDING | last)

    def _sample(self, logits: Tensor, settings: Tensor, keys: Tensor, recent: Tensor) -> Tensor:
        rows = draw(logits, settings, keys)
        # The model loops easily, so a code that keeps coming is drawn again with no filter.
        repeats = (recent[:, -_REPEAT_ROWS:] == rows[:, None]).sum(1)
        looping = (repeats >= _REPEATS) & (rows < self.begin) & (settings[:, :1] >= MIN_TEMPERATURE)
        unfiltered = torch.ones_like(settings)
        unfiltered[:, 1].fill_(self.classes)
        rows = draw(logits, unfiltered, ~keys).where(looping, rows)
        closed = (recent == self.end).any(2).sum(1, keepdim=True)
        return rows.masked_fill(torch.arange(self.codebooks, device=rows.device) < closed, self.end)


class V2Layout(Layout):
    tags: re.Pattern[str] = re.compile("|".join([*map(re.escape, _SOUNDS), r"\[SPEAKER\d+\]"]))

    def __init__(self, tokenizer: TextTokenizer, rules: Rules) -> None:
        self._tokenizer, self._rules = tokenizer, rules
        names = "begin_of_text", "start_header_id", "end_header_id", "eot_id"
        self._ids = {n: tokenizer.token(f"<|{n}|>") for n in (*names, "audio_out_bos", "audio_eos")}
        self._system = [self._ids["begin_of_text"], *self._turn("system", _INSTRUCTION)]
        self._answer = [*self._turn("assistant", "")[:-1], self._ids["audio_out_bos"]]
        self._opening, self._closing = (
            np.full((1, rules.codebooks), code) for code in (rules.begin, rules.end)
        )

    def voice(self, reference: Reference | None) -> Ints:
        rules = self._rules
        if reference is None:
            return rules.text_tokens(self._system)
        question = self._turn("user", reference.transcript or "")
        frames = np.concatenate([self._opening, reference.codes, self._closing])
        return np.concatenate(
            [
                rules.text_tokens(self._system + question + self._answer),
                rules.audio_tokens(rules.delay(frames)),
                rules.text_tokens([self._ids["audio_eos"], self._ids["eot_id"]]),
            ]
        )

    def segment(self, text: str) -> Ints:
        question = self._rules.text_tokens(self._turn("user", text) + self._answer)
        return np.concatenate([question, self._rules.audio_tokens(self._opening)])

    def speed_tag(self, speed: float) -> str:
        return ""

    def _turn(self, role: str, text: str) -> list[int]:
        ids, encode = self._ids, self._tokenizer.encode
        text = self.tags.sub(lambda tag: _SOUNDS.get(tag[0], tag[0]), text)
        header = [ids["start_header_id"], *encode(role), ids["end_header_id"]]
        return [*header, *encode(f"\n\n{text}"), ids["eot_id"]]


def load(folder: Path, name: str, placement: Placement) -> HiggsModel:
    config, weights = read_config(folder, Config), Weights.open(folder)
    head = _OLD_HEAD if _OLD_HEAD in weights else _HEAD
    weights.check(config.shapes(head))
    rules = V2Rules(config.num_codebooks, config.codebook_size)
    prompter = V2Layout(TextTokenizer(folder, config.vocab_size), rules)
    codec = open_codec(folder if (folder / SUBFOLDER).is_dir() else DEFAULT_REPOSITORY)
    audio = Audio.load(*codec, rules, placement.device)
    text_stack = config.layout.load(weights, placement)
    network = Network(
        [text_stack, config.layout.load_branch(weights, placement, text_stack, "audio_")],
        embedding_table(
            *(join(weights, [n], placement) for n in (_AUDIO_EMBEDDING, _TEXT_EMBEDDING))
        ),
        join(weights, [head], placement),
    )
    return HiggsModel(name, V2Options, network, rules, prompter, audio)
