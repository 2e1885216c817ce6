"""Turns a clip into the latents that Pocket TTS is prompted with. Only this needs torch."""

import numpy as np
import torch
from numpy.typing import NDArray

from ...codecs.audio.pcm import Samples
from ...runtime.checkpoints.weights import Weights
from ...runtime.networks.mimi import KYUTAI, MimiConfig, mimi_latents, mimi_shapes
from ...runtime.networks.named import Layers
from .config import Mimi

_LONGEST_SECONDS = 30
# A clip's tail is judged and faded in blocks. It is cut where it stays so far under the loudest.
_BLOCK_SECONDS, _QUIET_DB, _PAUSE_SECONDS = 0.02, 35, 0.08


@torch.no_grad()
def encode_clip(weights: Weights, mimi: Mimi, samples: Samples) -> NDArray[np.float32]:
    """[frames, voice width]. ``weights`` are the codec's, named without ``mimi.``."""
    weights.check(mimi_shapes(sizes := _sizes(mimi)))
    clip = _end_in_pause(samples[: _LONGEST_SECONDS * mimi.sample_rate], mimi.sample_rate)
    frames = torch.from_numpy(np.pad(clip, (0, -len(clip) % mimi.hop)))
    return mimi_latents(Layers(weights, torch.device("cpu")), frames, sizes).numpy()


def _sizes(mimi: Mimi) -> MimiConfig:
    convolutions, transformer = mimi.seanet, mimi.transformer
    return MimiConfig(
        port=KYUTAI,
        hop=mimi.hop,
        strides=convolutions.ratios[::-1],
        filters=convolutions.n_filters,
        kernel=convolutions.kernel_size,
        residual_kernel=convolutions.residual_kernel_size,
        last_kernel=convolutions.last_kernel_size,
        dilations=tuple(
            convolutions.dilation_base**n for n in range(convolutions.n_residual_layers)
        ),
        compress=convolutions.compress,
        width=convolutions.dimension,
        mlp_width=transformer.dim_feedforward,
        layers=transformer.num_layers,
        heads=transformer.num_heads,
        kv_heads=transformer.num_heads,
        head_width=transformer.d_model // transformer.num_heads,
        window=transformer.context,
        rope_base=transformer.max_period,
        latent_width=mimi.voice_width,
    )


def _end_in_pause(clip: Samples, sample_rate: int) -> Samples:
    """The model goes on with a word that its clip cuts off, and starts late after a long rest."""
    block = round(_BLOCK_SECONDS * sample_rate)
    blocks = clip[: len(clip) - len(clip) % block].reshape(-1, block)
    power = np.square(blocks).mean(axis=1)
    last = np.flatnonzero(power >= power.max() * 10 ** (-_QUIET_DB / 10))[-1]
    faded = blocks[last] * np.linspace(1, 0, block, dtype=np.float32)
    pause = np.zeros(round(_PAUSE_SECONDS * sample_rate), np.float32)
    return np.concatenate([blocks[:last].ravel(), faded, pause])
