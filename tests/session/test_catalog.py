import io
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from listening import audio_of, speak
from tone import ToneModel, tone_service

from legato.errors import BadOptionError, UnknownVoiceError
from legato.models.description import Voice

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    models = ToneModel("plain"), ToneModel("mimic", clones=True), ToneModel("other", clones=True)
    with tone_service(*models, voices_dir=tmp_path_factory.mktemp("v"), decoder="ring") as service:
        seconds = np.arange(72_000) / 24_000
        clip = io.BytesIO()
        hum = 0.3 * np.sin(1500 * seconds) * np.sin(9 * seconds)
        soundfile.write(clip, hum, 24_000, format="WAV")
        service.store.add("My Voice", clip.getvalue())
        yield service


async def test_defaults_are_the_first_models_and_the_servers(service):
    settings = await service.resolve({"seed": None})
    assert settings.voice == service.voices()[0].id == "plain"
    assert (settings.format.sample_rate, settings.format.encoding) == (24_000, "pcm_s16le")
    assert (settings.decoder, settings.options.seed) == ("ring", None)


async def test_options_may_be_strings(service):
    given = {"voice": "mimic-2", "sample_rate": "8000", "level": "0.25", "idle_ms": "50"}
    settings = await service.resolve(given)
    assert (settings.model.name, settings.language) == ("mimic", "en-GB")
    assert (settings.format.sample_rate, settings.options.level) == (8000, 0.25)
    assert settings.idle_seconds == 0.05


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("sample_rate", ["0", "7999", "48001", "16000.5", "fast", ""]),
        ("encoding", ["mp3"]),
        ("speed", ["nan", "inf", "0", "-1", "1e9"]),
        ("volume", ["nan", "-1", "4.1", "loud"]),
        ("language", ["German", "d", "de--AT", "x" * 5000, 7, "\ud83d"]),
        ("seed", ["-1", "1.5", str(2**63), "9" * 5000]),
        ("decoder", ["both"]),
        ("chunk_frames", ["0", "4097"]),
        ("idle_ms", ["nan", "-1", "1e9"]),
        ("eager", ["perhaps"]),
        ("normalize", [[]]),
        ("level", ["nan", 10**400]),
        ("model", ["org/not-loaded"]),
        ("voice", ["nobody", "../plain", "x" * 5000, 7, "\ud83d"]),
        ("temperature", ["1"]),
    ],
)
async def test_a_bad_option_is_named(service, name, values):
    for value in values:
        with pytest.raises(BadOptionError, match=f"^{name}: ") as error:
            await service.resolve({name: value})
        assert len(str(error.value).encode()) < 300


async def test_an_unknown_voice_suggests_real_ones(service):
    with pytest.raises(UnknownVoiceError, match=r"nobody.*plain, plain-2"):
        await service.resolve({"voice": "nobody"})


async def test_a_cloned_voice_is_spoken_by_the_first_model_that_clones_or_the_one_named(service):
    cloned = [voice for voice in service.voices() if voice.category == "cloned"]
    assert [(voice.id, voice.model) for voice in cloned] == [("my-voice", "mimic")]
    settings = await service.resolve({"voice": "My Voice"})
    assert (settings.voice, settings.model.name) == ("my-voice", "mimic")
    assert (await service.resolve({"voice": "my-voice", "model": "other"})).model.name == "other"
    with pytest.raises(UnknownVoiceError):
        await service.resolve({"voice": "my-voice", "model": "plain"})
    own = audio_of(await speak(service, "Hello.", voice="mimic", seed=1))
    assert audio_of(await speak(service, "Hello.", voice="my-voice", seed=1)) != own


@pytest.mark.parametrize(
    ("given", "voice", "language"),
    [
        ({"voice": "plain-2", "language": "en"}, "plain-2", "en-GB"),
        ({"voice": "plain-2", "language": "auto"}, "plain-2", "en-GB"),
        ({"voice": "plain-2", "language": "en_US"}, "plain-2", "en-US"),
        ({"voice": "plain-2", "language": "de"}, "plain-2", "de"),
        ({"voice": "my-voice", "language": "pt-BR"}, "my-voice", "pt-BR"),
        ({"voice": "my-voice", "language": ""}, "my-voice", None),
        ({"language": "en-gb"}, "plain-2", "en-gb"),
        ({"language": "fi"}, "plain", "fi"),
    ],
)
async def test_language_is_the_texts_and_chooses_an_unnamed_voice(service, given, voice, language):
    settings = await service.resolve(given)
    assert (settings.voice, settings.language) == (voice, language)


async def test_models_that_share_a_voice_speak_it_in_their_own_language(service):
    models = ToneModel("english", clones=True), ToneModel("french", clones=True)
    for model, names in zip(models, (["ann", "zoe", "max"], ["zoe", "ann", "max"]), strict=True):
        language = model.description.name[:2]
        voices = [Voice(name, name, language) for name in names]
        model.description = replace(model.description, voices=voices, language=language)
    english = [{}, {"voice": "max"}, {"voice": "zoe", "language": "en"}, {"voice": "my-voice"}]
    french = [{"voice": name, "language": "fr"} for name in ("", "ann", "max", "my-voice")]
    with tone_service(*models, voices_dir=service.store.folder) as both:
        chosen = [await both.resolve(given) for given in [*english, {"voice": "zoe"}, *french]]
    assert [settings.model.name for settings in chosen] == 4 * ["english"] + 5 * ["french"]
    assert [settings.language for settings in chosen] == 4 * ["en"] + 5 * ["fr"]


async def test_a_clone_goes_past_a_model_that_would_refuse_its_language(service):
    models = narrow, _ = ToneModel("narrow", clones=True), ToneModel("wide", clones=True)
    narrow.description = replace(narrow.description, voices=[Voice("a", "A")], languages=["de"])
    with tone_service(*models, voices_dir=service.store.folder) as both:
        chosen = [
            await both.resolve({"voice": "my-voice", "language": each}) for each in ("de", "en")
        ]
    assert [settings.model.name for settings in chosen] == ["narrow", "wide"]


async def test_volume_scales_the_audio(service):
    async def heard(**options):
        events = await speak(service, "One. Two.", seed=1, encoding="pcm_f32le", **options)
        return np.frombuffer(audio_of(events), "<f4")

    plain = await heard()
    assert plain.any()
    assert np.array_equal(await heard(volume="0.5", chunk_frames=3), plain / 2)
