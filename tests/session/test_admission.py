import asyncio
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import replace

import pytest
from listening import eventually, read_until, speak
from tone import SAMPLE_RATE, ToneModel, tone_service

from legato.errors import OverloadedError
from legato.models.base import Cadence
from legato.session.engine import engine
from legato.session.engine.track import Track
from legato.session.events import Audio, Done, Segment
from legato.session.frontend import admission
from legato.session.frontend.usage import STAGES
from legato.session.messages import Capacity
from legato.session.scheduling.batched import BatchedPolicy
from legato.session.scheduling.tunables import ABANDONED, LOAD_LIMIT
from legato.session.service import Service

pytestmark = pytest.mark.anyio


@pytest.fixture
def utterances():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(admission, "PATIENCE", 30)


@pytest.fixture
def on_accelerator(monkeypatch):
    monkeypatch.setattr(engine, "SerialPolicy", BatchedPolicy)
    monkeypatch.setattr(BatchedPolicy, "rehearsed_streams", 100)


async def publish(service, share, starts=1000):
    """Have the engine report this capacity from now on."""
    capacity = Capacity(share, starts)
    service.engine.policy.capacity = lambda model: capacity
    service.engine._inbox.put(lambda: None)
    await eventually(lambda: service._admission.capacities[0] == capacity)


async def admit_all(service, utterances, text, most=100, speed=1, **how):
    """Open utterances in one burst until one is refused, and count those admitted."""
    settings = await service.resolve({"speed": speed})
    for count in range(most):
        try:
            utterances.enter_context(await service.open(settings, **how)).push(text)
        except OverloadedError:
            return count
    return most


async def test_max_streams_counts_open_utterances_and_frees_a_place_at_once():
    with tone_service(max_streams=2) as service:
        settings = await service.resolve({})
        first, second = await service.open(settings), await service.open(settings)
        with pytest.raises(OverloadedError, match="limit of 2") as refusal:
            await service.open(settings)
        assert refusal.value.retry_after > 0
        assert service.utilization == 1
        first.cancel()
        await speak(service, "There is room.")
        second.end()
        await read_until(second, Done)
    outcomes = ("opened", "completed", "cancelled", "refused")
    assert [service.stats.total(outcome) for outcome in outcomes] == [3, 2, 1, 1]


async def test_a_burst_is_counted_before_it_has_cost_anything(utterances):
    # A step of 20 ms for 100 ms of audio leaves room for no more than four listeners.
    model = ToneModel(frames_per_step=10, step_seconds=0.02)
    with tone_service(model) as service:
        model.running.clear()
        assert 1 <= await admit_all(service, utterances, "Hello. There") <= 4


async def test_the_work_around_steps_and_reads_counts_as_load(utterances, monkeypatch):
    deliver = Track.deliver

    def deliver_slowly(track, samples, now):
        time.sleep(0.3 * len(samples) / SAMPLE_RATE)
        deliver(track, samples, now)

    with tone_service() as service:
        monkeypatch.setattr(Track, "deliver", deliver_slowly)
        await speak(service, "Nineteenletterwords. " * 4)
        assert 1 <= await admit_all(service, utterances, "On forever. And") <= 8


async def test_streams_are_admitted_up_to_the_limit_and_conversations_a_little_past(utterances):
    with tone_service() as service:
        await publish(service, LOAD_LIMIT / 10.5)
        assert await admit_all(service, utterances, "On forever. And", most=10) == 10
        assert service.utilization == pytest.approx(10 / 10.5)
        assert await admit_all(service, utterances, "On forever. And") == 0
        assert await admit_all(service, utterances, "On forever. And", under_way=True) == 1


async def test_open_streams_count_at_the_latest_cost(utterances):
    with tone_service() as service:
        await publish(service, 0.01)
        assert await admit_all(service, utterances, "On forever. And", most=8) == 8
        await publish(service, LOAD_LIMIT / 8.5)
        assert await admit_all(service, utterances, "On forever. And") == 0


async def test_those_who_wait_are_admitted_in_order_with_conversations_first(patient):
    order = []

    async def call(name):
        with await service.open(settings, under_way=name.startswith("old")):
            order.append(name)
            await asyncio.sleep(0.01)

    with tone_service(max_streams=1) as service:
        settings = await service.resolve({})
        with await service.open(settings):
            calls = asyncio.gather(*map(call, ["new 1", "old 1", "new 2", "old 2", "new 3"]))
            await asyncio.sleep(0.02)
            assert not order
        await calls
    assert order == ["old 1", "old 2", "new 1", "new 2", "new 3"]


async def test_the_line_is_bounded_and_whoever_leaves_it_frees_a_place(patient, monkeypatch):
    monkeypatch.setattr("legato.session.frontend.line.MOST_WAITING", 2)
    with tone_service(max_streams=1) as service:
        settings = await service.resolve({})
        with await service.open(settings):
            leaves, stays = (asyncio.create_task(speak(service, "Hi.")) for _ in range(2))
            await asyncio.sleep(0.02)
            with pytest.raises(OverloadedError):
                await service.open(settings)
            leaves.cancel()
            with suppress(asyncio.CancelledError):
                await leaves
            comes = asyncio.create_task(speak(service, "Hi."))
            await asyncio.sleep(0.02)
        assert all(events[-1].samples for events in await asyncio.gather(stays, comes))


async def test_the_wait_for_room_is_in_the_timings(patient):
    with tone_service(max_streams=1) as service:
        with await service.open(await service.resolve({})):
            waiting = asyncio.create_task(speak(service, "Hi."))
            await asyncio.sleep(0.15)
        timings = (await waiting)[-1].timings
    assert timings["first_audio"] > timings["queue"] > 100


async def test_a_refusal_sends_the_engine_nothing(monkeypatch):
    with tone_service(max_streams=1) as service, await service.open(await service.resolve({})):
        sent = []
        monkeypatch.setattr(service._shared.link, "send", sent.extend)
        with pytest.raises(OverloadedError):
            await speak(service, "Hello there.")
        assert not sent


async def test_an_accelerator_is_measured_with_a_crowd_before_its_first_caller(on_accelerator):
    model = ToneModel(frames_per_step=1, step_seconds=0.001)
    model.cadence = Cadence.FRAME
    with tone_service(model) as service:
        await eventually(lambda: service._admission.capacities[0].share > 0)
        assert service.active == service.stats.total("opened") == 0


def test_a_model_that_steps_one_sentence_at_a_time_is_measured_too(
    piper_model, on_accelerator, monkeypatch
):
    monkeypatch.setattr(BatchedPolicy, "rehearsed_streams", 8)
    with closing(Service([piper_model])) as service:
        assert service.engine.policy.capacity(0).share > 0


async def test_newcomers_wait_while_earlier_ones_have_not_started(utterances):
    model = ToneModel(frames_per_step=10)
    with tone_service(model) as service:
        await publish(service, 1e-6, starts=3)
        model.running.clear()
        assert await admit_all(service, utterances, "On forever. And") == 3
        assert service.utilization == 1
        model.running.set()
        await eventually(lambda: not service.stats.total("starting"))
        assert await admit_all(service, utterances, "On forever. And", most=3) == 3


async def test_a_lone_caller_is_served_however_slow_the_model(utterances, monkeypatch):
    monkeypatch.setattr("legato.session.frontend.place.ABANDONED", 30)
    with tone_service() as service:
        await publish(service, 30.0)
        assert await admit_all(service, utterances, "On forever. And") == 1


@pytest.mark.usefixtures("patient")
async def test_an_utterance_that_is_left_open_and_silent_keeps_nobody_out(utterances, monkeypatch):
    monkeypatch.setattr("legato.session.frontend.place.ABANDONED", 0)
    with tone_service() as service:
        await publish(service, 30.0)
        assert await admit_all(service, utterances, "", most=3) == 3


async def test_utterances_that_fell_silent_are_admitted_again_or_refused(utterances, monkeypatch):
    monkeypatch.setattr("legato.session.frontend.place.ABANDONED", 0)
    with tone_service() as service:
        await publish(service, LOAD_LIMIT / 3)
        settings, silent = await service.resolve({}), []
        for _ in range(9):
            silent.append(utterances.enter_context(await service.open(settings)))
            if len(silent) % 3 == 0:
                await eventually(lambda: not service.stats.total("places"))
        monkeypatch.setattr("legato.session.frontend.place.ABANDONED", 30)
        for utterance in silent:
            utterance.push("On forever. And")
        outcomes = await asyncio.gather(*map(first_outcome, silent))
    assert sorted(outcomes) == ["audio"] * 3 + ["refused"] * 6
    assert service.stats.total("refused") == 6


async def first_outcome(utterance):
    try:
        await read_until(utterance, Audio)
    except OverloadedError:
        return "refused"
    return "audio"


@pytest.mark.parametrize("before", ["", "Hi. "], ids=["from the start", "in mid-speech"])
async def test_markup_that_changes_to_a_dearer_model_is_admitted_at_that_cost(utterances, before):
    with tone_service(ToneModel(), ToneModel("dear")) as service:
        capacities = [Capacity(0.001, 1000), Capacity(LOAD_LIMIT / 2.5, 1000)]
        service.engine.policy.capacity = capacities.__getitem__
        service.engine._inbox.put(lambda: None)
        await eventually(lambda: list(service._admission.capacities) == capacities)
        settings = await service.resolve({})

        async def call():
            utterance = utterances.enter_context(await service.open(settings))
            utterance.push(f'{before}<voice name="dear">On forever. And')
            while "forever" not in (await read_until(utterance, Segment))[-1].text:
                pass

        outcomes = await asyncio.gather(*(call() for _ in range(5)), return_exceptions=True)
        assert [type(each) for each in outcomes if each] == [OverloadedError] * 3
        assert service.stats.total("listening 1") == 2


def hastening_above(most_own_speed):
    model = ToneModel()
    model.description = replace(model.description, most_own_speed=most_own_speed)
    return model


@pytest.mark.parametrize(
    ("most_own_speed", "speed", "fit"), [(4, 4, 8), (1, 0.5, 8), (1, 2, 4), (2, 4, 4), (1, 4, 2)]
)
async def test_a_listener_costs_as_much_more_as_its_speech_is_hastened(
    utterances, most_own_speed, speed, fit
):
    with tone_service(hastening_above(most_own_speed)) as service:
        await publish(service, LOAD_LIMIT / 8.5)
        assert await admit_all(service, utterances, "On forever. And", speed=speed) == fit


async def test_markup_that_hastens_speech_is_admitted_at_that_cost():
    with tone_service(hastening_above(1)) as service:
        await publish(service, LOAD_LIMIT / 8.5)
        with await service.open(await service.resolve({})) as utterance:
            utterance.push('<prosody rate="300%">On forever. And')
            await read_until(utterance, Audio)
            assert service.stats.total("listening 0") == 3
            (peer,) = (peer for peer in service.engine._peers if peer.tracks)
            assert [track.haste for track in peer.tracks.values()] == [3]


async def test_a_fast_reader_counts_as_one_listener():
    with tone_service() as service, await service.open(await service.resolve({})) as utterance:
        utterance.push("On forever. And")
        for _ in range(100):
            await read_until(utterance, Audio)
        assert service.utilization < 0.5


async def test_a_reader_that_has_gone_quiet_gives_up_its_claim():
    with tone_service() as service, await service.open(await service.resolve({})) as utterance:
        utterance.push("On forever. And")
        await eventually(lambda: utterance._decoded)
        assert utterance.place.is_listening(time.perf_counter())
        assert not utterance.place.is_listening(time.perf_counter() + 20 + ABANDONED)


async def test_underruns_and_stage_times_reach_the_stats():
    model = ToneModel(frames_per_step=4)
    with tone_service(model) as service:
        stats = service.stats
        assert stats.total("opened") == stats.total("audio_seconds") == 0
        model.step_seconds = 0.08
        await speak(service, "Slow.")
    assert stats.total("underruns") > 0
    assert stats.total("audio_seconds") == pytest.approx(0.2)
    (series,) = stats.usage.totals().values()
    assert [series.histogram(name)[0][-1] for name in ("first_audio", *STAGES)] == [1] * 5
