"""The thread that owns the device and steps every stream."""

import math
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ...errors import ModelError
from ...models.base import Model
from ...runtime.devices.monitor import Monitor
from ...runtime.devices.reclaim import trim_heap
from ...runtime.devices.shortage import fitting
from ..faults import fault_of, report
from ..link import Link, Receiver
from ..messages import Capacities, Close, Credit, Expect, Extend, Hangup, Keep, Message, Open, Speak
from ..scheduling.batched import BatchedPolicy
from ..scheduling.costs import Costs
from ..scheduling.policy import Policy
from ..scheduling.serial import SerialPolicy
from .inbox import Inbox
from .intermission import Intermission
from .round import Round
from .track import Track

# A busy engine tells the front ends of its capacity this often.
_PUBLISH_SECONDS = 0.05
# After so many seconds of work, an engine with no utterance left gives its free heap back. Doing
# so after every short one would make each start by asking for that memory again.
_TRIM_AFTER = 1.0
# It first waits this long, since a caller's next turn often follows at once and would be held up.
_TRIM_DELAY = 0.1
# Whoever waits for the engine's thread checks this often that it is still there.
_ALIVE_SECONDS = 0.5


@dataclass(slots=True, eq=False)
class _Peer:
    """One front end."""

    link: Link
    # The numbers of the models that it may name.
    models: Collection[int]
    tracks: dict[int, Track] = field(default_factory=dict)
    unsent: list[Message] = field(default_factory=list)


def _gpu_of(models: Iterable[Model[Any, Any]]) -> str | None:
    """There is one at most, though a family may stay on the CPU beside it."""
    return next((m.decoder.device for m in models if m.decoder.device.startswith("cuda")), None)


def choose_policy(models: Sequence[Model[Any, Any]]) -> Policy:
    """One that has measured nothing yet."""
    return (SerialPolicy if _gpu_of(models) is None else BatchedPolicy)([*map(_costs, models)])


def warm_up(model: Model[Any, Any]) -> None:
    with fitting(model.description.name, model.decoder.device):
        model.decoder.warm_up()
        model.warm_up()


def _costs(model: Model[Any, Any]) -> Costs:
    decoder, rate = model.decoder, model.description.sample_rate
    return Costs(model.cadence, decoder.hop / rate, decoder.max_chunk / rate)


class Engine:
    """A round is: take the messages, plan, run, send. With nothing to do, the thread sleeps.

    Making one blocks until the models are warm, unless they are to speak just ``once`` on a CPU.
    """

    def __init__(self, models: Sequence[Model[Any, Any]], *, once: bool = False) -> None:
        self.policy = choose_policy(models)
        # By their numbers.
        self.models = dict(enumerate(models))
        self.device = _gpu_of(models) or models[0].decoder.device
        self.monitor = Monitor(self.device)
        # All that other threads want done.
        self._inbox = Inbox()
        # For a link whose socket this thread is to read.
        self.watch = self._inbox.watch
        self._peers: set[_Peer] = set()
        self._changed: dict[Track, None] = {}
        # Only these are looked at in a round, so a stream that waits for its client costs nothing.
        self._runnable: dict[Track, None] = {}
        self._published, self._published_at = self._capacities(), -math.inf
        # For each model that is to go, whom to tell when it has.
        self._retiring: dict[int, Callable[[], None]] = {}
        self._intermission: Intermission | None = None
        self._cushion = 0.0
        self._stopping = False
        # A GPU's warm-up also captures its graphs, without which it is slow throughout.
        cold = [] if once and _gpu_of(models) is None else list(self.models)
        warm: Future[None] = Future()
        self._thread = threading.Thread(
            target=self._main, args=(cold, warm), name="engine", daemon=True
        )
        self._thread.start()
        warm.result()

    def connect(self, link: Link, models: Collection[int]) -> Receiver:
        """Serve a front end that offers those models. Return what takes its messages."""
        peer = _Peer(link, models)
        link.send([self._published])  # at once, so that it admits nobody blindly
        self._inbox.put(partial(self._greet, peer))
        return partial(self._receive, peer)

    def add(self, number: int, model: Model[Any, Any]) -> None:
        """Take a warm model, under the lowest number that is free."""
        if _gpu_of([model]) and not self.device.startswith("cuda"):
            raise ModelError(f"{model.description.name} is the first on the GPU; restart to add it")
        self._inbox.put(partial(self.models.__setitem__, number, model))
        self.forget_costs(number)

    def forget_costs(self, number: int) -> None:
        """Measure a model anew. Front ends that connect after this know of it."""
        done = threading.Event()

        def forget() -> None:
            self.policy.add(number, _costs(self.models[number]))
            self._publish()
            done.set()

        self._inbox.put(forget)
        self._wait_for(done)

    def retire(self, number: int, on_dropped: Callable[[], None]) -> None:
        """Drop a model as soon as no front end may name it."""
        self._inbox.put(partial(self._retiring.__setitem__, number, on_dropped))

    @contextmanager
    def intermission(self, seconds: float) -> Iterator[None]:
        """Stop between rounds, once listeners have that much in hand. One thread at a time may."""
        intermission = Intermission(seconds, time.perf_counter())
        self._inbox.put(lambda: setattr(self, "_intermission", intermission))
        try:
            self._wait_for(intermission.begun)
            yield
        finally:
            intermission.over.set()

    def close(self) -> None:
        """Hang up on every front end and end the thread, once its round is over."""
        self._inbox.put(lambda: setattr(self, "_stopping", True))
        self._thread.join()

    @contextmanager
    def cushioning(self, seconds: float) -> Iterator[None]:
        """Start each newcomer with that much audio, for work that may stall the whole process."""
        self._cushion = seconds
        try:
            yield
        finally:
            self._cushion = 0.0

    def _wait_for(self, event: threading.Event) -> None:
        """Or for the end of the thread that was to set it."""
        while not event.wait(_ALIVE_SECONDS) and self._thread.is_alive():
            pass

    def _receive(self, peer: _Peer, messages: Sequence[Message]) -> None:
        for message in messages:
            if isinstance(message, Close) and (track := peer.tracks.get(message.utterance)):
                track.interrupt()
        self._inbox.put(partial(self._obey, peer, messages, time.perf_counter()))

    def _main(self, cold: list[int], warm: Future[None]) -> None:
        try:
            # No variable may keep the last of them, since this frame outlives a reload.
            for number in cold:
                warm_up(self.models[number])
        except BaseException as error:
            self._inbox.close()
            warm.set_exception(error)
            return
        warm.set_result(None)
        try:
            self._serve()
        except BaseException as error:
            report(fault_of(error, "the engine"))
        for peer in list(self._peers):
            peer.link.send([*peer.unsent, Hangup(planned=self._stopping)])
            self._drop(peer)
        self._inbox.close()

    def _serve(self) -> None:
        busy, worked = False, 0.0
        while not self._stopping:
            if not busy:
                may_trim = worked > _TRIM_AFTER and not any(peer.tracks for peer in self._peers)
                if may_trim and not self._inbox.wait(_TRIM_DELAY):
                    trim_heap()
                    worked = 0.0
                self._inbox.wait()
            began = time.perf_counter()
            self._inbox.serve()
            self._refresh()
            self._drop_retired()
            if began > self._published_at + _PUBLISH_SECONDS:
                self._publish()  # It leaves with the round's audio.
            if not (busy := self._run_round(began)):
                self._publish()
            self._flush()
            worked += time.perf_counter() - began

    def _run_round(self, began: float) -> bool:
        """Return whether there was anything to do."""
        now, intermission = time.perf_counter(), self._intermission
        lanes = [t for t in self._runnable if t.playing] if intermission else self._runnable
        plan = self.policy.plan(lanes, now)
        is_idle = not plan
        if intermission and (is_idle or intermission.may_begin(lanes, now)):
            self._intermission = None
            self._flush()
            intermission.sit_out()
            return True
        if is_idle:
            return False
        work = Round(self.models, self.monitor, self._flush)
        self.policy.learn(plan, work.run(plan, began), time.perf_counter())
        self._changed = dict.fromkeys(work.changed)
        if plan.rest:
            time.sleep(plan.rest)
        return True

    def _greet(self, peer: _Peer) -> None:
        self._peers.add(peer)
        peer.unsent.append(self._published)

    def _obey(self, peer: _Peer, messages: Sequence[Message], sent_at: float) -> None:
        tracks = peer.tracks
        for message in messages if peer in self._peers else ():
            match message:
                case Open(utterance):
                    opening = message._replace(chunk=max(message.chunk, self._cushion))
                    tracks[utterance] = Track(opening, self.models, peer.unsent.append)
                case Speak(utterance):
                    tracks[utterance].add(message, sent_at)
                    self._changed[tracks[utterance]] = None
                case Extend(utterance):
                    tracks[utterance].extend(message)
                    self._changed[tracks[utterance]] = None
                case Expect(utterance, more):
                    tracks[utterance].expects = more
                case Credit(utterance, samples):
                    tracks[utterance].credit += samples
                    self._changed[tracks[utterance]] = None
                case Close(utterance):
                    self._retire(tracks.pop(utterance))
                case Keep(models):
                    peer.models = models
                case Hangup():
                    self._drop(peer)
                    return

    def _refresh(self) -> None:
        now = time.perf_counter()
        changed, self._changed = self._changed, {}
        for track in changed:
            try:
                if not track.over:
                    track.refresh(now)
            except Exception as error:
                track.fail(error)
            if track.over:
                self._retire(track)
            elif track.ready or track.wants_step or track.held:
                self._runnable[track] = None
            else:
                self._runnable.pop(track, None)

    def _retire(self, track: Track) -> None:
        track.over = True
        self._runnable.pop(track, None)
        try:
            track.close()
        except Exception as error:
            report(fault_of(error, "freeing a stream"))

    def _drop(self, peer: _Peer) -> None:
        self._peers.discard(peer)
        while peer.tracks:
            self._retire(peer.tracks.popitem()[1])

    def _drop_retired(self) -> None:
        for number in list(self._retiring):
            if not any(number in peer.models for peer in self._peers):
                del self.models[number]
                self._retiring.pop(number)()

    def _capacities(self) -> Capacities:
        return Capacities(tuple(map(self.policy.capacity, range(len(self.policy.costs)))))

    def _publish(self) -> None:
        self._published_at = time.perf_counter()
        if (capacities := self._capacities()) != self._published:
            self._published = capacities
            for peer in self._peers:
                peer.unsent.append(capacities)

    def _flush(self) -> None:
        for peer in self._peers:
            if peer.unsent:
                peer.link.send(peer.unsent.copy())
                peer.unsent.clear()
