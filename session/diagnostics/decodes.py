"""Decodes the same frames in one shot, in the usual chunks and exactly, beside the weights."""

import threading
from collections.abc import Iterator, Sequence
from itertools import cycle, takewhile
from typing import Any

import numpy as np

from ...codecs.decoder import Decoder, Samples, Stream
from ...models.base import Model
from ..messages import DecodeThreeWays, Recorded
from .compare import CHUNK_SECONDS, USUAL_CONTEXT_FRAMES, Decodes


def decode_three_ways(
    model: Model[Any, Any], errand: DecodeThreeWays, withdrawn: threading.Event
) -> Decodes | None:
    """Stops within a chunk, with nothing, once the errand is withdrawn."""
    decoder = model.decoder
    size = max(1, round(CHUNK_SECONDS * model.description.sample_rate / decoder.hop))
    ways: list[list[Samples]] = []
    for way in (_one_shot, _usual, _exact):
        chunks = (chunk for each in errand.segments for chunk in way(decoder, errand, each, size))
        ways.append(list(takewhile(lambda _: not withdrawn.is_set(), chunks)))
        if withdrawn.is_set():
            return None
    whole, usual, exact = map(np.concatenate, ways)
    return Decodes(whole, usual, exact, np.cumsum([len(chunk) for chunk in ways[1][:-1]]).tolist())


def in_one_shot(decoder: Decoder[Any], speaker: int, segment: Recorded) -> Samples:
    """Its primer is decoded with it, and left out."""
    frames, primer = segment
    if primer is None:
        return decoder.decode(frames, speaker=speaker)
    samples = decoder.decode(np.concatenate([primer, frames]), speaker=speaker)
    return samples[len(primer) * decoder.hop :]


def in_chunks(stream: Stream, segment: Recorded, sizes: Sequence[int]) -> Iterator[Samples]:
    """It is given so many frames at a time, going round ``sizes``."""
    rest, primer = segment
    if primer is not None:
        stream.prime(primer)
    for size in cycle(sizes):
        if not len(rest):
            break
        yield stream.push(rest[:size])
        rest = rest[size:]
    yield stream.finish()


def _one_shot(
    decoder: Decoder[Any], errand: DecodeThreeWays, segment: Recorded, size: int
) -> Iterator[Samples]:
    yield in_one_shot(decoder, errand.speaker, segment)


def _usual(
    decoder: Decoder[Any], errand: DecodeThreeWays, segment: Recorded, size: int
) -> Iterator[Samples]:
    own, primer = segment
    frames = own if primer is None else np.concatenate([primer, own])
    for first in range(len(frames) - len(own), len(frames), size):
        context = min(first, USUAL_CONTEXT_FRAMES)
        window = frames[first - context : first + size]
        yield decoder.decode(window, speaker=errand.speaker)[context * decoder.hop :]


def _exact(
    decoder: Decoder[Any], errand: DecodeThreeWays, segment: Recorded, size: int
) -> Iterator[Samples]:
    return in_chunks(decoder.stream(errand.decoder, speaker=errand.speaker), segment, [size])
