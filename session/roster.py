"""The models that an engine holds: loads them beside it, and frees those that are done with."""

import logging
import threading
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from ..errors import ModelError
from ..models.base import Model
from ..models.description import Description
from ..models.registry import load_models
from ..runtime.devices.guest import as_guest
from ..runtime.devices.placement import Placement
from ..runtime.devices.reclaim import collect, return_free_memory
from .engine.engine import Engine, warm_up
from .messages import MOST_MODELS

log = logging.getLogger(__name__)

# The audio that listeners have in hand while the engine stops for one graph to be captured.
_CAPTURE_SECONDS = 0.15
# Likewise, while something holds the GIL: the collector, or the import of a library such as torch.
_STALL_SECONDS = 0.6


class _Loaded(NamedTuple):
    model: Model[Any, Any]
    # As front ends know it, with its number.
    description: Description


class Roster:
    """One thread at a time may change it."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._entries: dict[int, _Loaded] = {}
        # The numbers of those that are no longer offered, and of those that the engine has dropped.
        self._retired: set[int] = set()
        self._dropped: set[int] = set()
        # A load has left something for the collector, even if it failed.
        self._littered = False
        # A graph must not be freed while another is captured.
        self._lock = threading.RLock()
        for number, model in engine.models.items():
            self._enter(number, model)

    @property
    def descriptions(self) -> list[Description]:
        return [entry.description for entry in self._entries.values()]

    def load(
        self, sources: Sequence[str], placement: Placement, gpu_memory: float | None
    ) -> list[Description]:
        """The sources' models, warm and in the engine. Only what is new or changed is loaded."""
        with self._lock:
            self._sweep()
            offered = [entry for n, entry in self._entries.items() if n not in self._retired]
            found = {
                origin.source: description
                for model, description in offered
                if (origin := model.origin) and not origin.has_changed
            }
            if missing := [source for source in dict.fromkeys(sources) if source not in found]:
                found |= self._start(missing, placement, gpu_memory)
            # A program that hands over a model of its own making names it in no file.
            ready_made = [description for model, description in offered if not model.origin]
            return [*ready_made, *(found[source] for source in dict.fromkeys(sources))]

    def keep_only(self, offered: Collection[Description]) -> None:
        """Each of the others is freed once no front end has a use for it."""
        with self._lock:
            for number in self._entries.keys() - self._retired - {m.number for m in offered}:
                self._retired.add(number)
                self._engine.retire(number, partial(self._note_dropped, number))
            if not self._retired:
                self._sweep()

    def _start(
        self, sources: Sequence[str], placement: Placement, gpu_memory: float | None
    ) -> dict[str, Description]:
        numbers = [number for number in range(MOST_MODELS) if number not in self._entries]
        if len(sources) > len(numbers):
            raise ModelError(f"a server holds {MOST_MODELS} models at most; remove some first")
        origins = (entry.model.origin for entry in self._entries.values())
        beside = [origin.memory for origin in origins if origin and origin.memory]
        self._littered, started = True, {}
        pause = partial(self._engine.intermission, _CAPTURE_SECONDS)
        with as_guest(pause), self._engine.cushioning(_STALL_SECONDS):
            loaded = load_models(sources, placement, gpu_memory, beside)
            for number, source, model in zip(numbers, sources, loaded, strict=False):
                warm_up(model)
                self._engine.add(number, model)
                started[source] = self._enter(number, model)
        return started

    def _enter(self, number: int, model: Model[Any, Any]) -> Description:
        self._entries[number] = _Loaded(model, replace(model.description, number=number))
        return self._entries[number].description

    def _note_dropped(self, number: int) -> None:
        """The engine's thread calls this, and must not wait."""
        self._dropped.add(number)
        threading.Thread(target=self._sweep, name="sweep", daemon=True).start()

    def _sweep(self) -> None:
        with self._lock:
            if not (self._dropped or self._littered):
                return
            self._littered, names = False, []
            with self._engine.intermission(_STALL_SECONDS):
                self._engine.monitor.check()  # Its last kernels may still be running.
                while self._dropped:
                    self._retired.remove(number := self._dropped.pop())
                    names.append(self._entries.pop(number).description.name)
                collect()
            return_free_memory()
            for name in names:
                log.info("freed", extra={"fields": {"model": name}})
