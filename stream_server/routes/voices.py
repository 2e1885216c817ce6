"""Adds and deletes cloned voices."""

from io import BytesIO

from anyio import to_thread
from python_multipart.exceptions import FormParserError
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from ...errors import BadInputError, BadMessageError, BadOptionError, OverloadedError
from ...models.installed import cloning_families
from ...session.frontend.front_end import FrontEnd
from ...session.messages import AddVoice
from ...session.voices.store import SharedVoiceError, StoredVoice
from ...text.files import TextDecoder
from ..about import FORM, About
from ..failures import ForbiddenError
from ..route_rules import RouteRules
from ..shapes.native import AddedVoice, VoiceForm
from .waiting import while_connected

MAX_UPLOADS = 8
_TEXT_BYTES = 1 << 16
_FORM = "send multipart/form-data with a file `clip`, a `name` and, if known, a `transcript`"


async def add_voice(request: Request) -> Response:
    front_end: FrontEnd = request.app.state.front_end
    if not front_end.can_clone:
        raise BadInputError(
            f"no loaded model can clone voices; serve a --model of {cloning_families()}"
        )
    busy = OverloadedError(f"{MAX_UPLOADS} clips are being added; try again shortly", 5)
    with request.app.state.tally.holding("uploads", MAX_UPLOADS, busy):
        form = await _read_form(request)
        try:
            name, transcript = await _text(form, "name"), await _text(form, "transcript")
            clip = await _clip(form).read()
        finally:
            await form.close()
        voice = await while_connected(request, _add(request, name, clip, transcript))
    body = {"voice_id": voice.id, "name": voice.name, "category": "cloned"}
    return JSONResponse({**body, "seconds": round(voice.seconds, 2)}, 201)


async def delete_voice(request: Request) -> Response:
    front_end: FrontEnd = request.app.state.front_end
    voice: str = request.path_params["voice"]
    if voice in _built_in(front_end):
        raise BadOptionError("voice", f"{voice!r} is built in; only cloned voices can be deleted")
    try:
        await to_thread.run_sync(front_end.store_of(request.state.team).delete, voice)
    except SharedVoiceError as error:
        raise ForbiddenError(str(error)) from None
    return Response(status_code=204)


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


async def _read_form(request: Request) -> FormData:
    if "content-type" not in request.headers:
        return FormData()
    limits = {"max_files": 4, "max_fields": 16, "max_part_size": _TEXT_BYTES}
    try:
        return await _FormParser(request.headers, request.stream(), **limits).parse()
    except (MultiPartException, FormParserError) as error:
        cause = error.message if isinstance(error, MultiPartException) else "it is malformed"
        raise BadMessageError(f"cannot read the form ({cause.rstrip('.')}); {_FORM}") from error


def _clip(form: FormData) -> UploadFile:
    match [*form.getlist("clip"), *form.getlist("file")]:
        case [UploadFile(filename=str()) as clip]:
            return clip
    raise BadOptionError("clip", f"must be one file; {_FORM}")


async def _text(form: FormData, field: str) -> str:
    """A field's text, which may also come as a file: ``curl -F transcript=@words.txt``."""
    if not isinstance(value := form.get(field), UploadFile):
        return ""
    if (value.size or 0) > _TEXT_BYTES:
        raise BadOptionError(field, f"is over {_TEXT_BYTES} bytes; {_FORM}")
    return await to_thread.run_sync(TextDecoder(f"the {field}").decode, await value.read(), True)


_ADD = About("Clone a voice", body=VoiceForm, body_type=FORM, reply=AddedVoice, statuses=[201])
_DELETE = About("Delete a cloned voice", statuses=[204])
ROUTES: list[BaseRoute] = [
    _ADD.on(RouteRules(upload=True).on(Route("/v1/voices", add_voice, methods=["POST"]))),
    _DELETE.on(Route("/v1/voices/{voice}", delete_voice, methods=["DELETE"])),
]
