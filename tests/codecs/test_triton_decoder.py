"""The Triton back end: on a GPU if there is one, else in Triton's interpreter."""

import numpy as np
import pytest
import torch
from stacks import STACKS, Seeded, random_frames, reference
from triton_interpreter import DEVICE

pytest.importorskip("triton")

from legato.codecs.convolutional import ConvDecoder
from legato.runtime.kernels import choice as kernels
from legato.runtime.kernels.cuda import packing
from legato.runtime.networks import layers
from legato.runtime.networks.program import Program


def small_codec():
    """A lookup, Snake, an odd stride and nested sums, at a size that the interpreter can run."""
    make = Seeded(4)
    wide, mix = make.conv(5, 5, 3, 2), make.conv(5, 5, 1)
    unit = layers.Residual([make.snake(5), wide, make.snake(5), mix])
    relu = layers.LeakyRelu(0.1)
    blocks = [[layers.Residual([relu, make.conv(5, 5, kernel)])] for kernel in (1, 3)]
    front = [layers.Lookup(make.normal(3, 7, 4)), make.upsample(4, 5, 6, 3, 2), unit]
    return [*front, layers.Sum(blocks, 0.5), make.conv(5, 1, 1)]


ON_GPU = torch.device(DEVICE).type == "cuda"
CASES = {"codec": small_codec, **(STACKS if ON_GPU else {"wavenet": STACKS["wavenet"]})}


@pytest.fixture(autouse=True)
def tensor_core_products(monkeypatch):
    """The interpreter multiplies by BLAS, which unlike a tensor core rounds by a row's position."""
    matmul = np.matmul
    monkeypatch.setattr(np, "matmul", lambda a, b, dtype: matmul(a, b, dtype=float).astype(dtype))


@pytest.mark.parametrize(("name", "aligned"), [*((name, False) for name in CASES), ("codec", True)])
def test_a_ragged_batch_gives_the_bits_of_one_pass(name, aligned, monkeypatch):
    if aligned:
        monkeypatch.setattr(packing, "_ALIGNED_RATE", 1)
    monkeypatch.setattr(kernels, "has_cpu_kernel", lambda: False)
    monkeypatch.setattr(kernels, "has_triton", lambda _: True)
    stack = CASES[name]()
    decoder = ConvDecoder(stack, device=DEVICE, pass_frames=64)
    assert decoder.backend.name == "fused Triton kernel"
    clips = [random_frames(stack, count, seed=count) for count in (29, 1, 17)]
    speakers = [2, 0, 1] if name == "wavenet" else [0, 0, 0]
    kinds = ["ring", "window", "window"]
    streams = [decoder.stream(k, speaker=s) for k, s in zip(kinds, speakers, strict=True)]
    heard = {stream: [] for stream in streams}
    for stream, clip in zip(streams, clips, strict=True):
        stream.feed(clip)
        stream.end()
    for size in (1, 13 * decoder.hop + 1, decoder.max_chunk):
        reads = [(stream, min(size, stream.ready)) for stream in streams if stream.ready]
        for (stream, _), samples in zip(reads, decoder.submit(reads).result(), strict=True):
            heard[stream].append(samples)
    for stream, clip, speaker in zip(streams, clips, speakers, strict=True):
        samples, expected = np.concatenate(heard[stream]), reference(stack, clip, speaker)
        assert abs(samples - expected).max() < 1e-4 * abs(expected).max()
        whole = decoder.stream("window", speaker=speaker)
        whole.feed(clip)
        assert np.array_equal(samples, whole.finish())


@pytest.mark.parametrize("width", [5, 24, 48, 128, 130])
@pytest.mark.parametrize("depth", [8, 512])
def test_two_ops_share_a_launch_only_if_one_tile_holds_all_their_channels(depth, width):
    make = Seeded(5)
    front = [make.conv(depth, width, 3), make.snake(width), make.conv(width, width, 1)]
    units, _ = packing.group_ops(Program([*front, make.conv(width, 1, 1)]))
    assert len(units) == (2 if width <= 128 else 3)
    assert len(units) == 3 or packing.choose_tile(units[0], 1).columns >= width
