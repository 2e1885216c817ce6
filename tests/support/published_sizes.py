"""Each family's checkpoints at the published widths, which decide what kernels it launches.

Layers repeat and a vocabulary is only looked up, so there is as little of both as will load.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import seeded_gpt_sovits
import seeded_higgs
import seeded_kokoro
import seeded_omnivoice
import seeded_qwen
import torch


class Checkpoint(NamedTuple):
    family: str
    # What writes it into an empty folder. Without one, its name is downloaded.
    write: Callable | None = None
    # Whether these parts launch anything that no other checkpoint's do.
    generator: bool = True
    decoder: bool = True


_FEW = {"vocab_size": 1100, "num_hidden_layers": 1}
_HIGGS_V3 = seeded_higgs.FULL_V3 | _FEW
_HIGGS_V2 = _HIGGS_V3 | {"hidden_size": 3072, "intermediate_size": 8192, "num_attention_heads": 24}
_higgs_v2 = partial(seeded_higgs.write_v2, sizes=_HIGGS_V2)
_higgs_v3 = partial(seeded_higgs.write_v3, sizes=_HIGGS_V3, dtype=torch.bfloat16)
_kokoro = partial(seeded_kokoro.write_kokoro, sizes=seeded_kokoro.FULL)
_omnivoice = partial(seeded_omnivoice.write_omnivoice, corpus=[], full_size=True, **_FEW)


def _sovits(version):
    sizes = {"ar_layers": 2, "ar_width": 512, "ar_heads": 16, "bert_mlp": 4096}
    sizes |= {"features": 512, "dit_width": 1024, "vocoder": 512}
    return partial(seeded_gpt_sovits.write, version=version, **sizes)


def _qwen(published, codec):
    one = {"num_hidden_layers": 1}
    talker = published["talker"] | one | {"text_vocab_size": 640}
    sizes = {"talker": talker, "predictor": published["predictor"] | one, "codec": codec | one}
    return partial(seeded_qwen.write_qwen, sizes=published | sizes)


CHECKPOINTS = {
    "en_GB-cori-high": Checkpoint("piper", generator=False),
    "en_US-ljspeech-medium": Checkpoint("piper", generator=False),
    "gpt-sovits-v2": Checkpoint("gpt-sovits", _sovits("v2"), generator=False),
    "gpt-sovits-v2ProPlus": Checkpoint("gpt-sovits", _sovits("v2ProPlus"), generator=False),
    "gpt-sovits-v5turbo": Checkpoint("gpt-sovits", _sovits("v5turbo")),
    # Their codec is OmniVoice's.
    "higgs-v2": Checkpoint("higgs", _higgs_v2, decoder=False),
    "higgs-v3": Checkpoint("higgs", _higgs_v3, decoder=False),
    "kokoro": Checkpoint("kokoro", _kokoro),
    "omnivoice": Checkpoint("omnivoice", _omnivoice),
    "qwen3-tts-0.6b": Checkpoint("qwen3-tts", _qwen(seeded_qwen.FULL_06B, seeded_qwen.FULL_CODEC)),
    "qwen3-tts-1.7b": Checkpoint(
        "qwen3-tts", _qwen(seeded_qwen.FULL_17B, seeded_qwen.SMALL_CODEC), decoder=False
    ),
}


def source_of(name, folder):
    """What ``--model`` takes. The checkpoint is written under ``folder`` unless it is there."""
    write, path = CHECKPOINTS[name].write, folder / name
    if write and not path.exists():
        path.mkdir(parents=True)
        write(path)
    return str(path) if write else name
