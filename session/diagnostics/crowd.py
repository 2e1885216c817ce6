"""Confirms that a seed gives the same bytes while others speak."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

from ..events import Audio
from ..service import Service

# The second is enough to take a GPU's passes through several of their ways of working.
_CPU_CROWD, LARGEST_CROWD = 4, 64
# So many apart in the crowd are those who repeat the sample.
_SPACING = 8


@dataclass(frozen=True, slots=True)
class Repeats:
    """The sample, spoken again in a crowd."""

    crowd: int
    spoken: int
    same: int


async def repeat_in_a_crowd(
    service: Service, text: str, options: Mapping[str, object], audio: bytes
) -> Repeats:
    """``audio`` is what ``text`` and ``options``, which hold a seed, gave on an idle engine.

    The service must admit ``LARGEST_CROWD`` streams, whether or not it can keep up with them.
    """
    words = text.split()

    async def speak(number: int) -> bytes:
        repeats = number % _SPACING == 0
        # The others' texts are shorter, so that the crowd changes while the sample is spoken.
        said = text if repeats else " ".join(words[number % len(words) :])
        settings = await service.resolve(options if repeats else {**options, "seed": number})
        with await service.open(settings) as utterance:
            utterance.push(said)
            utterance.end()
            return b"".join([each.data async for each in utterance if isinstance(each, Audio)])

    size = _CPU_CROWD if service.engine.device == "cpu" else LARGEST_CROWD
    repeated = (await asyncio.gather(*map(speak, range(size))))[::_SPACING]
    return Repeats(size, len(repeated), repeated.count(audio))
