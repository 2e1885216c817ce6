"""Adds and deletes cloned voices, in Legato's form and in each vendor's."""

import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from io import BytesIO

from anyio import to_thread
from python_multipart.exceptions import FormParserError
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from ...errors import BadInputError, BadMessageError, BadOptionError, OverloadedError
from ...models.installed import how_to_clone
from ...session.frontend.front_end import FrontEnd
from ...session.messages import AddVoice
from ...session.voices.store import SharedVoiceError, StoredVoice
from ...text.files import TextDecoder
from ..about import FORM, About
from ..callers import is_elevenlabs_client
from ..dialects import cartesia, listings, openai
from ..dialects.elevenlabs import options as elevenlabs
from ..failures import ErrorShape, ForbiddenError, error_body
from ..route_rules import RouteRules
from ..shapes import cloning
from ..shapes.base import Shape
from ..shapes.native import AddedVoice, VoiceForm
from .waiting import while_connected

MAX_UPLOADS = 8
_TEXT_BYTES = 1 << 16


async def add_voice(request: Request) -> Response:
    voice = await _clone(request, "clip", "file")
    body = {"voice_id": voice.id, "name": voice.name, "category": "cloned"}
    return JSONResponse({**body, "seconds": round(voice.seconds, 2)}, 201)


async def add_elevenlabs_voice(request: Request) -> Response:
    voice = await _clone(request, "files")
    return JSONResponse({"voice_id": voice.id, "requires_verification": False})


async def add_cartesia_voice(request: Request) -> Response:
    voice = await _clone(request, "clip")
    return JSONResponse(listings.cartesia_clone(voice, request.state.team))


async def add_openai_voice(request: Request) -> Response:
    voice = await _clone(request, "audio_sample")
    kind = {"object": "audio.voice", "type": "audio_sample"}
    return JSONResponse({"id": voice.id, "name": voice.name, "created_at": _now(), **kind})


async def acknowledge_consent(request: Request) -> Response:
    """OpenAI's clients need an id from here before they clone. Nothing is checked or kept."""
    async with _form(request, "recording") as form:
        _clip(form, "recording")
        echoed = {field: await _text(form, field) for field in ("name", "language")}
    made = {"id": f"cons_{secrets.token_hex(12)}", "created_at": _now()}
    return JSONResponse({**made, "object": "audio.voice_consent", **echoed})


async def delete_voice(request: Request) -> Response:
    """ElevenLabs has the same path, and its SDK fails on a reply with no body."""
    await _delete(request)
    if is_elevenlabs_client(request.headers):
        return JSONResponse({"status": "ok"})
    return Response(status_code=204)


async def delete_cartesia_voice(request: Request) -> Response:
    await _delete(request)
    return Response(status_code=204)


async def delete_openai_voice(request: Request) -> Response:
    voice = await _delete(request)
    return JSONResponse({"id": voice, "deleted": True, "object": "audio.voice.deleted"})


async def _clone(request: Request, *clip_fields: str) -> StoredVoice:
    front_end: FrontEnd = request.app.state.front_end
    if not front_end.can_clone:
        raise BadInputError(f"no loaded model can clone voices; {how_to_clone(front_end.models)}")
    async with _form(request, clip_fields[0]) as form:
        name, transcript = await _text(form, "name"), await _text(form, "transcript")
        clip = await _clip(form, *clip_fields).read()
        await form.close()
        return await while_connected(request, _add(request, name, clip, transcript))


async def _delete(request: Request) -> str:
    front_end: FrontEnd = request.app.state.front_end
    voice: str = request.path_params["voice"]
    if voice in _built_in(front_end):
        raise BadOptionError("voice", f"{voice!r} is built in; only cloned voices can be deleted")
    try:
        await to_thread.run_sync(front_end.store_of(request.state.team).delete, voice)
    except SharedVoiceError as error:
        raise ForbiddenError(str(error)) from None
    return voice


async def _add(request: Request, name: str, clip: bytes, transcript: str) -> StoredVoice:
    """The clip is read here, so that a file that crashes FFmpeg cannot take the engine along."""
    front_end, team = request.app.state.front_end, request.state.team
    store, reserved = front_end.store_of(team), _built_in(front_end)
    recorded = await to_thread.run_sync(store.record, name, clip, transcript, reserved)
    voice: StoredVoice = await front_end.ask(AddVoice(recorded, team, store.most))
    return voice


def _built_in(front_end: FrontEnd) -> list[str]:
    return [*front_end.aliases, *front_end.premade]


class _FormParser(MultiPartParser):
    """Gives a plain field as a file with no name. Starlette would read a code page as Latin-1."""

    def on_part_end(self) -> None:
        if (part := self._current_part).file is None:
            part.file = UploadFile(BytesIO(part.data), size=len(part.data))
        super().on_part_end()


@asynccontextmanager
async def _form(request: Request, clip_field: str) -> AsyncIterator[FormData]:
    """Within it, the request counts as one of its team's uploads."""
    state, team = request.app.state, request.state.team
    busy = OverloadedError(f"{MAX_UPLOADS} clips are being added; try again shortly", 5)
    with state.tally.team_job("uploads", team, len(state.keys), MAX_UPLOADS, busy):
        form = await _read_form(request, clip_field)
        try:
            yield form
        finally:
            await form.close()


async def _read_form(request: Request, clip_field: str) -> FormData:
    if "content-type" not in request.headers:
        return FormData()
    limits = {"max_files": 4, "max_fields": 16, "max_part_size": _TEXT_BYTES}
    try:
        return await _FormParser(request.headers, request.stream(), **limits).parse()
    except (MultiPartException, FormParserError) as error:
        cause = error.message if isinstance(error, MultiPartException) else "it is malformed"
        problem = f"cannot read the form ({cause.rstrip('.')})"
        raise BadMessageError(f"{problem}; {_advice(clip_field)}") from error


def _clip(form: FormData, *fields: str) -> UploadFile:
    match [part for field in fields for part in form.getlist(field)]:
        case [UploadFile(filename=str()) as clip]:
            return clip
    raise BadOptionError(fields[0], f"must be one file; {_advice(fields[0])}")


async def _text(form: FormData, field: str) -> str:
    """A field's text, which may also come as a file: ``curl -F transcript=@words.txt``."""
    if not isinstance(value := form.get(field), UploadFile):
        return ""
    if (value.size or 0) > _TEXT_BYTES:
        raise BadOptionError(field, f"is over {_TEXT_BYTES} bytes; send a shorter text")
    return await to_thread.run_sync(TextDecoder(f"the {field}").decode, await value.read(), True)


def _advice(field: str) -> str:
    return f"send multipart/form-data with a file `{field}`, a `name` and, if known, a `transcript`"


def _now() -> int:
    return int(time.time())


def _route(
    method: str,
    path: str,
    endpoint: Callable[[Request], Awaitable[Response]],
    shape: ErrorShape,
    about: About,
) -> BaseRoute:
    rules = RouteRules(error_shape=shape, upload=method == "POST")
    return about.on(rules.on(Route(path, endpoint, methods=[method])))


_ADD = About("Clone a voice", body=VoiceForm, body_type=FORM, reply=AddedVoice, statuses=[201])
_DELETE = About("Delete a cloned voice", statuses=[204])


def _adding(tag: str, body: type[Shape], reply: type[Shape]) -> About:
    return replace(_ADD, tag=tag, body=body, reply=reply, statuses=[200])


ROUTES = [
    _route("POST", "/v1/voices", add_voice, error_body, _ADD),
    _route(
        "DELETE",
        "/v1/voices/{voice}",
        delete_voice,
        error_body,
        replace(
            _DELETE,
            details="A request with the header `xi-api-key` gets 200 and a body.",
            reply=cloning.ElevenLabsDeleted,
            statuses=[204, 200],
        ),
    ),
    _route(
        "POST",
        "/v1/voices/add",
        add_elevenlabs_voice,
        elevenlabs.error_shape,
        _adding("ElevenLabs", cloning.ElevenLabsCloneForm, cloning.ElevenLabsClone),
    ),
    _route(
        "POST",
        "/voices/clone",
        add_cartesia_voice,
        cartesia.error_shape,
        _adding("Cartesia", cloning.CartesiaCloneForm, cloning.CartesiaClone),
    ),
    _route(
        "DELETE",
        "/voices/{voice}",
        delete_cartesia_voice,
        cartesia.error_shape,
        replace(_DELETE, tag="Cartesia"),
    ),
    _route(
        "POST",
        "/v1/audio/voices",
        add_openai_voice,
        openai.error_shape,
        _adding("OpenAI", cloning.OpenAiCloneForm, cloning.OpenAiClone),
    ),
    _route(
        "DELETE",
        "/v1/audio/voices/{voice}",
        delete_openai_voice,
        openai.error_shape,
        replace(_DELETE, tag="OpenAI", reply=cloning.OpenAiDeleted, statuses=[200]),
    ),
    _route(
        "POST",
        "/v1/audio/voice_consents",
        acknowledge_consent,
        openai.error_shape,
        replace(
            _adding("OpenAI", cloning.OpenAiConsentForm, cloning.OpenAiConsent),
            summary="Get an id to give as `consent`",
            details="The recording is neither checked nor kept.",
        ),
    ),
]
