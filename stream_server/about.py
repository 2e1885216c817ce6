"""What a route says of itself in ``/openapi.json`` or ``/asyncapi.json``."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from starlette.routing import BaseRoute

from .route_rules import RouteT
from .shapes.base import Shape

_ATTRIBUTE = "legato_about"
AUDIO = "audio/*"
EVENT_STREAM = "text/event-stream"
JSON = "application/json"
FORM = "multipart/form-data"


@dataclass(frozen=True, slots=True)
class About:
    """Use as ``About("Lists the voices", reply=Voices).on(Route(...))``."""

    summary: str
    _: KW_ONLY
    details: str = ""
    # Whose API it is.
    tag: str = "Legato"
    query: type[Shape] | None = None
    # On a GET, its fields are in the query.
    body: type[Shape] | None = None
    body_type: str = JSON
    # The JSON that it answers with, as a type made of shapes, and its other media types.
    reply: object = None
    media: Sequence[str] = ()
    # Those that come with such a reply. Any other has the route's shape of error.
    statuses: Sequence[int] = (200,)
    # A websocket's messages. `bytes` stands for a binary frame of audio.
    receives: Sequence[type[Shape]] = ()
    sends: Sequence[type[Shape] | type[bytes]] = ()
    # The options of the session and of the loaded models are its query, and this message's fields.
    options_in: type[Shape] | None = None

    def on(self, route: RouteT) -> RouteT:
        setattr(route, _ATTRIBUTE, self)
        return route


def about_of(route: BaseRoute) -> About | None:
    return getattr(route, _ATTRIBUTE, None)
