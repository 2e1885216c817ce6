"""The routes that speak: Legato's own websocket, and the dialects of vendors other than OpenAI."""

from collections.abc import Callable
from dataclasses import replace

import anyio
from starlette.requests import HTTPConnection, Request
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.types import ASGIApp
from starlette.websockets import WebSocket

from ..about import AUDIO, EVENT_STREAM, JSON, About
from ..dialects import cartesia, deepgram
from ..dialects.base import Call, SocketDialect
from ..dialects.elevenlabs import http as elevenlabs_http
from ..dialects.elevenlabs.options import error_shape as elevenlabs_error_shape
from ..dialects.elevenlabs.options import socket_error_shape
from ..dialects.elevenlabs.sockets import MultiStreamInput, StreamInput
from ..dialects.flux import Flux
from ..dialects.native import Native
from ..dialects.wire import Fields, Query, read_object
from ..drivers.http import SpeechResponse
from ..drivers.speaking import resolve
from ..drivers.websocket import serve_websocket
from ..route_rules import RouteRules
from ..shapes import flux, stream
from ..shapes.cartesia import (
    CartesiaError,
    CartesiaMessage,
    CartesiaReply,
    CartesiaSpeech,
    CartesiaTimedSpeech,
)
from ..shapes.deepgram import (
    DeepgramAnswer,
    DeepgramControl,
    DeepgramMetadata,
    DeepgramNotice,
    DeepgramQuery,
    DeepgramSocketQuery,
    DeepgramSpeak,
    DeepgramSpeech,
)
from ..shapes.elevenlabs import (
    ElevenLabsAudio,
    ElevenLabsContextText,
    ElevenLabsNotice,
    ElevenLabsQuery,
    ElevenLabsSocketQuery,
    ElevenLabsSpeech,
    ElevenLabsText,
    ElevenLabsTimedAudio,
)
from ..shapes.events import EVENTS

_CHECK_SECONDS = 2.0


def _socket(
    path: str, rules: RouteRules, dialect: Callable[[Query], SocketDialect], about: About
) -> BaseRoute:
    async def endpoint(socket: WebSocket) -> None:
        spoken = dialect(_parameters(socket))
        if isinstance(spoken, deepgram.Deepgram) and _may_be_pipecat(socket):
            # A cloned voice may take longer to prepare than a client waits for its handshake.
            with anyio.move_on_after(_CHECK_SECONDS):
                await resolve(socket.app.state.front_end, spoken.request(), socket.state.team)
        await serve_websocket(socket, spoken)

    return about.on(rules.on(WebSocketRoute(path, endpoint)))


def _post(
    path: str, rules: RouteRules, parse: Callable[[Fields, Query], Call], about: About
) -> BaseRoute:
    async def endpoint(request: Request) -> ASGIApp:
        assert about.body
        about.body.read(fields := read_object(await request.body()))
        call = parse(fields, _parameters(request))
        state = request.app.state
        return SpeechResponse(call, state.front_end, state.config.limits.idle_seconds)

    return about.on(rules.on(Route(path, endpoint, methods=["POST"])))


def _may_be_pipecat(socket: WebSocket) -> bool:
    """On ``/v1/speak`` it shows why a handshake was refused, and ignores an ``Error`` message.

    Browsers, LiveKit and Deepgram's SDK do the opposite.
    """
    headers = socket.headers
    is_bare = "websockets/" in headers.get("user-agent", "") and "x-fern-language" not in headers
    return is_bare and headers.get("authorization", "").startswith("Token ")


def _parameters(connection: HTTPConnection) -> Query:
    return {**connection.query_params, **connection.path_params}


_CARTESIA = RouteRules(error_shape=cartesia.error_shape, for_tokens=True)
_DEEPGRAM = RouteRules(error_shape=deepgram.error_shape, error_header="dg-error", for_tokens=True)
_ELEVENLABS = RouteRules(error_shape=elevenlabs_error_shape, for_tokens=True)
_ELEVENLABS_LATE_KEY = replace(_ELEVENLABS, key_in_message=socket_error_shape)
# A voice named after a model on the hub has a slash in it. The longer paths must come first.
_VOICE = "/v1/text-to-speech/{voice:path}"
_SPEAK, _SPEAK_AS_IT_COMES = "Speak a text", "Speak text as it arrives"
_DEEPGRAM_POST = About(
    _SPEAK, tag="Deepgram", query=DeepgramQuery, body=DeepgramSpeech, media=[AUDIO]
)
_ELEVENLABS_SOCKET = About(
    _SPEAK_AS_IT_COMES,
    tag="ElevenLabs",
    query=ElevenLabsSocketQuery,
    sends=[ElevenLabsAudio, ElevenLabsNotice],
)


def _elevenlabs(suffix: str, parse: Callable[[Fields, Query], Call], about: About) -> BaseRoute:
    about = replace(about, tag="ElevenLabs", query=ElevenLabsQuery, body=ElevenLabsSpeech)
    return _post(_VOICE + suffix, _ELEVENLABS, parse, about)


ROUTES: list[BaseRoute] = [
    _socket(
        "/v1/stream",
        RouteRules(refuse_in_band=True, for_tokens=True),
        Native,
        About(
            _SPEAK_AS_IT_COMES,
            details="Send any number of `text` messages and then `end`. Audio comes in binary "
            "frames, and `done` follows it. The query holds the options.",
            receives=[stream.Text, stream.Flush, stream.End, stream.Cancel, stream.Configure],
            sends=[*EVENTS, bytes],
            options_in=stream.Configure,
        ),
    ),
    _socket(
        "/tts/websocket",
        _CARTESIA,
        lambda _: cartesia.Cartesia(),
        About(
            _SPEAK_AS_IT_COMES,
            tag="Cartesia",
            receives=[CartesiaMessage],
            sends=[CartesiaReply, CartesiaError],
        ),
    ),
    _post(
        "/tts/bytes",
        _CARTESIA,
        cartesia.parse_bytes,
        About(
            _SPEAK, tag="Cartesia", body=CartesiaSpeech, media=[AUDIO, "application/octet-stream"]
        ),
    ),
    _post(
        "/tts/sse",
        _CARTESIA,
        cartesia.parse_sse,
        About(
            "Speak a text, as server-sent events",
            details="Each event is a message as `/tts/websocket` sends it.",
            tag="Cartesia",
            body=CartesiaTimedSpeech,
            media=[EVENT_STREAM],
        ),
    ),
    _socket(
        "/v1/speak",
        _DEEPGRAM,
        deepgram.Deepgram,
        About(
            _SPEAK_AS_IT_COMES,
            tag="Deepgram",
            query=DeepgramSocketQuery,
            receives=[DeepgramSpeak, DeepgramControl],
            sends=[DeepgramMetadata, DeepgramAnswer, DeepgramNotice, bytes],
        ),
    ),
    _socket(
        "/v2/speak",
        _DEEPGRAM,
        Flux,
        About(
            _SPEAK_AS_IT_COMES,
            tag="Deepgram",
            query=DeepgramSocketQuery,
            receives=[DeepgramSpeak, flux.FluxControl, flux.FluxInterrupt, flux.FluxConfigure],
            sends=[
                flux.FluxConnected,
                flux.FluxProgress,
                flux.FluxSpeechMetadata,
                flux.FluxInterrupted,
                flux.FluxConfigured,
                flux.FluxNotConfigured,
                flux.FluxSessionMetadata,
                DeepgramNotice,
                bytes,
            ],
        ),
    ),
    _post("/v1/speak", _DEEPGRAM, deepgram.parse_speak, _DEEPGRAM_POST),
    _post("/v2/speak", _DEEPGRAM, deepgram.parse_speak, _DEEPGRAM_POST),
    _socket(
        f"{_VOICE}/stream-input",
        _ELEVENLABS_LATE_KEY,
        StreamInput,
        replace(_ELEVENLABS_SOCKET, receives=[ElevenLabsText]),
    ),
    _socket(
        f"{_VOICE}/multi-stream-input",
        _ELEVENLABS_LATE_KEY,
        MultiStreamInput,
        replace(_ELEVENLABS_SOCKET, receives=[ElevenLabsContextText]),
    ),
    _elevenlabs(
        "/stream/with-timestamps",
        elevenlabs_http.parse_timed_lines,
        About(
            "Stream a text's speech with its times",
            details="Each line of the reply is an `ElevenLabsTimedAudio`.",
            media=[JSON],
        ),
    ),
    _elevenlabs(
        "/with-timestamps",
        elevenlabs_http.parse_timed_object,
        About("Speak a text, with its times", reply=ElevenLabsTimedAudio),
    ),
    _elevenlabs(
        "/stream", elevenlabs_http.parse_audio, About("Stream a text's speech", media=[AUDIO])
    ),
    _elevenlabs("", elevenlabs_http.parse_file, About(_SPEAK, media=[AUDIO])),
]
