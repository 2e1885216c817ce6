"""The turns of one connection: which are speaking, which wait, and what they may hold."""

import logging
from dataclasses import dataclass, field

import anyio
from anyio.abc import TaskGroup

from ...errors import GenerationError, LegatoError, TooLargeError
from ...session.events import Flushed
from ...session.service import Service
from ...session.utterance import Utterance
from ..dialects.base import End, Flush, IdleError, Say, SocketDialect, Turn
from .outbox import Outbox
from .speaking import resolve, split

log = logging.getLogger(__name__)

# Clients built on `websockets` refuse more than 1 MiB, and base64 adds a third.
AUDIO_BYTES = 512 * 1024
# What a connection may queue behind the utterances being spoken.
MAX_TURNS = 1024
MAX_QUEUED_CHARS = 4_000_000
# A queued command costs memory even when its text is short.
_COMMAND_CHARS = 32
_MAX_FLUSHES = 10_000


@dataclass(eq=False, slots=True)
class _Job:
    turn: Turn
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    utterance: Utterance | None = None
    # Commands that came before the utterance could be opened, and their cost.
    queued: list[Say | Flush] = field(default_factory=list)
    queued_chars: int = 0
    flushes: int = 0  # not answered yet
    ended: bool = False
    last_active: float = field(default_factory=anyio.current_time)

    @property
    def owed(self) -> bool:
        return self.ended or self.flushes > 0


class Turns:
    """Only the first turn of each context has a task and a place in the engine."""

    def __init__(
        self,
        service: Service,
        dialect: SocketDialect,
        outbox: Outbox,
        tasks: TaskGroup,
        max_contexts: int,
    ) -> None:
        self._service = service
        self._dialect = dialect
        self._outbox = outbox
        self._tasks = tasks
        self._max_contexts = max_contexts
        self._contexts: dict[str | None, dict[Turn, _Job]] = {}
        self._queued_chars = 0
        self._none_left: anyio.Event | None = None

    @property
    def owed(self) -> bool:
        """Whether the client is waiting for speech that needs nothing more from it."""
        return any(job.owed for job in self._heads())

    def feed(self, command: Say | Flush | End) -> None:
        turn = command.turn
        if turn.over or (not turn.begun and command == Say(turn, "")):
            return
        try:
            job = self._contexts[turn.context][turn] if turn.begun else self._begin(turn)
            job.last_active = anyio.current_time()
            self._apply(job, command)
        except TooLargeError as error:
            self._overflow(turn, error)

    def fail(self, turn: Turn, error: LegatoError) -> None:
        if not turn.over:
            self._retire(turn)
            self._outbox.put(turn.fail(error))

    def cancel(self, context: str | None) -> None:
        # Last first, so that no queued turn is started on the way.
        for turn in reversed(list(self._contexts.get(context, ()))):
            self._retire(turn)

    def cancel_all(self) -> None:
        for context in list(self._contexts):
            self.cancel(context)

    def expire(self, idle_seconds: float) -> None:
        """Free the places of turns that their client left open and forgot."""
        for job in self._heads():
            limit = min(idle_seconds, job.turn.patience_seconds)
            if not job.owed and anyio.current_time() - job.last_active >= limit:
                problem = f"no text came for {limit:g} s; end or cancel each utterance"
                self.fail(job.turn, IdleError(problem))

    def fail_all(self, error: LegatoError) -> bool:
        """Give each context the error, and say whether there were any."""
        heads = self._heads()
        self.cancel_all()
        for job in heads:
            self._outbox.put(job.turn.fail(error))
        return bool(heads)

    async def wait_until_over(self) -> None:
        if self._contexts:
            self._none_left = anyio.Event()
            await self._none_left.wait()

    def _heads(self) -> list[_Job]:
        return [next(iter(jobs.values())) for jobs in self._contexts.values()]

    def _begin(self, turn: Turn) -> _Job:
        if turn.context not in self._contexts and len(self._contexts) >= self._max_contexts:
            raise TooLargeError(
                f"a connection may have {self._max_contexts} contexts open; end or cancel one"
            )
        if sum(map(len, self._contexts.values())) >= MAX_TURNS:
            raise TooLargeError(
                f"a connection may queue {MAX_TURNS} utterances; wait for some to be spoken"
            )
        jobs = self._contexts.setdefault(turn.context, {})
        jobs[turn] = job = _Job(turn)
        turn.begun = True
        if len(jobs) == 1:
            self._tasks.start_soon(self._run, job)
        return job

    def _apply(self, job: _Job, command: Say | Flush | End) -> None:
        if isinstance(command, End):
            job.ended = True
            if job.utterance is not None:
                job.utterance.end()
        elif job.utterance is None:
            self._queue(job, command)
        elif isinstance(command, Say):
            job.utterance.push(command.text)
        elif job.flushes < _MAX_FLUSHES:
            job.utterance.flush()
            job.flushes += 1
        else:
            raise TooLargeError(f"{_MAX_FLUSHES} flushes are waiting; read the audio first")

    def _queue(self, job: _Job, command: Say | Flush) -> None:
        cost = _COMMAND_CHARS + (len(command.text) if isinstance(command, Say) else 0)
        if self._queued_chars + cost > MAX_QUEUED_CHARS:
            raise TooLargeError("too much text is queued; wait for some to be spoken")
        job.queued.append(command)
        job.queued_chars += cost
        self._queued_chars += cost

    def _dequeue(self, job: _Job) -> list[Say | Flush]:
        self._queued_chars -= job.queued_chars
        commands, job.queued, job.queued_chars = job.queued, [], 0
        return commands

    def _overflow(self, turn: Turn, error: TooLargeError) -> None:
        if turn.survives_overflow:
            # With no place in the queue, the whole turn is what gets dropped.
            turn.over = not turn.begun
            self._outbox.put(self._dialect.error(error))
        else:
            self.fail(turn, error)

    def _retire(self, turn: Turn) -> None:
        was_over, turn.over = turn.over, True
        if was_over or not turn.begun:
            return
        jobs = self._contexts[turn.context]
        was_first = next(iter(jobs)) is turn
        job = jobs.pop(turn)
        self._dequeue(job)
        job.scope.cancel()
        if job.utterance is not None:
            job.utterance.cancel()
        if not jobs:
            del self._contexts[turn.context]
        elif was_first:
            self._tasks.start_soon(self._run, next(iter(jobs.values())))
        if not self._contexts and self._none_left is not None:
            self._none_left.set()

    async def _run(self, job: _Job) -> None:
        with job.scope:
            try:
                await self._speak(job)
            except LegatoError as error:
                self.fail(job.turn, error)
            except Exception:
                log.exception("an utterance failed")
                self.fail(job.turn, GenerationError("the server failed; its log has the cause"))
            finally:
                self._retire(job.turn)

    async def _speak(self, job: _Job) -> None:
        # A cancel can land between a wake-up and this task's next step, hence each `turn.over`.
        turn = job.turn
        settings = await resolve(self._service, turn.request)
        if turn.over:
            return
        turn.format = settings.format
        job.utterance = self._service.open(settings)
        for command in self._dequeue(job):
            self.feed(command)
        if job.ended:
            self.feed(End(turn))
        async for event in job.utterance:
            for piece in split(event, AUDIO_BYTES):
                await self._outbox.drained()
                if turn.over:
                    return
                self._outbox.put(turn.render(piece))
            job.flushes -= isinstance(event, Flushed)
            job.last_active = anyio.current_time()
