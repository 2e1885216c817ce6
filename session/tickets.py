"""Tickets that are good once. One process keeps them for all of a server's front ends."""

import threading
from collections import defaultdict

from cachetools import FIFOCache

from .messages import IssueTicket, RedeemTicket

# Past this many unused ones, a team's oldest is void.
MOST_TICKETS = 10_000


class Tickets:
    """It keeps the unused ones, so that whatever it forgets, as in a restart, is refused."""

    def __init__(self) -> None:
        self._unused: defaultdict[str | None, FIFOCache[bytes, bool]] = defaultdict(
            lambda: FIFOCache(MOST_TICKETS)
        )
        self._lock = threading.Lock()

    def handle(self, errand: IssueTicket | RedeemTicket) -> bool:
        """Says whether the ticket is, or until now was, good."""
        with self._lock:
            unused = self._unused[errand.team]
            if isinstance(errand, RedeemTicket):
                return unused.pop(errand.ticket, False)
            unused[errand.ticket] = True
            return True
