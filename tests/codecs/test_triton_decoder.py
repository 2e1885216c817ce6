"""The Triton back end: on a GPU if there is one, else in Triton's interpreter."""

import gc
import weakref

import numpy as np
import pytest
import torch
from stacks import ATTENDING_STACKS, STACKS, Seeded, qwen_like, random_frames, reference
from triton_interpreter import DEVICE

pytest.importorskip("triton")

from legato.codecs.convolutional import ConvDecoder
from legato.runtime.kernels import choice as kernels
from legato.runtime.kernels.cuda import tiles
from legato.runtime.kernels.cuda.card import card_of
from legato.runtime.networks import layers
from legato.runtime.networks.program import Program


def small_codec():
    """A lookup, Snake, an odd stride and nested sums, at a size that the interpreter can run."""
    make = Seeded(4)
    wide, mix = make.conv(5, 5, 3, 2), make.conv(5, 5, 1)
    wide.weight.copy_(wide.weight.bfloat16())  # which leaves it no low plane
    unit = layers.Residual([make.snake(5), wide, make.snake(5), mix])
    relu = layers.LeakyRelu(0.1)
    blocks = [[layers.Residual([relu, make.conv(5, 5, kernel)])] for kernel in (1, 3)]
    front = [layers.Lookup(make.normal(3, 7, 4)), make.upsample(4, 5, 6, 3, 2), unit]
    return [*front, layers.Sum(blocks, 0.5), make.conv(5, 1, 1)]


def small_attending():
    """Every kind of op and activation that Qwen3-TTS and Pocket TTS add, at two steps a frame."""
    make = Seeded(6)
    attention = layers.WindowedAttention(2, 7, 10_000, interleaved=False)
    grow = layers.Upsample(make.normal(10, 1, 4, scale=0.7), None, 2, 0, depthwise=True)
    stack = [layers.Lookup(make.normal(3, 7, 10)), grow]
    stack.append(make.block(make.rms_norm, 10, 36, attention, 12))
    stack.append(make.block(make.layer_norm, 10, 24, layers.SwiGlu(), 12))
    stack += [layers.Gelu(), make.causal(10, 72, 2), make.snake_beta(72), make.conv(72, 72, 1)]
    stack += [layers.TanhGelu(), make.upsample(72, 4, 4, 2, 0), layers.Elu()]
    return [*stack, make.causal(4, 1, 3), layers.Clamp()]


ON_GPU = torch.device(DEVICE).type == "cuda"
CASES = {"codec": small_codec, **(STACKS if ON_GPU else {"wavenet": STACKS["wavenet"]})}
ATTENDING = {"small": small_attending, **(ATTENDING_STACKS if ON_GPU else {})}


@pytest.fixture(autouse=True)
def on_triton(monkeypatch):
    monkeypatch.setattr(kernels, "has_cpu_kernel", lambda: False)
    monkeypatch.setattr(kernels, "has_triton", lambda _: True)


@pytest.fixture(autouse=True)
def tensor_core_products(monkeypatch):
    """The interpreter multiplies by BLAS, which unlike a tensor core rounds by a row's position."""
    matmul = np.matmul
    monkeypatch.setattr(np, "matmul", lambda a, b, dtype: matmul(a, b, dtype=float).astype(dtype))


@pytest.mark.parametrize(("name", "aligned"), [*((name, False) for name in CASES), ("codec", True)])
def test_a_ragged_batch_gives_the_bits_of_one_pass(name, aligned, monkeypatch):
    if aligned:
        monkeypatch.setattr(tiles, "_ALIGNED_RATE", 1)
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


@pytest.mark.parametrize(("half", "tolerance"), [(False, 1e-4), (True, 1e-2)])
@pytest.mark.parametrize("name", ATTENDING)
def test_attention_streams_the_bits_of_one_pass(name, half, tolerance):
    """The long clip passes the window and wraps its ring. The other begins after a primer."""
    stack = ATTENDING[name]()
    decoder = ConvDecoder(stack, device=DEVICE, half=half, pass_frames=20)
    clip, skipped = random_frames(stack, 20), 15
    whole, expected = decoder.decode(clip), reference(stack, clip)
    assert abs(whole - expected).max() < tolerance * abs(expected).max()

    long, primed = decoder.stream("window"), decoder.stream("ring")
    long.feed(clip)
    primed.prime(clip[:skipped])
    primed.feed(clip[skipped:])
    heard = {primed: [whole[: skipped * decoder.hop]], long: []}
    for size in (decoder.hop + 1, 13 * decoder.hop, decoder.max_chunk):
        reads = [(stream, min(size, stream.ready)) for stream in heard if stream.ready]
        for (stream, _), samples in zip(reads, decoder.submit(reads).result(), strict=True):
            heard[stream].append(samples)
    assert all(np.array_equal(np.concatenate(pieces), whole) for pieces in heard.values())


def test_the_hosts_copy_of_the_weights_is_not_kept():
    weight = np.ones((1, 4, 3), np.float32)
    decoder, kept = ConvDecoder([layers.Conv(weight)], device=DEVICE), weakref.ref(weight)
    del weight
    gc.collect()
    assert kept() is None
    assert decoder.decode(np.ones((1, 4))) == [4]


@pytest.mark.parametrize("half", [False, True])
def test_a_number_beyond_float16_saturates(half):
    """As an infinity, it would turn the next layer's sum into NaN."""
    loud, difference = np.full((2, 1, 1), 1e6), np.array([[[1e-5], [-5e-6]]])
    decoder = ConvDecoder([layers.Conv(loud), layers.Conv(difference)], device=DEVICE, half=half)
    samples = decoder.decode(np.array([[1.0], [-1.0]]))
    assert samples == pytest.approx([65504 * 5e-6, -65504 * 5e-6], rel=2e-3)


@pytest.mark.parametrize("half", [False, True])
@pytest.mark.parametrize("depth", [8, 512])
def test_two_ops_share_a_launch_only_if_one_tile_holds_all_their_channels(depth, half):
    make, card = Seeded(5), card_of(torch.device(DEVICE))
    for width in (5, 24, 48, 72, 96, 100, 128, 130, 192, 200):
        front = [make.conv(depth, width, 3), make.snake(width), make.conv(width, width, 1)]
        units, _ = tiles.group_ops(Program([*front, make.conv(width, 1, 1)]), half=half)
        assert len(units) == (2 if width <= (192 if half else 128) else 3)
        tile = tiles.half_tile(units[0], 1, 1, card) if half else tiles.precise_tile(units[0], 1)
        assert len(units) == 3 or tile.width >= width


@pytest.mark.skipif(not ON_GPU, reason="only a card's compiler can make tiles round differently")
def test_in_16_bits_small_and_large_batches_give_the_same_bits():
    """At the published widths, where each size of batch has tiles of its own."""
    stack = qwen_like(512, 16, 64, depth=1, window=72, top=1536)
    decoder, clip = ConvDecoder(stack, device=DEVICE, half=True), random_frames(stack, 8)
    whole, expected = decoder.decode(clip), reference(stack, clip)
    assert abs(whole - expected).max() < 1e-2 * abs(expected).max()
    for count, frames in ((1, 1), (20, 8)):
        streams = [decoder.stream() for _ in range(count)]
        for stream in streams:
            stream.feed(clip[:frames])
        heard = decoder.submit([(stream, stream.ready) for stream in streams]).result()
        assert all(np.array_equal(each, whole[: frames * decoder.hop]) for each in heard)
