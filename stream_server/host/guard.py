"""The one door to every route: access, limits, and errors in the route's own shape."""

import json
import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketDisconnect

from ...errors import LegatoError
from ..config import ServerConfig
from ..drivers.http import REPLIES_IN_PIECES
from ..failures import close_code_of, error_response
from ..route_rules import RouteRules, find_route, rules_of
from ..tally import Tally
from ..tokens import offered_scheme
from .access import Access, check_access
from .bodies import BodyReader
from .doorstep import Doorstep, Visitor

log = logging.getLogger(__name__)

_HOLDS_PLACE = "holds_place"
_HEADER_CHARS = 300


class Guard:
    """ASGI middleware. It also answers any error that a route raises before it has replied."""

    def __init__(
        self, app: ASGIApp, routes: Sequence[BaseRoute], config: ServerConfig, tally: Tally
    ) -> None:
        self._app = app
        self._routes = routes
        self._config = config
        self._tally = tally
        self._bodies = BodyReader(config.limits)
        self._doorstep = Doorstep(config.limits)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        rules = rules_of(find_route(self._routes, scope))
        visitor = Visitor(self._doorstep, scope, receive, send)
        if rules.key_in_message:
            receive, send = visitor.receive, visitor.send
        replied = False

        async def watched_send(message: Message) -> None:
            nonlocal replied
            replied = True
            await send(message)

        try:
            await self._enter(rules, visitor, scope, receive, watched_send)
        except (ClientDisconnect, WebSocketDisconnect):
            pass
        except Exception as fault:
            code = fault.code if isinstance(fault, LegatoError) else LegatoError.code
            self._tally.add(f"error {code}")
            scope["state"]["error"] = code
            if replied:
                raise  # The server aborts the connection, the only signal that is left.
            if visitor.accepted and rules.key_in_message:
                rules = replace(rules, error_shape=rules.key_in_message, refuse_in_band=True)
            await _refuse(_as_legato_error(fault), rules, scope, receive, send)

    async def _enter(
        self, rules: RouteRules, visitor: Visitor, scope: Scope, receive: Receive, send: Send
    ) -> None:
        connection = HTTPConnection(scope)
        state = scope["app"].state
        key, token = Access()
        if not rules.public:
            key, token = await check_access(
                connection, state.config, state.keys, rules, visitor.first_message
            )
        scope["state"].update(key=key, team=key.team, token=token)
        if rules.public or rules.vital:
            # With no place and no body, so that a stranger can take neither from callers.
            await self._app(scope, receive, send)
            return
        if scope["type"] == "http":
            upload = rules.upload or (rules.inline_clip and not token and state.front_end.can_clone)
            receive = await self._bodies.read(connection, receive, upload=upload)
        await self._serve_in_a_place(scope, receive, send)

    async def _serve_in_a_place(self, scope: Scope, receive: Receive, send: Send) -> None:
        """A place is for work: a reply that is ready holds none while it waits to be read."""

        async def send_and_leave(message: Message) -> None:
            if message["type"] == "http.response.start" and _is_ready(message, scope):
                place.close()
            await send(message)

        with ExitStack() as place:
            team, keys = scope["state"]["team"], len(scope["app"].state.keys) or 1
            place.enter_context(self._tally.team_connection(team, keys, self._config.limits))
            scope["state"][_HOLDS_PLACE] = True
            place.callback(scope["state"].pop, _HOLDS_PLACE)
            await self._app(scope, receive, send_and_leave)


def holds_place(scope: Mapping[str, Any]) -> bool:
    """Whether a request now counts towards the connection limit."""
    return _HOLDS_PLACE in scope["state"]


def _is_ready(start: Message, scope: Scope) -> bool:
    in_pieces = REPLIES_IN_PIECES in scope["state"]
    return not in_pieces and "content-length" in Headers(raw=start["headers"])


def _as_legato_error(fault: Exception) -> LegatoError:
    if isinstance(fault, LegatoError):
        return fault
    log.error("request failed", exc_info=fault)
    return LegatoError("the server failed on this request; its log has the cause")


async def _refuse(
    error: LegatoError, rules: RouteRules, scope: Scope, receive: Receive, send: Send
) -> None:
    response = error_response(error, rules.error_shape)
    if rules.error_header:
        # Escaped, since it may quote the caller.
        reason = str(error)[:_HEADER_CHARS].encode("unicode_escape").decode()
        response.headers[rules.error_header] = reason.strip()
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
