"""The generator's pass: a transformer, and the heads that give a latent and the end's logit."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...runtime.checkpoints.arrays import Arrays
from ...runtime.networks.layers import Floats
from ...runtime.transformer.rowwise import After, Rowwise, Value
from .config import PocketConfig

# The makers say that a head of this kind needs so many. The others take one.
_FLOW_MATCHING_STEPS = 16
_TIME_FEATURES = 256


def write_pass(
    network: Rowwise[Any], weights: Arrays, config: PocketConfig, *, octets: bool
) -> None:
    """It takes embeddings, latents and noise, and gives the next latents and the end's logits.

    A row has either an embedding, a latent that was made or one of a clip. The rest of it is zeros.
    """
    width, latent = config.flow_lm.transformer.d_model, config.mimi.quantizer.dimension
    made = weights.floats("input_linear.weight", width, latent)
    both = np.hstack([made, weights.floats("speaker_proj_weight", width, config.mimi.voice_width)])
    embedded, latents, noise = map(network.input, (width, both.shape[1], latent))
    x = network.product(latents, network.matrix(both), add=embedded)
    x = _transformer(network, weights, config, x, octets)
    if narrow := config.flow_lm.z_dim:
        x = network.product(x, network.matrix(weights.shaped("z_proj.weight", narrow, width)))
    end = network.matrix(weights.shaped("out_eos.weight", 1, x.width))
    logit = network.product(x, end, weights.floats("out_eos.bias", 1))
    network.finish(_head(network, weights.under("flow_net."), config, x, noise), logit)


def text_table(weights: Arrays, config: PocketConfig) -> NDArray[Any]:
    table, width = config.flow_lm.lookup_table, config.flow_lm.transformer.d_model
    rows = weights.shaped("conditioner.embed.weight", table.n_bins + 1, table.rank or width)
    if not table.rank:
        return rows
    widen = weights.floats("conditioner.proj.weight", width, table.rank)
    return _product(rows.astype(np.float32), widen)


def _transformer(
    network: Rowwise[Any], weights: Arrays, config: PocketConfig, x: Value, octets: bool
) -> Value:
    sizes = config.flow_lm.transformer
    packed = (sizes.num_heads + 2 * sizes.kv_heads) * sizes.head_width

    def product(
        x: Value, name: str, columns: int, after: After = "nothing", add: Value | None = None
    ) -> Value:
        matrix = network.matrix(weights.shaped(f"{name}.weight", columns, x.width), octets=octets)
        return network.product(x, matrix, None, after, add)

    def norm(x: Value, name: str) -> Value:
        gain, bias = (weights.floats(f"{name}.{part}", x.width) for part in ("weight", "bias"))
        return network.norm(x, gain, bias, 1e-5)

    for number in range(sizes.num_layers):
        layer = f"transformer.layers.{number}."
        qkv = product(norm(x, f"{layer}norm1"), f"{layer}self_attn.in_proj", packed)
        network.store(qkv, number)
        if number == sizes.num_layers - 1:
            network.narrow()
        x = product(network.attend(qkv, number), f"{layer}self_attn.out_proj", x.width, add=x)
        inner = product(norm(x, f"{layer}norm2"), f"{layer}linear1", sizes.inner, "tanh_gelu")
        x = product(inner, f"{layer}linear2", x.width, add=x)
    return norm(x, "out_norm")


def _head(
    network: Rowwise[Any], weights: Arrays, config: PocketConfig, condition: Value, latent: Value
) -> Value:
    """Turns noise into a latent, through blocks that the condition shifts, scales and gates."""
    flow, width = config.flow_lm.flow, config.flow_lm.flow.dim
    steps = _FLOW_MATCHING_STEPS if flow.type == "flow_matching" else 1

    @cache
    def affine(name: str, columns: int, depth: int, divisor: int = 1) -> tuple[Any, Floats]:
        weight = weights.shaped(f"{name}.weight", columns, depth)
        bias = weights.floats(f"{name}.bias", columns)
        return network.matrix((weight / divisor).astype(weight.dtype)), bias / np.float32(divisor)

    def modulated(x: Value, y: Value, block: str, parts: int, *norm: Floats) -> list[Value]:
        """``x`` after its norm, shift and scale, and then the gate if there is one."""
        matrix, bias = affine(f"{block}adaLN_modulation.1", parts * width, width)
        # The scale is one more than what the layer gives.
        bias = bias + (np.arange(len(bias)) // width == 1)
        shift, scale, *gate = network.product(y, matrix, bias).split(width)
        gain, offset = norm or (np.ones(width, np.float32), np.zeros(width, np.float32))
        return [network.multiply_add(network.norm(x, gain, offset, 1e-6), scale, shift), *gate]

    for step in range(steps):
        times = {"lsd": [0.0, 1.0], "flow_matching": [step / steps]}.get(flow.type, [])
        embedded = [_time(weights.under(f"time_embed.{n}."), t, width) for n, t in enumerate(times)]
        matrix, bias = affine("cond_embed", width, condition.width)
        y = network.product(condition, matrix, bias + sum(e / len(times) for e in embedded), "silu")
        x = network.product(latent, *affine("input_proj", width, latent.width))
        for block in (f"res_blocks.{n}." for n in range(flow.depth)):
            norm = (weights.floats(f"{block}in_ln.{part}", width) for part in ("weight", "bias"))
            inner, gate = modulated(x, y, block, 3, *norm)
            inner = network.product(inner, *affine(f"{block}mlp.0", width, width), "silu")
            inner = network.product(inner, *affine(f"{block}mlp.2", width, width))
            x = network.multiply_add(inner, gate, x)
        (x,) = modulated(x, y, "final_layer.", 2)
        out = affine("final_layer.linear", latent.width, width, steps)
        latent = network.product(x, *out, add=None if flow.type == "drifting" else latent)
    return latent


def _time(weights: Arrays, time: float, width: int) -> Floats:
    """A time's embedding. Its norm divides by the deviation, and leaves the mean in."""

    def linear(name: str, x: NDArray[Any]) -> NDArray[Any]:
        y = _product(x, weights.floats(f"{name}.weight", width, len(x)))
        y += weights.floats(f"{name}.bias", width)
        return y

    angles = time * weights.floats("freqs", _TIME_FEATURES // 2).astype(np.float64)
    x = linear("mlp.0", np.concatenate([np.cos(angles), np.sin(angles)]))
    x = linear("mlp.2", x * (1 + np.tanh(x / 2)) / 2)  # SiLU, in a form that cannot overflow
    x *= weights.floats("mlp.3.alpha", width) / np.sqrt(x.var(ddof=1) + 1e-5)
    return x.astype(np.float32)


def _product(x: NDArray[Any], weight: Floats) -> NDArray[Any]:
    """Not by BLAS, whose threads would change the last bits."""
    product: NDArray[Any] = np.einsum("...d,cd->...c", x, weight)
    return product
