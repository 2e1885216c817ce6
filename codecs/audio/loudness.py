"""Loudness as ITU-R BS.1770 defines it, for audio that is too long to hold."""

import io
import logging
import math
from array import array
from collections.abc import Callable, Generator, Iterable, Iterator
from fractions import Fraction
from itertools import islice
from typing import TypeAlias

import av
import av.filter
import numpy as np

from .compressed import Compressor
from .formats import AudioFormat
from .pcm import Samples, limit

# Gives the whole audio, about a second at a time, whenever it is called.
Blocks: TypeAlias = Callable[[], Iterable[Samples]]
# A pass over the audio. It yields empty arrays as it goes, and returns a figure in dB.
Measuring: TypeAlias = Generator[Samples, None, float]

log = logging.getLogger(__name__)

# Of true peaks, in dB. It leaves a lossy encoder room to overshoot, under the usual limit of -1.
CEILING = -2.0
# The standard's two stages, a shelf for the head and a high-pass, as any sample rate can have them.
_K_WEIGHTING = ("highshelf=f=1500:g=4:t=q:w=0.7071", "highpass=f=38:t=q:w=0.5")
_OFFSET, _ABSOLUTE_GATE, _RELATIVE_GATE = -0.691, -70.0, -10.0
# Blocks of 400 ms start every 100.
_HOPS_A_SECOND, _HOPS_A_BLOCK = 10, 4
_OVERSAMPLING = 4
_EXCERPT_BLOCKS = 64
_CLOSE_ENOUGH, _AUDIBLE_MISS, _MOST_TRIALS = 0.1, 0.5, 4
# Past this many dB of limiting, speech gets no louder, only harsher.
_MOST_LIMITING = 12.0
_NOTHING: Samples = np.zeros(0, np.float32)


def at_loudness(blocks: Blocks, audio_format: AudioFormat, target: float) -> Iterator[Samples]:
    """The same audio, scaled to measure ``target`` LUFS once it is encoded in ``audio_format``.

    ``blocks`` is read several times. While it is only being measured, this yields empty arrays.
    """
    rate = audio_format.sample_rate
    loudness = yield from _measure(blocks(), rate)
    if loudness == -math.inf:
        log.warning("The audio is silent, so its loudness was left as it is.")
        yield from blocks()
        return
    target += yield from _lost_in_coding(blocks, audio_format)
    gain = target - loudness
    if (yield from _true_peak(blocks(), rate)) + gain <= CEILING:
        yield from (block * np.float32(10 ** (gain / 20)) for block in blocks())
    else:
        gain = yield from _gain_into_limiter(blocks, rate, gain, target)
        yield from _limited(blocks(), rate, gain)


def _gain_into_limiter(blocks: Blocks, rate: int, gain: float, target: float) -> Measuring:
    """The limiter takes away some of any gain, and how much can only be found by trying."""
    most, slope = gain + _MOST_LIMITING, 1.0
    reached = yield from _measure(_limited(blocks(), rate, gain), rate)
    for _ in range(_MOST_TRIALS):
        if abs(target - reached) <= _CLOSE_ENOUGH or gain >= most:
            break
        step = min((target - reached) / slope, most - gain)
        gain, before = gain + step, reached
        reached = yield from _measure(_limited(blocks(), rate, gain), rate)
        slope = max((reached - before) / step, 0.1)
    if target - reached > _AUDIBLE_MISS:
        log.warning("The audio is %.1f LU under the loudness asked for.", target - reached)
    return gain


def _lost_in_coding(blocks: Blocks, audio_format: AudioFormat) -> Measuring:
    """MP3 and Opus play about half an LU more softly than what they were given."""
    if not audio_format.compressed:
        return 0.0
    rate, compressor = audio_format.sample_rate, Compressor(audio_format)
    excerpt = [limit(block) for block in islice(blocks(), _EXCERPT_BLOCKS)]
    coded = b"".join([*map(compressor.write, excerpt), compressor.finish()])
    with av.open(io.BytesIO(coded), "r") as file:
        resampler = av.AudioResampler("flt", "mono", rate)
        frames = (each for frame in file.decode(audio=0) for each in resampler.resample(frame))
        heard = [np.asarray(frame.to_ndarray()[0], np.float32) for frame in frames]
    before = yield from _measure(excerpt, rate)
    after = yield from _measure([np.concatenate(heard)], rate)
    return before - after if math.isfinite(before - after) else 0.0


def _true_peak(blocks: Iterable[Samples], rate: int) -> Measuring:
    peak = 0.0
    for block in _filtered(blocks, rate, [f"aresample={_OVERSAMPLING * rate}"]):
        peak = max(peak, float(np.abs(block).max()))
        yield _NOTHING
    return 20 * math.log10(peak)


def _measure(blocks: Iterable[Samples], sample_rate: int) -> Measuring:
    """Return the integrated loudness, which is minus infinity for silence."""
    hop, rest, powers = sample_rate // _HOPS_A_SECOND, _NOTHING, array("f")
    for weighted in _filtered(blocks, sample_rate, _K_WEIGHTING):
        samples = np.concatenate([rest, weighted])
        whole, rest = np.split(samples, [len(samples) // hop * hop])
        powers.extend(np.square(whole).reshape(-1, hop).mean(axis=1).tolist())
        yield _NOTHING
    # Audio that is shorter than a block counts as one.
    hops = np.asarray(powers) if powers else np.square(rest)
    size = min(_HOPS_A_BLOCK, len(hops))
    power = np.convolve(hops, np.full(size, 1 / size), "valid")
    power = power[power > 10 ** ((_ABSOLUTE_GATE - _OFFSET) / 10)]
    if not len(power):
        return -math.inf
    power = power[power > power.mean() * 10 ** (_RELATIVE_GATE / 10)]
    return _OFFSET + 10 * math.log10(power.mean())


def _limited(blocks: Iterable[Samples], sample_rate: int, gain: float) -> Iterator[Samples]:
    """Oversampled, so that the limiter sees the peaks between samples. Nothing moves in time."""
    chain = (
        f"volume={gain:f}dB",
        f"aresample={_OVERSAMPLING * sample_rate}",
        f"alimiter=limit={10 ** (CEILING / 20):f}:level=0:latency=1:attack=5:release=30",
        f"aresample={sample_rate}",
    )
    return _filtered(blocks, sample_rate, chain)


def _filtered(blocks: Iterable[Samples], rate: int, chain: Iterable[str]) -> Iterator[Samples]:
    """Run audio through a chain of FFmpeg's filters."""
    graph = av.filter.Graph()
    source = graph.add_abuffer(
        sample_rate=rate, format="flt", layout="mono", time_base=Fraction(1, rate)
    )
    stages = (graph.add(*stage.split("=", 1)) for stage in (*chain, "aformat=sample_fmts=flt"))
    graph.link_nodes(source, *stages, graph.add("abuffersink")).configure()
    position = 0
    for block in blocks:
        frame = av.AudioFrame.from_ndarray(block[None], "flt", "mono")
        frame.sample_rate, frame.pts = rate, position
        position += len(block)
        graph.push(frame)
        yield from _ready(graph)
    graph.push(None)
    yield from _ready(graph)


def _ready(graph: av.filter.Graph) -> Iterator[Samples]:
    while True:
        try:
            frame = graph.pull()
        except (av.BlockingIOError, av.EOFError):
            return
        assert isinstance(frame, av.AudioFrame)
        yield np.asarray(frame.to_ndarray()[0], np.float32)
