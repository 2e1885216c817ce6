"""What probes and scrapers ask for."""

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ..policy import Policy


async def health(request: Request) -> Response:
    if request.app.state.service.healthy:
        return JSONResponse({"status": "ok"})
    return JSONResponse({"status": "unavailable"}, 503)


async def metrics(request: Request) -> Response:
    text = generate_latest(request.app.state.metrics)
    return Response(text, headers={"content-type": CONTENT_TYPE_LATEST})


ROUTES = [
    Policy(public=True, vital=True).on(Route("/health", health)),
    Policy(vital=True).on(Route("/metrics", metrics)),
]
