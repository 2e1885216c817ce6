"""What one caller hears, through the real engine and decoder."""

import asyncio
import gc
import itertools
import threading
import weakref

import numpy as np
import pytest
from listening import audio_of, eventually, only, read_until, speak
from tone import HOP, SAMPLE_RATE, ToneModel, tone_service

from legato.errors import BadMessageError, TooLargeError
from legato.session.events import Audio, Done, Flushed, Segment, Words
from legato.session.frontend.dispatcher import LOOK_AHEAD
from legato.session.frontend.unspoken import MAX_TEXT
from legato.session.scheduling.batched import BatchedPolicy
from legato.session.scheduling.serial import SerialPolicy
from legato.session.scheduling.tunables import CREDIT

pytestmark = pytest.mark.anyio

TEXT = "Hello there, my friend. The second sentence is a good deal longer than that one. Bye now."


@pytest.fixture(scope="module")
def service():
    with tone_service(max_streams=64) as service:
        yield service


@pytest.fixture(scope="module")
def trickle():
    """The same voice from a generator that gives a few frames a step."""
    with tone_service(ToneModel(frames_per_step=3), max_streams=64) as service:
        yield service


def tracks(service):
    return [track for peer in list(service.engine._peers) for track in list(peer.tracks.values())]


def stalled(service):
    """Whether the one open stream has had all that its reader's credit and look-ahead allow."""
    if not tracks(service):
        return False
    (track, *_), (utterance,) = tracks(service), service._shared.utterances.values()
    ended = sum(bool(decoded.ending) for decoded in utterance._decoded)
    return ended == LOOK_AHEAD or (track.credit <= 0 and not track.wants_step)


def floats(events):
    return np.frombuffer(audio_of(events), np.float32)


async def test_the_stream_is_the_one_shot_decode_of_each_segment_with_pauses_between(service):
    settings = await service.resolve({"encoding": "pcm_f32le"})
    with await service.open(settings, record=True) as utterance:
        utterance.push(TEXT)
        utterance.end()
        events = [event async for event in utterance]
    decode = service.engine.models[0].decoder.decode
    first, second, third = (decode(each.frames) for each in utterance.recorded)
    pause = np.zeros(SAMPLE_RATE // 10)
    assert np.array_equal(floats(events), np.concatenate([first, pause, second, pause, third]))
    assert events[-1].samples == len(floats(events))


@pytest.mark.parametrize("decoder", ["window", "ring"])
@pytest.mark.parametrize("chunk_frames", [None, 1, 7, 4096])
async def test_bytes_do_not_depend_on_how_they_are_made(service, trickle, decoder, chunk_frames):
    options = {"seed": 5, "sample_rate": 16_000}
    expected = audio_of(await speak(service, TEXT, **options))
    options |= {"decoder": decoder, "chunk_frames": chunk_frames}
    assert audio_of(await speak(service, TEXT, **options)) == expected
    assert audio_of(await speak(trickle, *TEXT, idle_ms=60_000, **options)) == expected


@pytest.mark.parametrize("policy", [SerialPolicy, BatchedPolicy])
async def test_bytes_do_not_depend_on_who_else_is_served(service, policy):
    alone = [audio_of(await speak(service, TEXT[n:], seed=n)) for n in range(12)]
    with tone_service(ToneModel(frames_per_step=5), max_streams=64) as crowded:
        crowded.engine.policy = policy(crowded.engine.policy.costs)
        heard = await asyncio.gather(*(speak(crowded, TEXT[n:], seed=n) for n in range(12)))
    assert [audio_of(events) for events in heard] == alone


async def test_without_a_seed_each_utterance_differs(service):
    assert audio_of(await speak(service, "Hello.")) != audio_of(await speak(service, "Hello."))


async def test_the_first_chunk_is_small_and_later_ones_grow(service):
    chunks = [event.samples for event in only(Audio, await speak(service, "word " * 40))]
    assert 0.04 <= chunks[0] / SAMPLE_RATE <= 0.5
    assert max(chunks) / SAMPLE_RATE >= 0.75


@pytest.mark.parametrize("frames", [4, 300])
async def test_chunk_frames_fixes_every_chunk_but_a_segments_last(trickle, frames):
    *whole, last = only(Audio, await speak(trickle, "letters " * 21, chunk_frames=frames))
    assert {chunk.samples for chunk in whole} == {frames * HOP}
    assert last.samples <= frames * HOP


async def test_segments_give_back_the_input_and_say_when_they_start(service):
    text = "One. 🙂\n\nTwo more. "
    events = await speak(service, text)
    assert "".join(segment.text for segment in only(Segment, events)) == text
    samples = 0
    for event in events:
        if isinstance(event, Segment):
            assert event.start == samples / SAMPLE_RATE
        samples += event.samples if isinstance(event, Audio) else 0
    assert samples == (15 + 50 + 35) * HOP


async def test_word_times_mark_the_inputs_own_words_and_come_before_their_audio(trickle):
    events = await speak(trickle, "It costs $18.40 now. Pay up.", encoding="pcm_f32le")
    words, sent = [], 0
    for event in events:
        if isinstance(event, Words):
            assert event.words[0].start >= sent / SAMPLE_RATE
            words += event.words
        sent += event.samples if isinstance(event, Audio) else 0
    assert [word.text for word in words] == ["It", "costs", "$18.40", "now.", "Pay", "up."]
    assert words[2].end - words[2].start > 0.05 * len("eighteendollars")
    assert all(a.end <= b.start for a, b in itertools.pairwise(words))
    between = floats(events)[
        round(words[3].end * SAMPLE_RATE) : round(words[4].start * SAMPLE_RATE)
    ]
    assert len(between) == SAMPLE_RATE // 10
    assert not between.any()
    assert words[-1].end == pytest.approx(sent / SAMPLE_RATE)


async def test_a_model_without_alignment_gives_no_word_times():
    with tone_service(ToneModel(word_times=False)) as service:
        events = await speak(service, TEXT)
    assert len(only(Segment, events)) == 3
    assert not only(Words, events)


@pytest.mark.parametrize("text", ["", "  \n", "🙂"])
async def test_nothing_to_say_ends_with_no_audio(service, text):
    events = await speak(service, text)
    assert not only(Audio, events)
    assert events[-1].samples == 0


async def test_a_frame_cap_is_reported_and_the_next_sentence_is_spoken(service):
    events = await speak(service, "This is capped. This is not.")
    assert events[-1].truncated
    assert len(only(Words, events)) == 2
    assert not (await speak(service, TEXT))[-1].truncated


async def test_done_times_every_stage(service):
    timings = (await speak(service, TEXT))[-1].timings
    assert set(timings) == {"queue", "frontend", "generate", "decode", "first_audio"}
    assert all(0 < milliseconds < 60_000 for milliseconds in timings.values())


async def test_a_model_s_own_stages_are_summed_over_its_segments():
    with tone_service(ToneModel(frames_per_step=2, stages=("ar", "ar", "cond"))) as service:
        timings = (await speak(service, "This is one. This is two."))[-1].timings
    assert list(timings)[5:] == ["ar", "cond", "dit", "vocoder"]
    assert timings["ar"] > 0 and timings["cond"] > 0 and timings["dit"] == 0
    assert timings["ar"] + timings["cond"] == pytest.approx(timings["generate"], abs=0.2)
    assert timings["vocoder"] == timings["decode"]


async def test_flush_gets_all_earlier_audio_out_of_the_resampler(service):
    with await service.open(await service.resolve({"sample_rate": 8000})) as utterance:
        utterance.push("no stop")
        utterance.flush()
        utterance.flush()
        assert sum(a.samples for a in only(Audio, await read_until(utterance, Flushed))) == 2400
        assert await anext(utterance) == Flushed()
        utterance.push("more")
        utterance.end()
        assert (await read_until(utterance, Done))[-1].samples == 2400 + 1600  # and no pause


async def test_times_count_the_silence_that_a_flush_adds_to_compressed_audio(service):
    with await service.open(await service.resolve({"sample_rate": 44_100}, "mp3")) as utterance:
        utterance.push("One.")
        utterance.flush()
        sent = sum(audio.samples for audio in only(Audio, await read_until(utterance, Flushed)))
        utterance.push("Two.")
        utterance.end()
        segment = (await read_until(utterance, Segment))[-1]
    assert sent > 0.15 * 44_100
    assert segment.start == pytest.approx(sent / 44_100 + 0.1, abs=1e-4)


async def test_flushed_keeps_its_place_behind_more_audio_than_the_credit(service):
    with await service.open(await service.resolve({"chunk_frames": 4096})) as utterance:
        utterance.push("letters " * 25)
        utterance.flush()
        utterance.push("Next.")
        utterance.end()
        await eventually(lambda: stalled(service))
        events = await read_until(utterance, Done)
    kinds = [type(event) for event in events if not isinstance(event, Audio | Words)]
    assert kinds == [Segment, Flushed, Segment, Done]


async def test_a_finished_sentence_is_spoken_when_no_more_text_comes(service):
    with await service.open(await service.resolve({"idle_ms": 20})) as utterance:
        utterance.push("That is all.")
        assert (await read_until(utterance, Segment))[-1].text == "That is all."


async def test_a_shorter_wait_than_the_idle_time_cuts_nothing(service):
    with await service.open(await service.resolve({"idle_ms": 60_000})) as utterance:
        utterance.push("It is 3.")
        await eventually(lambda: utterance.room == MAX_TEXT)
        await speak(service, "Time passes.")
        utterance.push("14 wide.")
        utterance.end()
        events = await read_until(utterance, Done)
    assert [segment.text for segment in only(Segment, events)] == ["It is 3.14 wide."]


async def test_eager_and_normalize_reach_the_text_path(service):
    text = "Well, if you really must know the price, it is $5 at the door."
    assert len(only(Segment, await speak(service, text))) == 1
    assert len(only(Segment, await speak(service, text, eager="true"))) == 2
    assert "five dollars" in (await speak(service, text))[0].spoken
    assert "$5" in (await speak(service, text, normalize="false"))[0].spoken


async def test_a_pronunciation_list_overrides_the_reading(tmp_path):
    (path := tmp_path / "words.json").write_text('{"nginx": "engine x"}')
    with tone_service(pronunciations=path) as service:
        assert (await speak(service, "Use nginx now."))[0].spoken == "Use engine x now."


async def test_cancel_stops_the_work_and_leaves_the_next_utterance_alone(trickle):
    model = trickle.engine.models[0]
    expected = audio_of(await speak(trickle, TEXT, seed=1))
    utterance = await trickle.open(await trickle.resolve({}))
    utterance.push("On and on forever. And more. ")
    await read_until(utterance, Audio)
    utterance.cancel()
    steps = model.steps
    assert trickle.active == 0
    assert [event async for event in utterance] == []
    await eventually(lambda: not model.open_generations and not model.open_narrators)
    assert model.steps <= steps + 1
    assert audio_of(await speak(trickle, TEXT, seed=1)) == expected


async def test_cancel_interrupts_a_read_in_progress(service, monkeypatch):
    backend = service.engine.models[0].decoder.backend
    run, reads, cancelled = backend.run, [], threading.Event()

    def slow_run(batch):
        reads.extend(batch)
        cancelled.wait(30)
        return run(batch)

    monkeypatch.setattr(backend, "run", slow_run)
    with await service.open(await service.resolve({})) as utterance:
        utterance.push(TEXT)
        await eventually(lambda: reads)
        assert not reads[0].abandoned[0]
    cancelled.set()
    assert reads[0].abandoned[0]


async def test_cancel_wakes_a_waiting_reader_and_a_timed_out_read_loses_nothing(service):
    with await service.open(await service.resolve({})) as utterance:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(utterance), 0.01)
        utterance.flush()
        assert await anext(utterance) == Flushed()
        reader = asyncio.ensure_future(anext(utterance, "ended"))
        await asyncio.sleep(0)
    assert await reader == "ended"


@pytest.mark.parametrize("text", ["On and on forever. ", "One more sentence. " * 5000])
async def test_a_stalled_reader_holds_a_bounded_buffer_and_no_compute(trickle, text):
    model = trickle.engine.models[0]
    with await trickle.open(await trickle.resolve({"idle_ms": 0})) as utterance:
        utterance.push(text)
        await read_until(utterance, Audio)
        await eventually(lambda: stalled(trickle))
        unread = sum(len(decoded.samples) for decoded in utterance._decoded)
        assert unread < CREDIT * SAMPLE_RATE + model.decoder.max_chunk
        steps = model.steps
        await speak(trickle, "Hi.")
        assert model.steps == steps + 4  # the ten frames of "Hi."
        heard = 0
        while heard < 20 * SAMPLE_RATE:
            heard += (await read_until(utterance, Audio))[-1].samples


async def test_text_past_the_limit_is_refused_and_the_utterance_goes_on(service):
    with await service.open(await service.resolve({})) as utterance:
        with pytest.raises(TooLargeError, match="200,000"):
            utterance.push("x" * (MAX_TEXT + 1))
        utterance.push("Still here.")
        utterance.end()
        with pytest.raises(BadMessageError):
            utterance.push("Too late.")
        assert (await read_until(utterance, Done))[0].text == "Still here."


async def test_a_finished_utterance_is_freed_without_the_garbage_collector(service):
    gc.disable()
    try:
        with await service.open(await service.resolve({})) as utterance:
            utterance.push(TEXT)
            await read_until(utterance, Audio)
            (track,) = tracks(service)
            held = [weakref.ref(utterance), weakref.ref(track)]
        del utterance, track
        await eventually(lambda: not any(each() for each in held))
    finally:
        gc.enable()
