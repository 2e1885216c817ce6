"""Decodes one sentence's frames in chunks, the usual way and exactly, so both can be heard."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from anyio import to_thread
from torch import Tensor

from ...codecs.audio.pcm import Samples
from ...codecs.decoder import Decoder, DecoderKind
from ...errors import BadInputError, GenerationError, TooLargeError
from ..events import Audio
from ..part import Recording
from ..service import Service
from ..settings import Settings

MAX_CHARS = 200
MAX_SECONDS = 20
CHUNK_SECONDS = 0.32
USUAL_CONTEXT_FRAMES = 8


@dataclass(frozen=True, slots=True, eq=False)
class Decodes:
    """Three decodes of the same frames, of equal length and before any gain."""

    whole: Samples  # in one shot
    usual: Samples  # each chunk alone, with a short left context and none on the right
    exact: Samples  # the same chunks, through a streaming decoder
    joins: Sequence[int]  # the sample at which each chunk but the first starts


async def decode_both_ways(service: Service, settings: Settings, text: str) -> Decodes:
    """Generate ``text`` as any stream would, then decode it. A cancel stops it within a chunk."""
    recordings = await _record(service, settings, text)
    decoder = settings.model.decoder
    size = max(1, round(CHUNK_SECONDS * settings.model.description.sample_rate / decoder.hop))
    whole: list[Samples] = []
    usual: list[Samples] = []
    exact: list[Samples] = []
    for recording in recordings:
        whole += await _off_loop(_one_shot(decoder, recording))
        usual += await _off_loop(_usual(decoder, recording, size))
        exact += await _off_loop(_exact(decoder, recording, size, settings.decoder))
    joins = np.cumsum([len(chunk) for chunk in usual[:-1]]).tolist()
    decodes = Decodes(np.concatenate(whole), np.concatenate(usual), np.concatenate(exact), joins)
    if not 0 < np.abs(decodes.whole).max() < np.inf:
        raise GenerationError("the sentence came out silent or not finite; try another")
    return decodes


async def _record(service: Service, settings: Settings, text: str) -> list[Recording]:
    if len(text) > MAX_CHARS:
        raise TooLargeError(f"a comparison takes up to {MAX_CHARS} characters; shorten the text")
    samples = 0
    with service.open(settings, record=True) as utterance:
        utterance.push(text)
        utterance.end()
        async for event in utterance:
            samples += event.samples if isinstance(event, Audio) else 0
            if samples > MAX_SECONDS * settings.format.sample_rate:
                raise TooLargeError(f"a comparison lasts up to {MAX_SECONDS} s; shorten the text")
    if not utterance.recorded:
        raise BadInputError("the text has nothing to say; give a sentence with words in it")
    return utterance.recorded


async def _off_loop(chunks: Iterator[Tensor]) -> list[Samples]:
    decoded = []
    while (chunk := await to_thread.run_sync(lambda: next(chunks, None))) is not None:
        decoded.append(chunk.numpy())
    return decoded


def _one_shot(decoder: Decoder, recording: Recording) -> Iterator[Tensor]:
    yield decoder.decode(recording.frames, speaker=recording.speaker)


def _usual(decoder: Decoder, recording: Recording, size: int) -> Iterator[Tensor]:
    for first in range(0, len(recording.frames), size):
        context = min(first, USUAL_CONTEXT_FRAMES)
        window = recording.frames[first - context : first + size]
        yield decoder.decode(window, speaker=recording.speaker)[context * decoder.hop :]


def _exact(
    decoder: Decoder, recording: Recording, size: int, kind: DecoderKind
) -> Iterator[Tensor]:
    stream = decoder.stream(kind, speaker=recording.speaker)
    for first in range(0, len(recording.frames), size):
        yield stream.push(recording.frames[first : first + size])
    yield stream.finish()
