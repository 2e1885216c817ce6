"""Small seeded voices, exported by piper-tts's own training code as published voices were."""

import json
import warnings
from unittest import mock

import torch
from piper.phoneme_ids import DEFAULT_PHONEME_ID_MAP

# The training code decorates a function with torch.jit.script, which torch 2.16 lacks.
with mock.patch("torch.jit.script", lambda function: function, create=True):
    from piper.train.vits.models import SynthesizerTrn

# The two vocoders that Piper's quality tiers use.
LOW = ("2", (3, 5, 7), ((1, 2), (2, 6), (3, 12)), (8, 8, 4), 32, (16, 16, 8))
HIGH = ("1", (3, 7, 11), ((1, 3, 5),) * 3, (8, 8, 2, 2), 32, (16, 16, 4, 4))


class _Inference(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, ids, lengths, scales, sid=None):
        return self.model.infer(ids, lengths, sid, scales[0], scales[1], scales[2])[0].unsqueeze(1)


@torch.no_grad()
def write_voice(path, *, vocoder=LOW, speakers=(), language="de", sample_rate=16_000, opset=15):
    with torch.random.fork_rng(devices=[]), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.manual_seed(0)
        count = max(len(speakers), 1)
        model = SynthesizerTrn(
            256, 9, 32, 20, 24, 40, 2, 2, 3, 0.0, *vocoder, count, 8 if speakers else 0
        ).eval()
        model.dec.remove_weight_norm()
        for name, tensor in model.named_parameters():
            # Piper starts several layers at zero, where a wrong reading would not show.
            if not name.endswith(("weight_g", "weight_v")):
                tensor += torch.randn_like(tensor) * (0.03 if name.startswith("dec.") else 0.15)
        inputs = (torch.randint(256, (1, 50)), torch.tensor([50]), torch.tensor([0.6, 1.0, 0.8]))
        torch.onnx.export(
            _Inference(model).eval(),
            (*inputs, torch.tensor([0])) if speakers else inputs,
            path,
            dynamo=False,
            opset_version=opset,
            input_names=["input", "input_lengths", "scales", "sid"][: 4 if speakers else 3],
            output_names=["output"],
            dynamic_axes={"input": {0: "batch", 1: "phonemes"}, "input_lengths": {0: "batch"}},
        )
    config = {
        "audio": {"sample_rate": sample_rate},
        "espeak": {"voice": language},
        "num_symbols": 256,
        "num_speakers": count,
        "speaker_id_map": {name: row for row, name in enumerate(speakers)},
        "phoneme_id_map": DEFAULT_PHONEME_ID_MAP,
    }
    path.with_name(f"{path.name}.json").write_text(json.dumps(config))
    return path
