"""Qwen3-TTS checkpoints of seeded weights, in the published layout."""

import json

import torch
from safetensors.torch import save_file
from seeded_encoders import qwen_codec_encoder, qwen_speaker_encoder
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

CODEBOOKS, CODES, END, HOP = 16, 2048, 2150, 1920


def _stack(layers, width, inner, heads, kv_heads, head_dim):
    return {
        "num_hidden_layers": layers,
        "hidden_size": width,
        "intermediate_size": inner,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "head_dim": head_dim,
    }


SMALL_CODEC = _stack(2, 16, 32, 2, 2, 16) | {
    "codebook_dim": 16,
    "latent_dim": 32,
    "decoder_dim": 64,
    "sliding_window": 8,
}
FULL_CODEC = _stack(8, 512, 1024, 16, 16, 64) | {
    "codebook_dim": 512,
    "latent_dim": 1024,
    "decoder_dim": 1536,
    "sliding_window": 72,
}
# The layout of 0.6B, whose predictor is as wide as its talker, and that of 1.7B.
SMALL = {
    "size": "0b6",
    "talker": _stack(2, 32, 64, 4, 2, 16) | {"text_vocab_size": 640, "text_hidden_size": 48},
    "predictor": _stack(1, 32, 48, 4, 2, 16),
    "codec": SMALL_CODEC,
}
SMALL_WIDE = SMALL | {"size": "1b7", "talker": SMALL["talker"] | {"hidden_size": 48}}
_FULL_TEXT = {"text_vocab_size": 151936, "text_hidden_size": 2048}
FULL_06B = {
    "size": "0b6",
    "talker": _stack(28, 1024, 3072, 16, 8, 128) | _FULL_TEXT,
    "predictor": _stack(5, 1024, 3072, 16, 8, 128),
    "codec": FULL_CODEC,
}
FULL_17B = FULL_06B | {"size": "1b7", "talker": _stack(28, 2048, 6144, 16, 8, 128) | _FULL_TEXT}

LANGUAGES = {
    **{"chinese": 2055, "english": 2050, "german": 2053, "italian": 2070, "portuguese": 2071},
    **{"spanish": 2054, "japanese": 2058, "korean": 2064, "french": 2061, "russian": 2069},
}
DIALECTS = {"beijing_dialect": 2074, "sichuan_dialect": 2062}
PRESETS = {
    **{"serena": 3066, "vivian": 3065, "uncle_fu": 3010, "ryan": 3061, "aiden": 2861},
    **{"ono_anna": 2873, "sohee": 2864, "eric": 2875, "dylan": 2878},
}
SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<tts_pad>", "<tts_text_bos>"]
SPECIAL += ["<tts_text_eod>"]
# As in the published tokenizer, some added tokens are not marked as special.
ADDED = [*SPECIAL, "<think>", "<tool_call>"]
# Its words become tokens, about as long as the published ones. The makers' package slices a prompt
# by position, so "assistant" must be one.
_CORPUS = (
    "assistant\nuser\nHello there. Hello world, how are you today? It's a calm, low voice. "
    "Thank you for calling. The quick brown fox jumps over the lazy dog, and we'll say more of "
    "this in the morning. 你好，世界。"
)
_CODEBOOK_NAMES = [("rvq_first", 1), ("rvq_rest", CODEBOOKS - 1)]
_RATES, _RATIOS = [8, 5, 4, 3], [2, 2]


def write_qwen(folder, sizes=SMALL, *, kind="custom_voice", ending=0.0, device="cpu", corpus=""):
    """``ending`` scales the logit that ends the audio: at 0 the model never stops."""
    folder.mkdir(parents=True, exist_ok=True)
    ids = _write_tokenizer(folder, _CORPUS + corpus, sizes["talker"]["text_vocab_size"])
    config = _config(sizes, kind, ids)
    tensors = _draw(talker_shapes(sizes), device, torch.bfloat16)
    tensors["talker.codec_head.weight"][END] *= ending
    if kind == "base":
        width, small = sizes["talker"]["hidden_size"], sizes["codec"] != FULL_CODEC
        config["speaker_encoder_config"], speaker = qwen_speaker_encoder(width, small)
        tensors |= {name: tensor.bfloat16() for name, tensor in speaker.items()}
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    _write_json(folder / "config.json", config)
    sampling = {"top_k": 50, "top_p": 1.0, "temperature": 0.9}
    _write_json(
        folder / "generation_config.json",
        {"do_sample": True, "subtalker_dosample": True, "repetition_penalty": 1.05}
        | {"max_new_tokens": 8192, **sampling}
        | {f"subtalker_{name}": value for name, value in sampling.items()},
    )
    write_codec(folder / "speech_tokenizer", sizes["codec"], device)
    return folder


def write_codec(folder, sizes=SMALL_CODEC, device="cpu"):
    folder.mkdir(parents=True, exist_ok=True)
    tensors = _draw(decoder_shapes(sizes), device, torch.float32)
    tensors[f"decoder.decoder.{len(_RATES) + 2}.conv.weight"] *= 0.03  # or most samples would clip
    encoder_config, encoder = qwen_codec_encoder(small=sizes != FULL_CODEC)
    save_file(tensors | encoder, folder / "model.safetensors", {"format": "pt"})
    decoder = sizes | {
        "codebook_size": CODES,
        "num_quantizers": CODEBOOKS,
        "upsample_rates": _RATES,
        "upsampling_ratios": _RATIOS,
        "attention_bias": False,
        "hidden_act": "silu",
        "rms_norm_eps": 1e-5,
        "rope_theta": 10000,
    }
    config = {
        "model_type": "qwen3_tts_tokenizer_12hz",
        "encoder_valid_num_quantizers": CODEBOOKS,
        "input_sample_rate": 24000,
        "output_sample_rate": 24000,
        "decode_upsample_rate": HOP,
        "encode_downsample_rate": HOP,
        "encoder_config": encoder_config,
        "decoder_config": decoder,
    }
    _write_json(folder / "config.json", config)
    extractor = {"feature_extractor_type": "EncodecFeatureExtractor", "sampling_rate": 24000}
    _write_json(folder / "preprocessor_config.json", extractor)
    return folder


def _config(sizes, kind, ids):
    shared = {
        "hidden_act": "silu",
        "attention_bias": False,
        "rms_norm_eps": 1e-6,
        "rope_theta": 1000000,
        "sliding_window": None,
        "use_sliding_window": False,
        "num_code_groups": CODEBOOKS,
    }
    presets = PRESETS if kind == "custom_voice" else {}
    dialects = {"eric": "sichuan_dialect", "dylan": "beijing_dialect"}
    pairs = sizes["talker"]["head_dim"] // 2
    sections = [pairs - 2 * (pairs * 5 // 16), pairs * 5 // 16, pairs * 5 // 16]
    talker = {
        **shared,
        **sizes["talker"],
        "model_type": "qwen3_tts_talker",
        "rope_scaling": {"interleaved": True, "mrope_section": sections, "rope_type": "default"},
        "vocab_size": 3072,
        "codec_pad_id": 2148,
        "codec_bos_id": 2149,
        "codec_eos_token_id": END,
        "codec_think_id": 2154,
        "codec_nothink_id": 2155,
        "codec_think_bos_id": 2156,
        "codec_think_eos_id": 2157,
        "codec_language_id": LANGUAGES | (DIALECTS if presets else {}),
        "spk_id": presets,
        "spk_is_dialect": {name: dialects.get(name, False) for name in presets},
        "code_predictor_config": {
            **shared,
            **sizes["predictor"],
            "model_type": "qwen3_tts_talker_code_predictor",
            "rope_scaling": None,
            "vocab_size": CODES,
        },
    }
    return {
        "architectures": ["Qwen3TTSForConditionalGeneration"],
        "model_type": "qwen3_tts",
        "tokenizer_type": "qwen3_tts_tokenizer_12hz",
        "tts_model_size": sizes["size"],
        "tts_model_type": kind,
        "im_start_token_id": ids["<|im_start|>"],
        "im_end_token_id": ids["<|im_end|>"],
        "tts_pad_token_id": ids["<tts_pad>"],
        "tts_bos_token_id": ids["<tts_text_bos>"],
        "tts_eos_token_id": ids["<tts_text_eod>"],
        "talker_config": talker,
        # With a later one, transformers 4.57.3 takes a folder's tokenizer for Mistral's, and
        # splits text by that model's pattern. From a hub id it keeps Qwen's.
        "transformers_version": "4.57.2",
    }


def _write_tokenizer(folder, corpus, vocab_size):
    """Write vocab.json, merges.txt and tokenizer_config.json. Return the added tokens' ids."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = trainers.BpeTrainer(
        vocab_size=vocab_size - len(ADDED),
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([corpus], trainer)
    tokenizer.model.save(str(folder))
    ids = {token: tokenizer.get_vocab_size() + n for n, token in enumerate(ADDED)}
    flags = dict.fromkeys(("lstrip", "rstrip", "normalized", "single_word"), False)
    added = {n: {"content": t, "special": t in SPECIAL, **flags} for t, n in ids.items()}
    config = {
        "tokenizer_class": "Qwen2Tokenizer",
        "added_tokens_decoder": added,
        "add_prefix_space": False,
        "eos_token": "<|im_end|>",
        "pad_token": "<|endoftext|>",
        "unk_token": None,
    }
    _write_json(folder / "tokenizer_config.json", config)
    _write_json(folder / "preprocessor_config.json", {"processor_class": "Qwen3TTSProcessor"})
    return ids


def talker_shapes(sizes):
    talker, narrow = sizes["talker"], sizes["predictor"]["hidden_size"]
    width, text = talker["hidden_size"], talker["text_hidden_size"]
    shapes = {
        "model.text_embedding.weight": (talker["text_vocab_size"], text),
        "model.codec_embedding.weight": (3072, width),
        "codec_head.weight": (3072, width),
        **_affine("text_projection.linear_fc1", text, text),
        **_affine("text_projection.linear_fc2", width, text),
        **_stack_shapes("model", talker, head_norms=True),
        **_stack_shapes("code_predictor.model", sizes["predictor"], head_norms=True),
    }
    for book in range(CODEBOOKS - 1):
        shapes[f"code_predictor.model.codec_embedding.{book}.weight"] = CODES, width
        shapes[f"code_predictor.lm_head.{book}.weight"] = CODES, narrow
    if narrow != width:
        shapes |= _affine("code_predictor.small_to_mtp_projection", narrow, width)
    return {f"talker.{name}": shape for name, shape in shapes.items()}


def decoder_shapes(sizes):
    wide, latent, hidden = sizes["codebook_dim"], sizes["latent_dim"], sizes["hidden_size"]
    shapes = {
        **_affine("pre_conv.conv", latent, wide, 3),
        **_affine("pre_transformer.input_proj", hidden, latent),
        **_affine("pre_transformer.output_proj", latent, hidden),
        **_stack_shapes("pre_transformer", sizes, head_norms=False),
        **_affine("decoder.0.conv", width := sizes["decoder_dim"], latent, 7),
    }
    for name, books in _CODEBOOK_NAMES:
        shapes[f"quantizer.{name}.input_proj.weight"] = wide // 2, wide, 1
        shapes[f"quantizer.{name}.output_proj.weight"] = wide, wide // 2, 1
        for book in (f"quantizer.{name}.vq.layers.{n}._codebook" for n in range(books)):
            shapes |= {
                f"{book}.embedding_sum": (CODES, wide // 2),
                f"{book}.cluster_usage": (CODES,),
            }
    for n, ratio in enumerate(_RATIOS):
        shapes |= _affine(f"upsample.{n}.0.conv", latent, latent, ratio)
        shapes |= _affine(f"upsample.{n}.1.dwconv.conv", latent, 1, 7)
        shapes |= _affine(f"upsample.{n}.1.norm", latent) | {f"upsample.{n}.1.gamma": (latent,)}
        shapes |= _affine(f"upsample.{n}.1.pwconv1", 4 * latent, latent)
        shapes |= _affine(f"upsample.{n}.1.pwconv2", latent, 4 * latent)
    for n, rate in enumerate(_RATES, start=1):
        block = f"decoder.{n}.block"
        shapes |= _snake(f"{block}.0", width)
        shapes[f"{block}.1.conv.weight"] = width, width // 2, 2 * rate
        shapes[f"{block}.1.conv.bias"] = (width := width // 2,)
        for unit in (f"{block}.{place}" for place in (2, 3, 4)):
            shapes |= _snake(f"{unit}.act1", width) | _affine(f"{unit}.conv1.conv", width, width, 7)
            shapes |= _snake(f"{unit}.act2", width) | _affine(f"{unit}.conv2.conv", width, width, 1)
    shapes |= _snake(f"decoder.{n + 1}", width) | _affine(f"decoder.{n + 2}.conv", 1, width, 7)
    return {f"decoder.{name}": shape for name, shape in shapes.items()}


def _stack_shapes(stem, sizes, head_norms):
    width, inner, size = sizes["hidden_size"], sizes["intermediate_size"], sizes["head_dim"]
    queries, keys = size * sizes["num_attention_heads"], size * sizes["num_key_value_heads"]
    layer = {
        "input_layernorm.weight": (width,),
        "post_attention_layernorm.weight": (width,),
        "self_attn.q_proj.weight": (queries, width),
        "self_attn.k_proj.weight": (keys, width),
        "self_attn.v_proj.weight": (keys, width),
        "self_attn.o_proj.weight": (width, queries),
        "mlp.gate_proj.weight": (inner, width),
        "mlp.up_proj.weight": (inner, width),
        "mlp.down_proj.weight": (width, inner),
    }
    if head_norms:
        layer |= {f"self_attn.{x}_norm.weight": (size,) for x in "qk"}
    else:
        layer |= {f"{x}_layer_scale.scale": (width,) for x in ("self_attn", "mlp")}
    layers = range(sizes["num_hidden_layers"])
    shapes = {f"{stem}.layers.{n}.{name}": shape for n in layers for name, shape in layer.items()}
    return shapes | {f"{stem}.norm.weight": (width,)}


def _affine(name, outputs, *rest):
    return {f"{name}.weight": (outputs, *rest), f"{name}.bias": (outputs,)}


def _snake(name, width):
    return {f"{name}.alpha": (width,), f"{name}.beta": (width,)}


def _draw(shapes, device, dtype):
    """Each product about keeps its input's scale, so every layer bears on the result."""
    generator = torch.Generator(device).manual_seed(0)
    tensors = {}
    for name, shape in shapes.items():
        mean, spread = _moments(name, shape)
        tensor = torch.empty(shape, device=device).normal_(mean, spread, generator=generator)
        tensors[name] = tensor.to(dtype)
    return tensors


def _moments(name, shape):
    kind = name.rpartition(".")[2]
    if len(shape) == 1:
        means = {"weight": 1, "cluster_usage": 2, "scale": 0.5, "gamma": 0.5}
        return means.get(kind, 0), 0.02 if kind == "bias" else 0.1
    if "embedding" in name:
        return 0, 1 if "text" in name else 0.25
    if name.endswith("block.1.conv.weight"):  # transposed, so two taps meet in each output
        return 0, 0.7 * (2 * shape[0]) ** -0.5
    return 0, torch.Size(shape[1:]).numel() ** -0.5 * (0.4 if "conv2.conv" in name else 1)


def _write_json(path, content):
    path.write_text(json.dumps(content, indent=2), encoding="utf-8")
