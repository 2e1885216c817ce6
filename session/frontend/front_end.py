"""The one door to speech: every route, dialect and command goes through a ``FrontEnd``."""

import asyncio
import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from ...codecs.audio.formats import Container
from ...errors import GenerationError, OverloadedError
from ...models.description import Description
from ...models.seeds import draw_seed
from ..config import ServiceConfig
from ..faults import report
from ..lineup import Lineup
from ..link import Link
from ..messages import (
    Answer,
    Ask,
    Capacities,
    Decoded,
    Errand,
    Failed,
    Fault,
    Hangup,
    Message,
    Open,
    Reload,
    Withdraw,
)
from ..scheduling.tunables import LOAD_LIMIT
from ..voices.store import VoiceStore
from .account import Account
from .admission import Admission
from .backlog import Backlog
from .callers import Caller
from .catalog import Catalog, VoiceInfo
from .leases import Lease, Leases
from .quotas import Quotas
from .settings import Settings
from .stats import Stats
from .utterance import Shared, Utterance

_TEXT_THREADS, _AUDIO_THREADS = 4, 2
_SHUT_DOWN = "the server has shut down; try again when it is back"
_ENGINE_LOST = "the engine has stopped; try again once the server has restarted"

_Delivery = tuple[Utterance, Decoded | Fault]


class FrontEnd:
    """Speaks through the engine at the other end of ``link``. Any event loop may use it."""

    def __init__(
        self,
        lineup: Lineup,
        config: ServiceConfig,
        link: Link,
        stats: Stats | None = None,
    ) -> None:
        self.store = VoiceStore(config.voices_dir)
        # For callers who name none.
        self.decoder = config.decoder
        self.stats = stats or Stats()
        self.backlog = Backlog(self.stats)
        self.quotas = Quotas(self.stats.streams)
        # The engine went away by itself.
        self.engine_lost = False
        self._catalog_of = partial(Catalog, store=self.store, decoder=config.decoder, ask=self.ask)
        self._leases = Leases(link, self._catalog_of(lineup))
        self._admission = Admission(self.stats, config.max_streams)
        self._shared = Shared(
            link,
            self._admission,
            ThreadPoolExecutor(_TEXT_THREADS, "text"),
            ThreadPoolExecutor(_AUDIO_THREADS, "audio"),
            utterances={},
        )
        self._numbers = itertools.count()
        self._asked: dict[int, Future[Any]] = {}
        self._end: str | None = None
        link.listen(self._receive)

    @property
    def lineup(self) -> Lineup:
        """A reload replaces it, so keep neither it nor its parts."""
        return self._leases.catalog.lineup

    @property
    def models(self) -> Sequence[Description]:
        return self.lineup.models

    @property
    def aliases(self) -> Mapping[str, str]:
        return self.lineup.aliases

    @property
    def premade(self) -> frozenset[str]:
        return self.lineup.premade

    @property
    def can_clone(self) -> bool:
        return any(model.recipe for model in self.models)

    @property
    def healthy(self) -> bool:
        """Whether it can speak."""
        return not self.closed

    @property
    def closed(self) -> bool:
        """Whether the link has ended, from either side."""
        return self._end is not None

    @property
    def active(self) -> int:
        """The open utterances of this front end."""
        return len(self._admission)

    @property
    def utilization(self) -> float:
        return self._admission.utilization

    def capacity(self, model: Description) -> int | None:
        """How many listeners it could have if no other were in use, once that is measured."""
        share = self._admission.capacities[model.number].share
        return max(int(LOAD_LIMIT / share), 1) if share else None

    def store_of(self, team: str | None) -> VoiceStore:
        return self._leases.catalog.of_team(team).store

    def voices(self, team: str | None = None) -> list[VoiceInfo]:
        """The first is the default. This reads the voice folder if a model clones."""
        return self._leases.catalog.of_team(team).voices()

    def has_voice(self, name: str, team: str | None = None) -> bool:
        """Whether a voice or an alias has that name. It reads no file."""
        is_known = name in self.premade or name in self.aliases
        return is_known or (self.can_clone and self.store_of(team).has(name))

    async def resolve(
        self,
        options: Mapping[str, object],
        container: Container = "raw",
        bit_rate: int | None = None,
        team: str | None = None,
    ) -> Settings:
        """Check options, given as strings or as values, and find their voice."""
        with closing(Lease(self._leases, team)) as lease:
            lease.hold_all()  # One of them may have to encode a clip.
            return await lease.catalog.resolve(options, container, bit_rate)

    async def for_rehearsal(self, model: Description) -> Settings:
        """The model need not be on offer yet."""
        return await self._leases.catalog.of_models([model]).for_rehearsal(model)

    def switch(self, lineup: Lineup) -> None:
        """Offer this from now on. Utterances that are open go on as they began. Any thread may."""
        # A lineup from another process has copies of the models that stay.
        known = {model.number: model for model in self.models}
        models = tuple(known.get(model.number, model) for model in lineup.models)
        self._leases.offer(self._catalog_of(replace(lineup, models=models)))

    async def open(
        self,
        settings: Settings,
        caller: Caller | None = None,
        *,
        under_way: bool = False,
        record: bool = False,
    ) -> Utterance:
        """Start an utterance, after a brief wait if the server is full, or refuse it.

        ``under_way`` says that it goes on with a conversation, which puts it before new ones.
        """
        caller = caller or Caller.new()
        while not (lease := Lease(self._leases, caller.team)).hold(settings.model):
            settings = await self._renewed(settings, caller.team)
        model = settings.model
        opening = Open(
            next(self._numbers),
            model.number,
            settings.source,
            settings.options,
            draw_seed() if settings.options.seed is None else settings.options.seed,
            settings.decoder,
            (settings.chunk_frames or 0) * model.hop / model.sample_rate,
            record,
        )
        account = Account(self.stats, settings, caller.team)
        try:
            if team := lease.catalog.lineup.teams.get(caller.team or ""):
                await self.quotas.take(team)
                lease.also.callback(self.quotas.give_back, team)
            utterance = Utterance(opening, settings, caller, self._shared, lease, account)
            await self._admission.admit(utterance.place, settings.demand, under_way=under_way)
        except BaseException as error:
            lease.close()
            if isinstance(error, OverloadedError):
                account.close("refused", error.code)
            raise
        account.note_admitted()
        self._shared.utterances[opening.utterance] = utterance
        if self._end:  # since it was admitted, on another thread
            utterance.receive(Fault(GenerationError(self._end)))
        return utterance

    async def ask(self, errand: Errand | Reload) -> Any:
        """Have an errand run where the weights are. A cancel withdraws it."""
        number = next(self._numbers)
        answer = self._asked[number] = Future()
        try:
            if self._end:
                raise GenerationError(self._end)
            self._shared.link.send([Ask(number, errand)])
            outcome = await asyncio.wrap_future(answer)
        except asyncio.CancelledError:
            self._shared.link.send([Withdraw(number)])
            raise
        finally:
            del self._asked[number]
        if isinstance(outcome, Fault):
            raise report(outcome)
        return outcome

    def close(self) -> None:
        """Fail the open utterances and hang up on the engine."""
        if not self._end:
            self._fail_all(_SHUT_DOWN)
            self._shared.link.send([Hangup(planned=True)])

    async def _renewed(self, settings: Settings, team: str | None) -> Settings:
        """A connection outlives a reload, and goes on in the format that it has announced."""
        form = settings.format
        asked = {**settings.asked, "sample_rate": form.sample_rate}
        renewed = await self.resolve(asked, form.container, form.bit_rate, team)
        return replace(renewed, fixed_pause=settings.fixed_pause)

    def _receive(self, messages: Sequence[Message]) -> None:
        deliveries: list[_Delivery] = []
        for message in messages:
            match message:
                case Decoded(number) | Failed(number):
                    if utterance := self._shared.utterances.get(number):
                        news = message.fault if isinstance(message, Failed) else message
                        deliveries.append((utterance, news))
                case Capacities(capacities):
                    self._admission.capacities = capacities
                case Answer(number, outcome):
                    self._answer(number, outcome)
        _deliver(deliveries)
        if isinstance(hangup := messages[-1], Hangup) and not self._end:
            self.engine_lost = not hangup.planned
            self._fail_all(_SHUT_DOWN if hangup.planned else _ENGINE_LOST)

    def _answer(self, number: int, outcome: object) -> None:
        if answer := self._asked.get(number):
            with suppress(InvalidStateError):  # It has just been cancelled.
                answer.set_result(outcome)

    def _fail_all(self, reason: str) -> None:
        self._end = self._admission.closed = reason
        for utterance in list(self._shared.utterances.values()):
            with suppress(RuntimeError):  # A closed loop has no readers left.
                utterance.loop.call_soon_threadsafe(utterance.abort, Fault(GenerationError(reason)))
        for number in list(self._asked):
            self._answer(number, Fault(GenerationError(reason)))


def _deliver(deliveries: Sequence[_Delivery]) -> None:
    """Wake each event loop once, however many of its utterances have news."""
    by_loop: dict[asyncio.AbstractEventLoop, list[_Delivery]] = defaultdict(list)
    for delivery in deliveries:
        by_loop[delivery[0].loop].append(delivery)
    for loop, own in by_loop.items():
        with suppress(RuntimeError):  # A closed loop has no readers left.
            loop.call_soon_threadsafe(_hand_over, own)


def _hand_over(deliveries: Sequence[_Delivery]) -> None:
    for utterance, news in deliveries:
        utterance.receive(news)
