"""The one door to speech: every route, dialect and command goes through a ``Service``."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Self

import torch

from ..codecs.audio.formats import Container
from ..codecs.audio.writer import preload_compressors
from ..codecs.device import choose_device, set_threads
from ..errors import BadOptionError, LegatoError, ModelError, OverloadedError
from ..models.base import Model, Placement
from . import admission
from .catalog import Catalog, VoiceInfo
from .config import ServiceConfig
from .costs import Costs
from .crowd import Crowd
from .engine import Engine
from .job import Job
from .scheduler import full_chunk
from .settings import Settings
from .stats import Stats
from .text.pronunciations import Pronunciations
from .utterance import Utterance
from .voices.store import VoiceStore
from .warm_up import rehearse

_DTYPES = {
    "auto": None,
    "float32": torch.float32,
    "bfloat16": torch.bfloat16,
    "float16": torch.float16,
}


class Service:
    """Loaded models and their engine. Making one blocks until it is warm."""

    def __init__(
        self, models: Sequence[Model[Any, Any]], config: ServiceConfig | None = None
    ) -> None:
        config = config or ServiceConfig()
        self.models = tuple(models)
        self.store = VoiceStore(config.voices_dir)
        self.stats = Stats()
        self._max_streams = config.max_streams
        self._catalog = Catalog(self.models, self.store, config.decoder)
        path = config.pronunciations
        self._pronunciations = Pronunciations.from_file(path) if path else None
        self._costs = {model: _unmeasured(model) for model in self.models}
        self._open: set[Utterance] = set()
        self._admitting = True
        self._engine = Engine(self._prepare)
        try:
            # A thread of its own, since the caller's may be running an event loop.
            with ThreadPoolExecutor(1) as pool:
                pool.submit(asyncio.run, self._rehearse()).result()
        except BaseException:
            self.close()
            raise
        self.stats = Stats()

    @classmethod
    def load(cls, config: ServiceConfig) -> Self:
        """Fetch and load the configured models."""
        from ..models.registry import DEFAULT_MODEL, load_model

        if config.dtype not in _DTYPES:
            raise BadOptionError("dtype", f"must be one of {', '.join(_DTYPES)}")
        set_threads(config.threads)
        placement = Placement(choose_device(config.device), _DTYPES[config.dtype])
        sources = dict.fromkeys(config.models or (DEFAULT_MODEL,))
        return cls([load_model(source, placement) for source in sources], config)

    @property
    def default_voice(self) -> str:
        return self.models[0].description.voices[0].id

    @property
    def can_clone(self) -> bool:
        return any(model.cloner for model in self.models)

    @property
    def healthy(self) -> bool:
        """Whether callers should be sent here."""
        return self._admitting and self._engine.alive

    @property
    def active(self) -> int:
        """Open utterances."""
        return len(self._open)

    @property
    def utilization(self) -> float:
        """What the open utterances need of the engine, where 1 is all that it admits."""
        return self._load() / admission.LIMIT

    def voices(self) -> list[VoiceInfo]:
        """List the voices. This reads the voice folder if a model clones."""
        return self._catalog.voices()

    async def resolve(
        self,
        options: Mapping[str, object],
        container: Container = "raw",
        bit_rate: int | None = None,
    ) -> Settings:
        """Check options, given as strings or as values, and find their voice."""
        return await self._catalog.resolve(options, container, bit_rate)

    def open(self, settings: Settings, *, record: bool = False) -> Utterance:
        """Start an utterance, or refuse at once. It counts as load from its first text."""
        try:
            if not self._admitting:
                raise OverloadedError("the server is shutting down; retry, or use another")
            self._admit(settings.model)
            return self._start(settings, record=record)
        except OverloadedError:
            self.stats.refused += 1
            raise

    def stop_admitting(self) -> None:
        """Refuse new utterances and let the open ones finish."""
        self._admitting = False

    def close(self) -> None:
        """Fail the open utterances and stop the engine."""
        self.stop_admitting()
        self._engine.close()

    def _admit(self, model: Model[Any, Any]) -> None:
        if self._max_streams is not None:
            admission.check_count(self.active, self._max_streams)
        else:
            backlog = self._costs[model].crowd.has_backlog(time.monotonic())
            admission.check_load(self._load(), self._share(model), backlog=backlog)

    def _start(self, settings: Settings, *, record: bool = False) -> Utterance:
        costs = self._costs[settings.model]
        job = Job(settings, costs, self.stats, self._pronunciations, record=record)
        self._engine.add(job)
        utterance = Utterance(job, self._engine.notify, self._release)
        self._open.add(utterance)
        self.stats.opened += 1
        return utterance

    def _release(self, utterance: Utterance, cancelled: bool) -> None:
        self._open.discard(utterance)
        self.stats.cancelled += cancelled

    def _load(self) -> float:
        """The share of the engine that is spoken for, at the latest costs.

        This is what listeners need, not how busy the engine is: one fast reader keeps it busy.
        """
        now, shares = time.monotonic(), {model: self._share(model) for model in self.models}
        return sum(shares[each.model] * each.claim(now) for each in tuple(self._open))

    def _share(self, model: Model[Any, Any]) -> float:
        costs = self._costs[model]
        chunk = full_chunk(costs, model.decoder.max_read / model.description.sample_rate)
        return costs.stream(chunk, time.monotonic())

    def _prepare(self) -> None:
        preload_compressors()
        for model in self.models:
            model.decoder.warm_up()
            model.warm_up()

    async def _rehearse(self) -> None:
        for model, costs in self._costs.items():
            settings = await self.resolve({"model": model.description.name, "seed": 0})
            try:
                await rehearse(partial(self._start, settings), costs, model.description.sample_rate)
            except LegatoError as error:
                raise ModelError(
                    f"{model.description.name} loaded but cannot speak: {error}"
                ) from error


def _unmeasured(model: Model[Any, Any]) -> Costs:
    overlaps = model.decoder.device.type == "cuda"
    frame = (
        model.decoder.hop / model.description.sample_rate if overlaps and model.by_frame else None
    )
    return Costs(overlaps, crowd=Crowd(frame))
