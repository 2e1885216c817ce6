"""What a caller hears of the controls in a text, through the real engine and decoder."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from listening import audio_of, only, read_until, speak
from recordings import hum, wav
from tone import SAMPLE_RATE, ToneModel, ToneNarrator, tone_service

from legato.models.description import Voice
from legato.session.events import Audio, Bookmark, Flushed, Ignored, Segment, Words
from legato.session.messages import Speak

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def service():
    """The German model has half the sample rate, so its letters last 0.1 s."""
    german = ToneModel("ton", frames_per_step=4)
    voices = [Voice("ton", "Ton", "de-DE")]
    german.description = replace(german.description, voices=voices, sample_rate=SAMPLE_RATE // 2)
    with tone_service(ToneModel(), german, ToneModel("untimed", word_times=False)) as service:
        yield service


def times(events):
    words = [word for event in only(Words, events) for word in event.words]
    return [(word.text, round(word.start, 3), round(word.end, 3)) for word in words]


def floats(events):
    return np.frombuffer(audio_of(events), np.float32)


@pytest.mark.parametrize(
    ("between", "seconds"),
    [
        (". ", 0.1),
        (".\n\n", 0.5),
        (".\r\n\r\n---\r\n", 0.5),
        ("</s><s>", 0.1),
        (".</p> <p>", 0.5),
        (' <break time="1.5s" /> ', 1.5),
        ('.<break time="50ms"/>', 0.05),
        ('. <break strength="none"/>', 0),
        ("<break/><break/>", 0.8),
        (" [pause:0.5s] ", 0.5),
        ('<break time="999999s"/>' * 3, 10),
        (' <break time="soon"/>', 0),
    ],
)
async def test_a_pause_is_as_long_as_asked_and_word_times_count_it(service, between, seconds):
    events = await speak(service, f"Well{between}Then", encoding="pcm_f32le")
    assert [time[1:] for time in times(events)] == [
        (0, 0.2),
        pytest.approx((0.2 + seconds, 0.4 + seconds)),
    ]
    samples, word = floats(events), SAMPLE_RATE // 5
    assert len(samples) == round((0.4 + seconds) * SAMPLE_RATE)
    assert not samples[word:-word].any()
    assert max(audio.samples for audio in only(Audio, events)) <= SAMPLE_RATE // 2


async def test_breaks_at_the_edges_are_played_and_paragraphs_there_are_not(service):
    events = await speak(service, '<p><break time="1s"/>Well<break time="2s"/></p>\n\n')
    assert times(events) == [("Well", 1, 1.2)]
    assert events[-1].samples == 3.2 * SAMPLE_RATE


async def test_the_engine_is_told_of_the_silence_that_is_still_to_be_played(service, monkeypatch):
    link, sent = service._shared.link, []
    send = link.send
    monkeypatch.setattr(link, "send", lambda messages: (sent.extend(messages), send(messages)))
    with await service.open(await service.resolve({})) as utterance:
        utterance.push('One. Two.\n\nThree<break time="9s"/>four<break time="9s"/>')
        utterance.flush()
        await read_until(utterance, Flushed)
        utterance.place.dry_at = 0  # as if the listener had heard it all
        utterance.push("five")
        utterance.flush()
        await read_until(utterance, Flushed)
    *pauses, during, after = (speak.pause for speak in only(Speak, sent))
    assert (*pauses, after) == (0, 0.1, 0.5, 0)
    assert 5 < during <= 9


async def test_rate_and_volume_are_factors_of_the_callers_own(service):
    text = 'Well <prosody rate="50%">then. Yes</prosody> <speed ratio="1.25"/>sure'
    events = await speak(service, text, speed=2)
    assert [round(end - start, 3) for _, start, end in times(events)] == [0.1, 0.2, 0.15, 0.08]
    options = {"seed": 1, "encoding": "pcm_f32le", "volume": 0.5}
    plain = floats(await speak(service, "Well", **options))
    soft = floats(await speak(service, '<volume ratio="0.5"/>Well', **options))
    assert np.array_equal(soft, plain / 2)


async def test_a_voice_span_is_that_voices_own_audio(service):
    events = await speak(service, 'Well <voice name="tone-2">then</voice> sure', seed=1)
    second = audio_of(await speak(service, "then", voice="tone-2", seed=1))
    assert audio_of(events)[len(second) : -len(second)] == second
    assert not service.engine.models[1].open_narrators


async def test_a_language_goes_to_a_voice_that_speaks_it_whatever_its_model(service):
    text = 'Say 3 <lang xml:lang="de">3 Ja</lang> 3 <lang xml:lang="fr">3</lang>'
    events = await speak(service, text)
    assert [s.spoken for s in only(Segment, events)] == ["Say three", "drei Ja", "three", "trois"]
    assert times(events)[2:5] == [("3", 0.4, 0.8), ("Ja", 0.8, 1), ("3", 1, 1.25)]
    assert events[-1].samples == 1.5 * SAMPLE_RATE
    assert [ignored.control for ignored in only(Ignored, events)] == ["language"]


def in_one_language(language):
    """Like Pocket TTS's models, they share presets and clones."""
    model = ToneModel(language, clones=True)
    voices = [Voice(name, name, language) for name in (f"{language}-default", "shared")]
    model.description = replace(model.description, voices=voices, language=language)
    return model


@pytest.mark.parametrize("voice", ["ada", "shared"])
@pytest.mark.parametrize("is_named", [False, True], ids=["asked for", "named in the text"])
async def test_a_voice_moves_to_the_model_of_a_language(tmp_path, voice, is_named):
    with tone_service(in_one_language("en"), in_one_language("fr"), voices_dir=tmp_path) as service:
        service.store.add("ada", wav(hum()))
        french = service.engine.models[1]
        text = f'<voice name="{voice}">' * is_named + '<lang xml:lang="fr">3</lang>'
        with patch.object(french, "open", wraps=french.open) as opened:
            events = await speak(service, text, voice=None if is_named else voice)
        assert opened.called and not only(Ignored, events)
        source = (await service.resolve({"voice": voice, "model": "fr"})).source
        assert opened.call_args.args[0] is source


async def test_a_clone_that_no_model_speaks_a_language_in_is_kept_with_a_warning(tmp_path):
    with tone_service(in_one_language("en"), voices_dir=tmp_path) as service:
        service.store.add("ada", wav(hum()))
        events = await speak(service, '<lang xml:lang="fr">3</lang>', voice="ada")
    assert [ignored.control for ignored in only(Ignored, events)] == ["language"]
    assert audio_of(events)


@pytest.mark.parametrize(("holds_voice", "opened"), [(False, 3), (True, 1)])
async def test_a_narrator_that_holds_its_voice_outlasts_a_change_of_speed(
    service, monkeypatch, holds_voice, opened
):
    model, narrators = service.engine.models[0], []
    open_one = model.open
    monkeypatch.setattr(ToneNarrator, "holds_voice", holds_voice)
    monkeypatch.setattr(model, "open", lambda *how: narrators.append(how) or open_one(*how))
    await speak(service, 'Well <prosody rate="fast">then</prosody> sure')
    assert len(narrators) == opened


@pytest.mark.parametrize(("voice", "middle"), [("tone", 1.35), ("untimed", 1.55)])
async def test_marks_have_their_times(service, voice, middle):
    text = 'Well<mark name="a"/><break time="1s"/><mark name="b"/>and <mark name="c"/>then'
    assert [
        (mark.name, round(mark.time, 3))
        for mark in only(Bookmark, await speak(service, text, voice=voice))
    ] == [("a", 0.2), ("b", 1.2), ("c", middle)]


async def test_what_cannot_be_honoured_is_not_spoken_and_is_told_of_once(service):
    text = (
        '<emotion value="sad"/>[laughter] <phoneme ph="wʌn">One</phoneme> <<t|ˈ|u>> '
        '<voice name="nobody"><prosody pitch="high"><emphasis>three.</emphasis></prosody></voice> '
    )
    events = await speak(service, text * 2)
    assert " ".join(segment.spoken for segment in only(Segment, events)).split() == [
        *["One", "three."] * 2
    ]
    told = sorted(ignored.control for ignored in only(Ignored, events))
    assert told == ["emotion", "emphasis", "laughter", "phoneme", "prosody", "voice"]


async def test_bytes_and_events_do_not_depend_on_fragments(service):
    text = (
        '<speak><p>One <sub alias="two">2</sub>.<break time="0.7s"/><voice name="ton">Drei. Vier'
        '</voice></p><mark name="m"/><prosody rate="fast" volume="-6dB">Five.</prosody></speak>'
    )
    options = {"seed": 3, "idle_ms": 60_000, "chunk_frames": 7}
    whole = await speak(service, text, **options)
    assert "".join(segment.text for segment in only(Segment, whole)) == text
    pieces = await speak(service, *text, **options)
    assert audio_of(pieces) == audio_of(whole)
    assert only((Segment, Words, Bookmark), pieces) == only((Segment, Words, Bookmark), whole)
