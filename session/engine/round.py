"""Carries out one plan on the device, keeping each fault to the stream that caused it."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from ...codecs.decoder import Samples
from ...models.base import Generation, Model, Progress
from ...runtime.devices.monitor import Monitor
from ..faults import fault_of, report
from ..scheduling.policy import Outcome, Plan
from .track import Track

# After this long, no more segments are begun: those that have been are stepped first.
_BEGIN_TIME = 0.002
_NO_PROGRESS = Progress((), 0, full=False)

_Chunks: TypeAlias = Sequence[tuple[Track, float]]


class Round:
    """``flush`` sends what the tracks have said so far."""

    def __init__(
        self,
        models: Mapping[int, Model[Any, Any]],
        monitor: Monitor,
        flush: Callable[[], None],
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        self._models = models
        self._monitor = monitor
        self._flush = flush
        self._clock = clock
        self._decode_time = 0.0
        # The tracks whose lanes are now out of date.
        self.changed: list[Track] = []

    def run(self, plan: Plan[Track], began: float) -> Outcome:
        for track in plan.releases:
            track.release(began)
            self.changed.append(track)
            self._flush()
        self.changed += [track for track, _ in plan.chunks]
        finish_chunks = self._start_chunks(self._fed(plan.chunks))
        if plan.hurry:
            finish_chunks()
        unprimed = self._begin(plan.steps)
        started = self._clock()
        stepped = self._step(plan.steps, plan.most)
        stepping = self._clock() - started
        self._prime(unprimed)
        if not plan.hurry:
            finish_chunks()
        self._collect(plan.steps, stepping)
        # A chunk that was cut short is no guide to the next.
        decode_time = self._decode_time if any(not track.over for track, _ in plan.chunks) else 0.0
        return Outcome(self._clock() - began, decode_time, *stepped)

    def _fed(self, chunks: _Chunks) -> _Chunks:
        """Give each stream its frames, and leave out those whose frames the decoder refuses."""
        for track, _ in chunks:
            try:
                track.decoding.feed()
            except Exception as error:
                track.fail(error)
        return [chunk for chunk in chunks if not chunk[0].over]

    def _start_chunks(self, chunks: _Chunks) -> Callable[[], None]:
        """Submit one batch. The function returned waits for it and delivers it."""
        if not chunks:
            return lambda: None
        started = self._clock()
        model = self._models[chunks[0][0].model]
        batch = [(t.decoding.stream, max(round(seconds * t.rate), 1)) for t, seconds in chunks]
        before = [stream.ready for stream, _ in batch]

        def recover(error: Exception) -> None:
            self._monitor.check()  # A lost device ends the engine.
            for chunk, (stream, _), ready in zip(chunks, batch, before, strict=True):
                # A stream that has moved on has lost those samples, and must not go on without.
                if len(chunks) > 1 and stream.ready == ready:
                    self._start_chunks([chunk])()
                else:
                    chunk[0].fail(error)

        try:
            with self._monitor.range("legato.decode"):
                pending = model.decoder.submit(batch)
        except Exception as error:
            recover(error)
            return lambda: None
        submitting = self._clock() - started

        def finish() -> None:
            resumed = self._clock()
            try:
                with self._monitor.range("legato.decode_wait"):
                    results = pending.result()
            except Exception as error:
                recover(error)
            else:
                self._deliver(chunks, results, submitting + self._clock() - resumed)

        return finish

    def _deliver(self, chunks: _Chunks, results: Sequence[Samples], spent: float) -> None:
        self._decode_time += spent
        now = self._clock()
        for (track, _), samples in zip(chunks, results, strict=True):
            if not track.over:
                track.decoding.decode_time += spent
                try:
                    track.deliver(samples, now)
                except Exception as error:
                    track.fail(error)
        self._flush()

    def _begin(self, tracks: Sequence[Track]) -> Track | None:
        """Return the last that was begun, whose decoder is primed while a GPU runs the step."""
        started, latest = self._clock(), None
        for track in tracks:
            if track.generating is None and not track.over:
                self._prime(latest)
                now = self._clock()
                if latest and now - started > _BEGIN_TIME:
                    return None
                try:
                    track.begin(now)
                except Exception as error:
                    track.fail_in_order(error)
                self.changed.append(latest := track)
        return latest

    def _prime(self, track: Track | None) -> None:
        if track:
            try:
                track.prime()
            except Exception as error:
                track.fail_in_order(error)

    def _step(
        self, tracks: Sequence[Track], most: int | None
    ) -> tuple[set[Track], float, bool, float]:
        """Return the model's ``Progress`` in tracks and seconds."""
        owners = {
            segment.generation: track
            for track in tracks
            if (segment := track.generating) and not (track.over or segment.generation.finished)
        }
        if not owners:
            return set(), 0.0, False, 0.0
        model = self._models[tracks[0].model]
        with self._monitor.range("legato.step"):
            ran, frames, full, memory = self._step_apart_on_failure(model, list(owners), most)
        if full:
            # Nothing else looks at one who is kept waiting, though their need grows.
            now = self._clock()
            for generation in owners.keys() - ran:
                generation.lead = owners[generation].lead(now)
        audio = frames * model.decoder.hop / tracks[0].rate
        return {owners[each] for each in ran}, audio, full, memory

    def _collect(self, tracks: Sequence[Track], spent: float) -> None:
        for track in tracks:
            if segment := track.generating:
                segment.generate_time += spent
                generation = segment.generation
                if stage := generation.stage:
                    segment.stage_times[stage] = segment.stage_times.get(stage, 0.0) + spent
                # In a crowd, few have anything new.
                if generation.frames or generation.finished or generation.error:
                    self.changed.append(track)
                    try:
                        track.collect()
                    except Exception as error:
                        track.fail_in_order(error)

    def _step_apart_on_failure(
        self, model: Model[Any, Any], generations: Sequence[Generation], most: int | None
    ) -> Progress:
        try:
            return model.step(generations, most)
        except Exception as error:
            self._monitor.check()
            if len(generations) == 1:
                generations[0].error = error
                return _NO_PROGRESS
            report(fault_of(error, "a batch"))
        for generation in generations:
            if not generation.finished and not generation.error:
                self._step_apart_on_failure(model, [generation], None)
        return _NO_PROGRESS
