"""With ``eager``, a model that can take it is given the first segment a word at a time."""

import time
from dataclasses import replace

import pytest
from calls import first_audio, open_socket
from listening import audio_of, eventually, only, read_until, speak
from peers import hear, say, wait_for
from serving import running
from tone import tone_service
from tone_text import TypedPrompter
from typed_tone import TypedModel

from legato.errors import GenerationError
from legato.models.description import Intake
from legato.session.events import Audio, Done, Flushed, Segment, Words
from legato.session.frontend import feeder, place
from legato.session.frontend.settings import Demand
from legato.session.scheduling.batched import BatchedPolicy
from legato.session.scheduling.lane import Lane
from legato.text.reading import Reader

pytestmark = pytest.mark.anyio

OPTIONS = {"eager": True, "seed": 3, "estimate_words": True, "idle_ms": 60_000}
TEXTS = [
    "Sure, I can help you with that today. Here is the rest of it.",
    "Your **balance** is $18.40 as of this morning, Dr. Vale said. Bye.",
    "<think>Be <b>nice</b>.</think>\nWell now <mark name='a'/>here it <sub alias='is'>b</sub> ",
    '<speak>Before a wait <break time="100ms"/> and another one',
    "😀\n\nNew York and New Delhi are [far](https://example.com) apart",
    "好的，我帮你查一下，余额是199元，请稍等。谢谢。",
    "onward " * 45,
]


@pytest.fixture
def model():
    return TypedModel()


@pytest.fixture
def service(model):
    with tone_service(model) as service:
        model.prompts.clear()  # of the rehearsal
        yield service


async def begun(service, text="Hello there my ", **options):
    """An utterance that has been heard to start, with its events so far."""
    utterance = await service.open(await service.resolve(OPTIONS | options))
    utterance.push(text)
    return utterance, await read_until(utterance, Audio)


async def finish(utterance, text):
    utterance.push(text)
    utterance.end()
    return await read_until(utterance, Done)


async def typed(service, text, **options):
    """Each character is read before the next one comes."""
    with await service.open(await service.resolve(options)) as utterance:
        for character in text:
            utterance.push(character)
            await eventually(lambda: not utterance._feeder.has_work or utterance._cues)
        return await finish(utterance, "")


def words_of(events):
    return [(w.text, w.offset) for told in only(Words, events) for w in told.words]


def waits(model):
    return any(generation.awaits_text for generation in list(model.open_generations))


@pytest.mark.parametrize("text", TEXTS)
async def test_typed_text_gives_the_bytes_and_the_segments_of_whole_text(model, service, text):
    options = OPTIONS | {"pronunciations": {"new york": "the big apple"}}
    whole = await speak(service, text, **options)
    model.prompts.clear()
    events = await typed(service, text, **options)
    assert not model.prompts[0][1]
    assert audio_of(events) == audio_of(whole)
    assert only(Segment, events) == only(Segment, whole)
    assert words_of(events) == words_of(whole)


async def test_a_segment_is_told_of_once_whole_with_the_time_at_which_it_began(service):
    utterance, early = await begun(service, '<break time="1s"/>Sure, that is ')
    while sum(audio.samples for audio in only(Audio, early)) <= 24_000:
        early += await read_until(utterance, Audio)
    assert not any(segment.spoken for segment in only(Segment, early))
    events = await finish(utterance, "$5 in all.")
    assert only(Segment, events) == [
        Segment("Sure, that is $5 in all.", "Sure, that is five dollars in all.", 1.0)
    ]
    assert only(Words, events)[0].words[0].start == 1.0


async def test_only_the_first_segment_and_only_with_eager(model, service):
    await typed(service, "One two three. Four five six.", **OPTIONS | {"eager": False})
    assert all(is_whole for _, is_whole in model.prompts)
    await typed(service, "One two three. Four five six.", **OPTIONS)
    assert {words[0] for words, is_whole in model.prompts if not is_whole} == {"one"}


async def test_a_model_that_needs_much_text_still_has_its_first_clause_apart(service, monkeypatch):
    monkeypatch.setattr(TypedPrompter, "intake", Intake.MUCH)
    events = await speak(service, "Sure, I can.", eager=True)
    assert [segment.spoken for segment in only(Segment, events)] == ["Sure,", "I can."]


@pytest.mark.parametrize("batched", [False, True])
async def test_one_that_waits_for_text_costs_nothing_and_has_no_underrun(
    model, service, batched, monkeypatch
):
    # For listeners, time passes only in the wait, or a busy machine would cause real underruns.
    now, play, resume = time.perf_counter(), Lane.play, Lane.resume
    monkeypatch.setattr(Lane, "play", lambda lane, seconds, _: play(lane, seconds, now))
    monkeypatch.setattr(Lane, "resume", lambda lane, _: resume(lane, now))
    if batched:
        service.engine.policy = BatchedPolicy(service.engine.policy.costs)
    utterance, events = await begun(service, "Hi ")
    await eventually(lambda: waits(model) and not service.engine._runnable)
    assert not utterance.place.is_starting
    assert audio_of(await speak(service, "Another caller."))
    await eventually(lambda: time.perf_counter() > utterance.place.dry_at + 0.05)
    now, before_the_wait = time.perf_counter(), len(utterance._decoded)
    utterance.push("there ")
    await eventually(lambda: model.prompts[-1][0] == ["hi", "there"] and waits(model))
    await eventually(lambda: not service.engine._runnable)
    await eventually(lambda: len(utterance._decoded) > before_the_wait)
    assert not any(decoded.late for decoded in utterance._decoded)
    events += await finish(utterance, "you.")
    assert audio_of(events) == audio_of(await speak(service, "Hi there you.", **OPTIONS))


async def test_one_that_lost_its_place_while_it_waited_goes_on(service, monkeypatch):
    monkeypatch.setattr(place, "ABANDONED", 0)
    utterance, events = await begun(service, "Hi ")
    await eventually(lambda: not utterance.place.covers(Demand(0, 1.0)))
    events += await finish(utterance, "there.")
    assert audio_of(events) == audio_of(await speak(service, "Hi there.", **OPTIONS))


async def test_a_flush_ends_the_segment(model, service):
    utterance, _ = await begun(service, "Hello there my fri")
    utterance.flush()
    (segment,) = only(Segment, await read_until(utterance, Flushed))
    assert segment.spoken == "Hello there my fri"
    assert not model.open_generations
    assert only(Segment, await finish(utterance, "More."))[0].spoken == "More."


@pytest.mark.parametrize("idle_ms", [0, 60_000])
async def test_a_caller_who_falls_silent_has_the_rest_spoken(model, service, monkeypatch, idle_ms):
    monkeypatch.setattr(feeder, "UNFINISHED_WAIT", 0.05)
    utterance, events = await begun(service, "Hello there my friend", idle_ms=idle_ms)
    events = only(Segment, events) or await read_until(utterance, Segment)
    assert events[-1].spoken == "Hello there my friend"
    await eventually(lambda: not model.open_generations)
    assert only(Segment, await finish(utterance, " Ada."))[0].spoken == "Ada."


async def test_a_limit_that_ends_the_segment_early_loses_none_of_its_text(model, service):
    utterance, events = await begun(service, "It is capped here ")
    await eventually(lambda: not model.open_generations)
    events += await finish(utterance, "and so on. Next.")
    assert [s.text for s in only(Segment, events)] == ["It is capped here and so on. ", "Next."]
    assert events[-1].truncated


async def test_a_fault_is_told_without_waiting_for_more_text(service):
    utterance, _ = await begun(service)
    utterance.push("explode now ")
    with pytest.raises(GenerationError):
        await read_until(utterance, Done)


async def test_words_that_later_text_would_change_are_said_once_and_the_rest_apart(
    model, service, monkeypatch
):
    read = Reader.read

    def fickle(self, text, placed=()):
        reading = read(self, text, placed)
        return replace(reading, spoken=reading.spoken.replace("there my friend", "x y z"))

    monkeypatch.setattr(Reader, "read", fickle)
    utterance, events = await begun(service, "Hello there my ")
    events += await finish(utterance, "friend Ada.")
    assert [s.text for s in only(Segment, events)] == ["Hello there my", " friend Ada."]
    said = [words for words, is_whole in model.prompts if is_whole]
    assert said == [["hello", "there", "my"], ["friend", "ada"]]


def test_through_the_server_with_a_barge_in_and_a_hang_up(model, service):
    with running(service) as url, open_socket(url, "/v1/stream?eager=true&seed=3") as native:
        say(native, "Hello there my friend.")
        whole = hear(native).audio

        native.send(type="text", text="Never mind that ")
        first_audio(native)
        native.send(type="cancel")
        native.until_type("cancelled")
        wait_for(lambda: not model.open_generations)

        native.send(type="text", text="Hello there ")
        first = first_audio(native)
        say(native, "my friend.")
        assert first + hear(native).audio == whole

        native.send(type="text", text="And then ")
        first_audio(native)
    wait_for(lambda: not model.open_generations and not model.open_narrators)


@pytest.mark.parametrize("wordless", ["❤️ ❤️ ", "\u0301 \u0301 "])
async def test_marks_alone_begin_no_segment(service, model, wordless):
    options = OPTIONS | {"normalize": False}
    with await service.open(await service.resolve(options)) as utterance:
        utterance.push(wordless)
        await eventually(lambda: not utterance._feeder.has_work)
        assert not utterance._dispatcher.unfinished
        assert audio_of(await finish(utterance, "\n\nHello there."))
