"""Mints tokens, in Legato's form and in those of Cartesia, Deepgram and ElevenLabs."""

import time
from dataclasses import replace

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from ...errors import BadMessageError, BadOptionError
from ...session.messages import IssueTicket
from ..about import About
from ..dialects import cartesia, deepgram
from ..dialects.elevenlabs import options as elevenlabs
from ..dialects.wire import read_object
from ..failures import ErrorShape, error_body
from ..route_rules import RouteRules
from ..shapes.deepgram import DeepgramGrant, DeepgramGrantRequest
from ..shapes.elevenlabs import ElevenLabsToken
from ..shapes.native import Token, TokenRequest
from ..tokens import MAX_SECONDS, tokens_of

# As ElevenLabs has it.
_SINGLE_USE_SECONDS = 15 * 60


def _route(path: str, shape: ErrorShape, lifetime: str, answer: str, about: About) -> BaseRoute:
    """The body's field ``lifetime`` holds seconds, and the reply's field ``answer`` the token."""

    async def mint(request: Request) -> Response:
        assert about.body
        given = read_object(await request.body() or b"{}")
        try:
            asked = about.body.read({name: v for name, v in given.items() if v is not None})
        except BadMessageError:
            problem = f"must be seconds, above 0 and at most {MAX_SECONDS}"
            raise BadOptionError(lifetime, problem) from None
        # As it was written, since a client may expect a whole number back.
        seconds = given.get(lifetime) or getattr(asked, lifetime)
        tokens = await tokens_of(request.state.key)
        expires_at = time.time() + seconds
        token = tokens.mint(expires_at)
        body = {answer: token, "expires_in": seconds, "expires_at": int(expires_at)}
        return JSONResponse(body, headers={"cache-control": "no-store"})

    return about.on(RouteRules(error_shape=shape).on(Route(path, mint, methods=["POST"])))


async def mint_single_use(request: Request) -> Response:
    tokens = await tokens_of(request.state.key)
    token = tokens.mint(time.time() + _SINGLE_USE_SECONDS, single_use=True)
    await request.app.state.front_end.ask(IssueTicket(token.encode(), request.state.team))
    return JSONResponse({"token": token}, headers={"cache-control": "no-store"})


_MINT = About("Make a short-lived token for a browser", body=TokenRequest, reply=Token)
_GRANT = replace(_MINT, tag="Deepgram", body=DeepgramGrantRequest, reply=DeepgramGrant)
ROUTES = [
    _route("/v1/tokens", error_body, "expires_in", "token", _MINT),
    _route(
        "/access-token", cartesia.error_shape, "expires_in", "token", replace(_MINT, tag="Cartesia")
    ),
    _route("/v1/auth/grant", deepgram.error_shape, "ttl_seconds", "access_token", _GRANT),
    About("Make a token that is good once", tag="ElevenLabs", reply=ElevenLabsToken).on(
        RouteRules(error_shape=elevenlabs.error_shape).on(
            Route("/v1/single-use-token/tts_websocket", mint_single_use, methods=["POST"])
        )
    ),
]
