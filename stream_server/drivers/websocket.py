"""Runs a dialect over a websocket."""

from starlette.websockets import WebSocket, WebSocketDisconnect

from ..callers import caller_of
from ..dialects.base import Close, Frame, SocketDialect
from ..tokens import offered_scheme
from .connection import PeerGoneError, converse
from .errors import ErrorLog

# Servers raise RuntimeError for a message to a socket that they have already closed themselves.
_GONE = (WebSocketDisconnect, OSError, RuntimeError)


async def serve_websocket(socket: WebSocket, dialect: SocketDialect) -> None:
    state = socket.app.state
    errors = ErrorLog(state.tally)
    with state.drain.attending(state.front_end.stats, socket.state.team):
        # Even bad options are accepted and then explained: a browser cannot read a refusal.
        try:
            await socket.accept(offered_scheme(socket.scope))
        except _GONE:
            return
        await converse(
            _Transport(socket),
            dialect,
            state.front_end,
            state.config.limits,
            errors.record,
            caller_of(socket.scope),
            state.drain.begun,
            lambda: state.keys.check(socket.state.key),
        )
    socket.state.error = errors.last_code


class _Transport:
    def __init__(self, socket: WebSocket) -> None:
        self._socket = socket

    async def receive(self) -> Frame:
        message = await self._socket.receive()
        if message["type"] == "websocket.disconnect":
            raise PeerGoneError
        frame: Frame | None = message.get("text")
        return message["bytes"] if frame is None else frame

    async def send(self, frame: Frame) -> None:
        kind = "text" if isinstance(frame, str) else "bytes"
        try:
            await self._socket.send({"type": "websocket.send", kind: frame})
        except _GONE:
            raise PeerGoneError from None

    async def close(self, close: Close) -> None:
        try:
            await self._socket.close(close.code, close.reason)
        except _GONE:
            raise PeerGoneError from None
