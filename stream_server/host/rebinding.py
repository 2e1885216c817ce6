"""Stops DNS rebinding: a site that points its own name at this server looks same-origin.

Only a browser can be misled so, and only by a name that anyone could have registered.
"""

import ipaddress
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from ..failures import ForbiddenError

# Reserved for private use by RFC 6761, RFC 6762, RFC 8375 and ICANN.
_PRIVATE_SUFFIXES = (".localhost", ".local", ".home.arpa", ".internal")


def check_host(connection: HTTPConnection, allowed_origins: tuple[str, ...]) -> None:
    """Raise if a browser has come by a public name that the operator has not listed."""
    if "*" in allowed_origins or not _may_be_a_browser(connection) or _came_by_tls(connection):
        return
    host = connection.headers.get("host", "")
    name = _host_name(f"//{host}")
    if _is_public(name) and name not in map(_host_name, allowed_origins):
        raise ForbiddenError(
            f"a server without a key does not answer browsers at the name {name}; "
            f"start it with --api-key, or with --allow-origin http://{host}"
        )


def is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _may_be_a_browser(connection: HTTPConnection) -> bool:
    headers = connection.headers
    if "origin" in headers or "sec-fetch-site" in headers:
        return True
    if connection.scope.get("method") not in ("GET", "HEAD"):
        return False  # A browser always sends the origin with these, and with a websocket.
    # A page can withhold its Referer, and in Firefox replace User-Agent, but it cannot remove
    # Accept-Language. Node's fetch sends that too, with a header that no page can add.
    has_language = "accept-language" in headers and "sec-fetch-mode" not in headers
    is_mozilla = headers.get("user-agent", "").startswith("Mozilla/")
    return has_language or is_mozilla or "referer" in headers


def _came_by_tls(connection: HTTPConnection) -> bool:
    """Then the browser has checked the name against this server's certificate, or its proxy's."""
    headers = connection.headers
    is_secure = connection.scope["scheme"] in ("https", "wss")
    if not (is_secure or headers.get("x-forwarded-proto") == "https"):
        return False
    # A page could forge the proxy's header, but neither of these on plain HTTP.
    return headers.get("origin", "").startswith("https://") or "sec-fetch-site" in headers


def _is_public(name: str) -> bool:
    return "." in name and not name.endswith(_PRIVATE_SUFFIXES) and not is_address(name)


def _host_name(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        raise ForbiddenError("the Host header is not a host name or an address") from None
