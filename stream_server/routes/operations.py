"""What probes, scrapers and operators ask for."""

import asyncio

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ...session.messages import Reload
from ..about import About
from ..route_rules import RouteRules
from ..shapes.native import Health, Reloaded


async def health(request: Request) -> Response:
    state = request.app.state
    if state.front_end.healthy and not state.drain.begun.is_set():
        return JSONResponse({"status": "ok"})
    return JSONResponse({"status": "unavailable"}, 503)


async def metrics(request: Request) -> Response:
    # Many teams make thousands of samples, which would hold up the event loop.
    text = await asyncio.to_thread(generate_latest, request.app.state.metrics)
    return Response(text, headers={"content-type": CONTENT_TYPE_LATEST})


async def reload(request: Request) -> Response:
    """Nothing of the request is read: only the server's own file says what is loaded."""
    return JSONResponse(await request.app.state.front_end.ask(Reload()))


_HEALTH = About("Ask whether the server is up", reply=Health, statuses=[200, 503])
_METRICS = About("Get the metrics, in Prometheus's format", media=["text/plain"])
_RELOAD = About("Read the config file again", reply=Reloaded)
ROUTES = [
    _HEALTH.on(RouteRules(public=True, vital=True).on(Route("/health", health))),
    _METRICS.on(RouteRules(vital=True, owners_only=True).on(Route("/metrics", metrics))),
    _RELOAD.on(RouteRules(owners_only=True).on(Route("/v1/reload", reload, methods=["POST"]))),
]
