"""A small seeded Pocket TTS, as callers meet it."""

import asyncio
from contextlib import closing

import numpy as np
import pytest
from listening import audio_of, only, speak
from recordings import hum, wav
from stepping import audible, begin, finish, frames_of

from legato.errors import BadInputError, GenerationError
from legato.models.description import Reference
from legato.models.pocket import runner
from legato.models.pocket.generation import Sign
from legato.models.registry import load_model
from legato.runtime.devices.placement import Placement
from legato.session.config import ServiceConfig
from legato.session.diagnostics.check import check
from legato.session.events import Done, Segment
from legato.session.service import Service

TEXT, HOP = "The train to the coast leaves from the old station.", 1920


@pytest.fixture(scope="module")
def service(pocket, tmp_path_factory):
    config = ServiceConfig(voices_dir=tmp_path_factory.mktemp("voices"))
    with closing(Service([pocket], config)) as made:
        made.store.add("ada", wav(hum()))
        yield made


@pytest.fixture
def model(pocket_yaml):
    """One that no engine steps."""
    return load_model(str(pocket_yaml()), Placement())


def clone(frames):
    latents = np.random.default_rng(frames).normal(size=(frames, 32)).astype(np.float32)
    return Reference(str(frames), np.zeros((1, 1), np.int64), None, 0.1, {"latents": latents})


def test_listeners_share_a_step_and_their_voices_pages(model):
    first, *others = generations = [begin(model, TEXT, seed=n) for n in range(4)]
    model.step([first])
    assert len(first.frames) == 1  # The prompt's own step gives the first frame.
    model.step(others)
    assert model.step(generations)[:2] == (generations, 4)
    assert len({tuple(each.pages[:2]) for each in generations}) == 1
    assert len({each.pages[2] for each in generations}) == 4


def test_a_crowd_that_overfills_the_cache_changes_nobodys_frames(model, pocket_yaml, monkeypatch):
    def crowd(model):
        voices = [None, model.description.voices[1], clone(377), clone(63), clone(1)] * 7
        return [begin(model, TEXT, voice, n, max_frames=55) for n, voice in enumerate(voices)]

    alone = [finish(model, each) for each in crowd(model)[:10]]
    monkeypatch.setattr(runner, "_CACHE_BYTES", 0)
    monkeypatch.setattr(runner, "_STEP_WORK", 5e6)
    small = load_model(str(pocket_yaml()), Placement())
    together = crowd(small)
    while together[2].received < 9:
        small.step([each for each in together if not each.finished])
    for each in together[:3]:
        small.batcher.cache.preempt(each)
    finish(small, *together)
    assert [frames_of(each) for each in together[:10]] == alone
    assert not small.batcher.cache.pages.lent and alone[0] != alone[5]


def test_eight_bits_sound_nearly_alike(model, pocket_yaml):
    small = load_model(str(pocket_yaml()), Placement(quantization_name="int8"))
    whole, near = (
        np.array(finish(each, begin(each, TEXT, max_frames=9))) for each in (model, small)
    )
    assert 1e-4 < (whole - near).std() / whole.std() < 0.05


def test_the_first_frames_cannot_end_a_short_text(model):
    generation = begin(model, "Yes.")
    while not generation.finished:
        generation.accept(np.zeros((1, 32), np.float32), Sign.ENDS)
    assert len(generation.frames) == 6 + 5 and not generation.truncated


def test_a_voice_that_gives_no_numbers_fails_alone(model):
    expected, broken = finish(model, begin(model, TEXT, max_frames=4)), clone(9)
    broken.features["latents"][3] = np.inf
    good, bad = begin(model, TEXT, max_frames=4), begin(model, TEXT, broken)
    assert finish(model, good, bad) == expected and isinstance(bad.error, GenerationError)
    # Its pages go to the next, and what it left in them must not.
    assert finish(model, begin(model, TEXT, max_frames=4)) == expected


def test_silence_is_cut_and_tried_again_with_other_noise(model):
    silent = begin(model, TEXT)
    assert len(audible(silent, np.zeros(60 * HOP, np.float32))) <= 12_000
    assert not np.array_equal(silent.retry().noise, silent.noise)
    audible(greedy := begin(model, TEXT, temperature=0), np.zeros(HOP, np.float32))
    assert greedy.retry() is None


@pytest.mark.anyio
async def test_a_reported_seed_gives_the_same_bytes_in_a_crowd(service):
    kinds = [{"voice": "alba"}, {"voice": "ada", "speed": 0.7}, {"voice": "marius"}]
    alone = [await speak(service, f"{TEXT} {TEXT}", max_frames=9, **kind) for kind in kinds]
    again = (
        speak(service, TEXT, f" {TEXT}", max_frames=9, seed=events[-1].seed, **kind)
        for kind, events in zip(kinds, alone, strict=True)
    )
    assert list(map(audio_of, await asyncio.gather(*again))) == list(map(audio_of, alone))
    assert len(audio_of(alone[1])) == pytest.approx(len(audio_of(alone[0])) / 0.7, abs=8)
    assert only(Done, alone[0])[0].truncated


@pytest.mark.anyio
async def test_legato_check_passes(service):
    report = await check(service, TEXT, {"max_frames": 20, "voice": "ada", "seed": 1})
    assert [each.error for each in report.comparisons] == [0, 0]
    assert report.repeats.same == report.repeats.spoken > 0


@pytest.mark.anyio
async def test_pieces_are_neither_tiny_nor_over_fifty_tokens(service, pocket):
    async def pieces(text):
        return [
            each.text.strip() for each in only(Segment, await speak(service, text, max_frames=1))
        ]

    assert await pieces(f"Yes. {TEXT} {TEXT} Bye.") == [f"Yes. {TEXT}", f"{TEXT} Bye."]
    fits = pocket.description.prompter(None, pocket.description.options()).fits
    for clause in "it was the season of light, ", "it was the season of light and ":
        found = await pieces(text := 9 * clause + "so it ended.")
        assert " ".join(found) == text and len(found) > 1 and all(map(fits, found))
        assert "," not in clause or all(piece[-1] in ",." for piece in found)


@pytest.mark.anyio
async def test_the_open_weights_refuse_a_clone_and_say_how_to_get_others(pocket_yaml, service):
    model = load_model(str(pocket_yaml(clones=False)), Placement())
    with closing(Service([model], service.config, once=True)) as unlocked:
        assert audio_of(await speak(unlocked, TEXT, max_frames=2))
        assert not unlocked.can_clone and "ada" not in [voice.id for voice in unlocked.voices()]
        with pytest.raises(BadInputError, match=r"cannot speak those; accept the terms at"):
            await speak(unlocked, TEXT, voice="ada")
