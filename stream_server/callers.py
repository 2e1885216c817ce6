"""Whom a connection counts for, when callers compete."""

import ipaddress

from starlette.types import Scope

from ..session.frontend.callers import Caller


def caller_of(scope: Scope) -> Caller:
    """A token is one party wherever it is used. The key is shared, so its holders go by address."""
    if token := scope["state"].get("token"):
        return Caller.new(token)
    return caller_at(scope["client"][0] if scope.get("client") else "")


def caller_at(host: str) -> Caller:
    try:
        address = ipaddress.IPv6Address(host)
    except ValueError:
        return Caller.new(host.encode())
    # One subscriber has a whole /64 to choose addresses from.
    return caller_at(str(v4)) if (v4 := address.ipv4_mapped) else Caller.new(address.packed[:8])
