"""Structured logs that hold no keys and no text."""

import json
import logging
import re
import sys
import time
import traceback
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Literal, TypeAlias

from starlette.datastructures import Headers, MutableHeaders
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..request_context import begin_request, current_request
from ..route_rules import find_route, rules_of

LogFormat: TypeAlias = Literal["text", "json"]

log = logging.getLogger(__name__)
# A value with anything else is quoted, so that a name can pass for neither a field nor a line.
_PLAIN_VALUE = re.compile(r"[\w.,:/{}+-]+")
_REPLIES = ("http.response.start", "websocket.accept", "websocket.http.response.start")


def configure_logs(log_format: LogFormat, level: str) -> None:
    """Send the whole process's logs to standard error."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(Formatter(log_format))
    # Libraries stay at warnings whatever the level: below that, uvicorn logs query strings and
    # websockets logs frames.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("legato").setLevel(level.upper())


class Formatter(logging.Formatter):
    """One line an event. A record's ``fields`` extra is a mapping of further values."""

    def __init__(self, log_format: LogFormat) -> None:
        super().__init__()
        self._json = log_format == "json"

    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        head = {"time": moment, "level": record.levelname.lower()}
        head["message"] = record.getMessage().strip()
        fields = {"request_id": current_request().id, **getattr(record, "fields", {})}
        fields = {name: value for name, value in fields.items() if value is not None}
        fault = record.exc_info[1] if record.exc_info else None
        trace = {"traceback": _describe(fault)} if fault else {}
        if self._json:
            return json.dumps(head | fields | trace, default=str)
        pairs = [f"{name}={_quoted(str(value))}" for name, value in fields.items()]
        return "\n".join([" ".join([*head.values(), *pairs]), *trace.values()])


def _quoted(value: str) -> str:
    return value if _PLAIN_VALUE.fullmatch(value) else json.dumps(value)


def _describe(fault: BaseException, depth: int = 4) -> str:
    """A traceback without the exceptions' messages, which may quote what a caller sent."""
    causes = fault.exceptions if isinstance(fault, BaseExceptionGroup) else ()
    inner = [cause for cause in (fault.__cause__, *causes) if cause and depth]
    own = "".join(traceback.format_tb(fault.__traceback__)) + type(fault).__qualname__
    return "\n".join([*(_describe(cause, depth - 1) for cause in inner), own])


class RequestLog:
    """ASGI middleware that gives each request an id and logs one line when it ends."""

    def __init__(self, app: ASGIApp, routes: Sequence[BaseRoute]) -> None:
        self._app = app
        self._routes = routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        request_id = begin_request(Headers(scope=scope))
        scope.setdefault("state", {})["request_id"] = request_id
        route = find_route(self._routes, scope)
        started = time.perf_counter()
        status = None

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] in _REPLIES:
                status = message.get("status", 101)
                message.setdefault("headers", [])
                MutableHeaders(scope=message)["x-request-id"] = request_id
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        finally:
            rules = rules_of(route)
            # Probes, scrapes and the page's files would drown the rest.
            level = logging.DEBUG if rules.vital or rules.public else logging.INFO
            fields = _summary(scope, route, status, time.perf_counter() - started)
            log.log(level, "request", extra={"fields": fields})


def _summary(
    scope: Scope, route: BaseRoute | None, status: int | None, seconds: float
) -> Mapping[str, object]:
    return {
        "method": scope.get("method", "WEBSOCKET"),
        # The route's pattern, never the path or the query that the caller wrote.
        "route": getattr(route, "path", None),
        "status": status,
        "error": scope["state"].get("error"),
        "duration_ms": round(1000 * seconds, 1),
        "client": scope["client"][0] if scope.get("client") else None,
    }
