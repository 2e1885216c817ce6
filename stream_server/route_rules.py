"""What a route tells the guard about itself. A route that says nothing is fully guarded."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from starlette.routing import BaseRoute, Match
from starlette.types import Scope

from .failures import ErrorShape, error_body

RouteT = TypeVar("RouteT", bound=BaseRoute)
_ATTRIBUTE = "legato_rules"


@dataclass(frozen=True, slots=True)
class RouteRules:
    """Use as ``RouteRules(error_shape=...).on(Route(...))``."""

    error_shape: ErrorShape = error_body
    # Refuse a websocket by accepting it, sending the error and closing: browsers cannot read
    # the answer to a failed handshake.
    refuse_in_band: bool = False
    # A websocket's key may come in its first message. It is then refused in band, in this shape.
    key_in_message: ErrorShape | None = None
    # A refusal gives its reason in this header too, for clients that read no body.
    error_header: str | None = None
    # Anyone may ask, with no key and from any origin.
    public: bool = False
    # A token opens it, as well as the key.
    for_tokens: bool = False
    # A team's key does not open it.
    owners_only: bool = False
    # Still answered when the connection limit is reached.
    vital: bool = False
    # The body is held to the upload limit in place of the body limit.
    upload: bool = False
    # So it is here, if the caller could clone: the body may hold a clip.
    inline_clip: bool = False
    # A GET does work, which another site could ask for by embedding the URL.
    get_acts: bool = False

    def on(self, route: RouteT) -> RouteT:
        setattr(route, _ATTRIBUTE, self)
        return route


def find_route(routes: Iterable[BaseRoute], scope: Scope) -> BaseRoute | None:
    """The route that Starlette's router will choose: a full match, else the first partial one."""
    partial = None
    for route in routes:
        match, _ = route.matches(scope)
        if match is Match.FULL:
            return route
        if match is Match.PARTIAL and partial is None:
            partial = route
    return partial


def rules_of(route: BaseRoute | None) -> RouteRules:
    return getattr(route, _ATTRIBUTE, RouteRules())
