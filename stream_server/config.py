"""How a server faces the network. Each field is a flag of ``legato serve``."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ..session.config import ServiceConfig

MEBIBYTE = 1 << 20


@dataclass(frozen=True, slots=True)
class Limits:
    """What one server takes from its clients. The defaults lie well above real use."""

    # One websocket message or Wyoming event.
    message_bytes: int = MEBIBYTE
    # One HTTP request body, uploads aside.
    body_bytes: int = MEBIBYTE
    upload_bytes: int = 32 * MEBIBYTE
    # Contexts on one socket.
    contexts: int = 64
    # Open websockets and running requests together.
    connections: int = 2048
    # How long a connection may carry nothing either way. Pings do not count.
    idle_seconds: float = 3600.0

    @property
    def request_seconds(self) -> float:
        """The wait for a request's headers, and for each piece of its body."""
        # Longer than the 60 s for which balancers reuse a connection.
        return min(75, self.idle_seconds)


@dataclass(frozen=True, slots=True)
class ServerConfig:
    """Where a server listens and whom it lets in."""

    host: str = "127.0.0.1"
    port: int = 8000
    wyoming_port: int | None = None
    # Whether Wyoming's port is kept from the local network's service discovery.
    no_zeroconf: bool = False
    api_key: str | None = field(default=None, repr=False)
    # Origins of other web pages that may use the server, such as "https://example.com", or "*".
    allowed_origins: tuple[str, ...] = ()
    tls_cert: Path | None = None
    tls_key: Path | None = None
    # How long open streams may go on after SIGTERM.
    grace_seconds: float = 25.0
    limits: Limits = Limits()


class Setup(NamedTuple):
    """All that a server's flags, variables and file say."""

    service: ServiceConfig
    server: ServerConfig
    # The value of every flag, by its name in the file.
    flags: Mapping[str, Any]
