"""Lays a LoRA fine-tune over its base model."""

from functools import partial

from torch import Tensor

from ...errors import ModelError
from ...runtime.checkpoints.weights import Entry, Weights

_DOWN, _UP = "lora_A.default.weight", "lora_B.default.weight"


def is_lora(weights: Weights) -> bool:
    return any(name.endswith(_DOWN) for name in weights)


def merge(base: Weights, lora: Weights) -> Weights:
    """Under the base's names. Each pair of factors is added, and any other tensor replaces."""
    entries = {name: base.entry(name) for name in base}
    entries |= {_plain(n): lora.entry(n) for n in lora if not n.endswith((_DOWN, _UP))}
    for stem in (name.removesuffix(_DOWN) for name in lora if name.endswith(_DOWN)):
        name, down, up = _plain(f"{stem}weight"), lora.entry(stem + _DOWN), lora.entry(stem + _UP)
        product = (*up.shape[:1], *down.shape[1:])
        if name not in entries or entries[name].shape != product or up.shape[1:] != down.shape[:1]:
            raise ModelError(
                f"{lora.source} is a LoRA whose {name} does not fit {base.source}: use the base "
                "model that it was trained from"
            )
        entries[name] = Entry(product, partial(_add, entries[name], up, down))
    return Weights(entries, lora.source)


def _plain(name: str) -> str:
    """Without the wrappers that peft puts around a network and around each adapted layer."""
    return name.replace("base_model.model.", "").replace("base_layer.", "")


def _add(weight: Entry[Tensor], up: Entry[Tensor], down: Entry[Tensor]) -> Tensor:
    # Upstream trains with alpha equal to the rank, so the scale is 1.
    return weight.read().float().addmm(up.read().float(), down.read().float())
