"""Decodes the same frames in one shot, in the usual chunks and exactly, beside the weights."""

import threading
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import numpy as np

from ...codecs.decoder import Decoder, Frames, Samples
from ...models.base import Model
from ..messages import DecodeThreeWays
from .compare import CHUNK_SECONDS, USUAL_CONTEXT_FRAMES, Decodes


def decode_three_ways(
    model: Model[Any, Any], errand: DecodeThreeWays, withdrawn: threading.Event
) -> Decodes | None:
    """Stops within a chunk, with nothing, once the errand is withdrawn."""
    decoder = model.decoder
    size = max(1, round(CHUNK_SECONDS * model.description.sample_rate / decoder.hop))
    ways: list[list[Samples]] = []
    for way in (_one_shot, _usual, _exact):
        chunks = (
            chunk for frames in errand.segments for chunk in way(decoder, errand, frames, size)
        )
        ways.append(list(takewhile(lambda _: not withdrawn.is_set(), chunks)))
        if withdrawn.is_set():
            return None
    whole, usual, exact = map(np.concatenate, ways)
    return Decodes(whole, usual, exact, np.cumsum([len(chunk) for chunk in ways[1][:-1]]).tolist())


def _one_shot(
    decoder: Decoder[Any], errand: DecodeThreeWays, frames: Frames, size: int
) -> Iterator[Samples]:
    yield decoder.decode(frames, speaker=errand.speaker)


def _usual(
    decoder: Decoder[Any], errand: DecodeThreeWays, frames: Frames, size: int
) -> Iterator[Samples]:
    for first in range(0, len(frames), size):
        context = min(first, USUAL_CONTEXT_FRAMES)
        window = frames[first - context : first + size]
        yield decoder.decode(window, speaker=errand.speaker)[context * decoder.hop :]


def _exact(
    decoder: Decoder[Any], errand: DecodeThreeWays, frames: Frames, size: int
) -> Iterator[Samples]:
    stream = decoder.stream(errand.decoder, speaker=errand.speaker)
    for first in range(0, len(frames), size):
        yield stream.push(frames[first : first + size])
    yield stream.finish()
