"""Logs and counts the errors that a long-lived connection sends as messages."""

import logging

from ...errors import LegatoError
from ..tally import Tally

log = logging.getLogger(__name__)


class ErrorLog:
    """Every error is counted. Each code is logged once, so one socket cannot flood the log."""

    def __init__(self, tally: Tally) -> None:
        self.last_code: str | None = None
        self._tally = tally
        self._logged: set[str] = set()

    def record(self, error: LegatoError) -> None:
        self.last_code = error.code
        self._tally.add(f"error {error.code}")
        if error.code not in self._logged:
            self._logged.add(error.code)
            # Never the message, which may quote what the caller sent.
            log.info("error sent", extra={"fields": {"error": error.code}})
