import time
from contextlib import ExitStack

import pytest
from listening import eventually, read_until, speak
from tone import SAMPLE_RATE, ToneModel, tone_service

from legato.errors import OverloadedError
from legato.session import admission
from legato.session.costs import Rate
from legato.session.events import Audio, Done
from legato.session.job import Job

pytestmark = pytest.mark.anyio


@pytest.fixture
def utterances():
    with ExitStack() as stack:
        yield stack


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


async def test_a_complete_text_claims_less_the_further_ahead_it_is(monkeypatch):
    with tone_service() as service:
        fix_share(service, monkeypatch, 0.1)
        with service.open(await service.resolve({})) as utterance:
            utterance.push("Nineteenletterwords. " * 10)
            await eventually(lambda: utterance._job.stalled_at)
            job = utterance._job
            assert utterance.claim(job.dry_at - 5) == 0.1  # more text may follow
            utterance.end()
            # Four to six of the ten seconds are still to be made.
            assert 0.04 < utterance.claim(job.dry_at - 5) < 0.06
            assert utterance.claim(job.dry_at - 0.01) > 0.099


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
