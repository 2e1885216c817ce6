"""Exact frames, and word times for models that know none."""

import statistics
from itertools import pairwise

import pytest
from listening import only
from tone import ToneModel, tone_service

from legato.errors import BadOptionError
from legato.session.events import Audio, Done, Segment, Words
from legato.session.frontend.joiner import Joiner
from legato.session.frontend.playout import Playout

pytestmark = pytest.mark.anyio

TEXT = "Your order of $18.40 ships at noon, as we promised. 🎉 Please be at home. Bye."


@pytest.fixture(scope="module")
def service():
    untimed = ToneModel("untimed", word_times=False, frames_per_step=7)
    with tone_service(ToneModel(), untimed, max_streams=8) as service:
        yield service


async def hear(service, *parts, **options):
    with await service.open(await service.resolve({"seed": 1, **options})) as utterance:
        for part in parts:
            utterance.push(part)
            utterance.flush()
        utterance.end()
        return [event async for event in utterance]


def words_of(events):
    return [word for event in only(Words, events) for word in event.words]


@pytest.mark.parametrize(
    ("rate", "encoding", "ms", "silence"),
    [
        (8000, "mulaw", 20, b"\xff"),
        (8000, "alaw", 30, b"\xd5"),
        (22050, "pcm_s16le", 20, bytes(2)),
        (24000, "pcm_f32le", 1000, bytes(4)),
    ],
)
async def test_frames_are_exact_and_only_the_last_is_padded(service, rate, encoding, ms, silence):
    parts, options = (TEXT, 'And <break time="1s"/> more'), {"sample_rate": rate}
    plain = await hear(service, *parts, encoding=encoding, **options)
    framed = await hear(service, *parts, encoding=encoding, frame_ms=ms, **options)
    samples = rate * ms // 1000
    frames = only(Audio, framed)
    assert {(len(f.data), f.samples) for f in frames} == {(samples * len(silence), samples)}
    padding = silence * (-only(Done, plain)[0].samples % samples)
    assert (
        b"".join(f.data for f in frames) == b"".join(a.data for a in only(Audio, plain)) + padding
    )
    assert only(Done, framed)[0].samples == len(frames) * samples
    assert words_of(framed) == words_of(plain)


async def test_nothing_to_say_gives_no_frame(service):
    assert not only(Audio, await hear(service, "🎉", frame_ms=20))


@pytest.mark.parametrize(("ms", "words"), [(10, "multiple of 20"), (0, "5"), (20.5, "integer")])
async def test_a_frame_must_hold_whole_samples(service, ms, words):
    with pytest.raises(BadOptionError, match=f"frame_ms.*{words}"):
        await service.resolve({"sample_rate": 22050, "frame_ms": ms})


@pytest.mark.parametrize("speed", [0.25, 1, 4])
async def test_estimates_are_the_inputs_words_in_order_and_inside_their_audio(service, speed):
    events = await hear(service, TEXT, voice="untimed", estimate_words=True, speed=speed)
    words = words_of(events)
    assert [word.text for word in words] == TEXT.replace("🎉", "").split()
    assert all(a.start < a.end <= b.start for a, b in pairwise(words))
    heard = 0
    for event in events:
        heard += event.samples if isinstance(event, Audio) else 0
        if isinstance(event, Words):
            assert event.estimated and event.words[-1].end <= heard / 24000
    assert words[-1].end == pytest.approx(heard / 24000)
    assert {s.start for s in only(Segment, events) if s.spoken} <= {word.start for word in words}


async def test_estimates_do_not_wait_for_the_end_of_a_long_sentence(service):
    events = await hear(service, "onward " * 30, voice="untimed", estimate_words=1, chunk_frames=20)
    before_words = events[: events.index(only(Words, events)[0])]
    assert sum(audio.samples for audio in only(Audio, before_words)) < 24000


async def test_a_models_own_times_are_kept(service):
    assert only(Words, await hear(service, TEXT, estimate_words=True)) == only(
        Words, await hear(service, TEXT)
    )


def hide_word_times(monkeypatch):
    write = Playout.write
    monkeypatch.setattr(
        Playout, "write", lambda self, cue, new: write(self, cue, new._replace(word_frames=None))
    )


def assert_near(true, guessed):
    errors = [abs(a.start - b.start) for a, b in zip(true, guessed, strict=True)]
    print(f"median {statistics.median(errors):.2f} s, worst {max(errors):.2f} s")
    assert 0 < statistics.median(errors) < 0.25 and max(errors) < 0.8


async def test_estimates_are_near_the_times_of_a_real_voice(piper_service, monkeypatch):
    text = (
        "Thanks for calling, my name is Robin. I can see that your parcel left our warehouse on "
        "Tuesday, and it should reach you by 5:30 tomorrow. If nobody is home, the driver will "
        "leave it with a neighbour. The refund of $18.40 takes three working days. Anything else?"
    )
    true = words_of(await hear(piper_service, text))
    hide_word_times(monkeypatch)
    guessed = words_of(await hear(piper_service, text, estimate_words=True, chunk_frames=20))
    assert_near(true, guessed)


async def test_estimates_stay_near_a_real_voice_over_many_sentences(piper_service, monkeypatch):
    text = (
        "I have checked the timetable for you, and there is some good news. The express is running "
        "again. It leaves from platform four at noon. You should change at the junction, where the "
        "local train waits for it. Tickets are cheaper online. Children travel free on Sundays! "
        "There is a small cafe on board, but it only takes cards. Shall I reserve a seat for you? "
        "The window seats go quickly. If you miss the connection, the next train follows an hour "
        "later. A taxi from the station costs about twelve pounds. Enjoy the journey."
    )
    monkeypatch.setattr(Joiner, "_room", lambda joiner, _: 2 * joiner._released_seconds)
    true = words_of(events := await hear(piper_service, text))
    assert len(only(Segment, events)) <= 4
    hide_word_times(monkeypatch)
    guessed = words_of(await hear(piper_service, text, estimate_words=True, chunk_frames=20))
    assert_near(true, guessed)
