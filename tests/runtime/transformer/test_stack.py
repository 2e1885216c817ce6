import json

import pytest
import torch
import torch.nn.functional as F
from transformers import LlamaConfig, LlamaModel, Qwen3Config, Qwen3Model

from legato.errors import ModelError
from legato.runtime.checkpoints.weights import Weights
from legato.runtime.devices.placement import Placement
from legato.runtime.transformer.config import StackConfig
from legato.runtime.transformer.loading import StackLayout, read_config

CPU = Placement("cpu")
SIZES = {
    "vocab_size": 8,
    "hidden_size": 48,
    "intermediate_size": 40,
    "num_hidden_layers": 2,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "head_dim": 12,
    "rms_norm_eps": 1e-5,
}
LLAMA3 = {
    "rope_type": "llama3",
    "factor": 32.0,
    "low_freq_factor": 0.125,
    "high_freq_factor": 0.5,
    "original_max_position_embeddings": 1024,
}


def causal(layer, q, k, v):
    q, k, v = (x.transpose(0, 1) for x in (q, k, v))
    return F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True).transpose(0, 1)


@pytest.mark.parametrize("qwen", [True, False], ids=["qwen3", "llama3"])
@torch.no_grad()
def test_equals_transformers(tmp_path, qwen):
    torch.manual_seed(0)
    if qwen:
        reference = Qwen3Model(Qwen3Config(**SIZES))
    else:
        reference = LlamaModel(LlamaConfig(**SIZES, rope_parameters=LLAMA3 | {"rope_theta": 5e5}))
    for weight in reference.parameters():
        weight.normal_(float(weight.ndim == 1), 0.2)
    reference.save_pretrained(tmp_path)
    layout = StackLayout(read_config(tmp_path, StackConfig), "", head_norms=qwen)
    stack = layout.load(Weights.open(tmp_path), CPU)
    x, positions = torch.randn(30, 48), torch.arange(30) * 50

    expected = reference(
        inputs_embeds=x[None], position_ids=positions[None], attention_mask=torch.ones(1, 30)
    )

    torch.testing.assert_close(
        stack(x, positions, causal), expected.last_hidden_state[0], atol=1e-4, rtol=0
    )


def test_reads_the_flat_rope_fields_of_older_configs():
    old = StackConfig.model_validate(SIZES | {"rope_theta": 5e5, "rope_scaling": LLAMA3})
    new = StackConfig.model_validate(SIZES | {"rope_parameters": LLAMA3 | {"rope_theta": 5e5}})
    assert old == new


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"attention_bias": True}, "attention_bias"),
        ({"hidden_act": "gelu"}, "hidden_act"),
        ({"use_sliding_window": True}, "use_sliding_window"),
        ({"rope_scaling": {"type": "yarn"}}, "llama3"),
        ({"rope_theta": None}, "rope_theta"),
        ({"num_key_value_heads": 4}, "num_key_value_heads"),
    ],
)
def test_refuses_what_it_would_compute_wrongly(tmp_path, change, named):
    (tmp_path / "config.json").write_text(json.dumps(SIZES | {"rope_theta": 1e6} | change))
    with pytest.raises(ModelError, match=named):
        read_config(tmp_path, StackConfig)
