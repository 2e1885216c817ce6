"""What a shape is made of, and how JSON is checked against one."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ...errors import BadMessageError

# Marks a field's schema until the document's writer puts that of the option in its place.
OPTION = "x-option"
_KINDS = {
    "missing": "is missing; it must be a string",
    "string_type": "must be a string",
    "bool_type": "must be true or false",
    "int_type": "must be a whole number",
    "list_type": "must be an array",
    "model_type": "must be an object",
}


class Shape(BaseModel):
    """A JSON object, a query or a form. Other fields are ignored, since SDKs send many.

    A field that is typed ``object`` is checked later, by code that can say more of what is wrong.
    """

    model_config = ConfigDict(strict=True, defer_build=True, protected_namespaces=())

    @classmethod
    def read(cls, fields: Mapping[str, object]) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            fault = error.errors()[0]
            name = ".".join(map(str, fault["loc"]))
            problem = _KINDS.get(fault["type"]) or fault["msg"].replace("Input should", "must", 1)
            raise BadMessageError(f'"{name}" {problem}') from None


def required(meaning: str, **schema: Any) -> Any:
    """``schema`` holds JSON Schema's keywords, for what the field's type does not say."""
    return Field(description=meaning, json_schema_extra=schema)


def optional(meaning: str, *, alias: str | None = None, **schema: Any) -> Any:
    return Field(None, alias=alias, description=meaning, json_schema_extra=schema)


def option(name: str, meaning: str | None = None, **schema: Any) -> Any:
    """A field that is passed on as an option of ``/v1/stream``, whose model checks it."""
    return Field(None, description=meaning, json_schema_extra={OPTION: name, **schema})


def voice_or_object(meaning: str, **properties: Any) -> Any:
    name = {"type": "string", "description": "The voice's id."}
    holder = {"type": "object", "required": ["id"], "properties": {"id": name, **properties}}
    return optional(meaning, anyOf=[name, holder])
