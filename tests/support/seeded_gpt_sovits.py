"""A GPT-SoVITS fine-tune's folder in the published layout, with seeded weights."""

import dataclasses
import io
import json
import math
import re
import string
import sys
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

import gpt_sovits_shapes as shapes
import numpy as np
import seeded_g2pw
import soundfile
import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from legato.models.gpt_sovits import files
from legato.models.gpt_sovits.version import Version

GPT, SOVITS = "voice-e15.ckpt", "voice_e8_s200.pth"
TRANSCRIPT = "This is how I sound."
TAGS = {"v2": b"PK", "v2Pro": b"05", "v2ProPlus": b"06", "v5dev": b"07", "v5turbo": b"08"}
LORA_RANK = 4

_WEIGHT_NORM = re.compile(r"(dec\.(ups|resblocks)|.*\.enc)\..*weight")
# Against a deviation that would keep the input's. The first pattern that matches counts.
_GAINS = {
    r"resblocks.*convs2|flow.*post|enc_p\.proj|attn_norm|norm_out|conv3|lora_B": 0.5,
    r"res_skip": 0.7,
    r"conv_post": 0.25,
    r"attention\.out_proj|feed_forward\.output": 0.3,
    r"ar_predict": 2.0,
    r"conv_layers": 1.5,
}


class HParams:
    """Pickled under the name of the trainer's class."""

    __module__ = "utils"

    def __init__(self, **values):
        vars(self).update(
            {k: HParams(**v) if isinstance(v, dict) else v for k, v in values.items()}
        )


@contextmanager
def modules(stand_ins):
    """Put modules in place for a while. ``patch.dict`` would undo the imports made meanwhile."""
    before = {name: sys.modules.get(name) for name in stand_ins}
    for name, attributes in stand_ins.items():
        sys.modules[name] = ModuleType(name)
        vars(sys.modules[name]).update(attributes)
    try:
        yield
    finally:
        for name, module in before.items():
            del sys.modules[name]
            if module:
                sys.modules[name] = module


def write(folder, version, *, full=False, lora=False, ending=1.7, seed=0, **sizes):
    """``sizes`` are fields of ``Sizes``, such as ``dit_depth``. The tiny speaker model gives 2,560
    values; every other size that the reference fixes is as published.

    ``ending`` lifts the end's logit by so many deviations. At -20, no segment ends by itself.
    """
    folder, version = Path(folder), Version(version)
    sizes = dataclasses.replace(shapes.Sizes() if full else shapes.TINY, **sizes)
    generator = torch.Generator().manual_seed(seed)
    _write_gpt(folder / GPT, sizes, ending, generator)
    _write_sovits(folder, version, sizes, lora, generator)
    write_hubert(folder / files.HUBERT, sizes)
    write_bert(folder / files.BERT, sizes)
    seeded_g2pw.write(folder / files.G2PW)
    if version.has_speaker_model:
        save(draw(shapes.speaker(sizes)), folder / files.SPEAKER)
    if version.has_dit:
        vocoder = _even_upsampling(draw(shapes.vocoder(version, sizes)), version, sizes)
        vocoder["conv_pre.weight"] /= 7  # It takes a mel that is not normalised.
        save(vocoder, folder / files.VOCODER)
    soundfile.write(folder / "voice.wav", speech(), 32_000)
    (folder / "voice.txt").write_text(TRANSCRIPT)
    return folder


def speech(seconds=3.0, rate=32_000, seed=0):
    """Syllables of a gliding buzz over a hiss, so that every band and every frame differs."""
    time = np.arange(round(seconds * rate)) / rate
    phase = 2 * np.pi * np.cumsum(150 + 10 * seed + 50 * np.sin(5 * time)) / rate
    buzz = sum(np.sin(n * phase) * np.cos(n * time) / n for n in range(1, 20))
    hiss = np.random.default_rng(seed).standard_normal(len(time))
    return (0.2 * buzz * np.sin(9 * time) ** 2 + 0.01 * hiss).astype(np.float32)


def save(content, path, tag=b"PK"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with modules({"utils": {"HParams": HParams}}):
        torch.save(content, path)
    with path.open("r+b") as file:
        file.write(tag)


def load(path):
    """Without Legato's reader."""
    with modules({"utils": {"HParams": HParams}}):
        return torch.load(io.BytesIO(b"PK" + path.read_bytes()[2:]), weights_only=False)


def draw(tensors, generator=None):
    """Values that keep activations near 1. Shared files do not change with a fine-tune's seed."""
    generator = generator or torch.Generator().manual_seed(1)
    return {name: _draw(name, shape, generator) for name, shape in tensors.items()}


def _draw(name, shape, generator):
    noise = torch.randn(shape, generator=generator)
    if name.endswith(("inited", "num_batches_tracked")):
        return torch.ones(shape, dtype=torch.int64)
    if name.endswith("inv_freq"):
        return 10_000 ** -(torch.arange(shape[0]) / shape[0])
    if name == "prelu.weight" or ".grn." in name:
        return 0.25 + 0.1 * noise
    if name.endswith(("bias", "beta", "running_mean")):
        return 0.05 * noise
    if len(shape) == 1:
        return 1 + 0.1 * noise
    if re.search(r"embeddings?\.weight|_codebook", name):
        return noise
    gain = next((gain for pattern, gain in _GAINS.items() if re.search(pattern, name)), 1.0)
    return noise.mul_(gain / math.sqrt(math.prod(shape[1:])))


def _half(tensors):
    return {name: tensor.half() for name, tensor in tensors.items()}


def _even_upsampling(tensors, version, sizes, prefix=""):
    """A transposed convolution's output reads only one tap in each stride."""
    for n, stride in enumerate(shapes.upsampling(version, sizes)[1]):
        tensors[f"{prefix}ups.{n}.weight"] *= math.sqrt(stride * 0.85)
    return tensors


def _split_norm(tensors, name, across):
    """The direction is not left at the norm's length, so a reader must really divide."""
    weight = tensors.pop(name)
    tensors[f"{name}_g"] = torch.linalg.vector_norm(weight, dim=across, keepdim=True)
    tensors[f"{name}_v"] = 3 * weight


def _write_gpt(path, sizes, ending, generator):
    tensors = draw(shapes.gpt(sizes), generator)
    # The head has no bias, so the last norm holds one channel at 1 for the end to read.
    norm, head = f"model.h.layers.{sizes.ar_layers - 1}.norm2", "model.ar_predict_layer.weight"
    tensors[f"{norm}.weight"][0], tensors[f"{norm}.bias"][0] = 0, 1
    tensors[head][:, 0] = 0
    tensors[head][-1, 0] = ending * _GAINS["ar_predict"]
    model = {"hidden_dim": sizes.ar_width, "embedding_dim": sizes.ar_width, "head": sizes.ar_heads}
    model |= {"n_layer": sizes.ar_layers, "linear_units": 4 * sizes.ar_width, "dropout": 0}
    model |= {"vocab_size": 1025, "phoneme_vocab_size": shapes.PHONES, "EOS": 1024}
    config = {"model": model, "data": {"max_sec": 54}}
    save({"weight": _half(tensors), "config": config, "info": "GPT-e15"}, path)


def _write_sovits(folder, version, sizes, lora, generator):
    def drawn(tensors):
        tensors = draw(tensors, generator)
        if not version.has_dit:
            _even_upsampling(tensors, version, sizes, "dec.")
        for name in list(filter(_WEIGHT_NORM.fullmatch, tensors)):
            _split_norm(tensors, name, (1, 2))
        return _half(tensors)

    whole, config = shapes.sovits(version, sizes), _sovits_config(version, sizes)
    saved = {"weight": drawn(whole), "config": HParams(**config), "info": "8epoch_200iteration"}
    if lora:
        save(saved | {"config": config}, folder / files.BASE_SOVITS[version])
        saved |= {"weight": drawn(_lora_shapes(whole)), "lora_rank": LORA_RANK}
    save(saved, folder / SOVITS, TAGS[version])


def _lora_shapes(whole):
    """What was trained, and the buffers."""
    kept = {}
    for name, shape in whole.items():
        wrapped = name.replace("cfm.", "cfm.base_model.model.")
        if re.search(r"\.attn\.to_.*weight", name):
            stem = wrapped.removesuffix("weight")
            kept[f"{stem}lora_A.default.weight"] = (LORA_RANK, shape[1])
            kept[f"{stem}lora_B.default.weight"] = (shape[0], LORA_RANK)
        elif name.startswith(("ref_enc", "bridge", "wns1")) or name.endswith("inv_freq"):
            kept[wrapped] = shape
    return kept


def _sovits_config(version, sizes):
    # V5's config describes a vocoder that it does not use.
    width, strides, kernels = shapes.upsampling(Version.V2 if version.has_dit else version, sizes)
    model = {
        "inter_channels": shapes.HIDDEN,
        "hidden_channels": shapes.HIDDEN,
        "filter_channels": sizes.text_mlp,
        "n_heads": 2,
        "n_layers": sizes.text_layers,
        "kernel_size": 3,
        "p_dropout": 0.0,
        "resblock": "1",
        "resblock_kernel_sizes": [3, 7, 11],
        "resblock_dilation_sizes": [[1, 3, 5]] * 3,
        "upsample_rates": strides,
        "upsample_initial_channel": width,
        "upsample_kernel_sizes": kernels,
        "gin_channels": shapes.style_width(version),
        "semantic_frame_rate": "25hz",
        "freeze_quantizer": True,
        "version": str(version),
    }
    return {"model": model, "data": {"sampling_rate": 32_000, "hop_length": 640}}


def write_hubert(folder, sizes):
    tensors = draw(shapes.hubert(sizes))
    # GELU's mean would otherwise drown the clip, and every token would be the same.
    for name, tensor in tensors.items():
        if name.startswith("feature_extractor") and name.endswith("conv.weight"):
            tensor -= tensor.mean(dim=(1, 2), keepdim=True)
    _split_norm(tensors, "encoder.pos_conv_embed.conv.weight", (0, 1))
    save(_half(tensors), folder / "pytorch_model.bin")
    config = {
        "model_type": "hubert",
        "hidden_size": shapes.HUBERT_WIDTH,
        "num_attention_heads": 12,
        "num_hidden_layers": sizes.hubert_layers,
        "intermediate_size": sizes.hubert_mlp,
        "conv_dim": [sizes.hubert_front] * len(shapes.FRONT_KERNELS),
        "num_conv_pos_embeddings": sizes.hubert_kernel,
        "num_conv_pos_embedding_groups": 16,
    }
    (folder / "config.json").write_text(json.dumps(config))


def write_bert(folder, sizes):
    """Its vocabulary has the 3,755 commonest characters, which are GB 2312's first level."""
    codes = [bytes((row, cell)) for row in range(0xB0, 0xD8) for cell in range(0xA1, 0xFF)]
    tokens = ["[PAD]", *(f"[unused{n}]" for n in range(1, 100)), "[UNK]", "[CLS]", "[SEP]"]
    tokens += [*string.punctuation, *string.digits, *string.ascii_lowercase, *"，。！？、…"]
    tokens += b"".join(codes[:3755]).decode("gb2312")
    save(_half(draw(shapes.bert(sizes, len(tokens)))), folder / "pytorch_model.bin")
    vocabulary = {token: n for n, token in enumerate(tokens)}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 102), ("[CLS]", 101))
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {
        "model_type": "bert",
        "vocab_size": len(tokens),
        "hidden_size": sizes.bert_width,
        "num_attention_heads": 16,
        "num_hidden_layers": sizes.bert_layers,
        "intermediate_size": sizes.bert_mlp,
        "layer_norm_eps": 1e-12,
    }
    (folder / "config.json").write_text(json.dumps(config))
