"""The websockets, as AsyncAPI 3.0. It speaks for the server, which receives what clients send."""

from collections.abc import Sequence

from starlette.routing import BaseRoute, WebSocketRoute

from ..about import JSON, About, about_of
from ..shapes.base import Shape
from .schemas import Json, Offer, Schemas, identifier, info, or_null

_SECURITY = {
    "bearer": {"type": "http", "scheme": "bearer", "description": "A key or a token."},
    "query": {
        "type": "httpApiKey",
        "in": "query",
        "name": "api_key",
        "description": "A key or a token, for clients that cannot set a header.",
    },
}
_AUDIO = {
    "summary": "Mono audio in a binary frame: whole samples, with no header.",
    "contentType": "application/octet-stream",
    "payload": {"type": "string", "format": "binary"},
}
_DESCRIPTION = (
    "The websockets of a streaming speech server. Its HTTP routes are in `openapi.json`. "
    "Ignore message types and fields that you do not know, since more may be added."
)


def describe(routes: Sequence[BaseRoute], offer: Offer) -> Json:
    schemas = Schemas(offer)
    channels: Json = {}
    operations: Json = {}
    for route in routes:
        if not (isinstance(route, WebSocketRoute) and (about := about_of(route))):
            continue
        name = identifier(route.path_format)
        channel = channels[name] = _channel(route, about, schemas)
        for action, messages in (
            ("receive", {s.__name__: _received(s, about, schemas) for s in about.receives}),
            ("send", dict(_sent(shape, schemas) for shape in about.sends)),
        ):
            channel["messages"] |= messages
            operations[f"{action}_{name}"] = {
                "action": action,
                "channel": {"$ref": f"#/channels/{name}"},
                "messages": [{"$ref": f"#/channels/{name}/messages/{key}"} for key in messages],
                **({"security": list(_SECURITY.values())} if offer.needs_key else {}),
            }
    return {
        "asyncapi": "3.0.0",
        "info": info(_DESCRIPTION),
        "defaultContentType": JSON,
        "channels": channels,
        "operations": operations,
        "components": {"schemas": schemas.named},
    }


def _channel(route: WebSocketRoute, about: About, schemas: Schemas) -> Json:
    query = schemas.of(about.query)["properties"] if about.query else {}
    if about.options_in:
        query |= schemas.every_option()
    parameters = {
        name: {"description": meaning, "examples": examples}
        for name, meaning, examples in schemas.path_parameters(list(route.param_convertors))
    }
    return {
        "address": route.path_format,
        "summary": about.summary,
        "tags": [{"name": about.tag}],
        **({"description": about.details} if about.details else {}),
        **({"parameters": parameters} if parameters else {}),
        "bindings": {"ws": {"method": "GET", "query": {"type": "object", "properties": query}}},
        "messages": {},
    }


def _received(shape: type[Shape], about: About, schemas: Schemas) -> Json:
    payload = schemas.of(shape, nulls=True)
    if shape is about.options_in:
        for name, option in schemas.every_option().items():
            payload["properties"][name] = or_null(option)
    return _message(payload)


def _sent(shape: type[Shape] | type[bytes], schemas: Schemas) -> tuple[str, Json]:
    if shape is bytes:
        return "Audio", _AUDIO
    return shape.__name__, _message(schemas.of(shape, "serialization"))


def _message(payload: Json) -> Json:
    return {"summary": payload["description"], "payload": payload}
