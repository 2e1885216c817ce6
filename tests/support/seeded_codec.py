"""transformers' Higgs tokenizer on seeded weights: the reference, and a checkpoint to load."""

import sys
from pathlib import Path
from unittest import mock

import torch


def import_torchaudio():
    """Import it without its CUDA-only libraries. The references only resample, in plain torch."""
    if "torchaudio" not in sys.modules:
        glob = Path.glob

        def without_libraries(folder, pattern, **options):
            hidden = folder.parts[-2:] == ("torchaudio", "lib")
            return iter(()) if hidden else glob(folder, pattern, **options)

        with mock.patch.object(Path, "glob", without_libraries):
            import torchaudio  # noqa: F401
    return sys.modules["torchaudio"]


def codec_config(*, full_size=False):
    """The published config. The small one has narrow layers but the same strides and codes."""
    from transformers import HiggsAudioV2TokenizerConfig

    strides = [8, 5, 4, 2, 3]
    acoustic = {"encoder_hidden_size": 64, "hidden_size": 256, "decoder_hidden_size": 1024}
    semantic = {}
    if not full_size:
        acoustic = {"encoder_hidden_size": 2, "hidden_size": 24, "decoder_hidden_size": 96}
        semantic = {"hidden_size": 32, "intermediate_size": 48, "conv_dim": [16] * 7}
        semantic |= {"num_hidden_layers": 2, "num_attention_heads": 4}
    return HiggsAudioV2TokenizerConfig(
        acoustic_model_config={
            "model_type": "dac",
            "downsampling_ratios": strides,
            "upsampling_ratios": strides,
            "hop_length": 960,
            **acoustic,
        },
        semantic_model_config={"model_type": "hubert", "mask_time_prob": 0.0, **semantic},
        codebook_dim=64 if full_size else 8,
        codebook_size=1024,
        target_bandwidths=[0.5, 1, 1.5, 2],
    )


@torch.no_grad()
def seeded_codec(seed=0, *, full_size=False):
    """Every tensor is random, at a scale that keeps the signal alive through all the layers."""
    import_torchaudio()
    from transformers import HiggsAudioV2TokenizerModel

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model = HiggsAudioV2TokenizerModel(codec_config(full_size=full_size)).eval()
        for name, tensor in model.state_dict().items():
            if name.endswith(".alpha"):
                tensor.uniform_(0.5, 2.0)
            elif name.endswith("codebook.embed"):
                tensor.normal_(0, 0.3)
            elif name.endswith(".bias"):
                tensor.normal_(0, 0.02)
            elif name.endswith(".weight") and tensor.ndim > 1:
                fan_in = 2 * len(tensor) if "conv_t1" in name else tensor[0].numel()
                gain = 0.5 if "res_unit" in name else 0.15 if "decoder.conv2" in name else 0.8
                tensor.normal_(0, gain / fan_in**0.5)
    return model


def write_codec(model, folder):
    """Write config.json and model.safetensors, as in the published repository."""
    from safetensors.torch import save_file

    model.config.save_pretrained(folder)
    save_file(model.state_dict(), Path(folder) / "model.safetensors")
    return Path(folder)
