"""Reads the talker and its code predictor from a checkpoint."""

from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor

from ...runtime.checkpoints.weights import Weights
from ...runtime.devices.placement import Placement
from ...runtime.transformer.embeddings import Embeddings
from ...runtime.transformer.loading import join
from ...runtime.transformer.post_norm import Affine
from ...runtime.transformer.stack import Stack
from .config import Config
from .predictor import Predictor

_PREDICTOR = "talker.code_predictor"


@dataclass(frozen=True, slots=True)
class TalkerNetwork:
    stack: Stack
    text: Embeddings
    text_projection: tuple[Affine, Affine]
    # Every codebook's rows, end to end, and then two rows of zeros.
    codes: Embeddings
    # Where each codebook's rows begin, and where the zeros do.
    starts: list[int]
    head: Tensor
    # From the talker's width to the predictor's, if they differ.
    narrowing: Affine | None
    predictor: Predictor

    def embed_text(self, ids: Tensor) -> Tensor:
        """Map [tokens, 1] to [tokens, hidden]."""
        linear, (first, second) = self.stack.ops.linear, self.text_projection
        inner = linear(self.text(ids), *first)
        wide = inner.float()
        # As in ``Ops.gated``, torch's own SiLU would round a row by its place in the batch.
        return linear((wide / (1 + (-wide).exp())).to(inner.dtype), *second)

    def narrow(self, x: Tensor) -> Tensor:
        return self.stack.ops.linear(x, *self.narrowing) if self.narrowing else x


def load_network(config: Config, weights: Weights, placement: Placement) -> TalkerNetwork:
    weights.check(shapes := config.shapes())

    def read(name: str) -> Tensor:
        return join(weights, [name], placement)

    def affine(stem: str) -> Affine:
        return Affine(read(f"{stem}.weight"), read(f"{stem}.bias"))

    later = range(config.talker_config.num_code_groups - 1)
    names = ["talker.model.codec_embedding.weight"]
    names += [f"{_PREDICTOR}.model.codec_embedding.{book}.weight" for book in later]
    tables, stem = [weights[name] for name in names], f"{_PREDICTOR}.small_to_mtp_projection"
    narrowing = affine(stem) if f"{stem}.weight" in shapes else None
    stack = config.predictor_layout.load(weights, placement)
    # The predictor narrows whatever it is fed, so its tables are narrowed once, here.
    inputs = [stack.ops.linear(read(n), *narrowing) if narrowing else read(n) for n in names[:-1]]
    heads = [read(f"{_PREDICTOR}.lm_head.{book}.weight") for book in later]
    first, second = (affine(f"talker.text_projection.linear_fc{n}") for n in (1, 2))
    return TalkerNetwork(
        config.talker_layout.load(weights, placement),
        Embeddings([weights["talker.model.text_embedding.weight"]], placement),
        (first, second),
        Embeddings([*tables, torch.zeros_like(tables[0][:2])], placement),
        [0, *accumulate(map(len, tables))],
        read("talker.codec_head.weight"),
        narrowing,
        Predictor(stack, inputs, heads),
    )
