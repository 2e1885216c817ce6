"""The JSON Schemas that both documents are made of."""

import re
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import Any, NamedTuple, TypeAlias

from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode
from pydantic_core import core_schema

from ...models.description import ModelOptions
from ...session.frontend.settings import SessionOptions
from ..shapes.base import OPTION

Json: TypeAlias = dict[str, Any]

_REFERENCE = "#/components/schemas/{model}"
_PATH_PARAMETERS = {"voice": "A voice's id.", "model": "A loaded model's name."}


class Offer(NamedTuple):
    """All that the documents say of one server and not of another."""

    models: tuple[tuple[str, type[ModelOptions]], ...]
    decoder: str
    # One that needs no cloning, for examples.
    voice: str | None
    needs_key: bool


class _Plain(GenerateJsonSchema):
    """Leaves out titles, and the null of a request's field, which a query cannot hold."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def nullable_schema(self, schema: core_schema.NullableSchema) -> Json:
        if self.mode == "validation":
            return self.generate_inner(schema["schema"])
        return super().nullable_schema(schema)

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> Json:
        if schema.get("default") is None:
            return self.generate_inner(schema["schema"])
        return super().default_schema(schema)


class Schemas:
    """Gathers a document's named schemas, which begin with those of the options."""

    def __init__(self, offer: Offer) -> None:
        self.named: dict[str, Json] = {}
        self._offer = offer
        session = self._options(SessionOptions, "The options that every model takes.")
        session["properties"]["decoder"]["default"] = offer.decoder
        session["properties"]["model"]["enum"] = [name for name, _ in offer.models]
        self.named["SessionOptions"] = session
        self._common = session["properties"] | self._options(ModelOptions, "")["properties"]
        self._tables = [session["properties"]]
        for name, options in offer.models:
            own = self._options(options, f"The options of the model {name}.")
            key = f"Options.{re.sub(r'[^A-Za-z0-9._-]', '_', name)}"
            while key in self.named:
                key += "_"
            self.named[key] = own | {"title": f"Options of {name}", "x-model": name}
            self._tables.append(own["properties"])

    def every_option(self) -> dict[str, Json]:
        """Where models differ over an option, it may be as any of them has it."""
        found: dict[str, list[Json]] = {}
        for table in self._tables:
            for name, schema in table.items():
                if schema not in found.setdefault(name, []):
                    found[name].append(schema)
        return {
            name: kinds[0] if len(kinds) == 1 else {"anyOf": kinds} for name, kinds in found.items()
        }

    def of(self, shape: Any, mode: JsonSchemaMode = "validation", *, nulls: bool = False) -> Json:
        """A shape's whole schema. Those of the shapes within it become named.

        ``nulls`` is for JSON from clients, in which null stands for an absent field.
        """
        schema = TypeAdapter(shape).json_schema(
            ref_template=_REFERENCE, schema_generator=_Plain, mode=mode
        )
        within = schema.pop("$defs", {})
        for each in (schema, *within.values()):
            for name, field in each.get("properties", {}).items():
                field = self._as_option(field) if OPTION in field else field
                is_optional = nulls and name not in each.get("required", ())
                each["properties"][name] = or_null(field) if is_optional else field
        self.named |= within
        return schema

    def reference(self, schema: Json) -> Json:
        if "title" not in schema:  # a list or a union
            return schema
        self.named[schema["title"]] = schema
        return {"$ref": _REFERENCE.format(model=schema["title"])}

    def _as_option(self, field: Json) -> Json:
        return {**self._common[field.pop(OPTION)], **field}

    def _options(self, options: type[BaseModel], description: str) -> Json:
        # The query holds the session's options and the model's, so neither may forbid others.
        schema = self.of(options)
        schema.pop("additionalProperties", None)
        return schema | {"description": description}

    def path_parameters(self, names: Sequence[str]) -> Iterator[tuple[str, str, list[str]]]:
        """Each one's name, meaning and examples."""
        examples = {"voice": self._offer.voice, "model": self._offer.models[0][0]}
        for name in names:
            example = examples.get(name)
            yield name, _PATH_PARAMETERS.get(name, f"The {name}."), [example] if example else []


def or_null(field: Json) -> Json:
    notes: Json = {name: field[name] for name in ("description", "default") if name in field}
    rules = {name: value for name, value in field.items() if name not in notes}
    return {"anyOf": [rules, {"type": "null"}], **notes}


def info(description: str) -> Json:
    return {"title": "Legato", "version": version("legato"), "description": description}


def identifier(*parts: str) -> str:
    return "_".join(re.findall(r"[A-Za-z0-9]+", " ".join(parts)))
