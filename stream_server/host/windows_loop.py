"""An event loop for Windows, on which any number of processes can share a listening socket.

Of asyncio's own two, one fails beyond 512 sockets. The other ties a listener to the first process
that uses it, and closes it for good if a caller hangs up while being accepted.
"""

import asyncio
import select
import socket
import sys
import threading
import time
from contextlib import suppress
from typing import Any

assert sys.platform == "win32"

# How soon a thread notices that nobody waits for it any more.
_POLL_SECONDS = 0.1


class _Connection(socket.socket):
    def shutdown(self, how: int) -> None:
        """If a peer has reset it, asyncio would log an error and never close it."""
        with suppress(OSError):
            super().shutdown(how)


class _Proactor(asyncio.IocpProactor):
    def accept(self, listener: socket.socket) -> asyncio.Future[Any]:
        accepted = asyncio.get_running_loop().create_future()
        threading.Thread(target=_accept, args=(listener, accepted), daemon=True).start()
        return accepted


def _accept(listener: socket.socket, accepted: asyncio.Future[Any]) -> None:
    def hand_over(connection: socket.socket, address: object) -> None:
        if accepted.done():
            connection.close()
        else:
            accepted.set_result((connection, address))

    while not accepted.done() and listener.fileno() >= 0:
        try:
            select.select([listener], [], [], _POLL_SECONDS)
            plain, address = listener.accept()
        except BlockingIOError:  # Nobody called, or another worker was quicker.
            continue
        except (OSError, ValueError):  # The caller has gone, or sockets are short, or it is closed.
            time.sleep(_POLL_SECONDS)
            continue
        connection = _Connection(plain.family, plain.type, plain.proto, plain.detach())
        with suppress(RuntimeError):  # The loop has closed.
            accepted.get_loop().call_soon_threadsafe(hand_over, connection, address)
        return


def new_loop() -> asyncio.AbstractEventLoop:
    return asyncio.ProactorEventLoop(_Proactor())
