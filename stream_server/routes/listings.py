"""What clients fill their menus from: voices and models."""

from collections.abc import Callable

from anyio import to_thread
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from ...errors import UnknownVoiceError, did_you_mean
from ...session.frontend.catalog import VoiceInfo
from ...session.frontend.front_end import FrontEnd
from ..dialects import cartesia, listings, openai
from ..dialects.elevenlabs import options as elevenlabs
from ..failures import ErrorShape, NotFoundError, error_body
from ..route_rules import RouteRules


def _route(
    path: str, shape: ErrorShape, answer: Callable[[FrontEnd, Request], object]
) -> BaseRoute:
    async def endpoint(request: Request) -> Response:
        # On a thread, since listing voices reads their folder.
        front_end = request.app.state.front_end
        return await to_thread.run_sync(lambda: JSONResponse(answer(front_end, request)))

    return RouteRules(error_shape=shape, for_tokens=True).on(Route(path, endpoint))


def _listed(front_end: FrontEnd, request: Request) -> list[VoiceInfo]:
    return front_end.voices(request.state.team)


def _voices(front_end: FrontEnd, request: Request) -> object:
    voices = _listed(front_end, request)
    return {
        "voices": [listings.native_voice(voice) for voice in voices],
        "default": voices[0].id if voices else None,
        "can_clone": front_end.can_clone,
    }


def _one_voice(front_end: FrontEnd, request: Request) -> VoiceInfo:
    voices = {voice.id: voice for voice in _listed(front_end, request)}
    if (asked := request.path_params["voice"]) not in voices:
        near = did_you_mean(asked, voices)
        raise UnknownVoiceError(f"there is no {asked!r:.80}{near}; GET /v1/voices lists them")
    return voices[asked]


def _models(front_end: FrontEnd, request: Request) -> object:
    """OpenAI and ElevenLabs have the same path. A client of the second shows in its headers."""
    headers = request.headers
    if "xi-api-key" in headers or "elevenlabs" in headers.get("user-agent", "").lower():
        return [listings.elevenlabs_model(model) for model in front_end.models]
    return {"object": "list", "data": [listings.openai_model(model) for model in front_end.models]}


def _audio_models(front_end: FrontEnd, _: Request) -> object:
    return {"models": [listings.openai_model(model) for model in front_end.models]}


def _one_model(front_end: FrontEnd, request: Request) -> object:
    for model in front_end.models:
        if model.name == request.path_params["model"]:
            return listings.openai_model(model)
    raise NotFoundError("that model is not loaded; GET /v1/models lists those that are")


def _cartesia_voices(front_end: FrontEnd, request: Request) -> object:
    return listings.cartesia_page(_listed(front_end, request), request.query_params)


def _elevenlabs_voices(front_end: FrontEnd, request: Request) -> object:
    return listings.elevenlabs_page(_listed(front_end, request), request.query_params)


# A model from the hub has a slash in its name, and so has its voice.
ROUTES = [
    _route("/v1/voices", error_body, _voices),
    _route("/v1/voices/", error_body, _voices),
    _route("/v1/voices/{voice:path}", error_body, lambda *a: listings.native_voice(_one_voice(*a))),
    _route("/v2/voices", elevenlabs.error_shape, _elevenlabs_voices),
    _route("/v1/models", openai.error_shape, _models),
    _route("/v1/models/{model:path}", openai.error_shape, _one_model),
    _route("/v1/audio/models", openai.error_shape, _audio_models),
    _route("/v1/audio/voices", openai.error_shape, lambda *a: listings.openai_voices(_listed(*a))),
    _route("/voices", cartesia.error_shape, _cartesia_voices),
    _route("/voices/", cartesia.error_shape, _cartesia_voices),
    _route(
        "/voices/{voice:path}",
        cartesia.error_shape,
        lambda *a: listings.cartesia_voice(_one_voice(*a)),
    ),
]
