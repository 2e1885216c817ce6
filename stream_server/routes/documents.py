"""Where the API describes itself."""

from collections.abc import Callable, Sequence
from threading import Lock

from anyio import to_thread
from cachetools import LRUCache, cached
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from ...session.frontend.front_end import FrontEnd
from ..about import JSON, About
from ..documents import asyncapi, openapi
from ..documents.schemas import Json, Offer
from ..route_rules import RouteRules

_Writer = Callable[[Sequence[BaseRoute], Offer], Json]


# Every app has the same routes. The offer changes at a reload.
@cached(LRUCache(2), key=lambda write, _, offer: (write, offer), lock=Lock())
def _document(write: _Writer, routes: Sequence[BaseRoute], offer: Offer) -> Json:
    return write(routes, offer)


async def _answer(request: Request, write: _Writer, servers: Json) -> Response:
    front_end: FrontEnd = request.app.state.front_end
    models = front_end.models
    offer = Offer(
        tuple((model.name, model.options) for model in models),
        front_end.decoder,
        next((voice.id for model in models for voice in model.voices), None),
        needs_key=bool(request.app.state.keys),
    )
    routes, headers = request.app.routes, {"cache-control": "no-cache"}
    return await to_thread.run_sync(
        lambda: JSONResponse(_document(write, routes, offer) | servers, headers=headers)
    )


async def http_routes(request: Request) -> Response:
    return await _answer(request, openapi.describe, {})


async def websockets(request: Request) -> Response:
    protocol = "wss" if request.scope["scheme"] == "https" else "ws"
    server = {"host": request.headers.get("host", "localhost"), "protocol": protocol}
    return await _answer(request, asyncapi.describe, {"servers": {"legato": server}})


# They name the loaded models, so they are guarded as the lists of those are.
_RULES = RouteRules(for_tokens=True)
ROUTES = [
    About("Describe the HTTP routes", media=[JSON]).on(
        _RULES.on(Route("/openapi.json", http_routes))
    ),
    About("Describe the websockets", media=[JSON]).on(
        _RULES.on(Route("/asyncapi.json", websockets))
    ),
]
