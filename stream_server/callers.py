"""Who is calling, and whom a connection counts for when callers compete."""

import ipaddress

from starlette.datastructures import Headers
from starlette.types import Scope

from ..session.frontend.callers import Caller


def caller_of(scope: Scope) -> Caller:
    """A token is one party wherever it is used. A key is shared, so its holders go by address."""
    team = scope["state"]["team"]
    if token := scope["state"].get("token"):
        return Caller.new(token, team)
    return caller_at(scope["client"][0] if scope.get("client") else "", team)


def is_elevenlabs_client(headers: Headers) -> bool:
    """For the paths that ElevenLabs shares with another API."""
    return "xi-api-key" in headers or "elevenlabs" in headers.get("user-agent", "").lower()


def caller_at(host: str, team: str | None = None) -> Caller:
    try:
        address = ipaddress.IPv6Address(host)
    except ValueError:
        return Caller.new(host.encode(), team)
    if v4 := address.ipv4_mapped:
        return caller_at(str(v4), team)
    # One subscriber has a whole /64 to choose addresses from.
    return Caller.new(address.packed[:8], team)
