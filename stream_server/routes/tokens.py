"""Mints tokens, in Legato's form and in those of Cartesia and Deepgram."""

import time

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from ...errors import BadOptionError
from ..dialects import cartesia, deepgram
from ..dialects.wire import read_object
from ..failures import ErrorShape, error_body
from ..route_rules import RouteRules
from ..tokens import MAX_SECONDS, tokens_of


def _route(path: str, shape: ErrorShape, lifetime: str, usual: int, answer: str) -> BaseRoute:
    """The body's field ``lifetime`` holds seconds, and the reply's field ``answer`` the token."""

    async def mint(request: Request) -> Response:
        asked = read_object(await request.body() or b"{}").get(lifetime)
        seconds = usual if asked is None else asked
        if type(seconds) not in (int, float) or not 0 < seconds <= MAX_SECONDS:
            raise BadOptionError(lifetime, f"must be seconds, above 0 and at most {MAX_SECONDS}")
        tokens = await tokens_of(request.state.key)
        expires_at = time.time() + seconds
        token = tokens.mint(expires_at)
        body = {answer: token, "expires_in": seconds, "expires_at": int(expires_at)}
        return JSONResponse(body, headers={"cache-control": "no-store"})

    return RouteRules(error_shape=shape).on(Route(path, mint, methods=["POST"]))


ROUTES = [
    _route("/v1/tokens", error_body, "expires_in", 60, "token"),
    _route("/access-token", cartesia.error_shape, "expires_in", 60, "token"),
    _route("/v1/auth/grant", deepgram.error_shape, "ttl_seconds", 30, "access_token"),
]
