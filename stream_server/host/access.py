"""Who may use the server: holders of a key or of a token, and pages from allowed origins."""

import ipaddress
import re
from collections.abc import Awaitable, Callable, Iterator
from typing import NamedTuple

from starlette.requests import HTTPConnection

from ...errors import UnauthorizedError
from ...session.messages import RedeemTicket
from ..config import ServerConfig
from ..dialects.wire import Fields
from ..failures import ForbiddenError
from ..keys import NO_KEY, Keys
from ..route_rules import RouteRules
from ..tokens import Key, is_single_use, is_token, offered_scheme, team_of, tokens_of
from .rebinding import check_host, is_address


class Access(NamedTuple):
    key: Key = NO_KEY
    # A token of that key, if the request has nothing better.
    token: bytes | None = None


async def check_access(
    connection: HTTPConnection,
    config: ServerConfig,
    keys: Keys,
    rules: RouteRules,
    first_message: Callable[[], Awaitable[Fields]],
) -> Access:
    """Raise unless this request may go on. ``first_message`` accepts a websocket to read it."""
    origin = connection.headers.get("origin")
    if origin is None and rules.get_acts:
        origin = _embedding_origin(connection, config.allowed_origins)
    _check_origin(origin, connection, config.allowed_origins)
    if not keys:
        if origin not in config.allowed_origins:
            check_host(connection, config.allowed_origins)
        return Access()
    offered = list(_offered_keys(connection))
    if rules.key_in_message:
        offered += _elevenlabs_keys(connection.query_params, "single_use_token", "authorization")
        if not offered:
            message = await first_message()
            offered += _elevenlabs_keys(message, "xi_api_key", "xi-api-key", "authorization")
            keys = connection.app.state.keys or keys  # A reload may have come meanwhile.
    key = next(filter(None, map(keys.matching, offered)), None)
    access = Access(key) if key else await _live_token(offered, keys)
    if access.token and not rules.for_tokens:
        raise ForbiddenError("a token can only speak and list; use the API key for this")
    if access.key.team and rules.owners_only:
        raise ForbiddenError("a team's key cannot do this; use the server's own --api-key")
    if access.token and is_single_use(access.token):
        ticket = RedeemTicket(access.token, access.key.team)
        if not await connection.app.state.front_end.ask(ticket):
            raise UnauthorizedError(
                "the single-use token has been used, or is not this server's; get another"
            )
    return access


def is_loopback(host: str) -> bool:
    return ipaddress.ip_address(host).is_loopback if is_address(host) else host == "localhost"


async def _live_token(offered: list[bytes], keys: Keys) -> Access:
    lives: dict[Access, float] = {}
    for token in filter(is_token, offered):
        key = keys.held_by(team_of(token))
        if key and (left := (await tokens_of(key)).seconds_left(token)) is not None:
            lives[Access(key, token)] = left
    if lives and max(lives.values()) <= 0:
        raise UnauthorizedError("the token has expired; get another from POST /v1/tokens")
    if not lives:
        problem = "the API key is wrong" if offered else "this server needs an API key"
        raise UnauthorizedError(
            f'{problem}; send it as "Authorization: Bearer KEY" or, on a websocket, '
            "as the query parameter api_key"
        )
    return max(lives, key=lives.__getitem__)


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
        if offered_scheme(connection.scope):
            yield connection.scope["subprotocols"][1].encode()


def _elevenlabs_keys(fields: Fields, *names: str) -> Iterator[bytes]:
    for name in names:
        if isinstance(value := fields.get(name), str) and value:
            yield re.sub("(?i)^bearer +", "", value).encode(errors="replace")


def _embedding_origin(connection: HTTPConnection, allowed: tuple[str, ...]) -> str | None:
    """A browser sends no ``Origin`` with the GET of an ``<audio>``, an ``<img>`` or a link."""
    site = connection.headers.get("sec-fetch-site")
    if site in ("same-origin", "none"):  # The second is an address that the user typed.
        return None
    if referer := connection.headers.get("referer"):
        return "/".join(referer.split("/")[:3])
    if site and "*" not in allowed:
        raise ForbiddenError(
            "a page that hides its origin may not use this server; "
            "have it send its Referer, and start the server with --allow-origin"
        )
    return None


def _check_origin(origin: str | None, connection: HTTPConnection, allowed: tuple[str, ...]) -> None:
    """CORS only hides answers from a page, and does not cover websockets: refuse outright."""
    if origin is None or origin in allowed or "*" in allowed:
        return
    # The scheme is left out because a proxy in front may have ended TLS.
    if origin.partition("://")[2].lower() != connection.headers.get("host", "").lower():
        raise ForbiddenError(
            f"pages from {origin} may not use this server; start it with --allow-origin {origin}"
        )
