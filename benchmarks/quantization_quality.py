"""What 8 bits cost a real language model, run through the transformer that Higgs and OmniVoice use.

    python benchmarks/quantization_quality.py

Seeded weights say nothing of quality, so this takes SmolLM2 from the hub. Every row is compared
with transformers in float32, on Python's own reference manual. A GPU runs the fused kernels.
"""

import argparse
import json
import sys
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import torch
from eight_bits import round_layers
from harness import processor
from transformers import AutoModelForCausalLM, AutoTokenizer

from legato.runtime.checkpoints.files import fetch_checkpoint
from legato.runtime.checkpoints.weights import Weights
from legato.runtime.devices.choice import choose_device
from legato.runtime.devices.placement import Placement
from legato.runtime.transformer.attention import PagedAttention
from legato.runtime.transformer.config import StackConfig
from legato.runtime.transformer.embeddings import Embeddings
from legato.runtime.transformer.loading import StackLayout
from legato.runtime.transformer.pages import PAGE
from legato.runtime.transformer.places import Places

TOPICS = "assignment", "calls", "class", "comparisons", "exceptions", "function", "import", "try"
TOKENS = 256
EMBEDDING = "model.embed_tokens.weight"


def load_legato(folder, placement, cache_type=None):
    """Return what maps ids to logits. ``cache_type`` rounds the stored keys and values."""
    fields = json.loads((folder / "config.json").read_text())
    fields.setdefault("head_dim", fields["hidden_size"] // fields["num_attention_heads"])
    config, weights = StackConfig.model_validate(fields), Weights.open(folder)
    stack = StackLayout(config, "model.", head_norms=False).load(weights, placement)
    embeddings = Embeddings([weights[EMBEDDING]], placement)
    head = weights[EMBEDDING].to(stack.final_gain)
    cache = head.new_zeros(config.layers, 2, config.kv_heads, TOKENS, config.head_dim)
    lines = np.zeros((len(Places._fields), TOKENS), np.int32)
    lines[0], lines[1] = 1, np.arange(TOKENS)
    places = Places(*torch.tensor(lines, device=head.device))
    table = torch.arange(TOKENS // PAGE, device=head.device).int().repeat(2, 1)
    attention = PagedAttention(cache, table, places)

    def attend(layer, *heads):
        if cache_type:
            cache[layer] = cache[layer].to(cache_type).to(cache.dtype)
        return attention(layer, *heads)

    def logits(ids):
        x = embeddings(ids[:, None].to(head.device))
        return stack(x, places.positions, attend, attention.store) @ head.T

    return logits


def load_transformers(folder, device, quantization=None):
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).to(device)
    round_layers(model.model.layers, quantization)
    return lambda ids: model(ids[None].to(device)).logits[0]


def compare(logits, texts, exact):
    """The mean KL divergence in nats, and the share of tokens with the same likeliest successor."""
    found = torch.cat([logits(ids).float().log_softmax(1).cpu() for ids in texts])
    divergence = (exact.exp() * (exact - found)).sum(1).mean()
    return float(divergence), float((exact.argmax(1) == found.argmax(1)).float().mean())


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--device", default="auto")
    given = parser.parse_args()
    folder, device = Path(fetch_checkpoint(given.model)), choose_device(given.device)
    print(torch.cuda.get_device_name(device) if device.type == "cuda" else processor())
    tokenizer = AutoTokenizer.from_pretrained(folder)
    texts = [torch.tensor(tokenizer.encode(" ".join(topics[t].split()))[:TOKENS]) for t in TOPICS]
    reference = load_transformers(folder, device)
    exact = torch.cat([reference(ids).log_softmax(1).cpu() for ids in texts])
    ours, half, fp8 = partial(load_legato, folder), "bfloat16", torch.float8_e4m3fn
    rows = {
        "float32": partial(ours, Placement(str(device), "float32")),
        "bfloat16": partial(ours, Placement(str(device), half)),
        "int8": partial(ours, Placement(str(device), half, "int8")),
        "fp8": partial(ours, Placement(str(device), half, "fp8")),
        "bfloat16 with an fp8 cache": partial(ours, Placement(str(device), half), fp8),
        "int8 without spreading": partial(load_transformers, folder, device, "int8"),
    }
    divergences = {}
    for name, load in rows.items():
        divergences[name], agreement = compare(load(), texts, exact)
        print(f"{name}: KL divergence {divergences[name]:.4f}, top-1 {agreement:.1%}", flush=True)
    if not divergences["float32"] < 1e-5:
        sys.exit("the stack does not run this model as transformers does")


if __name__ == "__main__":
    main()
