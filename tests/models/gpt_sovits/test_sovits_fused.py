"""The GPU's path, padding included: on a GPU if there is one, else in Triton's interpreter."""

from dataclasses import replace

import gpt_sovits_models as seeded
import pytest
import torch
from gpt_sovits_models import error, run
from stepping import begin
from triton_interpreter import DEVICE

from legato.codecs.convolutional import ConvDecoder
from legato.models.gpt_sovits import ar, dit, model, sampling
from legato.models.gpt_sovits.checkpoint import open_checkpoint
from legato.models.gpt_sovits.files import locate
from legato.models.gpt_sovits.vocoder import describe
from legato.runtime.devices import graphed, graphs
from legato.runtime.devices.placement import Placement
from legato.runtime.kernels import choice as kernels
from legato.runtime.transformer import attention, post_norm_loading, post_norm_torch
from legato.runtime.transformer.runner import Batch
from legato.runtime.transformer.sampler_constants import FAILED

triton = pytest.importorskip("triton")
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # padding rows hold anything


def on_cuda(work, sizes, device):
    return graphs.Graphs(work, sizes, device and torch.device("cuda"))


def pretend_gpu(monkeypatch, *fused):
    """Every graph is padded a little, and replayed by running it again."""
    monkeypatch.setattr(post_norm_loading, "has_cpu_kernel", lambda: False)
    for module in fused:
        monkeypatch.setattr(module, "has_triton", lambda device: True)
    monkeypatch.setattr(graphs, "Capturer", lambda device: lambda work: work() or work)
    monkeypatch.setattr(graphs.Graphs, "padded", lambda self, count: count + 1)
    monkeypatch.setattr(graphed, "Graphs", on_cuda)
    for name in ("Diffusion", "Flow"):
        build = getattr(model, name)
        monkeypatch.setattr(model, name, lambda *parts, captured, b=build: b(*parts, captured=True))


def speak(loaded, **options):
    """Two requests, in a voice cut short since the interpreter is slow."""
    whole = loaded.clips["voice"]
    voice = replace(whole, key="short", codes=whole.codes[:3], transcript="A.")
    texts = {"好。": 3, "Hi.": 2}
    begun = [begin(loaded, text, voice, max_frames=n, **options) for text, n in texts.items()]
    return run(loaded, *begun), [generation.request.tokens for generation in begun]


@pytest.mark.parametrize(
    ("version", "fused"), [("v2Pro", (attention, post_norm_torch, sampling)), ("v5turbo", (dit,))]
)
def test_padded_and_fused_passes_give_the_plain_frames(version, fused, monkeypatch):
    folder = seeded.folder(version, bert_width=32)
    monkeypatch.setattr(ar, "sample", sampling.sample_together)
    expected_frames, expected_tokens = speak(seeded.load(folder), steps=1)
    if DEVICE == "cpu":
        pretend_gpu(monkeypatch, *fused)
        monkeypatch.setattr(ar, "_CPU_CACHE_TOKENS", 4096)
        monkeypatch.setattr(dit, "PASS_FRAMES", 64)
        monkeypatch.setattr(dit, "PASS_DOCUMENTS", 2)
    frames, tokens = speak(seeded.load(folder, batched=True, device=DEVICE), steps=1)
    assert tokens == expected_tokens
    assert max(map(error, frames, expected_frames)) < 1e-4


def test_the_fused_sampler_draws_the_plain_ones_tokens(monkeypatch):
    """The logits are coarse, so that classes tie at the cuts."""
    random, rows = torch.Generator().manual_seed(0), 96
    logits = (4 * torch.randn(rows, 24, generator=random)).round() / 2
    logits[::5, -1] += 3
    logits[0, 3], logits[1, 3], logits[2, 3] = torch.nan, torch.inf, -torch.inf
    choices = [(1.0, 15, 1.0, 1.35), (2, 24, 0.7, 1), (1.5, 5, 0.95, 2), (1, 9, 0.01, 1)]
    settings = torch.tensor([*choices, (0, 15, 0.5, 1.35), (2, 24, 0.4, 1)]).repeat(rows // 6, 1)
    seen = torch.rand(rows, 24, generator=random) < 0.3
    given = logits, seen, settings, 9 + torch.arange(rows) % 7, torch.arange(rows)
    expected = sampling.sample_together(*given)
    monkeypatch.setattr(sampling, "has_triton", lambda device: True)
    tokens = sampling.sample_together(*(each.to(DEVICE) for each in given))
    assert tokens.tolist() == expected.tolist() and {FAILED, 23} < set(expected.tolist())


@pytest.mark.parametrize("version", ["v2Pro", "v5turbo"])
def test_in_float16_no_pass_reads_from_the_device_or_leaves_a_tensor_on_the_host(
    version, monkeypatch
):
    """A CUDA graph could hold neither. The meta device refuses both, and computes nothing."""
    voice = seeded.model(version).clips["voice"]
    checkpoint = replace(open_checkpoint(locate(str(seeded.folder(version)))), clips=())
    pretend_gpu(monkeypatch, attention, dit, post_norm_torch, sampling)
    launches = []

    def launch(*arguments, **_):
        launches.append({each.device.type for each in arguments if torch.is_tensor(each)})

    monkeypatch.setattr(triton.runtime.KernelInterface, "__getitem__", lambda *_: launch)
    loaded = model.SovitsModel(checkpoint, Placement("meta", "float16"), batched=True)
    generation = begin(loaded, "你好。", voice, speed=1.1, steps=1, guidance=1)
    request = generation.request
    assert loaded.batcher.step([request]).ran and request.decoding
    with pytest.raises(NotImplementedError, match="Cannot copy out of meta"):
        next(loaded.ar.launch(Batch([], [request.slot] * 2, [request.position] * 2)))
    seeded.with_tokens(generation, 12)
    while not generation.error:
        loaded.step([generation])
    # Its frames are the first thing that must come back.
    assert "Cannot copy out of meta tensor" in str(generation.error)
    assert generation.stage == ("dit" if version == "v5turbo" else "cond")
    assert launches and all(devices == {"meta"} for devices in launches)


@pytest.mark.parametrize("version", ["v2Pro", "v5turbo"])
def test_float16_frames_are_close_to_float32s(version):
    whole = seeded.model(version)
    checkpoint = replace(open_checkpoint(locate(str(seeded.folder(version)))), clips=())
    half = model.SovitsModel(checkpoint, Placement(DEVICE, "float16"))
    voice = replace(whole.clips["voice"], key="short", codes=whole.clips["voice"].codes[:3])
    frames = [run(m, seeded.with_tokens(begin(m, "Hi.", voice), 3))[0] for m in (half, whole)]
    assert 0 < error(*frames) < 0.01


@pytest.mark.parametrize("whole", [True, False])
def test_the_vocoders_first_stage_runs_on_the_triton_kernel(whole, monkeypatch):
    checkpoint = open_checkpoint(locate(str(seeded.folder("v5turbo", bert_width=32))))
    layers = describe(checkpoint.vocoder, checkpoint.strides, whole=whole)
    first = layers[: 3 if whole else 1]
    last = replace(layers[-2], weight=torch.full((1, 32, 1), 0.1))
    frames = torch.randn(3, 100 if whole else 64, generator=torch.Generator().manual_seed(0))
    frames = frames.numpy()
    expected = ConvDecoder([*first, last], fused=False).decode(frames)
    monkeypatch.setattr(kernels, "has_cpu_kernel", lambda: False)
    monkeypatch.setattr(kernels, "has_triton", lambda device: True)
    decoder = ConvDecoder([*first, last], device=DEVICE, pass_frames=4)
    assert "Triton" in decoder.kernel and error(decoder.decode(frames), expected) < 1e-5
