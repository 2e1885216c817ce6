"""Slices, threads, batches and back ends, on a small seeded model."""

from importlib.util import find_spec

import numpy as np
import pytest
import torch
from kokoro_reference import decibels
from stacks import threads
from stepping import begin, finish
from triton_interpreter import DEVICE

from legato.models.kokoro.files import locate
from legato.models.kokoro.model import KokoroModel
from legato.runtime.devices.placement import Placement
from legato.runtime.networks.whole.kernels import Kernels, Rows
from legato.runtime.networks.whole.plain import PlainKernels
from legato.session.diagnostics.check import compare
from legato.session.messages import Recorded

CPU = torch.device("cpu")
TEXTS = "Good day to you.", "No.", "Well, yes."


class OneByOne(PlainKernels):
    """Takes batches as the Triton kernels do, which their interpreter would need minutes for.

    It leaves NaN wherever they would leave memory unwritten.
    """

    batches, grain = True, float("inf")

    def empty(self, *shape):
        return torch.full(shape, torch.nan)

    def segments(self, x):
        for n, frames in enumerate(x.frames.tolist()):
            rows = frames * x.rate + x.extra
            yield slice(n, n + 1), rows, Rows(x.data[n : n + 1, :rows].clone(), *x[1:])

    def convolve(self, layer, x, affine, addends, scale, y, part):
        for n, rows, own in self.segments(x):
            kept = n, slice(rows + layer.growth)
            gains = None if affine is None else affine[n]
            super().convolve(layer, own, gains, [a[kept] for a in addends], scale, y[kept], part)

    def fit(self, x, wanted):
        return torch.cat([PlainKernels.fit(self, own, wanted[n]) for n, _, own in self.segments(x)])

    def normalize(self, x, affine, epsilon):
        y, affine = self.empty(*x.data.shape), affine.expand(len(x.data), -1, -1)
        for n, rows, own in self.segments(x):
            y[n, :rows] = super().normalize(own, affine[n], epsilon)
        return y

    def attend(self, x, head_width):
        y = self.empty(*x.data.shape[:2], x.data.shape[2] // 3)
        for n, rows, own in self.segments(x):
            y[n, :rows] = super().attend(own, head_width)
        return y

    def recur(self, weight, gates, cells, y, part):
        for n, rows, own in self.segments(gates):
            super().recur(weight, own, cells[n], y[n, :rows], part)


def frames_of(model, *texts):
    generations = [begin(model, text) for text in texts]
    finish(model, *generations)
    return [generation.frames[0] for generation in generations]


def ended(decoder, frames):
    stream = decoder.stream()
    stream.feed(frames)
    stream.end()
    return stream


def decode_together(decoder, segments):
    streams = [ended(decoder, frames) for frames in segments]
    firsts = decoder.submit([(stream, stream.ready) for stream in streams]).result()
    assert all(map(len, firsts))
    return [np.concatenate([first, s.drain()]) for first, s in zip(firsts, streams, strict=True)]


@pytest.fixture(scope="module")
def frames(small):
    return frames_of(small, *TEXTS)


@pytest.fixture(scope="module")
def in_floats(small_folder):
    """The decoder on an instruction set that never multiplies in integers."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LEGATO_CPU_ISA", "portable")
        return KokoroModel(locate(str(small_folder)), Placement("cpu")).decoder


def test_any_chunking_gives_the_same_bits(small, frames):
    assert [each.error for each in compare(small.decoder, [Recorded(frames[0])], 0)] == [0, 0]


def test_slices_and_threads_give_the_same_bits(small, frames, monkeypatch):
    whole = small.decoder.decode(frames[0])
    monkeypatch.setattr(Kernels, "grain", 2e6)
    monkeypatch.setattr(small, "_step_work", 2e6)
    for count in 1, 3:
        with threads(count):
            assert np.array_equal(frames_of(small, TEXTS[0])[0], frames[0])
            stream, other, chunks = *(ended(small.decoder, each) for each in frames[:2]), []
            while stream.ready:
                owed = stream.owed
                chunks += small.decoder.submit([(stream, 997)]).result()
                assert stream.owed == max(owed - 997, 0) or len(chunks[-1])
                small.decoder.submit([(other, 300)]).result()
            assert sum(not len(chunk) for chunk in chunks) > 20
            assert np.array_equal(np.concatenate(chunks), whole)


def test_an_abandoned_stream_does_no_more_work(small, frames):
    stream = ended(small.decoder, frames[0])
    small.decoder.submit([(stream, 1000)]).result()
    run, started = stream.run, stream.run.started
    stream.abandon()
    assert not stream.drain().any()
    assert run.started == started < run.work / 4


def test_plain_torch_agrees_with_the_kernel(small, in_floats, small_folder, frames):
    plain = KokoroModel(locate(str(small_folder)), Placement("cpu"), PlainKernels(CPU))
    assert decibels(frames_of(plain, TEXTS[1])[0], frames[1]) > 80
    expected = plain.decoder.decode(frames[1])
    assert decibels(in_floats.decode(frames[1]), expected) > 80
    assert decibels(small.decoder.decode(frames[1]), expected) > 65


@pytest.mark.skipif(not find_spec("triton"), reason="batches are Triton's")
def test_padding_reaches_no_segment_of_a_batch(in_floats, small_folder, frames):
    device = torch.device(DEVICE)
    kernels = OneByOne(CPU) if device == CPU else None
    batched = KokoroModel(locate(str(small_folder)), Placement(str(device)), kernels)
    generations = [begin(batched, text) for text in TEXTS]
    assert batched.step(generations).ran == generations
    for generation, expected in zip(generations, frames, strict=True):
        assert decibels(generation.frames[0], expected) > 70
    for found, segment in zip(decode_together(batched.decoder, frames), frames, strict=True):
        assert decibels(found, in_floats.decode(segment)) > (80 if kernels else 45)
