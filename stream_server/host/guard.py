"""The one door to every route: access, limits, and errors in the route's own shape."""

import json
import logging
from collections.abc import Sequence
from contextlib import suppress

import anyio
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketDisconnect

from ...errors import BadMessageError, LegatoError, TooLargeError
from ..config import Limits, ServerConfig
from ..failures import close_code_of, error_response
from ..route_rules import RouteRules, find_route, rules_of
from ..tally import Tally
from ..tokens import offered_scheme
from .access import check_access

log = logging.getLogger(__name__)


class Guard:
    """ASGI middleware. It also answers any error that a route raises before it has replied."""

    def __init__(
        self, app: ASGIApp, routes: Sequence[BaseRoute], config: ServerConfig, tally: Tally
    ) -> None:
        self._app = app
        self._routes = routes
        self._config = config
        self._tally = tally

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        rules = rules_of(find_route(self._routes, scope))
        replied = False

        async def watched_send(message: Message) -> None:
            nonlocal replied
            replied = True
            await send(message)

        try:
            await self._enter(rules, scope, receive, watched_send)
        except (ClientDisconnect, WebSocketDisconnect):
            pass
        except Exception as fault:
            code = fault.code if isinstance(fault, LegatoError) else LegatoError.code
            self._tally.add(f"error {code}")
            scope["state"]["error"] = code
            if replied:
                raise  # The server aborts the connection, the only signal that is left.
            await _refuse(_as_legato_error(fault), rules, scope, receive, send)

    async def _enter(self, rules: RouteRules, scope: Scope, receive: Receive, send: Send) -> None:
        connection = HTTPConnection(scope)
        state = scope["app"].state
        by_token = not rules.public and check_access(connection, self._config, state.tokens, rules)
        if scope["type"] == "http":
            scope["state"]["by_token"] = by_token
            may_clone = rules.inline_clip and not by_token and state.front_end.can_clone
            upload = rules.upload or may_clone
            receive = _Body(connection, receive, self._config.limits, upload=upload).receive
        if rules.vital:
            await self._app(scope, receive, send)
        else:
            with self._tally.connection("connections", self._config.limits):
                await self._app(scope, receive, send)


class _Body:
    """Holds a request body to its limits as it arrives: a chunked one declares no length."""

    def __init__(
        self, connection: HTTPConnection, receive: Receive, limits: Limits, *, upload: bool
    ) -> None:
        self._receive = receive
        self._limit = limits.upload_bytes if upload else limits.body_bytes
        self._flag = "--max-upload-bytes" if upload else "--max-body-bytes"
        self._idle_seconds = limits.idle_seconds
        self._size = 0
        self._complete = False
        self._check(int(connection.headers.get("content-length", 0)))

    async def receive(self) -> Message:
        if self._complete:
            return await self._receive()
        with anyio.move_on_after(self._idle_seconds):
            message = await self._receive()
            self._size += len(message.get("body", b""))
            self._check(self._size)
            self._complete = not message.get("more_body", False)
            return message
        raise BadMessageError(f"the request body stopped arriving for {self._idle_seconds:g} s")

    def _check(self, size: int) -> None:
        if size > self._limit:
            raise TooLargeError(
                f"the request body is over the limit of {self._limit} bytes; "
                f"send less, or raise {self._flag}"
            )


def _as_legato_error(fault: Exception) -> LegatoError:
    if isinstance(fault, LegatoError):
        return fault
    log.error("request failed", exc_info=fault)
    return LegatoError("the server failed on this request; its log has the cause")


async def _refuse(
    error: LegatoError, rules: RouteRules, scope: Scope, receive: Receive, send: Send
) -> None:
    response = error_response(error, rules.error_shape)
    if scope["type"] == "http":
        await response(scope, receive, send)
        return
    websocket = WebSocket(scope, receive, send)
    with suppress(WebSocketDisconnect, OSError):
        if rules.refuse_in_band:
            await websocket.accept(offered_scheme(scope))
            await websocket.send_text(json.dumps(rules.error_shape(error)))
            await websocket.close(close_code_of(error), error.code)
        else:
            await websocket.send_denial_response(response)
