"""The HTTP routes, as OpenAPI 3.1."""

from collections.abc import Iterator, Mapping, Sequence
from http import HTTPStatus

from starlette.routing import BaseRoute, Route

from ..about import JSON, About, about_of
from ..dialects import cartesia, deepgram, openai
from ..dialects.elevenlabs import options as elevenlabs
from ..dialects.gpt_sovits import fields as gpt_sovits
from ..failures import ErrorShape, error_body
from ..route_rules import RouteRules, rules_of
from ..shapes.base import Shape
from ..shapes.cartesia import CartesiaError
from ..shapes.deepgram import DeepgramError
from ..shapes.elevenlabs import ElevenLabsError
from ..shapes.gpt_sovits import SovitsError
from ..shapes.native import Error
from ..shapes.openai import OpenAiError
from .schemas import Json, Offer, Schemas, identifier, info

_ERRORS: Mapping[ErrorShape, type[Shape]] = {
    error_body: Error,
    cartesia.error_shape: CartesiaError,
    deepgram.error_shape: DeepgramError,
    elevenlabs.error_shape: ElevenLabsError,
    gpt_sovits.error_shape: SovitsError,
    openai.error_shape: OpenAiError,
}
_SECURITY = {
    "bearer": {"type": "http", "scheme": "bearer", "description": "A key or a token."},
    **{
        name: {"type": "apiKey", "in": "header", "name": name, "description": "A key or a token."}
        for name in ("x-api-key", "xi-api-key")
    },
}
_DESCRIPTION = (
    "The HTTP routes of a streaming speech server. Its websockets are in `asyncapi.json`. "
    "Each loaded model's options are the schema whose `x-model` is that model's name."
)


def describe(routes: Sequence[BaseRoute], offer: Offer) -> Json:
    schemas = Schemas(offer)
    paths: dict[str, Json] = {}
    for route in routes:
        if not (isinstance(route, Route) and (about := about_of(route))):
            continue
        # Some clients end a path with a slash, which makes no other operation of it.
        path = route.path_format.rstrip("/") or "/"
        for method in sorted((route.methods or set()) - {"HEAD"}):
            operation = _operation(route, method, about, schemas)
            if offer.needs_key and not rules_of(route).public:
                operation["security"] = [{name: []} for name in _SECURITY]
            paths.setdefault(path, {}).setdefault(method.lower(), operation)
    return {
        "openapi": "3.1.0",
        "info": info(_DESCRIPTION),
        "paths": paths,
        "components": {"schemas": schemas.named, "securitySchemes": _SECURITY},
    }


def _operation(route: Route, method: str, about: About, schemas: Schemas) -> Json:
    rules = rules_of(route)
    parameters = [
        {
            "name": name,
            "in": "path",
            "required": True,
            "description": meaning,
            "schema": {"type": "string", "minLength": 1, "examples": examples},
        }
        for name, meaning, examples in schemas.path_parameters(list(route.param_convertors))
    ]
    for shape in filter(None, (about.query, about.body if method == "GET" else None)):
        parameters += _query(schemas.of(shape))
    operation: Json = {
        "operationId": identifier(method.lower(), route.path_format),
        "summary": about.summary,
        "description": f"{about.details} {_access(rules)}".strip(),
        "tags": [about.tag],
        "parameters": parameters,
        "responses": _responses(about, rules, schemas),
    }
    if about.body and method != "GET":
        body = schemas.of(about.body, nulls=about.body_type == JSON)
        operation["requestBody"] = {
            "required": any(field.is_required() for field in about.body.model_fields.values()),
            "content": {about.body_type: {"schema": schemas.reference(body)}},
        }
    return operation


def _query(schema: Json) -> Iterator[Json]:
    for name, field in schema["properties"].items():
        held = {"schema": field}
        yield {
            "name": name,
            "in": "query",
            "required": name in schema.get("required", ()),
            "description": field["description"],
            **({"content": {JSON: held}} if field.get("type") == "object" else held),
        }


def _responses(about: About, rules: RouteRules, schemas: Schemas) -> Json:
    content: Json = {media: {} for media in about.media}
    if about.reply:
        content[JSON] = {"schema": schemas.reference(schemas.of(about.reply, "serialization"))}
    body = {"content": content} if content else {}
    refusal = schemas.of(_ERRORS[rules.error_shape], "serialization")
    error = {JSON: {"schema": schemas.reference(refusal)}}
    return {
        **{str(code): {"description": HTTPStatus(code).phrase, **body} for code in about.statuses},
        "4XX": {"description": "The request was refused. The body says why.", "content": error},
        "5XX": {"description": "The server is full (503), or it failed.", "content": error},
    }


def _access(rules: RouteRules) -> str:
    if rules.public:
        return "It needs no key."
    if rules.owners_only:
        return "On a server with keys, it needs the owner's."
    return f"On a server with keys, it needs a key{' or a token' if rules.for_tokens else ''}."
