"""How an error looks on the wire: its status, its body and its close code."""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias

from starlette.responses import Response
from websockets.frames import CloseCode

from ..errors import (
    BadInputError,
    LegatoError,
    OverloadedError,
    TooLargeError,
    UnauthorizedError,
    UnknownVoiceError,
)

# Turns an error into one dialect's JSON object.
ErrorShape: TypeAlias = Callable[[LegatoError], Mapping[str, object]]


class ForbiddenError(LegatoError):
    """The request came from a web page that may not use this server, or with a mere token."""

    code = "forbidden"


class NotFoundError(BadInputError):
    """No route has that path."""

    code = "not_found"


class BadMethodError(BadInputError):
    """The route does not take that HTTP method."""

    code = "bad_method"

    def __init__(self, message: str, allowed: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.allowed = sorted(allowed)


class ConfigError(BadInputError):
    """The server's settings cannot be used. A reload that meets this changes nothing."""

    code = "bad_config"


_STATUSES: Mapping[type, int] = {
    BadInputError: 400,
    UnauthorizedError: 401,
    ForbiddenError: 403,
    NotFoundError: 404,
    UnknownVoiceError: 404,
    BadMethodError: 405,
    TooLargeError: 413,
    LegatoError: 500,
    OverloadedError: 503,
}


def status_of(error: LegatoError) -> int:
    """The HTTP status of the error's nearest listed class."""
    return next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES)


def close_code_of(error: LegatoError) -> int:
    """The code with which a websocket that this error ends is closed."""
    if isinstance(error, OverloadedError):
        return CloseCode.TRY_AGAIN_LATER
    if isinstance(error, TooLargeError):
        return CloseCode.MESSAGE_TOO_BIG
    return CloseCode.POLICY_VIOLATION if status_of(error) < 500 else CloseCode.INTERNAL_ERROR


def error_body(error: LegatoError) -> dict[str, object]:
    """Legato's own shape, the same in an HTTP body and in a ``/v1/stream`` message."""
    body: dict[str, object] = {"type": "error", "code": error.code, "message": str(error)}
    if isinstance(error, OverloadedError):
        body["retry_after"] = error.retry_after
    return body


def error_response(error: LegatoError, shape: ErrorShape = error_body) -> Response:
    """The whole HTTP answer to an error."""
    headers = {}
    if isinstance(error, OverloadedError):
        headers["retry-after"] = str(math.ceil(error.retry_after))
    if isinstance(error, UnauthorizedError):
        headers["www-authenticate"] = "Bearer"
    if isinstance(error, BadMethodError):
        headers["allow"] = ", ".join(error.allowed)
    # ASCII escapes, since a message may quote half a surrogate pair, which UTF-8 cannot hold.
    return Response(json.dumps(shape(error)), status_of(error), headers, "application/json")
