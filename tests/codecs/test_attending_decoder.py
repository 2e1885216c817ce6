"""Causal decoders with windowed attention, shaped as Qwen3-TTS's and Pocket TTS's are."""

import functools
from unittest import mock

import numpy as np
import pytest
from stacks import ATTENDING_STACKS, random_frames, reference, split

from legato.codecs.convolutional import ConvDecoder

every_stack = pytest.mark.parametrize("name", ATTENDING_STACKS)
every_back_end = pytest.mark.parametrize("fused", [True, False])
# Longer than a stream's history, and so than all of the windows together.
LONG = 50


@functools.cache
def stack(name):
    return ATTENDING_STACKS[name]()


@functools.cache
def decoder(name, fused=True, pass_frames=4):
    return ConvDecoder(stack(name), fused=fused, pass_frames=pass_frames)


@functools.cache
def clip(name, seed=0):
    return random_frames(stack(name), LONG, seed)


@functools.cache
def one_shot(name, seed=0, fused=True):
    """One pass over the whole clip, so no streaming takes part in what is compared against."""
    return decoder(name, fused, LONG).decode(clip(name, seed))


def streamed(stream, frames, sizes):
    return np.concatenate([*map(stream.push, split(frames, sizes)), stream.finish()])


def error(samples, expected):
    assert samples.shape == expected.shape
    return abs(samples - expected).max() / abs(expected).max()


def assert_same(samples, expected, fused):
    assert error(samples, expected) <= (0 if 0 else 1e-5)


@every_stack
@every_back_end
def test_decode_is_torchs_in_float64(name, fused):
    expected = reference(stack(name), clip(name))
    assert error(one_shot(name, fused=fused), expected) < 1e-5
    assert error(streamed(decoder(name, fused).stream(), clip(name), 3), expected) < 1e-5


@every_stack
@every_back_end
@pytest.mark.parametrize("skipped", [0, 1, 7, 45])
def test_a_primed_stream_gives_what_follows_its_primer(name, fused, skipped):
    frames, shared = clip(name), decoder(name, fused)
    for _ in range(2):
        stream = shared.stream()
        stream.prime(frames[:skipped])
        assert stream.ready == 0
        samples = streamed(stream, frames[skipped : skipped + 5], 2)
        assert_same(samples, one_shot(name)[skipped * 1920 :][: 5 * 1920], fused)


@every_stack
@every_back_end
@pytest.mark.parametrize("heard", [0, 100, 3 * 1920, 44 * 1920 + 777])
def test_a_failed_batch_changes_no_speech(name, fused, heard, monkeypatch):
    shared = decoder(name, fused)
    stream, pieces = shared.stream(), []
    stream.feed(clip(name))
    for first in range(0, heard, shared.max_chunk):
        pieces += shared.submit([(stream, min(heard - first, shared.max_chunk))]).result()
    run = shared.backend.run

    def run_then_fail(chunks):
        run(chunks)
        raise MemoryError

    with mock.patch.object(shared.backend, "run", run_then_fail), pytest.raises(MemoryError):
        shared.submit([(stream, shared.max_chunk)])
    assert_same(np.concatenate([*pieces, stream.finish()]), one_shot(name), fused)
