import time
from contextlib import ExitStack, closing

import pytest
from listening import eventually, read_until, speak
from tone import HOP, SAMPLE_RATE, ToneModel, tone_service

from legato.errors import OverloadedError
from legato.session import admission
from legato.session.costs import Costs
from legato.session.crowd import Crowd
from legato.session.events import Audio, Done
from legato.session.job import Job
from legato.session.rate import Rate
from legato.session.service import Service

pytestmark = pytest.mark.anyio


@pytest.fixture
def utterances():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def on_accelerator(monkeypatch):
    """Services treat their models as a GPU's, whose steps give 10 frames to each stream."""
    crowd = Crowd(frame=10 * HOP / SAMPLE_RATE)
    monkeypatch.setattr("legato.session.service._unmeasured", lambda _: Costs(True, crowd=crowd))
    return crowd


def fix_share(service, monkeypatch, share):
    monkeypatch.setattr(service, "_share", lambda model: share)


def admit_all(service, settings, utterances, text, most=100):
    """Open utterances in one burst until one is refused, and count those admitted."""
    for count in range(most):
        try:
            utterances.enter_context(service.open(settings)).push(text)
        except OverloadedError:
            return count
    return most


async def test_max_streams_counts_open_utterances_and_frees_a_place_at_once():
    with tone_service(max_streams=2) as service:
        settings = await service.resolve({})
        first, second = service.open(settings), service.open(settings)
        with pytest.raises(OverloadedError, match="limit of 2") as refusal:
            service.open(settings)
        assert refusal.value.retry_after > 0
        first.cancel()
        await speak(service, "There is room.")
        second.end()
        await read_until(second, Done)
    stats = service.stats
    assert (stats.opened, stats.completed, stats.cancelled, stats.refused) == (3, 2, 1, 1)


async def test_a_burst_is_counted_before_it_has_cost_anything(utterances):
    # A step of 20 ms for 100 ms of audio leaves room for no more than four listeners.
    model = ToneModel(frames_per_step=10, step_seconds=0.02)
    with tone_service(model) as service:
        model.running.clear()
        assert 1 <= admit_all(service, await service.resolve({}), utterances, "Hello. There") <= 4


async def test_the_work_around_steps_and_reads_counts_as_load(utterances, monkeypatch):
    deliver = Job.deliver

    def deliver_slowly(job, samples):
        time.sleep(0.3 * len(samples) / SAMPLE_RATE)
        deliver(job, samples)

    with tone_service() as service:
        monkeypatch.setattr(Job, "deliver", deliver_slowly)
        await speak(service, "Nineteenletterwords. " * 4)
        assert 1 <= admit_all(service, await service.resolve({}), utterances, "Hello. There") <= 8


async def test_streams_are_admitted_up_to_the_limit(utterances, monkeypatch):
    with tone_service() as service:
        fix_share(service, monkeypatch, admission.LIMIT / 10.5)
        assert admit_all(service, await service.resolve({}), utterances, "On forever. And") == 10
        assert service.utilization == pytest.approx(10 / 10.5)


async def test_open_streams_count_at_the_latest_cost(utterances, monkeypatch):
    with tone_service() as service:
        settings = await service.resolve({})
        fix_share(service, monkeypatch, 0.01)
        assert admit_all(service, settings, utterances, "On forever. And", most=8) == 8
        fix_share(service, monkeypatch, admission.LIMIT / 8.5)
        assert admit_all(service, settings, utterances, "On forever. And") == 0


async def test_an_accelerator_is_measured_with_a_crowd_before_its_first_caller(on_accelerator):
    with tone_service(ToneModel(frames_per_step=10)) as service:
        assert on_accelerator.cost(time.monotonic()) > 0
        assert not on_accelerator.is_busy(time.monotonic())
        assert service.active == 0


def test_a_model_that_steps_one_sentence_at_a_time_is_measured_too(piper_model, on_accelerator):
    on_accelerator.frame = None
    with closing(Service([piper_model])):
        assert on_accelerator.cost(time.monotonic()) > 0


async def test_newcomers_are_refused_while_earlier_ones_cannot_start(
    utterances, monkeypatch, on_accelerator
):
    model = ToneModel(frames_per_step=10)
    with tone_service(model) as service:
        fix_share(service, monkeypatch, 1e-6)
        monkeypatch.setattr(Crowd, "width", 1)
        monkeypatch.setattr("legato.session.crowd._LONGEST_WAIT", 0.05)
        monkeypatch.setattr("legato.session.crowd._RECENT", 2.0)
        # As slow as its listener, the first stream needs every step.
        model.step_seconds = 0.1
        settings = await service.resolve({})
        first, second = (utterances.enter_context(service.open(settings)) for _ in range(2))
        first.push("On forever. And")
        await read_until(first, Audio)
        second.push("Hello. There")
        await eventually(lambda: on_accelerator.has_backlog(time.monotonic()))
        with pytest.raises(OverloadedError, match="full"):
            service.open(settings)
        assert not second._job.playing
        first.cancel()
        await read_until(second, Audio)


async def test_a_wait_for_a_place_in_a_step_is_not_learned_as_lead(monkeypatch, on_accelerator):
    model, leads = ToneModel(frames_per_step=10), []
    with tone_service(model) as service, service.open(await service.resolve({})) as first:
        monkeypatch.setattr(Crowd, "width", 1)
        model.step_seconds = 0.1
        first.push("On forever. And")
        await read_until(first, Audio)
        monkeypatch.setattr(Costs, "note_lead", lambda _, seconds: leads.append(seconds))
        with service.open(await service.resolve({})) as second:
            second.push("Hello. There")
            steps = model.steps
            await eventually(lambda: model.steps > steps + 12)
            first.cancel()
            await read_until(second, Audio)
    assert 0 < leads[0] < second._job.timings.first_audio - 0.8


async def test_a_lone_caller_is_served_however_slow_the_model(utterances, monkeypatch):
    with tone_service() as service:
        fix_share(service, monkeypatch, 30.0)
        settings = await service.resolve({})
        assert admit_all(service, settings, utterances, "") == 100
        assert admit_all(service, settings, utterances, "On forever. And") == 1


async def test_a_fast_reader_counts_as_one_listener():
    with tone_service() as service, service.open(await service.resolve({})) as utterance:
        utterance.push("On forever. And")
        for _ in range(100):
            await read_until(utterance, Audio)
        assert service.utilization < 0.5


async def test_a_complete_text_claims_less_the_further_ahead_it_is():
    with tone_service() as service, service.open(await service.resolve({})) as utterance:
        utterance.push("Nineteenletterwords. " * 10)
        await eventually(lambda: utterance._job.stalled_at)
        job = utterance._job
        assert utterance.claim(job.dry_at - 5) == 1  # more text may follow
        utterance.end()
        # Four to six of the ten seconds are still to be made.
        assert 0.4 < utterance.claim(job.dry_at - 5) < 0.6
        assert utterance.claim(job.dry_at - 0.01) > 0.99
        job.costs.overlaps = True
        assert utterance.claim(job.dry_at - 5) == 1


async def test_a_reader_that_has_gone_quiet_gives_up_its_claim():
    with tone_service() as service, service.open(await service.resolve({})) as utterance:
        utterance.push("On forever. And")
        await eventually(lambda: utterance._job.stalled_at)
        job = utterance._job
        assert utterance.claim(job.stalled_at) > 0
        assert utterance.claim(max(job.dry_at, job.stalled_at) + admission.ABANDONED + 1) == 0


async def test_draining_refuses_newcomers_and_finishes_the_rest():
    with tone_service() as service, service.open(settings := await service.resolve({})) as playing:
        service.stop_admitting()
        assert not service.healthy
        with pytest.raises(OverloadedError, match="shutting down"):
            service.open(settings)
        playing.push("Last words.")
        playing.end()
        assert (await read_until(playing, Done))[-1].samples
        assert service.active == 0


async def test_underruns_and_stage_times_reach_the_stats():
    model, seen = ToneModel(frames_per_step=4), []
    with tone_service(model) as service:
        assert service.stats.opened == service.stats.audio_seconds == 0
        service.stats.observers.append(lambda stage, seconds: seen.append(stage))
        model.step_seconds = 0.08
        await speak(service, "Slow.")
    assert service.stats.underruns > 0
    assert service.stats.audio_seconds == pytest.approx(0.2)
    assert seen == ["first_audio", "queue", "frontend", "generate", "decode"]


def test_a_rate_follows_a_machine_that_slows_down():
    rate = Rate()
    for work in [0.01] * 1000 + [0.04] * 500:
        rate.add(work, 1.0)
    assert rate.value == pytest.approx(0.04, rel=0.01)
