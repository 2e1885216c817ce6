"""GPT-SoVITS's routes. Where upstream loads a file, these choose among what the server has."""

import zlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

from anyio import to_thread
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from ...errors import BadInputError, BadOptionError
from ...models.description import Description
from ...models.hints import HINTS, ClipHints
from ...session.frontend.front_end import FrontEnd
from ...session.frontend.settings import Settings
from ..about import AUDIO, About
from ..dialects.gpt_sovits.fields import OTHER_CLIPS, error_shape, parse_order, required_text
from ..dialects.gpt_sovits.paths import Paths
from ..dialects.wire import Fields, read_object
from ..drivers.http import SpeechResponse
from ..route_rules import RouteRules
from ..shapes.gpt_sovits import (
    SovitsClip,
    SovitsSpeaker,
    SovitsSpeech,
    SovitsSuccess,
    SovitsWeights,
)
from .waiting import while_connected


async def speak(request: Request) -> ASGIApp:
    state = request.app.state
    order = parse_order(await _fields(request))
    found = await _find(request, "ref_audio_path", order.clip_path, order.hints)
    others = [state.paths.voice(OTHER_CLIPS, path, found.model) for path in order.other_paths]
    call = order.call(found, others)
    return SpeechResponse(call, state.front_end, state.config.limits.idle_seconds)


async def set_weights(request: Request) -> Response:
    """Models may share a file, so one that the caller's other file has chosen stays chosen."""
    state = request.app.state
    path = required_text(request.query_params, "weights_path")
    models = state.paths.models_with_weights(path)
    if _preferred(request) not in models:
        state.tally.preferences.put(_caller(request), _fingerprint(models[0]))
    return _success()


async def set_clip(request: Request) -> Response:
    """As upstream, this only has the voice ready: each request must still name its own."""
    field = "refer_audio_path"
    await _find(request, field, required_text(await _fields(request), field), ClipHints())
    return _success()


async def speakers(request: Request) -> Response:
    voices = await to_thread.run_sync(request.app.state.front_end.voices, request.state.team)
    return JSONResponse([{"name": voice.id, "voice_id": voice.id} for voice in voices])


async def find_voice(
    front_end: FrontEnd,
    paths: Paths,
    field: str,
    path: str,
    preferred: Description | None,
    hints: ClipHints,
    team: str | None = None,
) -> Settings:
    """The voice that a clip's path names, in the preferred model if that can speak it."""
    model = preferred or paths.model_of_folder(field, path)
    options = {"voice": paths.voice(field, path, model), HINTS: hints}
    if model:
        with suppress(BadInputError):
            return await front_end.resolve(options | {"model": model.name}, team=team)
    try:
        return await front_end.resolve(options, team=team)
    except BadOptionError as error:
        if error.option != "voice":
            raise
        # Which also makes it a 400, as upstream's clients expect of a missing clip.
        advice = "must end in a voice's name, so add the clip with `legato voices add`"
        raise BadOptionError(field, f"{advice}: {error.problem}") from None


async def _find(request: Request, field: str, path: str, hints: ClipHints) -> Settings:
    state, model, team = request.app.state, _preferred(request), request.state.team
    finding = find_voice(state.front_end, state.paths, field, path, model, hints, team)
    return await while_connected(request, finding)


async def _fields(request: Request) -> Fields:
    body = await request.body()  # of a GET too, so that only a disconnect is left to come
    if request.method == "POST":
        return read_object(body)
    return {**request.query_params, OTHER_CLIPS: request.query_params.getlist(OTHER_CLIPS)}


def _caller(request: Request) -> str:
    """Upstream's clients have no cookie, so an address is all that tells a key's holders apart."""
    return f"{request.state.team} {request.client.host if request.client else ''}"


def _preferred(request: Request) -> Description | None:
    state = request.app.state
    chosen = state.tally.preferences.get(_caller(request))
    return next((model for model in state.front_end.models if _fingerprint(model) == chosen), None)


def _fingerprint(model: Description) -> int:
    """It is of the name, so that a choice holds when a reload replaces the model."""
    return zlib.crc32(model.name.encode(errors="replace"))


def _success() -> Response:
    return JSONResponse({"message": "success"}, headers={"cache-control": "no-store"})


def _route(
    path: str,
    endpoint: Callable[[Request], Awaitable[ASGIApp]],
    about: About,
    *methods: str,
    for_tokens: bool,
) -> Route:
    route = Route(path, endpoint)
    route.methods = set(methods)  # Starlette adds HEAD to GET, which would speak to nobody.
    rules = RouteRules(error_shape=error_shape, for_tokens=for_tokens, get_acts=True)
    return replace(about, tag="GPT-SoVITS").on(rules.on(route))


_SPEAK = About("Speak a text", body=SovitsSpeech, media=[AUDIO])
_SPEAKERS = About("List the voices", reply=list[SovitsSpeaker])
_WEIGHTS = About("Choose a loaded model by its file", query=SovitsWeights, reply=SovitsSuccess)
_CLIP = About("Have a voice ready", query=SovitsClip, reply=SovitsSuccess)
ROUTES = [
    _route("/tts", speak, _SPEAK, "GET", "POST", for_tokens=True),
    _route("/", speak, _SPEAK, "GET", "POST", for_tokens=True),
    _route("/speakers", speakers, _SPEAKERS, "GET", for_tokens=True),
    _route("/set_gpt_weights", set_weights, _WEIGHTS, "GET", for_tokens=False),
    _route("/set_sovits_weights", set_weights, _WEIGHTS, "GET", for_tokens=False),
    _route("/set_refer_audio", set_clip, _CLIP, "GET", for_tokens=False),
]
