"""Pocket TTS checkpoints with seeded weights, in the published layout.

The makers' package builds each model, so every name and shape is its own.
"""

import io
import math
from copy import deepcopy
from functools import cache
from pathlib import Path

import numpy as np
import sentencepiece
import torch
import yaml
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers

# Importing the package sets torch to one thread.
_threads = torch.get_num_threads()
import pocket_tts  # noqa: E402
from pocket_tts.models.model_state import export_model_state  # noqa: E402

torch.set_num_threads(_threads)

CONFIGS = Path(pocket_tts.__file__).parent / "config"
PRESETS = "alba", "marius"
ENCODER = "mimi.encoder", "mimi.downsample"
_CORPUS = Path(__file__).parents[2] / "scripts/heteronyms/everyday.txt"


def published_config(name):
    return yaml.safe_load((CONFIGS / f"{name}.yaml").read_bytes())


def tiny_config(name="english"):
    """A published layout, narrowed. Its heads and widths fill no whole vector."""
    config = published_config(name)
    generator, mimi = config["flow_lm"], config["mimi"]
    generator["flow"] |= {"dim": 20, "depth": 2}
    generator["lookup_table"] |= {"dim": 48, "n_bins": 1000}
    transformer = generator["transformer"]
    transformer |= {"d_model": 48, "num_heads": 4, "num_layers": 2}
    if transformer.get("attn_dim"):
        transformer["attn_dim"] = 160
    for side, width in [("", 32), ("decoder_", 16)]:
        if f"{side}seanet" in mimi:
            mimi[f"{side}seanet"] |= {"dimension": width, "n_filters": 4}
            sizes = {"d_model": width, "input_dimension": width, "output_dimensions": [width]}
            sizes |= {"num_heads": 2, "num_layers": 2, "dim_feedforward": 48}
            mimi[f"{side}transformer"] |= sizes
            mimi["outer_dim"] = mimi["quantizer"]["output_dimension"] = width
    return config


def write_pocket(folder, config=None, *, dtype=torch.bfloat16, ending=None, clones=True, seed=0):
    """Write ``pocket.yaml`` and all that it names, with presets. Return its path.

    ``ending`` is how far the end's logit usually lies above its threshold, in deviations. With
    none, only the cap ends a segment.
    """
    folder, config = Path(folder), deepcopy(config or tiny_config())
    (folder / "embeddings").mkdir(parents=True, exist_ok=True)
    table = config["flow_lm"]["lookup_table"]
    table["tokenizer_path"] = str(write_tokenizer(folder, table["tokenizer"], table["n_bins"]))
    del config["weights_path"], config["weights_path_without_voice_cloning"]
    path = folder / "pocket.yaml"
    path.write_text(yaml.safe_dump(config))
    model = load_judge(path)
    _seed(model, dtype, ending, torch.Generator().manual_seed(seed))
    for number, name in enumerate(PRESETS):
        # Ten seconds, as the published ones have.
        state = model.get_state_for_audio_prompt(torch.from_numpy(clip(9.9, number))[None])
        export_model_state(state, folder / "embeddings" / f"{name}.safetensors")
    tensors = {
        name: tensor.to(dtype) * (clones or not name.startswith(ENCODER))
        for name, tensor in model.state_dict().items()
    }
    save_file(tensors, folder / "model.safetensors")
    path.write_text(yaml.safe_dump(config | {"weights_path": str(folder / "model.safetensors")}))
    return path


def load_judge(path, **options):
    return pocket_tts.TTSModel.load_model(config=path, **options)


def clip(seconds, seed=0, rate=24_000):
    """A buzz that swells and fades like syllables."""
    random, time = np.random.default_rng(seed), np.arange(round(seconds * rate)) / rate
    buzz = np.sin(math.tau * random.uniform(100, 250) * time) + 0.2 * random.normal(size=len(time))
    return (0.2 * buzz * (0.6 + 0.4 * np.sin(math.tau * 3 * time))).astype(np.float32)


def write_tokenizer(folder, kind, size):
    """A unigram model that falls back on bytes, in either of the published formats."""
    if kind == "sentencepiece":
        (folder / "tokenizer.model").write_bytes(_trained(size))
        return folder / "tokenizer.model"
    model = sentencepiece.SentencePieceProcessor(model_proto=_trained(size))
    pieces = [(model.id_to_piece(n), model.get_score(n)) for n in range(size)]
    tokenizer = Tokenizer(models.Unigram(pieces, model.unk_id(), True))
    tokenizer.normalizer = normalizers.Prepend("▁")
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="never")
    steps = decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()
    tokenizer.decoder = decoders.Sequence([*steps, decoders.Strip(" ", 1, 0)])
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>", "<pad>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder / "tokenizer.json"


@cache
def _trained(size):
    model = io.BytesIO()
    # Symbols make up the size where the corpus has too few words for it.
    spare = [f"<{number}>" for number in range(max(size - 1500, 0))]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(_CORPUS.read_text("utf-8").splitlines()),
        model_writer=model,
        vocab_size=size,
        control_symbols=spare,
        required_chars="0123456789.,;:!?'\"-",
        pad_id=3,
        byte_fallback=True,
        split_digits=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        num_threads=1,
        minloglevel=2,
    )
    return model.getvalue()


@torch.no_grad()
def _seed(model, dtype, ending, generator):
    """Every tensor matters to the sound, yet a frame's rounding dies away in those after it."""
    for name, tensor in model.state_dict().items():
        noise = torch.randn(tensor.shape, generator=generator)
        if name.endswith("freqs"):
            value = tensor
        elif name.endswith(("embed.weight", "bos_emb", "bos_before_voice")) and "cond_" not in name:
            value = noise
        elif "convtr.weight" in name:
            value = noise / math.sqrt(2 * len(tensor) ** (tensor.shape[1] > 1))
        elif tensor.ndim > 1:
            value = noise / math.sqrt(tensor[0].numel()) * (0.5 if "input_linear" in name else 1)
        elif name.endswith(("bias", "emb_mean")):
            value = 0.1 * noise
        else:
            value = (0.3 if "layer_scale" in name else 1) * (1 + 0.1 * noise)
        tensor.copy_(value.to(dtype))
    last = model.mimi.decoder.model[-1].conv
    last.weight /= 32
    last.bias /= 32
    end = torch.tensor(model.eos_threshold + (-100 if ending is None else ending))
    model.flow_lm.out_eos.bias.copy_(end.to(dtype))
