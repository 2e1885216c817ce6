"""The routes that speak: Legato's own websocket, and the dialects of vendors other than OpenAI."""

from collections.abc import Callable

from starlette.requests import HTTPConnection, Request
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.types import ASGIApp
from starlette.websockets import WebSocket

from ..dialects import cartesia, deepgram
from ..dialects.base import Call, SocketDialect
from ..dialects.elevenlabs import http as elevenlabs_http
from ..dialects.elevenlabs.options import error_shape as elevenlabs_error_shape
from ..dialects.elevenlabs.sockets import MultiStreamInput, StreamInput
from ..dialects.native import Native
from ..dialects.wire import Fields, Query, read_object
from ..drivers.http import SpeechResponse
from ..drivers.websocket import serve_websocket
from ..route_rules import RouteRules


def _socket(path: str, rules: RouteRules, dialect: Callable[[Query], SocketDialect]) -> BaseRoute:
    async def endpoint(socket: WebSocket) -> None:
        await serve_websocket(socket, dialect(_parameters(socket)))

    return rules.on(WebSocketRoute(path, endpoint))


def _post(path: str, rules: RouteRules, parse: Callable[[Fields, Query], Call]) -> BaseRoute:
    async def endpoint(request: Request) -> ASGIApp:
        call = parse(read_object(await request.body()), _parameters(request))
        state = request.app.state
        return SpeechResponse(call, state.front_end, state.config.limits.idle_seconds)

    return rules.on(Route(path, endpoint, methods=["POST"]))


def _parameters(connection: HTTPConnection) -> Query:
    return {**connection.query_params, **connection.path_params}


_CARTESIA = RouteRules(error_shape=cartesia.error_shape, for_tokens=True)
_DEEPGRAM = RouteRules(error_shape=deepgram.error_shape, for_tokens=True)
_ELEVENLABS = RouteRules(error_shape=elevenlabs_error_shape, for_tokens=True)
# A voice named after a model on the hub has a slash in it. The longer paths must come first.
_VOICE = "/v1/text-to-speech/{voice:path}"

ROUTES: list[BaseRoute] = [
    _socket("/v1/stream", RouteRules(refuse_in_band=True, for_tokens=True), Native),
    _socket("/tts/websocket", _CARTESIA, lambda _: cartesia.Cartesia()),
    _post("/tts/bytes", _CARTESIA, cartesia.parse_bytes),
    _post("/tts/sse", _CARTESIA, cartesia.parse_sse),
    _socket("/v1/speak", _DEEPGRAM, deepgram.Deepgram),
    _post("/v1/speak", _DEEPGRAM, deepgram.parse_speak),
    _socket(f"{_VOICE}/stream-input", _ELEVENLABS, StreamInput),
    _socket(f"{_VOICE}/multi-stream-input", _ELEVENLABS, MultiStreamInput),
    _post(f"{_VOICE}/stream/with-timestamps", _ELEVENLABS, elevenlabs_http.parse_timed_lines),
    _post(f"{_VOICE}/with-timestamps", _ELEVENLABS, elevenlabs_http.parse_timed_object),
    _post(f"{_VOICE}/stream", _ELEVENLABS, elevenlabs_http.parse_audio),
    _post(_VOICE, _ELEVENLABS, elevenlabs_http.parse_file),
]
