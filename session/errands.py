"""Runs the work of the engine's process that is no speech, beside the engine and off its thread."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, get_args

from ..errors import BadInputError, OverloadedError
from ..models.base import Model
from .diagnostics.decodes import decode_three_ways
from .faults import fault_of
from .link import Link
from .messages import (
    AddVoice,
    Answer,
    Ask,
    DecodeThreeWays,
    EncodeVoice,
    Errand,
    Fault,
    Hangup,
    IssueTicket,
    Message,
    PrepareVoice,
    RedeemTicket,
    Reload,
    Withdraw,
)
from .tickets import Tickets
from .voices.store import VoiceStore


class Errands:
    """Each kind has one thread, so none takes many cores and none waits for another kind."""

    def __init__(self, models: Mapping[int, Model[Any, Any]], store: VoiceStore) -> None:
        # A server sets this. It never blocks, and its future gives a report or a ``Fault``.
        self.reload: Callable[[], Future[Any]] | None = None
        # A cluster replaces this, so that its replicas have the same tickets.
        self.tickets: Callable[[IssueTicket | RedeemTicket], bool] = Tickets().handle
        self._models = models
        self._store = store
        self._threads = {kind: ThreadPoolExecutor(1, "errand") for kind in get_args(Errand)}
        self._withdrawn: dict[tuple[Link, int], threading.Event] = {}

    def receive(self, link: Link, messages: Sequence[Message]) -> None:
        """Take the messages about errands, and leave the rest."""
        for message in messages:
            match message:
                case Ask(number, errand):
                    if isinstance(errand, Reload):
                        self._reload(link, number)
                    else:
                        self._withdrawn[link, number] = threading.Event()
                        self._threads[type(errand)].submit(self._answer, link, number, errand)
                case Withdraw(number) if withdrawn := self._withdrawn.get((link, number)):
                    withdrawn.set()
                case Hangup():
                    for (asker, _), withdrawn in list(self._withdrawn.items()):
                        if asker is link:
                            withdrawn.set()

    def _reload(self, link: Link, number: int) -> None:
        def answer(done: Future[Any]) -> None:
            error = done.exception()
            link.send([Answer(number, fault_of(error, "the reload") if error else done.result())])

        if self.reload:
            self.reload().add_done_callback(answer)
        else:
            link.send([Answer(number, Fault(BadInputError("this server has nothing to reload")))])

    def _answer(self, link: Link, number: int, errand: Errand) -> None:
        withdrawn = self._withdrawn[link, number]
        try:
            outcome = None if withdrawn.is_set() else self._run(errand, withdrawn)
        except BadInputError as error:
            outcome = Fault(error)  # The caller's own mistake is nothing for the log.
        except Exception as error:
            outcome = fault_of(error, "the work on this request")
        del self._withdrawn[link, number]
        link.send([Answer(number, outcome)])

    def _run(self, errand: Errand, withdrawn: threading.Event) -> object:
        models = dict(self._models)  # A reload may change them meanwhile.
        match errand:
            case AddVoice(recorded, team, most):
                cloners = [model.cloner for model in models.values() if model.cloner]
                return self._store.of_team(team, most).keep(recorded, cloners)
            case IssueTicket() | RedeemTicket():
                return self.tickets(errand)
            case _ if errand.model not in models:
                raise OverloadedError("a reload has just removed that model; try again")
            case PrepareVoice(voice, model, transcribe, team):
                cloner = models[model].cloner
                assert cloner is not None
                return self._store.of_team(team).prepare(voice, cloner, transcribe=transcribe)
            case EncodeVoice(recorded, model):
                cloner = models[model].cloner
                assert cloner is not None
                return self._store.encode(recorded, cloner)
            case DecodeThreeWays(model):
                return decode_three_ways(models[model], errand, withdrawn)
