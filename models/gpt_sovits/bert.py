"""Chinese RoBERTa, whose view of each character the autoregressive model is given."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Literal
from weakref import WeakValueDictionary

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from pydantic import BaseModel, Field, PositiveInt
from torch import Tensor

from ...runtime.checkpoints.pickles import open_weights
from ...runtime.devices.graphed import Graphed
from ...runtime.devices.graphs import ladder
from ...runtime.devices.placement import Placement
from ...runtime.devices.work import Work
from ...runtime.transformer.loading import read_config
from ...runtime.transformer.pages import Pages, pages_for
from ...runtime.transformer.post_norm import PostNormConfig
from ...runtime.transformer.post_norm_loading import load_post_norm

# The features are the output of the layer before these last ones.
_UNUSED_LAYERS = 2
_PASS_TOKENS = 1024
# On a CPU, each model that shares it may be in the middle of a pass.
_PAUSED_PASSES = 8
_MODULES = [
    [f"attention.self.{part}." for part in ("query", "key", "value")],
    ["attention.output.dense."],
    ["attention.output.LayerNorm."],
    ["intermediate.dense."],
    ["output.dense."],
    ["output.LayerNorm."],
]


class _Config(BaseModel):
    layers: int = Field(alias="num_hidden_layers", gt=_UNUSED_LAYERS)
    width: PositiveInt = Field(alias="hidden_size")
    heads: PositiveInt = Field(alias="num_attention_heads")
    epsilon: float = Field(1e-12, alias="layer_norm_eps")
    positions: int = Field(512, alias="max_position_embeddings", gt=0, le=_PASS_TOKENS)
    vocab_size: PositiveInt
    model_type: Literal["bert"] = "bert"
    hidden_act: Literal["gelu"] = "gelu"
    position_embedding_type: Literal["absolute"] = "absolute"


class Bert:
    def __init__(self, folder: Path, placement: Placement) -> None:
        given, weights = read_config(folder, _Config), open_weights(folder)
        self.width = width = given.width
        config = PostNormConfig(
            layers=given.layers - _UNUSED_LAYERS,
            width=width,
            heads=given.heads,
            activation="gelu",
            epsilon=given.epsilon,
            longest=given.positions,
            cache_tokens=_PASS_TOKENS * (_PAUSED_PASSES if placement.device.type == "cpu" else 1),
        )
        if "bert.embeddings.word_embeddings.weight" in weights:
            weights = weights.under("bert.")
        # Its own cache is small, and always of one size.
        layers, wide = (
            weights.under("encoder.layer."),
            replace(placement, quantization_name=None, cache_bytes=None),
        )
        self._stack = stack = load_post_norm(layers, _MODULES, config, wide)
        self._pages = Pages(stack.pages)
        shapes = {
            "position_embeddings.weight": (given.positions, width),
            "token_type_embeddings.weight": (2, width),
            "LayerNorm.weight": (width,),
            "LayerNorm.bias": (width,),
        }
        embeddings = weights.under("embeddings.")
        places, kinds, *self._norm = embeddings.load(shapes, stack.device).values()
        self._places = places + kinds[0]
        words = {"word_embeddings.weight": (given.vocab_size, width)}
        # A copy, since a view would keep the whole file mapped.
        (self._words,) = map(torch.clone, embeddings.load(words, stack.device, torch.half).values())
        number = torch.zeros((), dtype=torch.int32, device=stack.device)
        sizes = ladder(_PASS_TOKENS, 32)
        self._pass = Graphed(self._encode, [number] * 3, [], sizes, captured=stack.capturable)
        self.warm_up = self._pass.warm_up

    def __call__(self, runs: Sequence[NDArray[np.int64]]) -> Work[Tensor]:
        """The features of every run's characters, end to end."""
        features = []
        while runs:
            pages = np.cumsum([pages_for(len(run)) for run in runs])
            count = max(int((pages <= pages_for(_PASS_TOKENS)).sum()), 1)
            features += yield from self._encode_runs(runs[:count])
            runs = runs[count:]
        return torch.cat(features)

    def _encode_runs(self, runs: Sequence[NDArray[np.int64]]) -> Work[list[Tensor]]:
        lengths, slots = [len(run) for run in runs], []
        with ExitStack() as held:
            for length in lengths:
                if not (lent := self._pages.allocate(pages_for(length))):
                    raise MemoryError("BERT's cache is full")
                pages, _ = lent
                held.callback(self._pages.release, pages)
                held.callback(self._stack.discard, pages)
                # No two runs share a page, so the first can name the slot.
                self._stack.assign(pages[0], pages, opening=length)
                slots.append(pages[0])
            positions = np.concatenate([np.arange(length) for length in lengths])
            lines = np.array([np.concatenate(runs), np.repeat(slots, lengths), positions], np.int32)
            hidden = yield from self._pass(*torch.from_numpy(lines))
        return [run[1:-1] for run in hidden.split_with_sizes(lengths)]

    def _encode(self, tokens: Tensor, slots: Tensor, positions: Tensor) -> Work[Tensor]:
        x = self._words[tokens] + self._places[positions]
        x = F.layer_norm(x, x.shape[1:], self._norm[0], self._norm[1], self._stack.config.epsilon)
        return self._stack(x.to(self._stack.dtype), slots, positions)


_loaded: WeakValueDictionary[tuple[Path, Placement], Bert] = WeakValueDictionary()


def shared_bert(folder: Path, placement: Placement) -> Bert:
    """It is larger than all the rest of a fine-tune, so those that are loaded together have one."""
    key = folder.resolve(), placement
    return _loaded.get(key) or _loaded.setdefault(key, Bert(folder, placement))
