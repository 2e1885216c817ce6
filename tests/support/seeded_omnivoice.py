"""OmniVoice on seeded weights in the published layout, and the authors' package reading it."""

import json

import torch
from safetensors.torch import save_file
from seeded_codec import import_torchaudio, seeded_codec, write_codec
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from legato.models.omnivoice.network import NetworkConfig
from legato.text.unheard import SENTENCES

STRUCTURAL = ["<|denoise|>"] + [
    f"<|{field}_{edge}|>" for field in ("lang", "instruct", "text") for edge in ("start", "end")
]
_FIELDS = [
    "num_hidden_layers",
    "hidden_size",
    "intermediate_size",
    "num_attention_heads",
    "num_key_value_heads",
    "head_dim",
    "vocab_size",
]
_PUBLISHED = dict(zip(_FIELDS, (28, 1024, 3072, 16, 8, 128, 151676), strict=True))
_SMALL = dict(zip(_FIELDS, (2, 48, 80, 4, 2, 24, 1100), strict=True))


def omnivoice_config(*, full_size=False):
    return {
        "model_type": "omnivoice",
        "audio_vocab_size": 1025,
        "audio_mask_id": 1024,
        "num_audio_codebook": 8,
        "llm_config": {
            "model_type": "qwen3",
            "rms_norm_eps": 1e-6,
            "rope_parameters": {"rope_theta": 1_000_000, "rope_type": "default"},
            **(_PUBLISHED if full_size else _SMALL),
        },
    }


def write_omnivoice(folder, corpus, *, full_size=False, dtype=torch.float32, device="cpu", **sizes):
    """Each word of ``corpus`` is one token, as common words are in the published tokenizer."""
    config = omnivoice_config(full_size=full_size)
    config["llm_config"] |= sizes
    noise = torch.Generator(device).manual_seed(0)
    tensors = {"codebook_layer_offsets": torch.arange(8) * 1025}
    for name, shape in NetworkConfig.model_validate(config).shapes().items():
        values = torch.randn(shape, generator=noise, device=device)
        # Sharp attention makes each cell depend on where it is and on what the prompt says.
        gain = 1.5 if "q_norm" in name and not full_size else 1.0
        values = gain * (1 + values / 5) if len(shape) == 1 else values / shape[1] ** 0.5
        tensors[name] = values.to("cpu", dtype)
    save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    _write_tokenizer(folder, corpus)
    codec = write_codec(seeded_codec(full_size=full_size), folder / "audio_tokenizer")
    extractor = {"feature_extractor_type": "DacFeatureExtractor", "sampling_rate": 24_000}
    (codec / "preprocessor_config.json").write_text(json.dumps(extractor))
    return folder


def _write_tokenizer(folder, corpus):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=1024, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator([*corpus, "None"], trainer)
    tokenizer.add_special_tokens(STRUCTURAL)
    tokenizer.save(str(folder / "tokenizer.json"))
    kind = {"tokenizer_class": "PreTrainedTokenizerFast"}
    (folder / "tokenizer_config.json").write_text(json.dumps(kind))


def load_package(folder, **options):
    """The ``omnivoice`` package's own model, through its own loader."""
    import_torchaudio()
    from omnivoice import OmniVoice

    return OmniVoice.from_pretrained(str(folder), **options)


def package_codes(package, text, *, clone=None, seed=0, **options):
    """The package's codes, frame by frame, for Legato's option names."""
    from omnivoice import OmniVoiceGenerationConfig

    settings = OmniVoiceGenerationConfig(
        num_step=options.pop("steps", 32),
        guidance_scale=options.pop("guidance", 2.0),
        position_temperature=options.pop("position_temperature", 5.0),
    )
    task = package._preprocess_all(text, voice_clone_prompt=clone, **options)
    with torch.inference_mode(), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return package._generate_iterative(task, settings)[0].T.tolist()


def package_sequel(package, text, transcript, codes, **options):
    """The package's codes for ``text`` after a reference of its own, at the default pace."""
    from omnivoice import VoiceClonePrompt

    clone = VoiceClonePrompt(torch.tensor(codes).T, transcript, 0.1)
    frames = package._estimate_target_tokens(text, None, None, speed=options.get("speed", 1))
    return package_codes(package, text, clone=clone, duration=(frames + 0.5) / 25, **options)


def package_opening(package, text, spoken_in="en", **options):
    """The package's codes for a short ``text``, after an unheard reference in that language."""
    sentence = SENTENCES[spoken_in]
    codes = package_codes(package, sentence, **options | {"speed": 1})
    return package_sequel(package, text, sentence, codes, **options)
