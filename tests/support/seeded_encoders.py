"""Seeded weights for the networks with which Qwen3-TTS hears a clip, and a clip.

The names and shapes are Legato's own. The makers' code, which loads these strictly, judges them.
"""

import numpy as np
import torch

from legato.models.qwen3_tts.clip_codes import ClipConfig, encoder_shapes
from legato.models.qwen3_tts.config import SpeakerConfig
from legato.models.qwen3_tts.speaker import speaker_shapes

SMALL_MIMI = {
    "num_filters": 2,
    "hidden_size": 32,
    "upsample_groups": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "codebook_dim": 8,
    "vector_quantization_hidden_dimension": 8,
}
SMALL_SPEAKER = {
    "enc_channels": [16, 16, 16, 16, 48],
    "enc_attention_channels": 8,
    "enc_res2net_scale": 4,
    "enc_se_channels": 8,
}


def qwen_codec_encoder(small=True):
    """The codec's ``encoder_config``, and its tensors. Half of the codebooks are never used."""
    config = {"model_type": "mimi", **(SMALL_MIMI if small else {})}
    shapes = encoder_shapes(ClipConfig(encoder_config=config, encoder_valid_num_quantizers=32))
    for name, shape in list(shapes.items()):
        if name.endswith("input_proj.weight"):
            shapes[name.replace("input", "output")] = shape[1], shape[0], 1
        elif name.endswith("embed_sum"):
            shapes[name.replace("embed_sum", "initialized")] = (1,)
    return config, _draw("encoder", shapes)


def qwen_speaker_encoder(width, small=True):
    """A Base model's ``speaker_encoder_config``, and its tensors."""
    config = {"enc_dim": width, "sample_rate": 24_000, **(SMALL_SPEAKER if small else {})}
    tensors = _draw("speaker_encoder", speaker_shapes(SpeakerConfig(**config), width))
    tensors["speaker_encoder.blocks.0.conv.weight"] /= 5  # Log mels are that large.
    return config, tensors


def syllables(seconds, seed=0):
    """Bursts of a gliding, noisy buzz at 24 kHz, so that no two frames are alike."""
    random, time = np.random.default_rng(seed), np.arange(round(seconds * 24_000)) / 24_000
    phase = 2 * np.pi * np.cumsum(140 + 50 * np.sin(2.3 * time + seed)) / 24_000
    buzz = sum(np.sin(n * phase) / n for n in range(1, 9)) + random.normal(0, 0.3, len(time))
    return (0.25 * buzz * np.sin(7 * time) ** 2).astype(np.float32)


def _draw(prefix, shapes):
    """Each product about keeps its input's scale, so every layer bears on the result."""
    generator, tensors = torch.Generator().manual_seed(1), {}
    for name, shape in shapes.items():
        kind, tensor = name.rpartition(".")[2], torch.randn(shape, generator=generator)
        if len(shape) == 1:
            mean = {"bias": 0, "scale": 0.5, "cluster_usage": 2}.get(kind, 1)
            tensor = mean + tensor * (0.02 if kind == "bias" else 0.1)
        elif kind != "embed_sum":
            tensor /= tensor[0].numel() ** 0.5
        tensors[f"{prefix}.{name}"] = tensor
    return tensors
