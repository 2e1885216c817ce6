"""Lists voices, and adds and deletes cloned ones."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager

import anyio
from anyio import to_thread
from python_multipart.exceptions import FormParserError
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from ...errors import BadInputError, BadMessageError, BadOptionError, OverloadedError
from ...session.service import Service
from ...session.text.files import TextDecoder
from ...session.voices.store import StoredVoice
from ..route_rules import RouteRules

MAX_UPLOADS = 8
_TEXT_BYTES = 1 << 16
_FORM = "send multipart/form-data with a file `clip`, a `name` and, if known, a `transcript`"


class _Uploads:
    """Bounds the uploads being received, and gives them one turn at a time on the cores."""

    def __init__(self) -> None:
        self._open = 0
        self.turn = anyio.Lock()

    @classmethod
    def of(cls, request: Request) -> "_Uploads":
        state = request.app.state
        if not hasattr(state, "uploads"):
            state.uploads = cls()
        uploads: _Uploads = state.uploads
        return uploads

    @contextmanager
    def slot(self) -> Iterator[None]:
        if self._open >= MAX_UPLOADS:
            raise OverloadedError(f"{MAX_UPLOADS} clips are being added; try again shortly", 5)
        self._open += 1
        try:
            yield
        finally:
            self._open -= 1


async def list_voices(request: Request) -> Response:
    return await to_thread.run_sync(_listing, request.app.state.service)


async def add_voice(request: Request) -> Response:
    service: Service = request.app.state.service
    if not service.can_clone:
        raise BadInputError(
            "no loaded model can clone voices; serve a Higgs or OmniVoice --model for that"
        )
    uploads = _Uploads.of(request)
    with uploads.slot():
        form = await _read_form(request)
        try:
            name, transcript = await _text(form, "name"), await _text(form, "transcript")
            add = functools.partial(_add, service, name, _clip(form), transcript)
            async with uploads.turn:
                if await request.is_disconnected():
                    raise ClientDisconnect
                voice = await to_thread.run_sync(add)
        finally:
            await form.close()
    body = {"voice_id": voice.id, "name": voice.name, "category": "cloned"}
    return JSONResponse({**body, "seconds": round(voice.seconds, 2)}, 201)


async def delete_voice(request: Request) -> Response:
    service: Service = request.app.state.service
    voice: str = request.path_params["voice"]
    if voice in _built_in(service):
        raise BadOptionError("voice", f"{voice!r} is built in; only cloned voices can be deleted")
    await to_thread.run_sync(service.store.delete, voice)
    return Response(status_code=204)


def _listing(service: Service) -> Response:
    voices = [
        {
            "voice_id": voice.id,
            "name": voice.name,
            "category": voice.category,
            "language": voice.language,
            "model": voice.model,
            "sample_rate": voice.sample_rate,
        }
        for voice in service.voices()
    ]
    return JSONResponse(
        {"voices": voices, "default": service.default_voice, "can_clone": service.can_clone}
    )


def _add(service: Service, name: str, clip: UploadFile, transcript: str) -> StoredVoice:
    cloners = [model.cloner for model in service.models if model.cloner]
    return service.store.add(
        name, clip.file.read(), transcript, cloners=cloners, reserved=_built_in(service)
    )


def _built_in(service: Service) -> list[str]:
    return [voice.id for model in service.models for voice in model.description.voices]


async def _read_form(request: Request) -> FormData:
    try:
        return await request.form(max_files=4, max_fields=16, max_part_size=_TEXT_BYTES)
    except (HTTPException, FormParserError) as error:
        cause = error.detail if isinstance(error, HTTPException) else "it is malformed"
        raise BadMessageError(f"cannot read the form ({cause.rstrip('.')}); {_FORM}") from error


def _clip(form: FormData) -> UploadFile:
    match [*form.getlist("clip"), *form.getlist("file")]:
        case [UploadFile() as clip]:
            return clip
    raise BadOptionError("clip", f"must be one file; {_FORM}")


async def _text(form: FormData, field: str) -> str:
    """A field's text, which may also come as a file: ``curl -F transcript=@words.txt``."""
    value = form.get(field, "")
    if isinstance(value, str):
        return value
    if (value.size or 0) > _TEXT_BYTES:
        raise BadOptionError(field, f"is over {_TEXT_BYTES} bytes; {_FORM}")
    return TextDecoder(f"the {field}").decode(await value.read(), final=True)


ROUTES: list[BaseRoute] = [
    Route("/v1/voices", list_voices),
    RouteRules(upload=True).on(Route("/v1/voices", add_voice, methods=["POST"])),
    Route("/v1/voices/{voice}", delete_voice, methods=["DELETE"]),
]
