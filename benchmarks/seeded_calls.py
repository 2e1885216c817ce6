"""Eight seeds that speak one text, to show that load changes none of their bytes."""

import asyncio
import time

from legato.errors import OverloadedError
from legato.stream_server.client import Client

SEEDS = range(8)
TEXT = "The same words. And the same bytes."


async def speak(target, seed, until=float("inf")):
    """Its audio, or ``None`` if it is still being refused at ``until``."""
    while time.monotonic() < until:
        try:
            async with Client(target.url, **target.options, seed=seed) as client:
                return await client.synthesize(TEXT)
        except OverloadedError:
            await asyncio.sleep(0.2)
    return None


async def speak_alone(target, targets):
    alone = [await speak(target, seed) for seed in SEEDS]
    different = len(set(filter(None, alone)))
    targets.check(
        "seeds that differ from each other", different, len(SEEDS), different == len(SEEDS)
    )
    return alone


async def speak_together(target, after=0.0, within=float("inf")):
    await asyncio.sleep(after)
    until = time.monotonic() + within
    return await asyncio.gather(*(speak(target, seed, until) for seed in SEEDS))


def check_same_bytes(targets, where, alone, found):
    same = sum(one == other for one, other in zip(alone, found, strict=True))
    figure = f"{same} of {len(SEEDS)}, {found.count(None)} refused"
    targets.check(f"the same bytes {where}", figure, "all", same == len(SEEDS))
