"""Speaks through the whole path before the first caller does, and so measures the machine."""

import asyncio
from collections.abc import Callable, Sequence

from .costs import Costs
from .events import Audio
from .utterance import Utterance

_TEXT = (
    "Good morning, your 2 tickets cost $18.40 and the train leaves at 9:30 from the old station."
)
# A stream is dropped after this much audio.
_AUDIO = 4.0
# A slow machine is heard for no longer than this, from its first audio.
_PATIENCE, _CROWD_PATIENCE = 1.0, 3.0
# An accelerator shows what it can carry only with a crowd.
_CROWD = 256


async def rehearse(start: Callable[[], Utterance], costs: Costs, rate: int) -> None:
    """Fill in ``costs`` from utterances whose audio has ``rate`` samples a second."""
    # The first run pays for imports and first allocations, which no caller will.
    await _hear([start()], rate, _PATIENCE)
    costs.forget()
    if costs.overlaps:
        costs.crowd.settle_alone()
        await _hear([start() for _ in range(_CROWD)], rate, _CROWD_PATIENCE)
        costs.crowd.settle_full()
    else:
        await _hear([start()], rate, _PATIENCE)


async def _hear(utterances: Sequence[Utterance], rate: int, patience: float) -> None:
    def cancel_all() -> None:
        for utterance in utterances:
            utterance.cancel()

    async def listen(utterance: Utterance) -> None:
        samples = 0
        with utterance:
            utterance.push(_TEXT)
            utterance.end()
            async for event in utterance:
                if isinstance(event, Audio):
                    if not samples:
                        asyncio.get_running_loop().call_later(patience, cancel_all)
                    samples += event.samples
                    if samples >= _AUDIO * rate:
                        return

    await asyncio.gather(*map(listen, utterances))
