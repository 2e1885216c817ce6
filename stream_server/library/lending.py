"""Loaded models, lent to every synthesizer that asks for the same ones."""

import gc
import os
import sys
import threading
import time
import weakref
from collections import Counter
from dataclasses import replace
from functools import partial

from ...runtime.devices.cores import usable_cores
from ...session.config import ServiceConfig
from ...session.frontend.front_end import FrontEnd
from ...text.phonemizer.client import end_workers
from ..client.closing import Closer

# A closed service's own threads let go of it within about a tenth of a second.
_COLLECTIONS, _BETWEEN_COLLECTIONS = 4, 0.1


class _Shelf:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._services: dict[ServiceConfig, FrontEnd] = {}
        self._loans: Counter[ServiceConfig] = Counter()

    def __getitem__(self, config: ServiceConfig) -> FrontEnd:
        return self._services[config]

    def lend(self, config: ServiceConfig) -> None:
        with self._lock:
            if config not in self._services:
                try:
                    self._services[config] = _load(config)
                except BaseException:
                    self._end_phonemizers()
                    raise
            self._loans[config] += 1

    def take_back(self, config: ServiceConfig) -> None:
        with self._lock:
            self._loans[config] -= 1
            if not self._loans[config]:
                del self._loans[config]
                closed = weakref.ref(self._services[config])
                self._services.pop(config).close()
                self._end_phonemizers()
                _free(closed)

    def _end_phonemizers(self) -> None:
        if not self._services:
            end_workers()


_shelves: dict[int, _Shelf] = {}  # By process, since a forked child has no engine thread.


class Loan(Closer):
    """Making one blocks until the models are warm. Closing their last one unloads them."""

    def __init__(self, config: ServiceConfig) -> None:
        self._shelf = _shelves.setdefault(os.getpid(), _Shelf())
        self._config = config
        self._shelf.lend(config)
        super().__init__(partial(self._shelf.take_back, config))

    @property
    def front_end(self) -> FrontEnd:
        return self._shelf[self._config]


def _load(config: ServiceConfig) -> FrontEnd:
    from ...session.service import Service

    if config.threads is None:  # The count is the whole program's, which may have lowered it.
        torch, named = sys.modules.get("torch"), os.environ.get("OMP_NUM_THREADS", "")
        own = torch.get_num_threads() if torch else int(named) if named.isdecimal() else 0
        config = replace(config, threads=min(own or sys.maxsize, usable_cores()))
    if config.max_streams is None:  # There is no other server to send a refused caller to.
        config = replace(config, max_streams=sys.maxsize)
    return Service.load(config)


def _free(service: weakref.ref[FrontEnd]) -> None:
    """A service is full of cycles, and holds the weights and its pools of threads."""
    for _ in range(_COLLECTIONS):
        gc.collect()
        if service() is None:
            break
        time.sleep(_BETWEEN_COLLECTIONS)
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
