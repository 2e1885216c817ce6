"""Reads a stack from a checkpoint in the transformers layout, fusing projections as it goes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import torch
from pydantic import BaseModel, ValidationError
from torch import Tensor

from ...errors import ModelError
from ..checkpoints.files import read_json
from ..checkpoints.weights import Shapes, Weights
from ..devices.memory_plan import GIB, Memory
from ..devices.placement import Placement
from .cache import MOST_TOKENS, USEFUL_TOKENS, cache_bytes, token_bytes
from .config import StackConfig
from .quantization import WIDTH_MULTIPLE, Matrix, quantize
from .stack import Layer, Stack

ConfigT = TypeVar("ConfigT", bound=BaseModel)

# The decoder's scratch takes 0.3 GiB and the graphs' activations up to 0.8. The rest encodes clips.
_WORKSPACE = 3 * GIB // 2


def read_config(folder: Path, kind: type[ConfigT], name: str = "config.json") -> ConfigT:
    """Parse a JSON file in the folder, or say which of its fields cannot be used."""
    path = folder / name
    try:
        return kind.model_validate(read_json(path))
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise ModelError(f"{path} does not describe this model: {'; '.join(problems)}") from None


def choose_dtype(placement: Placement) -> torch.dtype:
    """The one asked for; else bfloat16 on a GPU, and float32 anywhere else.

    A card older than Ampere emulates bfloat16. That is slower than float16, but cannot overflow.
    """
    return placement.dtype or (torch.bfloat16 if placement.device.type == "cuda" else torch.float32)


def allow_float16(placement: Placement) -> Placement:
    """For weights that are known not to overflow: float16 where bfloat16 would be emulated."""
    device = placement.device
    emulated = device.type == "cuda" and torch.cuda.get_device_capability(device) < (8, 0)
    return (
        replace(placement, dtype_name=placement.dtype_name or "float16") if emulated else placement
    )


def stack_memory(
    placement: Placement, shapes: Shapes, codec: Weights, cached: StackConfig | None
) -> Memory:
    """Of a model that is a stack and a codec. ``cached`` has a key-value cache."""
    dtype = choose_dtype(placement)
    stored = placement.quantization or dtype
    weights = sum(map(math.prod, shapes.values())) * stored.itemsize
    bytes_each = token_bytes(cached, dtype) if cached else 0
    return Memory(
        weights={
            f"{str(stored).removeprefix('torch.')} weights": weights,
            "codec": codec.count() * torch.float32.itemsize,
        },
        workspace=_WORKSPACE,
        least_cache=cache_bytes(bytes_each, USEFUL_TOKENS),
        most_cache=cache_bytes(bytes_each, MOST_TOKENS),
        advice="" if placement.quantization else "--quantization int8 halves the weights",
    )


@dataclass(frozen=True, slots=True)
class StackLayout:
    """Where a checkpoint keeps a stack."""

    config: StackConfig
    prefix: str  # comes before ``layers.0.`` and ``norm.weight``
    head_norms: bool  # Qwen3 has them, Llama does not

    def shapes(self, branch: str = "") -> dict[str, tuple[int, ...]]:
        """Every tensor that ``load`` reads, or that ``load_branch`` does."""
        shapes: dict[str, tuple[int, ...]] = {
            f"{self.prefix}norm.weight": (self.config.hidden_size,)
        }
        for modules in (self._attention() | self._feed_forward(branch)).values():
            for index in range(self.config.layers):
                shapes |= {self._name(index, module): shape for module, shape in modules.items()}
        return shapes

    def load(self, weights: Weights, placement: Placement) -> Stack:
        weights.check(self.shapes())
        fields = self._attention() | self._feed_forward("")
        layers = [
            Layer(**self._read(weights, index, fields, placement))
            for index in range(self.config.layers)
        ]
        return Stack(self.config, layers, join(weights, [f"{self.prefix}norm.weight"], placement))

    def load_branch(
        self, weights: Weights, placement: Placement, trunk: Stack, branch: str
    ) -> Stack:
        """A stack with ``trunk``'s attention, and the norms and MLPs named ``branch`` + theirs."""
        weights.check(self.shapes(branch))
        layers = [
            replace(layer, **self._read(weights, index, self._feed_forward(branch), placement))
            for index, layer in enumerate(trunk.layers)
        ]
        return Stack(self.config, layers, trunk.final_gain)

    def _attention(self) -> dict[str, dict[str, tuple[int, ...]]]:
        """For each field of ``Layer``, the modules that are joined to make it."""
        config, hidden = self.config, self.config.hidden_size
        queries, keys = config.heads * config.head_dim, config.kv_heads * config.head_dim
        fields: dict[str, dict[str, tuple[int, ...]]] = {
            "qkv": {
                "self_attn.q_proj": (queries, hidden),
                "self_attn.k_proj": (keys, hidden),
                "self_attn.v_proj": (keys, hidden),
            },
            "out": {"self_attn.o_proj": (hidden, queries)},
        }
        if self.head_norms:
            fields["head_gains"] = {f"self_attn.{x}_norm": (config.head_dim,) for x in "qk"}
        return fields

    def _feed_forward(self, branch: str) -> dict[str, dict[str, tuple[int, ...]]]:
        hidden, inner = self.config.hidden_size, self.config.intermediate_size
        return {
            "attention_gain": {f"{branch}input_layernorm": (hidden,)},
            "mlp_gain": {f"{branch}post_attention_layernorm": (hidden,)},
            "gate_up": {f"{branch}mlp.{x}_proj": (inner, hidden) for x in ("gate", "up")},
            "down": {f"{branch}mlp.down_proj": (hidden, inner)},
        }

    def _name(self, index: int, module: str) -> str:
        return f"{self.prefix}layers.{index}.{module}.weight"

    def _read(
        self,
        weights: Weights,
        index: int,
        fields: Mapping[str, Mapping[str, object]],
        placement: Placement,
    ) -> dict[str, Any]:
        return {
            field: _matrix(weights, field, [self._name(index, each) for each in modules], placement)
            for field, modules in fields.items()
        }


def _matrix(weights: Weights, field: str, names: list[str], placement: Placement) -> Matrix:
    """Each is rounded as it is read, so the device never holds the whole model in 16 bits."""
    joined = join(weights, names, placement)
    if field == "gate_up":  # in pairs, so that any tile of a product holds both
        joined = torch.stack(joined.chunk(2), dim=1).flatten(0, 1)
    if placement.quantization is None or joined.ndim == 1:
        return joined
    if joined.shape[1] % WIDTH_MULTIPLE:
        raise ModelError(
            f"{names[0]} has rows of {joined.shape[1]} weights, and 8 bits need a multiple of "
            f"{WIDTH_MULTIPLE}: leave out --quantization"
        )
    return quantize(joined, placement.quantization)


def join(weights: Weights, names: list[str], placement: Placement) -> Tensor:
    """Read checked tensors onto the device, end to end along their first axis."""
    dtype = choose_dtype(placement)
    return torch.cat([weights[name].to(placement.device, dtype) for name in names])
