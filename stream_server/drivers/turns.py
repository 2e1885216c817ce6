"""The turns of one connection: which are speaking, which wait, and what they may hold."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import anyio
from anyio.abc import TaskGroup

from ...errors import GenerationError, LegatoError, TooLargeError
from ...session.events import Audio, Flushed
from ...session.frontend.callers import Caller
from ...session.frontend.front_end import FrontEnd
from ...session.frontend.settings import Settings
from ...session.frontend.unspoken import JOINED_CHARS, MAX_TEXT
from ...session.frontend.utterance import Utterance
from ..dialects.base import End, Flush, IdleError, Say, SocketDialect, SpeechRequest, Turn
from .heartbeat import Heartbeat
from .outbox import Outbox
from .speaking import pieces, resolve

log = logging.getLogger(__name__)

# Clients built on `websockets` refuse more than 1 MiB, and base64 adds a third.
AUDIO_BYTES = 512 * 1024
# What a connection may queue behind the utterances being spoken.
MAX_TURNS = 1024
MAX_QUEUED_CHARS = 4_000_000
# A flush and a turn cost memory too.
_FLUSH_CHARS, _TURN_CHARS = 64, 256
_MAX_FLUSHES = 10_000


@dataclass(eq=False, slots=True)
class _TurnState:
    turn: Turn
    # What it costs with no text, and what the server's backlog was last told that it costs.
    own_chars: int
    charged: int = 0
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    utterance: Utterance | None = None
    # Text and flushes that came before the utterance could be opened, and their cost.
    queued: list[str | Flush] = field(default_factory=list)
    queued_chars: int = 0
    # The flushes whose audio is still to come.
    flushes: deque[Flush] = field(default_factory=deque)
    flush_timer: asyncio.TimerHandle | None = None
    ended: bool = False
    last_active: float = field(default_factory=time.perf_counter)

    @property
    def owed(self) -> bool:
        return self.ended or bool(self.flushes)

    @property
    def chars(self) -> int:
        if self.utterance is None:
            return self.own_chars + self.queued_chars
        return self.own_chars + MAX_TEXT - self.utterance.room + _FLUSH_CHARS * len(self.flushes)

    def stop_timer(self) -> None:
        if self.flush_timer is not None:
            self.flush_timer.cancel()


class Turns:
    """Only the first turn of each context has a task and a place in the engine."""

    def __init__(
        self,
        front_end: FrontEnd,
        caller: Caller,
        dialect: SocketDialect,
        outbox: Outbox,
        tasks: TaskGroup,
        max_contexts: int,
        check_key: Callable[[], None],
    ) -> None:
        self._front_end = front_end
        self._caller = caller
        self._check_key = check_key
        self._dialect = dialect
        self._outbox = outbox
        self._tasks = tasks
        self._max_contexts = max_contexts
        self._contexts: dict[str | None, dict[Turn, _TurnState]] = {}
        self._queued_chars = 0
        self._has_spoken = False
        self._retired_at = time.perf_counter()
        self._none_left: anyio.Event | None = None

    @property
    def owed(self) -> bool:
        """Whether the client is waiting for speech that needs nothing more from it."""
        return any(state.owed for state in self._heads())

    @property
    def idle_seconds(self) -> float:
        """For how long there has been no turn."""
        return 0.0 if self._contexts else time.perf_counter() - self._retired_at

    async def resolve(self, request: SpeechRequest) -> Settings:
        """Check a request as this connection's own. A connection may outlive its key."""
        self._check_key()
        return await resolve(self._front_end, request, self._caller.team)

    def feed(self, command: Say | Flush | End) -> None:
        turn = command.turn
        if turn.over or (not turn.begun and isinstance(command, Say) and not command.text):
            return
        try:
            state = self._contexts[turn.context][turn] if turn.begun else self._begin(turn)
            state.last_active = time.perf_counter()
            self._apply(state, command)
            self._charge(state)
        except TooLargeError as error:
            self._overflow(turn, error)

    def fail(self, turn: Turn, error: LegatoError) -> None:
        if not turn.over:
            self._retire(turn)
            self._outbox.put_error(error, turn.fail(error))

    def cancel(self, context: str | None) -> None:
        # Last first, so that no queued turn is started on the way.
        for turn in reversed(list(self._contexts.get(context, ()))):
            self._retire(turn)

    def cancel_all(self) -> None:
        for context in list(self._contexts):
            self.cancel(context)

    def expire(self, idle_seconds: float) -> None:
        """Free the places of turns that their client left open and forgot."""
        for state in self._heads():
            limit = min(idle_seconds, state.turn.patience_seconds)
            if not state.owed and time.perf_counter() - state.last_active >= limit:
                problem = f"no text came for {limit:g} s; end or cancel each utterance"
                self.fail(state.turn, IdleError(problem))

    def fail_all(self, error: LegatoError) -> bool:
        """Give each context the error, and say whether there were any."""
        heads = self._heads()
        self.cancel_all()
        for state in heads:
            self._outbox.put_error(error, state.turn.fail(error))
        return bool(heads)

    async def wait_until_over(self) -> None:
        if self._contexts:
            self._none_left = anyio.Event()
            await self._none_left.wait()

    def _heads(self) -> list[_TurnState]:
        return [next(iter(states.values())) for states in self._contexts.values()]

    def _begin(self, turn: Turn) -> _TurnState:
        if turn.context not in self._contexts and len(self._contexts) >= self._max_contexts:
            raise TooLargeError(
                f"a connection may have {self._max_contexts} contexts open; end or cancel one"
            )
        if sum(map(len, self._contexts.values())) >= MAX_TURNS:
            raise TooLargeError(
                f"a connection may queue {MAX_TURNS} utterances; wait for some to be spoken"
            )
        options = turn.request.options.values()
        state = _TurnState(turn, _TURN_CHARS + sum(len(str(value)) for value in options))
        self._check_room(state.chars)
        self._charge(state)
        states = self._contexts.setdefault(turn.context, {})
        states[turn] = state
        turn.begun = True
        if len(states) == 1:
            self._tasks.start_soon(self._run, state)
        return state

    def _apply(self, state: _TurnState, command: Say | Flush | End) -> None:
        match command:
            case Say(turn, text, flush_after) if text:
                self._check_room(len(text))
                self._pass_on(state, text)
                turn.has_text = True
                state.stop_timer()
                if flush_after is not None:
                    loop = asyncio.get_running_loop()
                    state.flush_timer = loop.call_later(flush_after, self.feed, Flush(turn))
            case Flush():
                if len(state.flushes) >= _MAX_FLUSHES:
                    raise TooLargeError(f"{_MAX_FLUSHES} flushes are waiting; read the audio first")
                self._check_room(_FLUSH_CHARS)
                self._pass_on(state, command)
                state.stop_timer()
                state.flushes.append(command)
            case End():
                state.stop_timer()
                state.ended = True
                if state.utterance is not None:
                    state.utterance.end()

    def _check_room(self, chars: int) -> None:
        if not self._front_end.backlog.has_room(self._caller, chars):
            raise TooLargeError("too much text is waiting on the server; send more as it is spoken")

    def _charge(self, state: _TurnState) -> None:
        chars = 0 if state.turn.over else state.chars
        self._front_end.backlog.add(self._caller, chars - state.charged)
        state.charged = chars

    def _pass_on(self, state: _TurnState, item: str | Flush) -> None:
        if state.utterance is None:
            self._queue(state, item)
        elif isinstance(item, str):
            state.utterance.push(item)
        else:
            state.utterance.flush()

    def _queue(self, state: _TurnState, item: str | Flush) -> None:
        cost = len(item) if isinstance(item, str) else _FLUSH_CHARS
        if self._queued_chars + cost > MAX_QUEUED_CHARS:
            raise TooLargeError("too much text is queued; wait for some to be spoken")
        state.queued_chars += cost
        self._queued_chars += cost
        match state.queued[-1:], item:
            case [str(last)], str(text) if len(last) + len(text) <= JOINED_CHARS:
                state.queued[-1] = last + text
            case _:
                state.queued.append(item)

    def _dequeue(self, state: _TurnState) -> list[str | Flush]:
        self._queued_chars -= state.queued_chars
        items, state.queued, state.queued_chars = state.queued, [], 0
        return items

    def _overflow(self, turn: Turn, error: TooLargeError) -> None:
        if turn.survives_overflow:
            # With no place in the queue, the whole turn is what gets dropped.
            turn.over = not turn.begun
            self._outbox.put_error(error, self._dialect.error(error))
        else:
            self.fail(turn, error)

    def _retire(self, turn: Turn) -> None:
        was_over, turn.over = turn.over, True
        if was_over or not turn.begun:
            return
        states = self._contexts[turn.context]
        was_first = next(iter(states)) is turn
        state = states.pop(turn)
        self._dequeue(state)
        self._charge(state)
        self._retired_at = time.perf_counter()
        state.stop_timer()
        state.scope.cancel()
        if state.utterance is not None:
            state.utterance.cancel()
        if not states:
            del self._contexts[turn.context]
        elif was_first:
            self._tasks.start_soon(self._run, next(iter(states.values())))
        if not self._contexts and self._none_left is not None:
            self._none_left.set()

    async def _run(self, state: _TurnState) -> None:
        heartbeat = Heartbeat(partial(self._beat, state))
        with state.scope:
            try:
                await self._speak(state, heartbeat)
            except LegatoError as error:
                self.fail(state.turn, error)
            except Exception:
                log.exception("an utterance failed")
                self.fail(state.turn, GenerationError("the server failed; its log has the cause"))
            finally:
                heartbeat.stop()
                self._retire(state.turn)

    def _beat(self, state: _TurnState) -> bool:
        """Only while the wait is the server's: Pipecat ends some turns by their silence alone."""
        is_owed = state.utterance is None or state.utterance.place.is_owed_audio
        if state.turn.over or self._outbox or not is_owed:
            return False
        self._outbox.put(state.turn.heartbeat())
        return True

    async def _speak(self, state: _TurnState, heartbeat: Heartbeat) -> None:
        # A cancel can land between a wake-up and this task's next step, hence each `turn.over`.
        turn = state.turn
        settings = await self.resolve(turn.request)
        if turn.over:
            return
        turn.format = settings.format
        state.utterance = await self._front_end.open(
            settings, self._caller, under_way=self._has_spoken
        )
        self._has_spoken = True
        if turn.over:
            state.utterance.cancel()
            return
        state.utterance.push(turn.lead_in)
        for item in self._dequeue(state):
            try:
                self._pass_on(state, item)
            except TooLargeError as error:
                self._overflow(turn, error)
        if state.ended:
            state.utterance.end()
        async for event in state.utterance:
            state.last_active = time.perf_counter()
            self._charge(state)
            if isinstance(event, Flushed) and not state.flushes.popleft().answered:
                continue
            for piece in pieces(turn, event, AUDIO_BYTES):
                await self._outbox.drained()
                if turn.over:
                    return
                self._outbox.put(turn.render(piece))
                if isinstance(piece, Audio):
                    heartbeat.postpone()
