"""Confirms that a seed gives the same bytes while others speak."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

from ...errors import OverloadedError
from ..events import Audio
from ..service import Service

# Enough on a GPU to take a pass through each of its ways of working.
_CPU_CROWD, _GPU_CROWD = 4, 64
# So many apart in the crowd are those who repeat the sample.
_SPACING = 8


@dataclass(frozen=True, slots=True)
class Repeats:
    """The sample, spoken again in a crowd. Only those that the engine admitted are counted."""

    crowd: int
    spoken: int
    same: int


async def repeat_in_a_crowd(
    service: Service, text: str, options: Mapping[str, object], audio: bytes
) -> Repeats:
    """``audio`` is what ``text`` and ``options``, which hold a seed, gave on an idle engine."""
    words = text.split()

    async def speak(number: int) -> bytes | None:
        repeats = number % _SPACING == 0
        # The others' texts are shorter, so that the crowd changes while the sample is spoken.
        said = text if repeats else " ".join(words[number % len(words) :])
        settings = await service.resolve(options if repeats else {**options, "seed": number})
        try:
            with await service.open(settings) as utterance:
                utterance.push(said)
                utterance.end()
                return b"".join([each.data async for each in utterance if isinstance(each, Audio)])
        except OverloadedError:
            return None

    size = _CPU_CROWD if service.engine.device == "cpu" else _GPU_CROWD
    heard = await asyncio.gather(*map(speak, range(size)))
    repeated = [each for each in heard[::_SPACING] if each is not None]
    return Repeats(size - heard.count(None), len(repeated), repeated.count(audio))
