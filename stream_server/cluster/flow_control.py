"""Flow control between Ray's proxy, which holds a caller's socket, and the replica that serves it.

Ray queues without limit in both directions. So each end sends receipts for what it has passed on,
as ASGI messages of a type of its own, and stops sending while too much has none.
"""

import asyncio
import logging
from functools import cache
from typing import Any

from starlette.middleware import Middleware
from starlette.status import WS_1006_ABNORMAL_CLOSURE
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.config import WS_PROTOCOLS

from ..host.listener import tune_socket
from ..host.websocket_protocol import WebSocketProtocol

log = logging.getLogger(__name__)

# Serve's controller hands its variables down to every proxy that it starts.
PROXY_VARIABLES = {"RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH": f"{__name__}.proxy_middleware"}

# About 5 s of speech at 24 kHz.
WINDOW_BYTES = 256 * 1024
# What a message costs beside its content, so that empty ones are bounded too.
_MESSAGE_BYTES = 256
_RECEIPT = "legato.receipt"
# A key of the scope, by which a replica knows that the proxy takes part.
_OFFERED = "legato.flow_control"
# A key of a replica's messages, by which the proxy tells them from those of other Serve apps.
_IDLE_SECONDS = "legato.idle_seconds"


def proxy_middleware() -> list[Middleware]:
    """Ray's proxy calls this as it starts, before it makes its server."""
    # Ray has no setting for uvicorn's websocket protocol, and leaves it at "auto".
    WS_PROTOCOLS["auto"] = f"{WebSocketProtocol.__module__}:{WebSocketProtocol.__name__}"
    return [Middleware(ProxyEnd)]


class _Window:
    """One end's account of what it has sent, and of what it owes a receipt for."""

    def __init__(self) -> None:
        self._in_flight = 0.0
        self._unreported = 0
        self._changed = asyncio.Event()

    async def wait_for_room(self) -> None:
        while self._in_flight >= WINDOW_BYTES:
            self._changed.clear()
            await self._changed.wait()

    def count_sent(self, message: Message) -> None:
        self._in_flight += _size(message)

    def take_receipt(self, size: float) -> None:
        self._in_flight -= size
        self._changed.set()

    def stop_limiting(self) -> None:
        self.take_receipt(float("inf"))

    def receipt_for(self, message: Message) -> Message | None:
        """One receipt covers half a window, so the other end seldom has to wait for it."""
        self._unreported += _size(message)
        if self._unreported < WINDOW_BYTES // 2:
            return None
        size, self._unreported = self._unreported, 0
        return {"type": _RECEIPT, "size": size}


class ProxyEnd:
    """The outermost ASGI middleware of Ray's proxy. It also drops a reader that has stalled."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # ASGI has no way to abort a connection, so this reaches for uvicorn's own object.
        connection: Any = send.__self__  # type: ignore[attr-defined]
        window, inbox = _Window(), asyncio.Queue[Message]()
        is_ours = False

        async def listen() -> None:
            while True:
                # An HTTP body needs no window, since the replica reads it at once or refuses it.
                if is_ours and scope["type"] == "websocket":
                    await window.wait_for_room()
                inbox.put_nowait(message := await receive())
                window.count_sent(message)
                if _is_disconnect(message):
                    return

        async def deliver(message: Message) -> None:
            if message["type"] == _RECEIPT:
                window.take_receipt(message["size"])
            elif _IDLE_SECONDS in message:
                await send_or_drop(message, message[_IDLE_SECONDS])
            else:
                await send(message)

        async def send_or_drop(message: Message, idle_seconds: float) -> None:
            nonlocal is_ours
            if not is_ours:
                is_ours = True
                _adopt(connection, idle_seconds)
            timer = asyncio.get_running_loop().call_later(idle_seconds, connection.transport.abort)
            try:
                await send(message)
            except OSError:
                # Ray would log a hang-up as a fault. The replica learns of it by listening.
                window.stop_limiting()
            finally:
                timer.cancel()
            if receipt := window.receipt_for(message):
                inbox.put_nowait(receipt)

        listening = asyncio.create_task(listen())
        try:
            await self._app({**scope, _OFFERED: True}, inbox.get, deliver)
        finally:
            listening.cancel()
            inbox.put_nowait(_disconnect(scope))  # Ray may still be listening for the replica.


class ReplicaEnd:
    """ASGI middleware whose ``send`` waits for a slow reader, as uvicorn's does."""

    def __init__(self, app: ASGIApp, idle_seconds: float) -> None:
        self._app = app
        self._idle_seconds = idle_seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not scope.get(_OFFERED):
            if scope["type"] != "lifespan":
                _warn_of_an_older_proxy()
            await self._app(scope, receive, send)
            return
        window, inbox = _Window(), asyncio.Queue[Message]()

        async def listen() -> None:
            try:
                while not _is_disconnect(message := await receive()):
                    if message["type"] == _RECEIPT:
                        window.take_receipt(message["size"])
                    else:
                        inbox.put_nowait(message)
            finally:
                window.stop_limiting()
                inbox.put_nowait(_disconnect(scope))

        async def take() -> Message:
            if _is_disconnect(message := await inbox.get()):
                inbox.put_nowait(message)  # Every later call gets it too.
            elif scope["type"] == "websocket" and (receipt := window.receipt_for(message)):
                await send(receipt)
            return message

        async def send_when_there_is_room(message: Message) -> None:
            await window.wait_for_room()
            window.count_sent(message)
            await send({**message, _IDLE_SECONDS: self._idle_seconds})

        listening = asyncio.create_task(listen())
        try:
            await self._app(scope, take, send_when_there_is_room)
        finally:
            listening.cancel()


def _adopt(connection: Any, idle_seconds: float) -> None:
    """Treat the caller's socket as ``legato serve`` would."""
    if not connection.transport.is_closing():
        tune_socket(connection.transport.get_extra_info("socket"), idle_seconds)
    # A pong waits behind all the audio that a client playing in real time has yet to read.
    connection.ping_timeout = None


@cache
def _warn_of_an_older_proxy() -> None:
    log.warning(
        "Ray Serve was started by something else, so its proxy holds unread audio without limit; "
        "run `serve shutdown`, and let `legato cluster` start it"
    )


def _size(message: Message) -> int:
    content = message.get("body") or message.get("bytes") or message.get("text") or ""
    return _MESSAGE_BYTES + len(content)


def _is_disconnect(message: Message) -> bool:
    return message["type"] in ("http.disconnect", "websocket.disconnect")


def _disconnect(scope: Scope) -> Message:
    return {"type": f"{scope['type']}.disconnect", "code": WS_1006_ABNORMAL_CLOSURE}
