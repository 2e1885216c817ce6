"""Carries out one plan on the device, keeping each fault to the stream that caused it."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..models.base import Model, Take
from .channel import wake
from .costs import READ_OVERHEAD
from .faults import report
from .job import Job
from .scheduler import Plan

# After this long, no more segments are begun: those that have been are stepped first.
_FRONTEND_TIME = 0.002
# The next read takes every core, so a first chunk is given this long to get out before it.
_SEND_TIME = 0.001

_Reads = Sequence[tuple[Job, float]]


def run(plan: Plan[Job], began: float, *, measure: bool) -> None:
    """Read and step. With ``measure``, the time since ``began`` goes into the models' rates."""
    reads = _fed(plan.reads)
    finish_reads = _start_reads(reads, measure) if reads else None
    reading = audio = 0.0
    if finish_reads and (plan.hurry or not plan.steps):
        reading = finish_reads()
        finish_reads = None
    started = time.monotonic()
    jobs = _begin(plan.steps, started)
    if jobs:
        _step(jobs)
    stepping = time.monotonic() - started
    if finish_reads:
        reading = finish_reads()
    if jobs:
        started = time.monotonic()
        audio = _collect(jobs, started)
        stepping += time.monotonic() - started
        if measure:
            jobs[0].costs.generate.add(stepping, audio)
    if measure:
        plan.first.costs.upkeep.add(time.monotonic() - began - reading - stepping, audio)


def _fed(reads: _Reads) -> _Reads:
    """Give each stream its frames, and leave out those whose frames the decoder refuses."""
    for job, _ in reads:
        try:
            job.decoding.feed()
        except Exception as error:
            job.fail(error, "decoding")
    return [read for read in reads if not read[0].over]


def _start_reads(reads: _Reads, measure: bool) -> Callable[[], float]:
    """Submit one batch. The function returned waits for it, delivers it and gives its time."""
    started = time.monotonic()
    first = reads[0][0]
    batch = [(job.decoding.stream, job.samples_in(seconds)) for job, seconds in reads]
    before = [stream.ready for stream, _ in batch]

    def recover(error: Exception) -> None:
        _check_device(first.settings.model)
        for read, (stream, _), ready in zip(reads, batch, before, strict=True):
            # A stream that has moved on has lost those samples, and must not go on without them.
            if len(reads) > 1 and stream.ready == ready:
                _start_reads([read], measure=False)()
            else:
                read[0].fail(error, "decoding")

    try:
        pending = first.settings.model.decoder.submit(batch)
    except Exception as error:
        recover(error)
        recovering = time.monotonic() - started
        return lambda: recovering
    submitting = time.monotonic() - started

    def finish() -> float:
        resumed = time.monotonic()
        try:
            results = pending.result()
        except Exception as error:
            recover(error)
            return submitting + time.monotonic() - resumed
        spent = submitting + time.monotonic() - resumed
        _deliver([job for job, _ in reads], results, spent)
        # Neither an interrupted read nor a client's own chunk size is a guide to the next client.
        if measure and any(job.fixed is None and not job.channel.closed for job, _ in reads):
            audio = sum(seconds + READ_OVERHEAD for _, seconds in reads)
            first.costs.decode.add(spent, audio)
        return spent

    return finish


def _deliver(jobs: Sequence[Job], results: Sequence[torch.Tensor], spent: float) -> None:
    starts = not jobs[0].playing
    for job, samples in zip(jobs, results, strict=True):
        job.timings.decode += spent
        try:
            if not job.channel.closed:
                job.deliver(samples)
        except Exception as error:
            job.fail(error, "encoding")
    wake(job.channel for job in jobs)
    if starts and jobs[0].playing and not jobs[0].costs.overlaps:
        time.sleep(_SEND_TIME)


def _begin(jobs: Sequence[Job], started: float) -> list[Job]:
    """Return the jobs that have a take to step, beginning as many as there is time for."""
    now = started
    for job in jobs:
        if job.generating is None and not job.over and now - started < _FRONTEND_TIME:
            try:
                job.begin(now)
            except Exception as error:
                job.fail_in_turn(error, "reading the text")
            job.timings.frontend += time.monotonic() - now
            now = time.monotonic()
    return [job for job in jobs if job.generating and not job.over]


def _step(jobs: Sequence[Job]) -> None:
    model = jobs[0].settings.model
    takes = [part.take for job in jobs if (part := job.generating) and not part.take.finished]
    started = time.monotonic()
    error = _try_step(model, takes)
    spent = time.monotonic() - started
    if error is None:
        jobs[0].costs.note_step(spent)
        for job in jobs:
            job.timings.generate += spent
    elif len(takes) == 1:
        takes[0].error = error
    else:
        report(error, "a batch")
        for take in takes:
            if not take.finished and not take.error:
                take.error = _try_step(model, [take]) or take.error


def _try_step(model: Model[Any, Any], takes: Sequence[Take]) -> Exception | None:
    try:
        if takes:
            model.step(takes)
    except Exception as error:
        _check_device(model)
        return error
    return None


def _collect(jobs: Sequence[Job], now: float) -> float:
    audio = 0.0
    for job in jobs:
        try:
            audio += job.collect(now)
        except Exception as error:
            job.fail_in_turn(error, "generation")
    return audio


def _check_device(model: Model[Any, Any]) -> None:
    """Raise if the device is lost for good, as after an illegal access: that ends the engine."""
    if model.decoder.device.type == "cuda":
        torch.cuda.synchronize(model.decoder.device)
