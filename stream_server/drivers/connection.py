"""One long-lived connection, in any dialect: a reader, a writer, a watchdog and its turns."""

import asyncio
import itertools
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Protocol

import anyio
import anyio.lowlevel
from anyio.abc import TaskGroup
from websockets.frames import CloseCode

from ...errors import LegatoError, TooLargeError
from ...session.frontend.callers import Caller
from ...session.frontend.front_end import FrontEnd
from ..config import Limits
from ..dialects.base import (
    Cancel,
    Close,
    Command,
    Fail,
    Finish,
    Frame,
    IdleError,
    Propose,
    Reply,
    SocketDialect,
)
from .outbox import Outbox
from .turns import Turns

# A peer that leaves this many replies unread is not listened to until it catches up.
_UNREAD_REPLIES = 4096
# Buffered messages arrive without a pause, which would hold the event loop.
_MESSAGES_PER_YIELD = 16
_WATCH_SECONDS = 10.0
_FAREWELL_SECONDS = 2.0
# A turn that the client had ready comes at once after the one before, and would cross a close.
_LULL_SECONDS = 0.25


class PeerGoneError(Exception):
    """The other side closed the connection or vanished."""


class Transport(Protocol):
    """Each method raises ``PeerGoneError`` once there is nobody to talk to."""

    async def receive(self) -> Frame: ...

    async def send(self, frame: Frame) -> None: ...

    async def close(self, close: Close) -> None: ...


async def converse(
    transport: Transport,
    dialect: SocketDialect,
    front_end: FrontEnd,
    limits: Limits,
    on_error: Callable[[LegatoError], None] = lambda _: None,
    caller: Caller | None = None,
    draining: asyncio.Event | None = None,
    check_key: Callable[[], None] = lambda: None,
) -> None:
    """Serve a connection until either side ends it. No speech outlives this call."""
    async with anyio.create_task_group() as tasks:
        outbox = Outbox(on_error)
        caller = caller or Caller.new()
        turns = Turns(front_end, caller, dialect, outbox, tasks, limits.contexts, check_key)
        _Connection(transport, dialect, limits, outbox, turns, tasks).start(draining)


class _Connection:
    def __init__(
        self,
        transport: Transport,
        dialect: SocketDialect,
        limits: Limits,
        outbox: Outbox,
        turns: Turns,
        tasks: TaskGroup,
    ) -> None:
        self._transport = transport
        self._dialect = dialect
        self._limits = limits
        self._tasks = tasks
        self._outbox = outbox
        self._turns = turns
        self._last_received = time.perf_counter()
        self._finishing = False

    def start(self, draining: asyncio.Event | None) -> None:
        for loop in (self._read, self._write, self._watch):
            self._start(partial(self._hang_up_after, loop))
        if draining is not None:
            self._start(partial(self._close_between_turns, draining))

    def _start(self, work: Callable[[], Awaitable[None]]) -> None:
        """anyio leaves a task that ends as cancelled in a cycle, with all that its frames held.

        Collecting those of many short connections would stop every stream for a tenth of a second.
        """

        async def until_cancelled() -> None:
            with suppress(asyncio.CancelledError):
                await work()

        self._tasks.start_soon(until_cancelled)

    async def _hang_up_after(self, loop: Callable[[], Awaitable[None]]) -> None:
        try:
            await loop()
        except PeerGoneError:
            pass
        finally:
            self._turns.cancel_all()
            self._tasks.cancel_scope.cancel()

    async def _read(self) -> None:
        await self._greet()
        with suppress(PeerGoneError):
            await self._listen()
        self._turns.cancel_all()
        # A TCP peer that has only stopped sending, as `nc` does, still gets its replies.
        with anyio.move_on_after(_FAREWELL_SECONDS):
            await self._outbox.drained()

    async def _listen(self) -> None:
        for count in itertools.count(1):
            frame = await self._transport.receive()
            self._last_received = time.perf_counter()
            if not (self._finishing or self._outbox.closing):
                await self._handle(frame)
            if len(self._outbox) > _UNREAD_REPLIES:
                await self._outbox.drained()
            if count % _MESSAGES_PER_YIELD == 0:
                await anyio.lowlevel.checkpoint()

    async def _write(self) -> None:
        await self._transport.close(await self._outbox.deliver(self._transport.send))

    async def _watch(self) -> None:
        """Close a connection that is silent both ways, unless the wait is the server's."""
        limit = self._limits.idle_seconds
        while True:
            await anyio.sleep(min(limit / 10, _WATCH_SECONDS))
            silence = time.perf_counter() - max(self._last_received, self._outbox.last_sent)
            if silence >= limit and (self._outbox or not self._turns.owed):
                break
            self._turns.expire(limit)
        self._abort(IdleError(f"nothing was sent or read for {limit:g} s; connect again"))
        await anyio.sleep(_FAREWELL_SECONDS)

    async def _close_between_turns(self, draining: asyncio.Event) -> None:
        """A client that is cut off with nothing under way connects again, to another server."""
        await draining.wait()
        while self._turns.idle_seconds < _LULL_SECONDS or self._outbox or self._dialect.awaits_text:  # noqa: ASYNC110
            await anyio.sleep(_LULL_SECONDS / 5)
        self._outbox.put([Close(CloseCode.SERVICE_RESTART)])

    async def _greet(self) -> None:
        try:
            if (request := self._dialect.request()) is not None:
                settings = await self._turns.resolve(request)
                self._outbox.put(self._dialect.greet(settings.voice, settings.format))
        except LegatoError as error:
            self._abort(error)

    def _abort(self, error: LegatoError) -> None:
        if not self._turns.fail_all(error):
            self._outbox.put_error(error, self._dialect.error(error))
        self._outbox.put([Close.because(error)])

    async def _handle(self, frame: Frame) -> None:
        try:
            self._check_size(frame)
            commands = self._dialect.parse(frame)
        except LegatoError as error:
            await self._refuse(frame, error)
            return
        for command in commands:
            await self._obey(command)

    async def _refuse(self, frame: Frame, error: LegatoError) -> None:
        for command in self._dialect.refuse(frame, error):
            if isinstance(command, Reply):
                self._outbox.put_error(error, command.messages)
            else:
                await self._obey(command)

    def _check_size(self, frame: Frame) -> None:
        limit = self._limits.message_bytes
        if len(frame.encode(errors="replace") if isinstance(frame, str) else frame) > limit:
            raise TooLargeError(f"a message may hold {limit} bytes; send the text in pieces")

    async def _obey(self, command: Command) -> None:
        match command:
            case Reply(messages):
                self._outbox.put(messages)
            case Cancel(context):
                self._turns.cancel(context)
            case Fail(turn, error):
                self._turns.fail(turn, error)
            case Propose():
                await self._consider(command)
            case Finish():
                self._finishing = True
                self._start(self._finish)
            case _:
                self._turns.feed(command)

    async def _consider(self, proposal: Propose) -> None:
        try:
            settings = await self._turns.resolve(proposal.request)
        except LegatoError as error:
            self._outbox.put_error(error, self._dialect.error(error))
        else:
            self._outbox.put(proposal.adopt(settings.voice))

    async def _finish(self) -> None:
        await self._turns.wait_until_over()
        self._outbox.put([*self._dialect.farewell(), Close()])
