"""The listening socket. The connections that it accepts inherit its options."""

import logging
import socket
import ssl
import sys
from asyncio import WriteTransport
from contextlib import suppress
from typing import NamedTuple

from ...errors import LegatoError
from ..config import ServerConfig

log = logging.getLogger(__name__)

# Left to itself the kernel takes megabytes, minutes of speech, for a client that reads nothing,
# and a cancel queues behind them. This much still carries 48 kHz floats over a 200 ms round trip.
_SEND_BUFFER_BYTES = 64 * 1024
# More than a connection can have queued in this process.
_LAST_SEND_BUFFER_BYTES = 2 << 20


class ListenError(LegatoError):
    """The address or the certificate cannot be used."""


class Sockets(NamedTuple):
    """What a server takes callers on. All of its front ends share them."""

    http: socket.socket
    wyoming: socket.socket | None = None

    def listen(self, config: ServerConfig) -> str:
        """Start to let callers connect, and return the server's URL."""
        _listen(self.http)
        if self.wyoming:
            _listen(self.wyoming)
            port = self.wyoming.getsockname()[1]
            log.warning("Wyoming is on port %d; it has no key and no TLS", port)
        return url_of(config.host, self.http.getsockname()[1], tls=config.tls_cert is not None)


def bind(host: str, port: int) -> socket.socket:
    """Claim an address without listening, so callers are refused until the server is ready."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
    except (OSError, UnicodeError):
        raise ListenError(f"{host!r} is not an address or a known name; check --host") from None
    # IPv4 first, since a client that is given "localhost" may try nothing else.
    family, kind, protocol, _, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    sock = socket.socket(family, kind, protocol)
    if sys.platform != "win32":  # where this option would let two servers share the port
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    if family == socket.AF_INET6:  # So "::" takes IPv4 too, which is not Windows' default.
        sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
    try:
        sock.bind(address)
    except OSError as error:
        sock.close()
        raise _cannot_listen(host, port, error) from None
    return sock


def _listen(sock: socket.socket) -> None:
    try:
        sock.listen()
    except OSError as error:  # Another server that had bound the port was ready first.
        host, port, *_ = sock.getsockname()
        raise _cannot_listen(host, port, error) from None


def _cannot_listen(host: str, port: int, error: OSError) -> ListenError:
    reason = (error.strerror or str(error)).lower()
    return ListenError(f"cannot listen on {host}:{port}: {reason}; choose another port or host")


def open_listener(config: ServerConfig, port: int) -> socket.socket:
    sock = bind(config.host, port)
    tune_socket(sock, config.limits.idle_seconds)
    return sock


def tune_socket(sock: socket.socket, idle_seconds: float) -> None:
    """Set a socket up for audio that must leave at once and never pile up."""
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
    if sys.platform == "linux":
        # A peer that takes no data cannot be sent a close frame, so the kernel drops it.
        milliseconds = min(int(1000 * idle_seconds), 2**31 - 1)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, milliseconds)


def has_undelivered(transport: WriteTransport) -> bool:
    """Whether some bytes written to a connection have yet to reach the peer's machine."""
    # A closing transport is still flushing, and with TLS can no longer be asked how much.
    if transport.is_closing() or transport.get_write_buffer_size():
        return True
    sock = transport.get_extra_info("socket")
    if sys.platform == "linux" and sock is not None and sock.fileno() >= 0:
        import fcntl
        import termios

        return any(fcntl.ioctl(sock.fileno(), termios.TIOCOUTQ, bytes(4)))
    return False


def widen_send_buffer(sock: socket.socket) -> None:
    """Let the kernel take all that is left to send, as far as the system allows."""
    with suppress(OSError):  # It has closed.
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _LAST_SEND_BUFFER_BYTES)


def load_certificate(config: ServerConfig) -> ssl.SSLContext | None:
    if config.tls_cert is None:
        if config.tls_key is not None:
            raise ListenError("--tls-key needs --tls-cert")
        return None
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        # With no password given, OpenSSL would wait for one on the terminal.
        context.load_cert_chain(config.tls_cert, config.tls_key, password="")
    except OSError:
        raise ListenError(
            f"cannot use {config.tls_cert}: --tls-cert needs a PEM certificate, and --tls-key "
            "its private key, in PEM with no password"
        ) from None
    # A TLS 1.3 ticket can race the first write of websockets' threaded client, and hang it.
    context.num_tickets = 0
    return context


def url_of(host: str, port: int, *, tls: bool = False) -> str:
    """Where a browser on this machine finds the server."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"{'https' if tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
