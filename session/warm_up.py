"""Speaks through the whole path before the first caller does, and so measures the machine."""

import asyncio
from collections.abc import Callable

from .events import Audio
from .utterance import Utterance

_TEXT = (
    "Good morning, your 2 tickets cost $18.40 and the train leaves at 9:30 from the old station."
)
# A stream is dropped after this much audio, or this long after its first, whichever comes first.
_AUDIO = 4.0
_PATIENCE = 1.0


async def rehearse(open_utterance: Callable[[], Utterance], streams: int, rate: int) -> None:
    """Listen to that many utterances at once, at ``rate`` samples a second."""
    await asyncio.gather(*(_listen(open_utterance(), rate) for _ in range(streams)))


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
