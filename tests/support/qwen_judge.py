"""Has the makers' qwen-tts package speak, in a process that sees the versions that it pins."""

import os
import pickle
import subprocess
import sys
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path

PACKAGES = Path(sys.prefix, "judges", "qwen-tts")


def judge(calls):
    """For each (folder, method, keywords): the greedy codes that it decoded, and its samples.

    A folder that has no weights is given seeded ones.
    """
    assert PACKAGES.is_dir(), f"{PACKAGES} is missing: run scripts/test, which installs it"
    settings = {"PYTHONPATH": str(PACKAGES), "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, __file__]
    done = subprocess.run(
        command, input=pickle.dumps(calls), env=os.environ | settings, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()[-3000:]
    return pickle.loads(done.stdout)


def _import_package():
    """It takes only mel filters from librosa, which compiles for half a minute when imported.

    transformers has the same filters. Only the codec of 25 Hz, which is unpublished, uses sox.
    """
    from seeded_codec import import_torchaudio

    import_torchaudio()
    from transformers.audio_utils import mel_filter_bank

    def mel(sr, n_fft, n_mels, fmin, fmax):
        return mel_filter_bank(n_fft // 2 + 1, n_mels, fmin, fmax, sr, "slaney", "slaney").T

    for name in ("librosa", "librosa.filters", "sox"):
        sys.modules[name] = module_from_spec(ModuleSpec(name, None))
    sys.modules["librosa.filters"].mel = mel
    import qwen_tts

    return qwen_tts


@cache
def _load(folder):
    import torch

    package = _import_package()
    if not any(folder.glob("*.safetensors")):
        _write_weights(folder)
    return package.Qwen3TTSModel.from_pretrained(str(folder), dtype=torch.float32)


def _write_weights(folder):
    """For a folder of configs alone. The makers' classes give every name and shape."""
    import torch
    from qwen_tts.core import Qwen3TTSTokenizerV2Model
    from qwen_tts.core.models import Qwen3TTSForConditionalGeneration
    from safetensors.torch import save_file

    torch.manual_seed(0)
    codec = folder / "speech_tokenizer"
    for kind, place in (
        (Qwen3TTSForConditionalGeneration, folder),
        (Qwen3TTSTokenizerV2Model, codec),
    ):
        tensors = kind(kind.config_class.from_pretrained(place)).state_dict()
        for name, tensor in tensors.items():
            if tensor.ndim > 1:
                gain = 0.7 if name.startswith("decoder.decoder") else 1
                tensor.normal_(0, 1 if "embed" in name else gain * tensor[0].numel() ** -0.5)
            else:
                tensor.normal_(0 if name.endswith(("bias", "alpha", "beta")) else 1, 0.02)
        save_file(tensors, place / "model.safetensors", {"format": "pt"})


def _speak(folder, method, keywords):
    from unittest import mock

    model = _load(folder)
    codec = model.model.speech_tokenizer
    with mock.patch.object(codec, "decode", wraps=codec.decode) as decode:
        speak = globals().get(f"_{method}") or getattr(type(model), method)
        (samples,), _ = speak(model, **keywords, do_sample=False, subtalker_dosample=False)
    return decode.call_args.args[0][0]["audio_codes"].numpy(), samples


def _design_twice(model, text, then, instruct, language, **settings):
    """Design a voice for one text, then go on from its codes with the package's own ICL prompt."""
    from unittest import mock

    def generate(text, **more):
        return model.model.generate(
            input_ids=model._tokenize_texts([model._build_assistant_text(text)]),
            instruct_ids=model._tokenize_texts([model._build_instruct_text(instruct)]),
            languages=[language],
            non_streaming_mode=True,
            **more,
            **model._merge_generate_kwargs(**settings),
        )[0][0]

    import torch

    first = generate(text)
    shown = {"ref_code": [first], "icl_mode": [True], "x_vector_only_mode": [False]}
    said = model._tokenize_texts([model._build_ref_text(text)])
    with mock.patch.object(model.model, "generate_speaker_prompt", return_value=[None]):
        second = generate(then, ref_ids=said, voice_clone_prompt=shown)
    return model.model.speech_tokenizer.decode([{"audio_codes": torch.cat([first, second])}])


if __name__ == "__main__":
    answer, sys.stdout = sys.stdout.buffer, sys.stderr
    pickle.dump([_speak(*call) for call in pickle.load(sys.stdin.buffer)], answer)
