"""What the front ends have done, for whoever exports metrics."""

from collections.abc import Callable

from ..ledger import Ledger
from ..messages import MOST_MODELS
from .callers import Holdings
from .summary import Summary
from .usage import COUNTS, Usage

_LEVELS = ("active", "paused", "places", "starting", "text", "full until")


class Stats(Ledger):
    """Counts since start-up, and the levels that admission goes by."""

    def __init__(self, rows: int = 0) -> None:
        levels = [*_LEVELS, *(f"listening {model}" for model in range(MOST_MODELS))]
        super().__init__(counts=(), levels=levels, rows=rows)
        self.usage = Usage(rows)
        # A server sets this, to be told of each of this front end's utterances as it ends.
        self.report: Callable[[Summary], None] | None = None
        # Two of the levels, by caller.
        self.places, self.text = Holdings(rows), Holdings(rows)
        # Each team's open utterances.
        self.streams = Holdings(rows)

    def use_row(self, row: int) -> None:
        super().use_row(row)
        self.usage.use_row(row)
        self.places.use_row(row)
        self.text.use_row(row)
        self.streams.use_row(row)

    def vacate(self, row: int) -> None:
        super().vacate(row)
        self.places.vacate(row)
        self.text.vacate(row)
        self.streams.vacate(row)

    def total(self, name: str) -> float:
        """A count is summed over all models and teams."""
        if name in COUNTS:
            return sum(series[name] for series in self.usage.totals().values())
        return super().total(name)
