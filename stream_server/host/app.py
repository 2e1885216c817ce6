"""The ASGI app: every route, behind one guard."""

import anyio
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Match, Route, WebSocketRoute
from starlette.types import Receive, Scope, Send

from ...errors import BadMessageError
from ...session.frontend.front_end import FrontEnd
from ...session.lineup import Lineup
from ..config import ServerConfig
from ..dialects.gpt_sovits.paths import Paths
from ..drivers.drain import Drain
from ..failures import BadMethodError, NotFoundError
from ..keys import Keys
from ..route_rules import find_route
from ..routes import (
    account,
    documents,
    gpt_sovits,
    listings,
    openai,
    operations,
    page,
    speech,
    tokens,
    voices,
)
from ..tally import Tally
from .guard import Guard
from .logs import RequestLog
from .metrics import Metrics
from .utterance_log import UtteranceLog


def create_app(front_end: FrontEnd, config: ServerConfig, tally: Tally) -> Starlette:
    """The caller still owns the front end, and closes it."""
    # Routes are tried in order, so the busy ones come first.
    modules = (
        operations,
        openai,
        speech,
        voices,
        listings,
        tokens,
        page,
        gpt_sovits,
        account,
        documents,
    )
    routes: list[BaseRoute] = [route for module in modules for route in module.ROUTES]
    app = Starlette(
        routes=routes,
        middleware=[
            Middleware(RequestLog, routes),
            # Outside the guard: a preflight carries no key, and a page must be able to read a 401.
            Middleware(
                CORSMiddleware,
                allow_origins=config.allowed_origins,
                allow_methods=["*"],
                allow_headers=["*"],
                expose_headers=["*"],
            ),
            Middleware(Guard, routes, config, tally),
        ],
        exception_handlers={405: _bad_method},
    )
    app.router.default = _not_found
    app.state.front_end = front_end
    app.state.tally = tally
    app.state.drain = Drain()
    app.state.encoding_a_clip = anyio.Lock()
    app.state.metrics = Metrics(front_end, tally)
    front_end.stats.report = UtteranceLog()
    _derive(app, front_end.lineup, config)
    return app


def switch_app(app: Starlette, lineup: Lineup, config: ServerConfig) -> None:
    """Put a reload in force, for the requests that begin from now on. Call it off the loop."""
    app.state.front_end.switch(lineup)
    _derive(app, app.state.front_end.lineup, config)


def _derive(app: Starlette, lineup: Lineup, config: ServerConfig) -> None:
    app.state.paths = Paths(lineup.models, lineup.aliases)
    app.state.keys = Keys(config.api_key, lineup.teams.values())
    app.state.config = config


async def _not_found(scope: Scope, receive: Receive, send: Send) -> None:
    """Starlette would answer a websocket with a bare 403, which reads as a wrong key."""
    if isinstance(find_route(scope["app"].routes, {**scope, "type": "websocket"}), WebSocketRoute):
        raise BadMessageError(
            f"{scope['path']} is a websocket; a proxy in front must pass the Upgrade header on"
        )
    raise NotFoundError(f"nothing is served at {scope['path']}; check the client's base URL")


async def _bad_method(request: Request, _: Exception) -> Response:
    """Starlette would name the methods of only the first route that has the path."""
    allowed = {
        method
        for route in request.app.routes
        if isinstance(route, Route) and route.matches(request.scope)[0] is not Match.NONE
        for method in route.methods or ()
    }
    raise BadMethodError(f"{request.url.path} does not take {request.method}", allowed)
