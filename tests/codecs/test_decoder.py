import functools
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from unittest import mock

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from stacks import (
    ATTENDING_STACKS,
    STACKS,
    Seeded,
    error,
    random_frames,
    reference,
    split,
    streamed,
    threads,
)

from legato.codecs.convolutional import ConvDecoder
from legato.errors import BadInputError, BadOptionError
from legato.runtime.kernels.cpu import _kernel
from legato.runtime.networks import layers

every_stack = pytest.mark.parametrize("name", STACKS)
with_attention_too = pytest.mark.parametrize("name", STACKS | ATTENDING_STACKS)
every_isa = st.sampled_from([name for name, _ in _kernel.instruction_sets()])
every_kind = pytest.mark.parametrize("kind", ["window", "ring"])
splits = st.lists(st.integers(0, 30), min_size=1, max_size=8).filter(sum)


@functools.cache
def stack(name):
    return (STACKS | ATTENDING_STACKS)[name]()


@functools.cache
def decoder(name, **options):
    return ConvDecoder(stack(name), **options)


def one_shot(name, frames):
    """One pass over the whole clip, so no streaming takes part in what is compared against."""
    whole = decoder(name, pass_frames=256)
    assert len(frames) * whole.hop <= whole.max_chunk
    return whole.decode(frames)


def check_right_and_exact(description, isa, sizes):
    frames = random_frames(description, sum(sizes) + 8)
    with mock.patch.dict("os.environ", LEGATO_CPU_ISA=isa):
        chosen = ConvDecoder(description)
    whole = chosen.decode(frames)
    assert error(whole, reference(description, frames)) < 1e-5
    assert np.array_equal(streamed(chosen.stream("window"), frames, [*sizes, 8]), whole)
    assert np.array_equal(streamed(chosen.stream("ring"), frames, [8, *sizes]), whole)


@with_attention_too
@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("count", [1, 2, 45])
def test_decode_is_torchs_convolutions(name, fused, count):
    frames = random_frames(stack(name), count)
    samples = decoder(name, fused=fused, pass_frames=16).decode(frames)
    assert error(samples, reference(stack(name), frames)) < 1e-5


@pytest.mark.parametrize(
    ("name", "kind"), [*product(STACKS, ["window", "ring"]), *product(ATTENDING_STACKS, ["window"])]
)
@settings(max_examples=20)
@given(sizes=splits, thread_count=st.sampled_from([1, 2, 3, 7]))
@example(sizes=[1], thread_count=2)
@example(sizes=[1] * 50, thread_count=1)
def test_any_split_on_any_thread_count_gives_identical_bits(name, kind, sizes, thread_count):
    frames = random_frames(stack(name), sum(sizes), seed=len(sizes))
    with threads(thread_count):
        samples = streamed(decoder(name, pass_frames=16).stream(kind), frames, sizes)
    assert decoder(name, pass_frames=16).backend.exact
    assert np.array_equal(samples, one_shot(name, frames))


@every_stack
@every_kind
@settings(max_examples=5)
@given(sizes=splits)
def test_plain_torch_streams_within_rounding(name, kind, sizes):
    frames = random_frames(stack(name), sum(sizes))
    plain = decoder(name, fused=False, pass_frames=16)
    with threads(1):
        assert error(streamed(plain.stream(kind), frames, sizes), plain.decode(frames)) < 1e-5


@with_attention_too
@settings(max_examples=8)
@given(random=st.randoms(use_true_random=True))
def test_streams_batched_at_any_sample_positions_give_identical_bits(name, random):
    shared = decoder(name, pass_frames=16)
    clips = [random_frames(stack(name), random.randint(1, 50), seed=n) for n in range(4)]
    streams = [shared.stream(kind) for kind in ("window", "ring") * 2]
    unfed, heard = [split(clip, random.randint(1, 9)) for clip in clips], [[], [], [], []]
    while not all(stream.drained for stream in streams):
        for stream, pieces in zip(streams, unfed, strict=True):
            stream.feed(pieces.pop(0)) if pieces else stream.end()
        due = [n for n, stream in enumerate(streams) if stream.ready]
        sizes = [random.choice([1, random.randint(1, shared.max_chunk)]) for _ in due]
        reads = [
            (streams[n], min(streams[n].ready, size)) for n, size in zip(due, sizes, strict=True)
        ]
        for n, samples in zip(due, shared.submit(reads).result() if reads else [], strict=True):
            heard[n].append(samples)
    for clip, pieces in zip(clips, heard, strict=True):
        assert np.array_equal(np.concatenate(pieces), one_shot(name, clip))


def test_threads_can_share_decoders():
    names = list(STACKS) * 3
    clips = [random_frames(stack(name), 40, seed=n) for n, name in enumerate(names)]
    expected = [one_shot(name, clip) for name, clip in zip(names, clips, strict=True)]
    streams = [decoder(name, pass_frames=16).stream("ring") for name in names]
    with ThreadPoolExecutor(4) as pool:
        heard = pool.map(streamed, streams, clips, [3] * len(names))
    assert all(map(np.array_equal, heard, expected))


@with_attention_too
@pytest.mark.parametrize("isa", [name for name, _ in _kernel.instruction_sets()])
def test_every_instruction_set_is_right_and_streams_exactly(name, isa, monkeypatch):
    monkeypatch.setenv("LEGATO_CPU_ISA", isa)
    chosen, frames = ConvDecoder(stack(name)), random_frames(stack(name), 25)
    assert chosen.backend.isa.name == isa
    assert error(chosen.decode(frames), reference(stack(name), frames)) < 1e-5
    assert np.array_equal(streamed(chosen.stream(), frames, 3), chosen.decode(frames))


@settings(max_examples=150)
@given(
    isa=every_isa,
    taps=st.sampled_from(range(1, 17, 2)),
    dilation=st.integers(1, 13),
    depth=st.integers(1, 70),
    columns=st.integers(1, 70),
    sizes=st.lists(st.integers(1, 120), min_size=1, max_size=4),
)
def test_a_layer_of_any_shape_is_right_and_streams_exactly(
    isa, taps, dilation, depth, columns, sizes
):
    make = Seeded(taps)
    description = [
        make.conv(depth, columns, taps, dilation),
        make.snake(columns),
        make.conv(columns, 1, taps, dilation),
    ]
    check_right_and_exact(description, isa, sizes)


@settings(max_examples=40)
@given(
    isa=every_isa,
    stride=st.sampled_from([2, 4, 8]),
    depth=st.integers(1, 40),
    width=st.integers(1, 40),
    slope=st.sampled_from([0.0, 0.01, 0.1, 1.5, -0.5]),
    sizes=st.lists(st.integers(1, 30), min_size=1, max_size=4),
)
def test_upsampling_into_a_leaky_residual_is_right_and_streams_exactly(
    isa, stride, depth, width, slope, sizes
):
    make = Seeded(stride)
    description = [
        make.conv(3, depth, 1),
        make.upsample(depth, width, 2 * stride, stride, stride // 2),
        layers.Residual([layers.LeakyRelu(slope), make.conv(width, width, 3)]),
        make.conv(width, 1, 7),
    ]
    check_right_and_exact(description, isa, sizes)


@settings(max_examples=80)
@given(
    isa=every_isa,
    heads=st.integers(1, 3),
    pairs=st.integers(1, 36),
    window=st.integers(1, 70),
    interleaved=st.booleans(),
    sharpness=st.sampled_from([1.0, 4.0]),
    sizes=st.lists(st.integers(1, 90), min_size=1, max_size=4),
)
@example(isa="portable", heads=1, pairs=32, window=250, interleaved=True, sharpness=1, sizes=[600])
def test_attention_of_any_shape_is_right_and_streams_exactly(
    isa, heads, pairs, window, interleaved, sharpness, sizes
):
    make, width = Seeded(window), 2 * pairs * heads
    description = [
        make.conv(5, 3 * width, 1, gain=sharpness),
        layers.WindowedAttention(heads, window, 10_000, interleaved),
        make.conv(width, 1, 1),
    ]
    check_right_and_exact(description, isa, sizes)


@settings(max_examples=60)
@given(
    isa=every_isa,
    width=st.integers(3, 40),
    stride=st.integers(1, 4),
    taps=st.integers(1, 8),
    norm=st.sampled_from(["layer_norm", "rms_norm"]),
    middle=st.sampled_from(["Elu", "Gelu", "TanhGelu", "Clamp", "SwiGlu"]),
    gain=st.sampled_from([1.0, 100.0]),
    sizes=st.lists(st.integers(1, 40), min_size=1, max_size=4),
)
def test_a_convnext_block_of_any_shape_is_right_and_streams_exactly(
    isa, width, stride, taps, norm, middle, gain, sizes
):
    make = Seeded(width)
    description = [
        make.causal(4, width, taps, 2),
        layers.Upsample(
            make.normal(width, 1, 2 * stride), make.normal(width), stride, 0, depthwise=True
        ),
        make.causal(1, width, taps, 3, depthwise=True),
        getattr(make, norm)(width),
        make.conv(width, 2 * width, 1, gain=1.0 if middle == "Clamp" else gain),
        getattr(layers, middle)(),
        make.conv(width if middle == "SwiGlu" else 2 * width, 1, 1),
    ]
    check_right_and_exact(description, isa, sizes)


@every_stack
def test_derived_reach_is_what_one_frame_touches(name):
    # A NaN spreads along every path, however small its weights would make a finite change.
    description = [layer for layer in stack(name) if not isinstance(layer, layers.Lookup)]
    frames = random_frames(description, 61)
    frames[30] = np.nan
    touched = np.flatnonzero(np.isnan(reference(description, frames)))
    hop = decoder(name).hop
    assert decoder(name).reach == (30 * hop - touched[0], touched[-1] + 1 - 31 * hop)


@every_kind
def test_samples_leave_as_soon_as_they_are_final(kind):
    higgs, frames = decoder("higgs"), random_frames(stack("higgs"), 14)
    assert higgs.reach == (9458, 9433)
    stream, heard = higgs.stream(kind), 0
    for known, frame in enumerate(split(frames, 1), start=1):
        heard += len(stream.push(frame))
        assert heard == max(960 * known - 9458, 0)


def test_a_window_holds_32_read_frames_and_the_unread_ones():
    stream = decoder("higgs").stream("window")
    for piece in split(random_frames(stack("higgs"), 100), 5):
        stream.push(piece)
    assert stream.held_frames == 32 + 10


def test_a_ring_computes_no_row_twice(monkeypatch):
    higgs, computed = ConvDecoder(stack("higgs")), []
    plan = higgs.backend.plan
    monkeypatch.setattr(higgs.backend, "plan", lambda r: computed.append(plan(r)) or computed[-1])
    streamed(higgs.stream("ring"), random_frames(stack("higgs"), 40), 4)
    assert len(computed) > 5 and not computed[0].start.any()
    assert all((a.stop == b.start).all() for a, b in zip(computed, computed[1:], strict=False))  # noqa: RUF007


@pytest.mark.parametrize("fused", [True, False])
def test_each_speaker_has_its_own_biases(fused):
    frames = random_frames(stack("wavenet"), 20)
    for speaker in range(3):
        samples = decoder("wavenet", fused=fused).decode(frames, speaker=speaker)
        assert error(samples, reference(stack("wavenet"), frames, speaker)) < 1e-5
    with pytest.raises(BadOptionError, match="speaker: must be from 0 to 2"):
        decoder("wavenet", fused=fused).stream(speaker=3)


@every_kind
def test_an_empty_stream_ends_and_then_takes_no_frames(kind):
    stream = decoder("wavenet").stream(kind)
    assert stream.finish().shape == (0,)
    with pytest.raises(BadInputError, match="finished"):
        stream.push(np.zeros((1, 6)))


def test_a_stack_that_cannot_be_fused_is_refused():
    make, attention = Seeded(0), layers.WindowedAttention(2, 5, 100, interleaved=False)
    for description, problem in [
        ([make.conv(2, 2, 3)], "one channel"),
        ([make.conv(2, 1, 4)], "odd kernel"),
        ([make.conv(2, 3, 3), make.conv(4, 1, 3)], "takes 4 channels"),
        ([make.conv(2, 1, 3), layers.Tanh(), layers.Tanh()], "must follow a convolution"),
        ([make.conv(2, 2, 3), layers.Residual([make.conv(2, 1, 3)])], "match in shape"),
        ([make.conv(2, 2, 1), make.rms_norm(2), make.conv(2, 1, 3)], "of one tap"),
        ([make.conv(2, 2, 1), layers.Gate(), layers.Scale(np.ones(1))], "plain convolution"),
        ([make.conv(1, 2, 3, depthwise=True), layers.Elu()], "not depthwise"),
        ([make.conv(2, 18, 1), attention, make.conv(6, 1, 1)], "heads of an even width"),
        ([make.conv(2, 12, 3), attention, make.conv(4, 1, 1)], "must be causal"),
    ]:
        with pytest.raises(ValueError, match=problem):
            ConvDecoder(description)


def test_an_abandoned_stream_hears_nothing_of_another():
    shared, frames = decoder("higgs"), random_frames(stack("higgs"), 12)
    expected, stream = shared.decode(frames), shared.stream()
    stream.abandon()
    assert not stream.push(frames).any()
    assert np.array_equal(shared.decode(frames), expected)


@pytest.mark.parametrize("fused", [True, False])
def test_a_batch_that_fails_halfway_can_be_read_again(fused, monkeypatch):
    shared, frames = ConvDecoder(stack("higgs"), fused=fused), random_frames(stack("higgs"), 30)
    streams = [shared.stream("ring") for _ in range(2)]
    heads = [stream.push(frames[:15]) for stream in streams]
    for stream in streams:
        stream.feed(frames[15:])
    embed = shared.backend._embed
    turns = iter([embed, mock.Mock(side_effect=MemoryError)])
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(shared.backend, "_embed", lambda frames: next(turns)(frames))
        shared.submit([(stream, stream.ready) for stream in streams])
    for head, stream in zip(heads, streams, strict=True):
        off = error(np.concatenate([head, stream.finish()]), shared.decode(frames))
        assert off <= (0 if fused else 1e-5)
