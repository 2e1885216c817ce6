"""The clients' twins, which run the models in this process."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import fields
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypeAlias

import anyio

from ...session.config import ServiceConfig
from ..client.blocking import BlockingConversation
from ..client.conversation import Conversation, StrPath
from ..client.exchange import Connection
from ..client.remote import Option, Ready
from ..threads import on_daemon_thread
from . import loopback
from .lending import Loan

Models: TypeAlias = StrPath | Sequence[StrPath] | None
Setting: TypeAlias = StrPath | Mapping[str, str]

# The decoder is a stream's to choose, so synthesizers that differ in it still share their models.
_NO_SETTINGS = {"models", "decoder", "teams", "dictionaries"}
_SETTINGS = {field.name for field in fields(ServiceConfig)} - _NO_SETTINGS
_PATHS = ("voices_dir", "pronunciations")


class AsyncSynthesizer(Conversation):
    """``Synthesizer`` for asyncio. Entering its ``async with`` block loads the models."""

    def __init__(self, model: Models = None, **options: Option | Setting) -> None:
        super().__init__()
        self._config, self._options = _sort_out(model, options)

    async def _connect(self) -> tuple[Connection, Ready]:
        # If the caller gives up on the wait, the loan is dropped and so closes itself.
        self._loan = await on_daemon_thread(lambda: Loan(self._config))
        try:
            return await loopback.connect(self._loan.front_end, self._options)
        except BaseException:
            await self._give_back()
            raise

    async def __aexit__(self, *error: object) -> None:
        try:
            await super().__aexit__(*error)
        finally:
            await self._give_back()

    async def _give_back(self) -> None:
        with anyio.CancelScope(shield=True):
            await on_daemon_thread(self._loan.close)


class Synthesizer(BlockingConversation):
    """Speaks in this process, with the methods and events of ``BlockingClient``.

    ``model`` is what ``--model`` takes, or a list of such. ``options`` are those of a stream, such
    as ``voice`` and ``speed``, and the model flags, such as ``device`` and ``dtype``. Making one
    loads the models, unless another that is open has them. ``close`` or a ``with`` block ends it.
    """

    def __init__(self, model: Models = None, **options: Option | Setting) -> None:
        super().__init__(AsyncSynthesizer(model, **options))
        # Loaded on the caller's thread, where Ctrl-C can stop a download.
        with closing(Loan(_sort_out(model, options)[0])):
            self._connect()


def _sort_out(model: Models, given: Mapping[str, Any]) -> tuple[ServiceConfig, dict[str, Option]]:
    """Part the service's settings from the stream's options."""
    models = [model] if isinstance(model, str | PathLike) else model or ()
    # A file of pronunciations is the service's list, and a mapping is the stream's own.
    own = (
        _SETTINGS - {"pronunciations"}
        if isinstance(given.get("pronunciations"), Mapping)
        else _SETTINGS
    )
    settings: dict[str, Any] = {
        name: Path(value).expanduser() if name in _PATHS else value
        for name, value in given.items()
        if name in own and value is not None
    }
    if isinstance(aliases := settings.get("aliases"), Mapping):
        settings["aliases"] = tuple(aliases.items())
    options = {name: value for name, value in given.items() if name not in own}
    return ServiceConfig(models=tuple(fspath(each) for each in models), **settings), options
