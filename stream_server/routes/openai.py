"""OpenAI's speech route, whose body may also hold a clip to clone for that request alone."""

import binascii
import hashlib
from base64 import b64decode
from dataclasses import replace

from anyio import to_thread
from starlette.requests import Request
from starlette.routing import Route
from starlette.types import ASGIApp

from ...errors import BadOptionError, OverloadedError, TooLargeError
from ...models.description import Description
from ...models.installed import how_to_clone
from ...session.frontend.front_end import FrontEnd
from ...session.messages import EncodeVoice
from ..about import AUDIO, EVENT_STREAM, About
from ..dialects import openai
from ..dialects.base import Call
from ..dialects.wire import read_object
from ..drivers.http import SpeechResponse
from ..failures import ForbiddenError
from ..route_rules import RouteRules
from ..shapes.openai import OpenAiSpeech
from .waiting import while_connected

# Requests that may be holding a clip in memory.
MAX_CLIPS = 32


async def speech(request: Request) -> ASGIApp:
    state = request.app.state
    fields = read_object(await _read_body(request))
    OpenAiSpeech.read(fields)
    call = openai.parse_speech(fields, {})
    if clip := openai.inline_clip(fields):
        busy = OverloadedError(
            f"{MAX_CLIPS} clips are being read; try again, or add the voice once", 5
        )
        with state.tally.team_job("clips", request.state.team, len(state.keys), MAX_CLIPS, busy):
            call = await while_connected(request, _in_its_voice(request, call, clip))
    # Servers that take a clip, or `stream`, stream only when they are asked to.
    call = _as_its_sdk_reads(request, call, has_chosen=bool(clip) or "stream" in fields)
    return SpeechResponse(call, state.front_end, state.config.limits.idle_seconds)


def _as_its_sdk_reads(request: Request, call: Call, *, has_chosen: bool) -> Call:
    """OpenAI's SDKs hand a body over as it comes, except Python's, unless it says so."""
    language = request.headers.get("x-stainless-lang")
    if language == "python" and request.headers.get("x-stainless-raw-response") != "stream":
        return replace(call, whole=True)
    return replace(call, whole=False) if language and not has_chosen else call


async def _read_body(request: Request) -> bytes:
    """The guard lets a body grow to the upload limit, but only its clip may take that room."""
    limit = request.app.state.config.limits.body_bytes
    # Unlike `body()`, this leaves no copy with the request for as long as it speaks.
    body = b"".join([chunk async for chunk in request.stream()])
    size = len(body)
    if size > limit:
        start = body.find(b";base64,")
        if start < 0 or size - (body.find(b'"', start) - start) > limit:
            raise TooLargeError(
                f"apart from ref_audio, the request body is over the limit of {limit} bytes; "
                "send less, or raise --max-body-bytes"
            )
    return body


async def _in_its_voice(request: Request, call: Call, clip: openai.Clip) -> Call:
    if request.state.token:
        raise ForbiddenError("a token cannot clone; leave out ref_audio, or use the API key")
    front_end: FrontEnd = request.app.state.front_end
    asked = call.turn.request
    model = _cloning_model(front_end, asked.model)
    assert model.recipe is not None
    audio, voice = await to_thread.run_sync(_decode, clip, model)
    store = front_end.store_of(request.state.team)
    if not store.is_lent(voice, model.recipe):
        # One at a time, so that callers with the same clip encode it once.
        async with request.app.state.encoding_a_clip:
            if not store.is_lent(voice, model.recipe):
                recorded = await to_thread.run_sync(store.read, "ref_audio", audio, clip.transcript)
                encode = EncodeVoice(recorded, model.number)
                store.lend(voice, model.recipe, await front_end.ask(encode))
    options = {**asked.options, "voice": voice, "model": model.name}
    call.turn.request = replace(asked, options=options, stock_voice=False, model=None)
    return call


def _cloning_model(front_end: FrontEnd, named: str | None) -> Description:
    models = [model for model in front_end.models if model.name == named] or front_end.models
    for model in models:
        if model.recipe:
            return model
    names = " and ".join(model.name for model in models)
    raise BadOptionError("ref_audio", f"{names} cannot clone; {how_to_clone(models)}")


def _decode(clip: openai.Clip, model: Description) -> tuple[bytes, str]:
    """The clip's file, and a voice id that nobody can know who does not have it."""
    try:
        audio = b64decode("".join(clip.base64.split()), validate=True)
    except (binascii.Error, ValueError):
        raise BadOptionError("ref_audio", "its data is not valid base64") from None
    digest = hashlib.sha256(ascii((model.name, clip.transcript)).encode())
    digest.update(audio)
    return audio, f"clip-{digest.hexdigest()[:40]}"


_ABOUT = About("Speak a text", tag="OpenAI", body=OpenAiSpeech, media=[AUDIO, EVENT_STREAM])
_RULES = RouteRules(error_shape=openai.error_shape, for_tokens=True, inline_clip=True)
ROUTES = [_ABOUT.on(_RULES.on(Route("/v1/audio/speech", speech, methods=["POST"])))]
