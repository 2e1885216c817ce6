"""uvicorn's websocket protocol, uncompressed, with bounds on frames that never reach the app."""

import asyncio

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import Frame

# A client that reads at playback speed may be an hour behind, and pings a few times a minute.
_MOST_UNREAD_PONGS = 4096


class WebSocketProtocol(WebSocketsSansIOProtocol):
    _unread_pongs = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        # Speech hardly compresses, and zlib would run on the event loop. Silence does, so far more
        # of it would fit in a stalled reader's buffers. uvicorn's setting cannot reach Ray's proxy.
        self.conn.available_extensions = None
        super().connection_made(transport)

    def handle_ping(self) -> None:
        """Drop a peer that keeps sending pings, and reads none of the answers."""
        self._unread_pongs += not self.writable.is_set()
        if self._unread_pongs > _MOST_UNREAD_PONGS:
            self.transport.abort()
        else:
            super().handle_ping()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._unread_pongs = 0

    def handle_cont(self, event: Frame) -> None:
        """Only a message's bytes are limited, so its fragments must take no memory each."""
        if len(self.frames) == 1:
            self.frames.append(bytearray())  # type: ignore[arg-type]
        self.frames[1] += event.data
        if event.fin:
            self.send_receive_event_to_app()
