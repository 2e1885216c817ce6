"""Finds out what is at a URL: which API it speaks, and what a saved run should say of it."""

from contextlib import aclosing, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

import httpx
from websockets.exceptions import InvalidStatus

from ...errors import LegatoError
from ..client import Client
from ..client.remote import Address, ConnectionFailedError
from .callers import OPENAI_MODEL, Api, Target, http_client
from .load import Load, SimulatedCaller
from .summary import Summary

_PATIENCE = 10.0


async def find_api(url: str) -> Api:
    """Legato greets a socket even if only to ask for a key, so none is sent to find it."""
    try:
        async with Client(url):
            return "legato"
    except LegatoError as error:
        # A proxy that wants a key refuses the handshake with 401. With no route, it is 403 or 404.
        if isinstance(refused := error.__cause__, InvalidStatus):
            return "legato" if refused.response.status_code == 401 else "openai"
        return "openai" if isinstance(error, ConnectionFailedError) else "legato"


async def identify(target: Target, load: Load) -> Summary:
    """What tells this run from another. It raises if the server cannot be reached."""
    address = Address.parse(target.url, target.api_key)
    async with aclosing(SimulatedCaller(target, load)) as line:
        voice = (await line.connect()).ready.voice
    async with http_client(address) as http:
        # Other servers that are built on FastAPI give their version here too.
        its_version = await _look_up(http, address.http("/openapi.json"), "info", "version")
        model = target.options.get("model", None if target.api == "legato" else OPENAI_MODEL)
        if model is None:
            model = await _look_up(http, address.http(f"/v1/voices/{quote(voice)}"), "model")
    return {
        "address": str(address),
        "api": target.api,
        "version": its_version,
        "model": model,
        "voice": voice,
        "options": dict(target.options),
        "text": list(load.texts),
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "bench_version": version("legato"),
    }


async def _look_up(http: httpx.AsyncClient, url: str, *keys: str) -> str | None:
    """A string in a JSON reply, from a server that need not have one."""
    with suppress(httpx.HTTPError, ValueError, LookupError, TypeError):
        found: Any = (await http.get(url, timeout=_PATIENCE)).raise_for_status().json()
        for key in keys:
            found = found[key]
        return found if isinstance(found, str) else None
    return None
