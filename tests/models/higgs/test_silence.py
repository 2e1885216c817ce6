"""Silence before a segment's speech and after it."""

from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from listening import audio_of, only, speak
from seeded_higgs import heard
from stepping import begin, finish

from legato.codecs.effects import apply_effects
from legato.codecs.silence import OpeningSilence, SilenceLimit
from legato.models.higgs.ending import Ending
from legato.models.higgs.generation import HiggsGeneration
from legato.session.config import ServiceConfig
from legato.session.engine.segment import OpenSegment
from legato.session.events import Done
from legato.session.service import Service

CUTS = st.lists(st.integers(0, 1500), max_size=8)
WORD, WHISPER, HUSH = [0.5] * 20, [0.01] * 20, [0.001]


def played(samples, cuts):
    """At 100 samples a second. Return what is heard, and whether it was found to hold speech."""
    effects = OpeningSilence(100), SilenceLimit(100)
    chunks = np.split(np.array(samples), sorted(cuts))
    out = [apply_effects(effects, chunk, last=chunk is chunks[-1]) for chunk in chunks]
    return np.concatenate(out).tolist(), effects[0].has_speech


@given(CUTS, st.sampled_from([WORD, WHISPER]))
def test_only_a_long_silence_after_speech_cuts_however_audio_is_chunked(cuts, word):
    speech = HUSH * 30 + word + HUSH * 399 + word
    assert played(speech + HUSH * 1000 + word, cuts) == (speech + HUSH * 400, True)


@given(CUTS, st.sampled_from([WORD, WHISPER]))
def test_a_long_opening_silence_is_cut_to_half_a_second(cuts, word):
    assert played(HUSH * 350 + word, cuts) == (HUSH * 50 + word, True)


@given(CUTS)
def test_silence_with_a_click_or_without_is_no_speech(cuts):
    assert played(HUSH * 2000 + WORD, cuts) == (HUSH * 50, False)
    assert played([0.5] + HUSH * 2000, cuts) == ([0.5] + HUSH * 50, False)
    assert played(HUSH * 80, cuts) == (HUSH * 50, False)


def test_a_silent_segment_stops_generating_and_says_so(endless, clone):
    generation = begin(endless, "Hello.", clone, max_frames=500)
    for _ in range(10):
        endless.step([generation])
    segment = OpenSegment(generation, endless.decoder, endless.decoder.stream(), 0, None, 0)
    samples = np.zeros(5 * 24_000, np.float32)
    samples[:2400] = 0.5
    assert len(segment.take(samples)) == 2400 + 4 * 24_000
    assert len(heard(finish(endless, generation))) == 4
    assert segment.ending(endless.description).truncated


@pytest.mark.anyio
@pytest.mark.usefixtures("no_unheard_reference")
async def test_a_silent_segment_is_tried_again_and_never_becomes_the_voice(endless, monkeypatch):
    tries, silent, start, push = [], [], HiggsGeneration._start, Ending.push

    def muted(ending, samples, *, last):
        is_silent = any(tries[n]._ending is ending for n in silent if n < len(tries))
        return push(ending, samples, last=last) * (not is_silent)

    async def say(*silent_tries):
        tries.clear()
        silent[:] = silent_tries
        events = await speak(service, "One. Two.", seed=5, max_frames=15)
        return np.frombuffer(audio_of(events), np.int16), only(Done, events)[0].truncated

    with closing(Service([endless], ServiceConfig())) as service:
        monkeypatch.setattr(HiggsGeneration, "capped", False)  # this model never ends a segment
        monkeypatch.setattr(HiggsGeneration, "_start", lambda *a: tries.append(a[0]) or start(*a))
        monkeypatch.setattr(Ending, "push", muted)
        audio, truncated = await say(0)
        assert (len(audio), truncated) == (12_000 + 2 * 15 * 960, False)
        assert not audio[:12_000].any() and audio[12_000:13_000].any()
        failed, again, second = tries
        assert failed.codes.tolist() != again.codes.tolist()
        shown = [token for token in second.prefill.tokens[:, 0].tolist() if token < 1024]
        assert shown[:15] == again.codes[:, 0].tolist()
        assert np.array_equal((await say(0))[0], audio)

        audio, truncated = await say(0, 1, 2)
        assert (len(audio), truncated) == (3 * 12_000 + 15 * 960, True)
        assert len(tries) == 4 and not tries[3].prefill.shared
