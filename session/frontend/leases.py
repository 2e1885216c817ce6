"""Keeps a model that a reload has removed for as long as this front end has a use for it."""

import threading
from collections.abc import Iterable, Mapping
from contextlib import ExitStack

from ...models.description import Description
from ..link import Link
from ..messages import Keep
from .catalog import Catalog
from .settings import Settings


class Leases:
    """The engine frees no model that is on offer here or held by a lease. Any thread may use it."""

    def __init__(self, link: Link, catalog: Catalog) -> None:
        self.catalog = catalog
        self._link = link
        self._lock = threading.Lock()
        self._held: dict[Lease, set[Description]] = {}
        # What the engine was last told.
        self._kept = set(catalog.lineup.models)

    def offer(self, catalog: Catalog) -> None:
        with self._lock:
            self.catalog = catalog
            self._tell_engine()

    def hold(self, lease: "Lease", models: Iterable[Description]) -> tuple[Description, ...]:
        """Return those that it now holds. For the others, it is too late."""
        with self._lock:
            held = tuple(model for model in dict.fromkeys(models) if model in self._kept)
            self._held.setdefault(lease, set()).update(held)
            return held

    def release(self, lease: "Lease") -> None:
        with self._lock:
            if not self._held.pop(lease, set()).issubset(self.catalog.lineup.models):
                self._tell_engine()

    def _tell_engine(self) -> None:
        if (kept := set(self.catalog.lineup.models).union(*self._held.values())) != self._kept:
            self._kept = kept
            self._link.send([Keep(frozenset(model.number for model in kept))])


class Lease:
    """A team's view of the server as it was when one utterance began. Close it."""

    def __init__(self, leases: Leases, team: str | None) -> None:
        self._leases = leases
        self.catalog = leases.catalog.of_team(team)
        # Whatever else is to be given back with it.
        self.also = ExitStack()

    def hold(self, model: Description) -> bool:
        """Whether the model is one of this view's, and so stays until the lease is closed."""
        return model in self.catalog.lineup.models and bool(self._leases.hold(self, [model]))

    def hold_all(self) -> None:
        self._leases.hold(self, self.catalog.lineup.models)

    async def resolve(self, options: Mapping[str, object]) -> Settings:
        """For markup. It can choose among the models that it began with, and any added since."""
        catalog, latest = self.catalog, self._leases.catalog
        models = self._leases.hold(self, (*catalog.lineup.models, *latest.lineup.models))
        if models != catalog.lineup.models:
            catalog = self.catalog = catalog.of_models(models)
        return await catalog.resolve(options, "raw", None)

    def close(self) -> None:
        self._leases.release(self)
        self.also.close()
