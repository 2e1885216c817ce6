"""Carries out one plan on the device, keeping each fault to the stream that caused it."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..models.base import Generation, Model, Progress
from .channel import wake
from .costs import READ_OVERHEAD
from .crowd import Turn
from .faults import report
from .job import Job
from .scheduler import Plan

# After this long, no more segments are begun: those that have been are stepped first.
_FRONTEND_TIME = 0.002
# The next read takes every core, so a first chunk is given this long to get out before it.
_SEND_TIME = 0.001
_NO_PROGRESS = Progress((), 0, full=False)

_Reads = Sequence[tuple[Job, float]]


def run(plan: Plan[Job], began: float) -> list[Job]:
    """Read and step, charge the time since ``began``, and return the jobs that have changed."""
    reads = _fed(plan.reads)
    finish_reads = _start_reads(reads, measure=True) if reads else None
    reading = 0.0
    if finish_reads and (plan.hurry or not plan.steps):
        reading = finish_reads()
        finish_reads = None
    begun = _begin(plan.steps, plan.most)
    jobs = [job for job in plan.steps if job.generating and not job.over]
    progress = _step(jobs, plan.most) if jobs else _NO_PROGRESS
    if finish_reads:
        reading = finish_reads()
    fruitful = _collect(jobs)
    _charge(plan, began, reading, progress)
    return [*(job for job, _ in plan.reads), *begun, *fruitful]


def _charge(plan: Plan[Job], began: float, reading: float, progress: Progress) -> None:
    costs, model, now = plan.first.costs, plan.first.settings.model, time.monotonic()
    audio = progress.frames * model.decoder.hop / model.description.sample_rate
    if not costs.overlaps:
        costs.other.add(now - began - reading, audio)
    elif progress.ran:
        for job in plan.steps[len(progress.ran) :]:
            job.sit_out(now - began)
        waited = plan.longest_wait(len(progress.ran), now)
        costs.crowd.note(Turn(now - began, len(progress.ran), audio, progress.full, waited), now)


def _fed(reads: _Reads) -> _Reads:
    """Give each stream its frames, and leave out those whose frames the decoder refuses."""
    for job, _ in reads:
        try:
            job.decoding.feed()
        except Exception as error:
            job.fail(error, "decoding")
    return [read for read in reads if not read[0].over]


def _start_reads(reads: _Reads, *, measure: bool) -> Callable[[], float]:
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


def _begin(jobs: Sequence[Job], most: int | None) -> list[Job]:
    """Begin the takes that there is time and room for, and return their jobs."""
    started = now = time.monotonic()
    begun = []
    # One more than fits, so that the model sees that its step is full.
    for job in jobs[: most and most + 1]:
        if job.generating is None and not job.over and now - started < _FRONTEND_TIME:
            try:
                job.begin(now)
            except Exception as error:
                job.fail_in_turn(error, "reading the text")
            begun.append(job)
            job.timings.frontend += time.monotonic() - now
            now = time.monotonic()
    return begun


def _step(jobs: Sequence[Job], most: int | None) -> Progress:
    model = jobs[0].settings.model
    generations = [
        part.generation for job in jobs if (part := job.generating) and not part.generation.finished
    ]
    started = time.monotonic()
    outcome = _try_step(model, generations, most)
    spent = time.monotonic() - started
    if isinstance(outcome, Progress):
        jobs[0].costs.note_step(spent)
        for job in jobs:
            job.timings.generate += spent
        return outcome
    if len(generations) == 1:
        generations[0].error = outcome
    else:
        report(outcome, "a batch")
        for generation in generations:
            if not generation.finished and not generation.error:
                alone = _try_step(model, [generation], None)
                generation.error = alone if isinstance(alone, Exception) else generation.error
    return _NO_PROGRESS


def _try_step(
    model: Model[Any, Any], generations: Sequence[Generation], most: int | None
) -> Progress | Exception:
    try:
        return model.step(generations, most) if generations else _NO_PROGRESS
    except Exception as error:
        _check_device(model)
        return error


def _collect(jobs: Sequence[Job]) -> list[Job]:
    """Return the jobs whose takes had something new. In a crowd, few do."""
    now = time.monotonic()
    fruitful = [job for job in jobs if (part := job.generating) and part.has_news]
    for job in fruitful:
        try:
            job.collect(now)
        except Exception as error:
            job.fail_in_turn(error, "generation")
    return fruitful


def _check_device(model: Model[Any, Any]) -> None:
    """Raise if the device is lost for good, as after an illegal access: that ends the engine."""
    if model.decoder.device.type == "cuda":
        torch.cuda.synchronize(model.decoder.device)
