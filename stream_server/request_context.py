"""The request that a task is serving, whose id ties its log lines together."""

import re
import uuid
from collections.abc import Mapping
from contextvars import ContextVar
from typing import NamedTuple

_USABLE_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)


class RequestContext(NamedTuple):
    """An HTTP request, a websocket or a Wyoming connection."""

    id: str | None
    headers: Mapping[str, str]


_request: ContextVar[RequestContext] = ContextVar("request")


def begin_request(headers: Mapping[str, str]) -> str:
    """Give all that this task logs from now on an id: the caller's own, if it can be used."""
    offered = headers.get("x-request-id", "")
    request_id = offered if _USABLE_ID.fullmatch(offered) else uuid.uuid4().hex
    # Never reset: the task ends with the request, after the server has logged any abort.
    _request.set(RequestContext(request_id, headers))
    return request_id


def current_request() -> RequestContext:
    return _request.get(RequestContext(None, {}))
