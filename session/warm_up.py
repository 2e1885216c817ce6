"""Speaks through the whole path before the first caller does, and so measures the machine."""

import asyncio
from collections.abc import Sequence

from .events import Audio
from .utterance import Utterance

_TEXT = (
    "Good morning, your 2 tickets cost $18.40 and the train leaves at 9:30 from the old station."
)
# A stream is dropped after this much audio, or this long after its first, whichever comes first.
_AUDIO = 4.0
_PATIENCE = 1.0


async def rehearse(utterances: Sequence[Utterance], rate: int) -> None:
    """Listen to all of these at once. Their audio has ``rate`` samples a second."""
    await asyncio.gather(*(_listen(utterance, rate) for utterance in utterances))


async def _listen(utterance: Utterance, rate: int) -> None:
    loop = asyncio.get_running_loop()
    samples = 0
    with utterance:
        utterance.push(_TEXT)
        utterance.end()
        async for event in utterance:
            if isinstance(event, Audio):
                if not samples:
                    loop.call_later(_PATIENCE, utterance.cancel)
                samples += event.samples
                if samples >= _AUDIO * rate:
                    return
