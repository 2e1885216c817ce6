"""What a stream with attention keeps: over hours, after a primer and after a failure."""

import functools
import tracemalloc
from unittest import mock

import numpy as np
import pytest
from stacks import (
    ATTENDING_STACKS,
    STACKS,
    Seeded,
    error,
    random_frames,
    reference,
    split,
    streamed,
)

from legato.codecs.convolutional import ConvDecoder
from legato.errors import BadInputError
from legato.runtime.networks import layers

every_stack = pytest.mark.parametrize("name", ATTENDING_STACKS)
every_back_end = pytest.mark.parametrize("fused", [True, False])
HOP = 1920
# Longer than a stream's history, and so than all of the windows together.
LONG = 50


@functools.cache
def stack(name):
    return (ATTENDING_STACKS | STACKS)[name]()


@functools.cache
def decoder(name, fused=True, pass_frames=4):
    return ConvDecoder(stack(name), fused=fused, pass_frames=pass_frames)


@functools.cache
def clip(name):
    return random_frames(stack(name), LONG)


@functools.cache
def one_shot(name):
    """One pass over the whole clip, so no streaming takes part in what is compared against."""
    return decoder(name, pass_frames=LONG).decode(clip(name))


def far_sighted():
    """Its two windows reach further than the 32 frames that any stream holds."""
    make, attention = Seeded(0), layers.WindowedAttention(1, 25, 100, interleaved=True)
    blocks = [make.conv(4, 12, 1), attention, make.conv(4, 12, 1), attention]
    return [make.causal(4, 4, 3), *blocks, make.upsample(4, 4, 4, 2, 0), make.causal(4, 1, 2)]


def assert_same(samples, expected, fused):
    assert error(samples, expected) <= (0 if fused else 1e-5)


def fail_after_the_work(shared, stream):
    run = shared.backend.run

    def run_then_fail(chunks):
        run(chunks)
        raise MemoryError

    with mock.patch.object(shared.backend, "run", run_then_fail), pytest.raises(MemoryError):
        shared.submit([(stream, min(stream.ready, shared.max_chunk))])


def test_derived_reach_is_what_one_frame_touches():
    description = far_sighted()
    frames = random_frames(description, 70)
    before = reference(description, frames)
    frames[5] += 1
    touched = np.flatnonzero(abs(reference(description, frames) - before) > 1e-13)
    assert ConvDecoder(description).reach == (5 * 2 - touched[0], touched[-1] + 1 - 6 * 2)


@every_stack
@every_back_end
def test_a_stream_is_as_accurate_after_twenty_hours(name, fused):
    shared, frames = decoder(name, fused), clip(name)
    # Attention sees only distances, so the clip's last frames sound the same wherever it lies.
    skipped = 20 * 3600 * 24_000 // HOP + 1
    stream = shared.stream()
    stream._offset, stream._position = skipped, (skipped + LONG - 3) * HOP
    stream.feed(frames)
    assert error(stream.finish(), one_shot(name)[-3 * HOP :]) < 1e-5


def test_a_stream_holds_no_more_memory_as_it_goes_on():
    description = far_sighted()
    stream, frames = ConvDecoder(description).stream(), random_frames(description, 200)
    held = []
    tracemalloc.start()
    try:
        for _ in range(100):
            stream.push(frames)
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    # Keys and values for these 18,000 frames would be over a megabyte, and the frames a quarter.
    assert held[-1] - held[9] < 50_000


@every_stack
@every_back_end
@pytest.mark.parametrize("skipped", [0, 1, 7, 45])
def test_a_primed_stream_gives_what_follows_its_primer(name, fused, skipped):
    frames, shared = clip(name), decoder(name, fused)
    for kind in ("window", "ring"):
        stream = shared.stream(kind)
        stream.prime(frames[:skipped])
        assert stream.ready == 0
        samples = streamed(stream, frames[skipped : skipped + 3], 2)
        assert_same(samples, one_shot(name)[skipped * HOP :][: 3 * HOP], fused)


@pytest.mark.parametrize("kind", ["window", "ring"])
def test_a_stack_that_looks_ahead_can_be_primed_too(kind):
    stream, frames = decoder("higgs").stream(kind), clip("higgs")
    stream.prime(frames[:40])
    assert np.array_equal(streamed(stream, frames[40:], 3), one_shot("higgs")[40 * 960 :])
    with pytest.raises(BadInputError, match="before it has been given frames"):
        stream.prime(frames)


def test_a_primer_is_computed_once_and_its_samples_never(monkeypatch):
    shared, planned = ConvDecoder(stack("qwen"), pass_frames=4), []
    plan = shared.backend.plan
    monkeypatch.setattr(shared.backend, "plan", lambda c: planned.append(plan(c)) or planned[-1])
    shared.stream().prime(clip("qwen")[:40])
    computed = sum(rows.stop[0] - rows.start[0] for rows in planned)
    assert computed[-1] == 0 and computed[-2] == 6  # the last layer's taps, but one
    planned.clear()
    shared.stream().prime(clip("qwen")[:40].copy())
    assert not planned


def test_only_the_latest_primers_are_kept(monkeypatch):
    description = far_sighted()
    ring_bytes = ConvDecoder(description).ring_bytes
    monkeypatch.setattr("legato.codecs.convolutional._PRIMED_BYTES", 2 * ring_bytes)
    shared = ConvDecoder(description)
    monkeypatch.setattr(shared, "ring_at", made := mock.Mock(wraps=shared.ring_at))
    counts = []
    for seed in (0, 1, 0, 2, 0, 1):
        shared.stream().prime(random_frames(description, 3, seed))
        counts.append(made.call_count)
    assert counts == [1, 2, 2, 3, 3, 4]


def test_streams_that_wait_give_up_their_rings_and_no_speech_changes():
    description = far_sighted()
    shared = ConvDecoder(description, streams_bytes=2 * ConvDecoder(description).ring_bytes)
    frames, streams = random_frames(description, 120), [shared.stream() for _ in range(4)]
    for stream in streams:
        stream.prime(frames[:10])
    heard = [[stream.push(frames[10:90])] for stream in reversed(streams)]
    assert [stream._ring is not None for stream in streams] == [True, True, False, False]
    for stream, pieces in zip(streams, heard, strict=True):
        pieces.append(stream.push(frames[90:]))
        assert np.array_equal(np.concatenate(pieces), shared.decode(frames)[10 * shared.hop :])


@every_stack
@every_back_end
@pytest.mark.parametrize("heard", [0, 100, 44 * HOP + 777])
def test_a_failed_batch_changes_no_speech(name, fused, heard):
    shared, primed = decoder(name, fused), heard // HOP
    stream = shared.stream()
    stream.prime(clip(name)[:primed])
    stream.feed(clip(name)[primed : primed + 6])
    pieces = shared.submit([(stream, heard % HOP)]).result() if heard else []
    fail_after_the_work(shared, stream)
    expected = one_shot(name)[primed * HOP :][: 6 * HOP]
    assert_same(np.concatenate([*pieces, stream.finish()]), expected, fused)


def test_a_stream_holds_enough_frames_to_survive_a_failure_at_any_sample():
    description = far_sighted()
    shared, frames = ConvDecoder(description, pass_frames=7), random_frames(description, 120)
    stream, pieces = shared.stream(), []
    for piece in split(frames, 3):
        stream.feed(piece)
        while stream.ready:
            fail_after_the_work(shared, stream)
            pieces += shared.submit([(stream, min(stream.ready, 5))]).result()
    assert np.array_equal(np.concatenate(pieces), shared.decode(frames))
