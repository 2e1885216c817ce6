"""Decodes one sentence's frames in chunks, the usual way and exactly, so both can be heard."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...codecs.audio.pcm import Samples
from ...errors import BadInputError, GenerationError, TooLargeError
from ..events import Audio
from ..frontend.callers import Caller
from ..frontend.front_end import FrontEnd
from ..frontend.settings import Settings
from ..messages import DecodeThreeWays, Recorded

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


async def decode_both_ways(
    front_end: FrontEnd, settings: Settings, text: str, caller: Caller
) -> Decodes:
    """Generate ``text`` as any stream would, then decode it. A cancel stops it within a chunk."""
    segments = await _record(front_end, settings, text, caller)
    errand = DecodeThreeWays(settings.model.number, settings.speaker, settings.decoder, segments)
    decodes: Decodes = await front_end.ask(errand)
    if not 0 < np.abs(decodes.whole).max() < np.inf:
        raise GenerationError("the sentence came out silent or not finite; try another")
    return decodes


async def _record(
    front_end: FrontEnd, settings: Settings, text: str, caller: Caller
) -> list[Recorded]:
    if len(text) > MAX_CHARS:
        raise TooLargeError(f"a comparison takes up to {MAX_CHARS} characters; shorten the text")
    samples = 0
    with await front_end.open(settings, caller, record=True) as utterance:
        utterance.push(text)
        utterance.end()
        async for event in utterance:
            samples += event.samples if isinstance(event, Audio) else 0
            if samples > MAX_SECONDS * settings.format.sample_rate:
                raise TooLargeError(f"a comparison lasts up to {MAX_SECONDS} s; shorten the text")
    if not utterance.recorded:
        raise BadInputError("the text has nothing to say; give a sentence with words in it")
    return utterance.recorded
