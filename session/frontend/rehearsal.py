"""Speaks through the whole path before the first caller does, and so measures the machine."""

import asyncio
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import anyio

from ...codecs.audio.writer import preload_compressors
from ...errors import BadOptionError, LegatoError, ModelError
from ...models.description import Description
from ..events import Audio
from .front_end import FrontEnd
from .script import Script
from .settings import Settings
from .unspoken import Mark

_TEXT = (
    "Good morning, your 2 tickets cost $18.40 and the train leaves at 9:30 from the old station."
)
# A stream is dropped after this much audio.
_AUDIO = 4.0
# A slow machine is heard for no longer than this from its first audio, alone and in a crowd.
_PATIENCE, _CROWD_PATIENCE = 1.0, 3.0


def rehearse(front_end: FrontEnd, models: Iterable[Description], streams: int) -> None:
    """Have each model speak to so many listeners at once."""
    preload_compressors()
    # A thread of its own, since the caller's may be running an event loop.
    with ThreadPoolExecutor(1) as pool:
        for model in models:
            try:
                pool.submit(asyncio.run, _hear(front_end, model, streams)).result()
            except LegatoError as error:
                raise ModelError(f"{model.name} loaded but cannot speak: {error}") from error


def check_aliases(front_end: FrontEnd) -> None:
    """Refuse an alias that would fail its callers. It makes a clone ready, too."""
    with ThreadPoolExecutor(1) as pool:
        for name, target in front_end.aliases.items():
            option = f"--alias {name}"
            if name in front_end.premade:
                raise BadOptionError(option, "that is a model's own voice; use another name")
            if target in front_end.aliases:
                raise BadOptionError(option, f"{target!r} is an alias itself; name its voice")
            try:
                pool.submit(asyncio.run, front_end.resolve({"voice": name})).result()
            except BadOptionError as error:
                raise BadOptionError(option, error.problem) from None


async def rehearse_text(front_end: FrontEnd, models: Iterable[Description]) -> None:
    """Warm the text side alone, for a front end whose engine is already serving."""
    preload_compressors()
    for model in models:
        script = Script(await front_end.for_rehearsal(model), None)
        script.cut(_text(model), Mark.END)
        script.next_cue()


def _text(model: Description) -> str:
    return model.rehearsal.text if model.rehearsal else _TEXT


async def _hear(front_end: FrontEnd, model: Description, streams: int) -> None:
    settings = await front_end.for_rehearsal(model)
    patience = _PATIENCE if streams == 1 else _CROWD_PATIENCE
    with anyio.CancelScope() as scope:

        def heard() -> None:
            scope.deadline = min(scope.deadline, anyio.current_time() + patience)

        await asyncio.gather(*(_listen(front_end, settings, heard) for _ in range(streams)))


async def _listen(front_end: FrontEnd, settings: Settings, heard: Callable[[], None]) -> None:
    samples = 0
    with await front_end.open(settings) as utterance:
        utterance.push(_text(settings.model))
        utterance.end()
        async for event in utterance:
            if isinstance(event, Audio):
                heard()
                samples += event.samples
                if samples >= _AUDIO * settings.format.sample_rate:
                    return
