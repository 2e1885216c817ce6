"""Reads a request's whole body before its route runs, so that a slow sender holds up nobody."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import anyio
import anyio.lowlevel
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.types import Message, Receive

from ...errors import BadMessageError, OverloadedError, TooLargeError
from ..config import Limits

# The bodies that are still arriving may together be as large as this many of the largest.
_LARGEST_BODIES = 8
# A route is given the body in pieces, since parsing a whole upload would hold the event loop.
_PIECE_BYTES = 256 * 1024


@dataclass(eq=False, slots=True)
class _Body:
    team: str | None
    data: bytearray = field(default_factory=bytearray)
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)


class BodyReader:
    """One process's arriving bodies. Out of memory, the team with the most loses its oldest."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._most_bytes = _LARGEST_BODIES * max(limits.upload_bytes, limits.body_bytes)
        # Both go by team.
        self._sizes: defaultdict[str | None, dict[_Body, int]] = defaultdict(dict)
        self._totals: Counter[str | None] = Counter()

    async def read(self, connection: HTTPConnection, receive: Receive, *, upload: bool) -> Receive:
        """Wait for the body, and return a ``receive`` that gives it again."""
        self._check(int(connection.headers.get("content-length", 0)), upload=upload)
        body, more = _Body(connection.state.team), True
        try:
            with body.scope:
                while more and not body.scope.cancel_called:
                    message = await self._next(receive)
                    body.data += message.get("body", b"")
                    self._check(len(body.data), upload=upload)  # A chunked one declares no length.
                    if more := message.get("more_body", False):
                        self._count(body)
        finally:
            self._forget(body)
        if more:
            raise OverloadedError("this request was the slowest of too many uploads; try again", 5)
        return _replay(body.data, receive)

    async def _next(self, receive: Receive) -> Message:
        seconds = self._limits.request_seconds
        with anyio.move_on_after(seconds):
            message = await receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            return message
        raise BadMessageError(f"the request body stopped arriving for {seconds:g} s")

    def _check(self, size: int, *, upload: bool) -> None:
        limit = self._limits.upload_bytes if upload else self._limits.body_bytes
        if size > limit:
            raise TooLargeError(
                f"the request body is over the limit of {limit} bytes; "
                f"send less, or raise --max-{'upload' if upload else 'body'}-bytes"
            )

    def _count(self, body: _Body) -> None:
        sizes = self._sizes[body.team]
        self._totals[body.team] += len(body.data) - sizes.get(body, 0)
        sizes[body] = len(body.data)
        while self._totals.total() > self._most_bytes:
            ((team, _),) = self._totals.most_common(1)
            oldest = next(iter(self._sizes[team]))
            self._forget(oldest)
            oldest.scope.cancel()

    def _forget(self, body: _Body) -> None:
        self._totals[body.team] -= self._sizes[body.team].pop(body, 0)


def _replay(data: bytearray, receive: Receive) -> Receive:
    more = True

    async def replay() -> Message:
        nonlocal more
        if not more:
            return await receive()
        if more := len(data) > _PIECE_BYTES:
            await anyio.lowlevel.checkpoint()
        piece = bytes(data[:_PIECE_BYTES])
        del data[:_PIECE_BYTES]
        return {"type": "http.request", "body": piece, "more_body": more}

    return replay
