"""What clients fill their menus from: voices and models."""

from collections.abc import Callable

from anyio import to_thread
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from ...errors import UnknownVoiceError, did_you_mean
from ...session.frontend.catalog import VoiceInfo
from ...session.frontend.front_end import FrontEnd
from ..about import About
from ..callers import is_elevenlabs_client
from ..dialects import cartesia, listings, openai
from ..dialects.elevenlabs import options as elevenlabs
from ..failures import ErrorShape, NotFoundError, error_body
from ..route_rules import RouteRules
from ..shapes.cartesia import CartesiaSearch, CartesiaVoice, CartesiaVoices
from ..shapes.elevenlabs import (
    ElevenLabsModel,
    ElevenLabsSearch,
    ElevenLabsVoices,
    ElevenLabsVoiceSettings,
)
from ..shapes.native import Voice, Voices
from ..shapes.openai import AudioModels, AudioVoices, OpenAiModel, OpenAiModels


def _route(
    path: str, shape: ErrorShape, answer: Callable[[FrontEnd, Request], object], about: About
) -> BaseRoute:
    async def endpoint(request: Request) -> Response:
        # On a thread, since listing voices reads their folder.
        front_end = request.app.state.front_end
        return await to_thread.run_sync(lambda: JSONResponse(answer(front_end, request)))

    return about.on(RouteRules(error_shape=shape, for_tokens=True).on(Route(path, endpoint)))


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


def _default_settings(*_: object) -> object:
    """ElevenLabs' own, since apps put them on their sliders. Only the speed has an effect."""
    ignored = {"stability": 0.5, "similarity_boost": 0.75, "style": 0.0, "use_speaker_boost": True}
    return {"speed": 1.0, **ignored}


def _voice_settings(front_end: FrontEnd, request: Request) -> object:
    if not elevenlabs.STOCK_VOICE.fullmatch(request.path_params["voice"]):
        _one_voice(front_end, request)
    return _default_settings()


def _models(front_end: FrontEnd, request: Request) -> object:
    """OpenAI and ElevenLabs have the same path. A client of the second shows in its headers."""
    if is_elevenlabs_client(request.headers):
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


_LIST_VOICES, _LIST_MODELS = "List the voices", "List the loaded models"
_VOICES = About(_LIST_VOICES, reply=Voices)
_CARTESIA_VOICES = About(_LIST_VOICES, tag="Cartesia", query=CartesiaSearch, reply=CartesiaVoices)
_TWO_FORMS = "A request with the header `xi-api-key` gets ElevenLabs' array instead."

# A model from the hub has a slash in its name, and so has its voice.
ROUTES = [
    _route("/v1/voices", error_body, _voices, _VOICES),
    _route("/v1/voices/", error_body, _voices, _VOICES),
    _route(
        "/v1/voices/settings/default",
        elevenlabs.error_shape,
        _default_settings,
        About("Get the default voice settings", tag="ElevenLabs", reply=ElevenLabsVoiceSettings),
    ),
    _route(
        "/v1/voices/{voice:path}/settings",
        elevenlabs.error_shape,
        _voice_settings,
        About("Get a voice's settings", tag="ElevenLabs", reply=ElevenLabsVoiceSettings),
    ),
    _route(
        "/v1/voices/{voice:path}",
        error_body,
        lambda *a: listings.native_voice(_one_voice(*a)),
        About("Get a voice", reply=Voice),
    ),
    _route(
        "/v2/voices",
        elevenlabs.error_shape,
        _elevenlabs_voices,
        About(_LIST_VOICES, tag="ElevenLabs", query=ElevenLabsSearch, reply=ElevenLabsVoices),
    ),
    _route(
        "/v1/models",
        openai.error_shape,
        _models,
        About(
            _LIST_MODELS,
            details=_TWO_FORMS,
            tag="OpenAI",
            reply=OpenAiModels | list[ElevenLabsModel],
        ),
    ),
    _route(
        "/v1/models/{model:path}",
        openai.error_shape,
        _one_model,
        About("Get a loaded model", tag="OpenAI", reply=OpenAiModel),
    ),
    _route(
        "/v1/audio/models",
        openai.error_shape,
        _audio_models,
        About(_LIST_MODELS, tag="OpenAI", reply=AudioModels),
    ),
    _route(
        "/v1/audio/voices",
        openai.error_shape,
        lambda *a: listings.openai_voices(_listed(*a)),
        About(_LIST_VOICES, tag="OpenAI", reply=AudioVoices),
    ),
    _route("/voices", cartesia.error_shape, _cartesia_voices, _CARTESIA_VOICES),
    _route("/voices/", cartesia.error_shape, _cartesia_voices, _CARTESIA_VOICES),
    _route(
        "/voices/{voice:path}",
        cartesia.error_shape,
        lambda *a: listings.cartesia_voice(_one_voice(*a)),
        About("Get a voice", tag="Cartesia", reply=CartesiaVoice),
    ),
]
