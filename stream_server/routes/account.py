"""ElevenLabs' routes about an account, which apps call to check a key."""

from collections.abc import Callable

from anyio import to_thread
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from ...session.frontend.front_end import FrontEnd
from ..about import About
from ..dialects.elevenlabs.options import error_shape
from ..route_rules import RouteRules
from ..shapes.account import NO_LIMIT, ElevenLabsSubscription, ElevenLabsUser
from ..shapes.base import Shape


def _subscription(front_end: FrontEnd, team: str | None) -> ElevenLabsSubscription:
    store = front_end.store_of(team)
    own = [voice for voice in store.list() if not store.is_shared(voice.id)]
    return ElevenLabsSubscription(
        voice_slots_used=len(own),
        voice_limit=NO_LIMIT if store.most is None else store.most,
        can_use_instant_voice_cloning=front_end.can_clone,
    )


def _user(front_end: FrontEnd, team: str | None) -> ElevenLabsUser:
    name, subscription = team or "owner", _subscription(front_end, team)
    return ElevenLabsUser(
        user_id=name, workspace_id=name, first_name=name, subscription=subscription
    )


def _route(path: str, answer: Callable[[FrontEnd, str | None], Shape], about: About) -> BaseRoute:
    async def endpoint(request: Request) -> Response:
        # On a thread, since counting voices reads their folder.
        reply = await to_thread.run_sync(answer, request.app.state.front_end, request.state.team)
        return JSONResponse(reply.model_dump())

    return about.on(RouteRules(error_shape=error_shape).on(Route(path, endpoint)))


ROUTES = [
    _route("/v1/user", _user, About("Check a key", tag="ElevenLabs", reply=ElevenLabsUser)),
    _route(
        "/v1/user/subscription",
        _subscription,
        About("Get what a key may do", tag="ElevenLabs", reply=ElevenLabsSubscription),
    ),
]
