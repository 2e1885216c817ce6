"""Who may use the server: holders of the key, and pages from allowed origins."""

import hashlib
import hmac
import ipaddress
from collections.abc import Iterator
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from ...errors import UnauthorizedError
from ..config import ServerConfig
from ..failures import ForbiddenError


def check_access(connection: HTTPConnection, config: ServerConfig) -> None:
    """Raise unless this request may go on."""
    _check_origin(connection, config.allowed_origins)
    if config.api_key is not None:
        _check_key(connection, config.api_key)
    elif is_loopback(config.host):
        _check_host(connection.headers.get("host", ""), config.allowed_origins)


def is_loopback(host: str) -> bool:
    return ipaddress.ip_address(host).is_loopback if _is_address(host) else host == "localhost"


def _check_key(connection: HTTPConnection, key: str) -> None:
    # Digests are all one length, so the comparison does not give away the key's either.
    expected = hashlib.sha256(key.encode()).digest()
    offered = [hashlib.sha256(candidate).digest() for candidate in _offered_keys(connection)]
    if not any(hmac.compare_digest(digest, expected) for digest in offered):
        problem = "the API key is wrong" if offered else "this server needs an API key"
        raise UnauthorizedError(
            f'{problem}; send it as "Authorization: Bearer KEY" or, on a websocket, '
            "as the query parameter api_key"
        )


def _offered_keys(connection: HTTPConnection) -> Iterator[bytes]:
    """Every place where some dialect's client puts its key."""
    for name, value in connection.headers.raw:
        if name in (b"x-api-key", b"xi-api-key"):
            yield value
        elif name == b"authorization":
            scheme, _, credentials = value.partition(b" ")
            if scheme.lower() in (b"bearer", b"token"):
                yield credentials.strip()
    # Browsers cannot set headers on a websocket. Elsewhere a key has no need to be in a URL.
    if connection.scope["type"] == "websocket":
        for parameter in ("api_key", "access_token"):
            if parameter in connection.query_params:
                yield connection.query_params[parameter].encode()


def _check_origin(connection: HTTPConnection, allowed: tuple[str, ...]) -> None:
    """CORS only hides answers from a page, and does not cover websockets: refuse outright."""
    origin = connection.headers.get("origin")
    if origin is None or origin in allowed or "*" in allowed:
        return
    # The scheme is left out because a proxy in front may have ended TLS.
    if origin.partition("://")[2].lower() != connection.headers.get("host", "").lower():
        raise ForbiddenError(
            f"pages from {origin} may not use this server; start it with --allow-origin {origin}"
        )


def _check_host(host: str, allowed: tuple[str, ...]) -> None:
    """Stop DNS rebinding: a site that points its own name at 127.0.0.1 looks same-origin."""
    name = _host_name(f"//{host}")
    in_public_dns = "." in name and not name.endswith(".localhost") and not _is_address(name)
    if in_public_dns and "*" not in allowed and name not in map(_host_name, allowed):
        raise ForbiddenError(
            f"a loopback server without a key does not answer to the name {name}; "
            f"start it with --api-key, or with --allow-origin https://{host}"
        )


def _host_name(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        raise ForbiddenError("the Host header is not a host name or an address") from None


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
