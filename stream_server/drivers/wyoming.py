"""The Wyoming listener: plain TCP, with no authentication."""

import logging
import socket
from contextlib import suppress

import anyio
import anyio.to_thread
from anyio.abc import SocketAttribute, SocketListener, SocketStream

from ...errors import OverloadedError
from ...session.frontend.front_end import FrontEnd
from ..callers import caller_at
from ..config import ServerConfig
from ..dialects.base import Close, Frame
from ..dialects.wyoming import Wyoming
from ..request_context import begin_request
from ..tally import Tally
from .connection import PeerGoneError, converse
from .drain import Drain
from .errors import ErrorLog

log = logging.getLogger(__name__)

_GONE = (anyio.EndOfStream, anyio.BrokenResourceError, anyio.ClosedResourceError, OSError)
_READ_BYTES = 4096
_LINGER_SECONDS = 1.0
_RETRY_SECONDS = 1.0


async def serve_wyoming(
    front_end: FrontEnd, config: ServerConfig, tally: Tally, drain: Drain, sock: socket.socket
) -> None:
    """Listen on a bound socket until cancelled."""
    limits = config.limits

    async def serve(stream: SocketStream) -> None:
        begin_request({})
        transport = _Transport(stream, min(_READ_BYTES, limits.message_bytes))
        errors, raw = ErrorLog(tally), stream.extra(SocketAttribute.raw_socket)
        try:
            with tally.connection("wyoming", limits), drain.attending(front_end.stats, None, raw):
                voices = await anyio.to_thread.run_sync(front_end.voices)
                dialect = Wyoming(voices, limits.message_bytes)
                caller = caller_at(stream.extra(SocketAttribute.remote_address, ("", 0))[0])
                await converse(
                    transport, dialect, front_end, limits, errors.record, caller, drain.begun
                )
        except OverloadedError as error:
            errors.record(error)
            await _turn_away(transport, error)
        except Exception:
            log.exception("a Wyoming connection failed")
        finally:
            await transport.hang_up()

    sock.listen()
    async with (
        await SocketListener.from_socket(sock) as listener,
        anyio.create_task_group() as tasks,
    ):
        while True:
            try:
                tasks.start_soon(serve, await listener.accept())
            except OSError:  # Running out of file descriptors must not end the server.
                log.exception("a Wyoming connection could not be accepted")
                await anyio.sleep(_RETRY_SECONDS)


async def _turn_away(transport: "_Transport", error: OverloadedError) -> None:
    with suppress(PeerGoneError):
        for message in Wyoming([], 0).error(error):
            await (
                transport.close(message) if isinstance(message, Close) else transport.send(message)
            )


class _Transport:
    def __init__(self, stream: SocketStream, read_bytes: int) -> None:
        self._stream = stream
        self._read_bytes = read_bytes

    async def receive(self) -> Frame:
        try:
            return await self._stream.receive(self._read_bytes)
        except _GONE:
            raise PeerGoneError from None

    async def send(self, frame: Frame) -> None:
        try:
            await self._stream.send(frame if isinstance(frame, bytes) else frame.encode())
        except _GONE:
            raise PeerGoneError from None

    async def close(self, close: Close) -> None:
        with suppress(*_GONE):
            await self._stream.send_eof()

    async def hang_up(self) -> None:
        """Closing with input unread sends a reset, which can wipe out an error on its way."""
        try:
            with anyio.move_on_after(_LINGER_SECONDS), suppress(*_GONE):
                async for _ in self._stream:
                    pass
        finally:
            await anyio.aclose_forcefully(self._stream)
