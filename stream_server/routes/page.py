"""The demo page: its files, and the route behind "Hear the difference"."""

import hashlib
import io
from base64 import b64encode
from importlib.resources import files
from pathlib import PurePath

import numpy as np
import soundfile
from anyio import to_thread
from numpy.typing import NDArray
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Match, Route
from starlette.types import Scope

from ...codecs.audio import pcm
from ...errors import OverloadedError
from ...session.diagnostics.compare import USUAL_CONTEXT_FRAMES, Decodes, decode_both_ways
from ...session.frontend.front_end import FrontEnd
from ...session.frontend.settings import Settings
from ..about import About
from ..callers import caller_of
from ..dialects.wire import read_object
from ..failures import NotFoundError
from ..route_rules import RouteRules
from ..shapes.native import CompareRequest, Comparison
from .waiting import while_connected

# Stated here because `mimetypes` reads the system's table, where ".js" may be plain text.
_MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    # Any site may import the player. Whether it may speak is for --allow-origin to say.
    "access-control-allow-origin": "*",
    "cache-control": "no-cache",
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; media-src blob:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
}
_FILES = {
    file.name: file.read_bytes()
    for file in (files("legato") / "web").iterdir()
    if PurePath(file.name).suffix in _MEDIA_TYPES
}

_COLUMNS = 1200
_PLAYBACK_PEAK = 0.8


class _PageRoute(Route):
    """Leaves ``/?text=...`` to GPT-SoVITS's route, whose clients would save the page as audio."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        match, found = super().matches(scope)
        if match is not Match.NONE and "text" in QueryParams(scope["query_string"]):
            return Match.NONE, {}
        return match, found


async def static(request: Request) -> Response:
    name = request.path_params.get("name", "index.html")
    if name not in _FILES:
        raise NotFoundError("the page has no such file")
    headers = _HEADERS | {"etag": f'"{hashlib.sha256(_FILES[name]).hexdigest()[:16]}"'}
    if request.headers.get("if-none-match") == headers["etag"]:
        return Response(status_code=304, headers=headers)
    return Response(_FILES[name], headers=headers, media_type=_MEDIA_TYPES[PurePath(name).suffix])


async def compare(request: Request) -> Response:
    front_end: FrontEnd = request.app.state.front_end
    asked = CompareRequest.read(read_object(await request.body()))
    options = {name: value for name, value in asked if name != "text" and value is not None}
    settings = await front_end.resolve(options, team=request.state.team)
    return await while_connected(request, _compare_alone(request, settings, asked.text))


async def _compare_alone(request: Request, settings: Settings, text: str) -> Response:
    state = request.app.state
    # The extra decodes are outside the engine's schedule, so a key may ask for one at a time.
    busy = OverloadedError("another comparison is running; try again in a moment")
    with state.tally.team_job("comparisons", request.state.team, len(state.keys), 1, busy):
        decodes = await decode_both_ways(state.front_end, settings, text, caller_of(request.scope))
    return await to_thread.run_sync(_render, decodes, settings)


def _render(decodes: Decodes, settings: Settings) -> Response:
    rate = settings.model.sample_rate
    peak = float(np.abs(decodes.whole).max())

    def describe(samples: pcm.Samples) -> dict[str, object]:
        error = np.abs(samples - decodes.whole) / peak
        wav = io.BytesIO()
        soundfile.write(wav, pcm.limit(samples * (_PLAYBACK_PEAK / peak)), rate, format="WAV")
        return {
            "wav": b64encode(wav.getvalue()).decode(),
            "peaks": _columns(np.abs(samples) / peak),
            "errors": _columns(error),
            "peak_error": float(error.max()),
        }

    return JSONResponse(
        {
            "seconds": len(decodes.whole) / rate,
            "context": USUAL_CONTEXT_FRAMES * settings.model.hop / rate,
            "joins": [join / rate for join in decodes.joins],
            "usual": describe(decodes.usual),
            "exact": describe(decodes.exact),
        }
    )


def _columns(magnitudes: NDArray[np.floating]) -> list[float]:
    """The largest value in each of equal stretches, which is all that a drawing needs."""
    starts = np.arange(_COLUMNS) * len(magnitudes) // _COLUMNS
    return [float(f"{value:.3g}") for value in np.maximum.reduceat(magnitudes, starts)]


_PAGE = About(
    "Get the demo page",
    details="With `text` in the query, this is `GET /tts`.",
    media=["text/html"],
    statuses=[200, 304],
)
_FILE = About("Get one of the page's files", media=[*_MEDIA_TYPES.values()], statuses=[200, 304])
_COMPARE = About("Decode a text in two ways", body=CompareRequest, reply=Comparison)
ROUTES: list[BaseRoute] = [
    _PAGE.on(RouteRules(public=True).on(_PageRoute("/", static))),
    _FILE.on(RouteRules(public=True).on(Route("/static/{name}", static))),
    _COMPARE.on(Route("/v1/compare", compare, methods=["POST"])),
]
