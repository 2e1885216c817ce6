"""From text and clips to samples, against the makers' package: greedy, and in float32."""

import json
import shutil
from contextlib import closing
from typing import NamedTuple

import anyio
import numpy as np
import pytest
import torch
from listening import audio_of
from qwen_judge import judge
from recordings import wav

from legato.models.qwen3_tts import clip_codes
from legato.runtime.networks.named import nearest
from legato.session.config import ServiceConfig
from legato.session.service import Service

FRAMES = 10
TEXT, THEN = "Hello world, how are you today?", "Thank you for calling."
FIRST = "The quick brown fox jumps."  # which the designed voice ends within the frames
CALM, SAID = "It's a calm, low voice.", "The lazy dog."
# It is longer than the clip's frames, so that some of it comes with later frames.
LONG = "We'll say more of this in the morning, said Zoë to McCoy, who didn't."
CLIP = np.random.default_rng(1).uniform(-0.3, 0.3, 40_000).astype("f")


class Case(NamedTuple):
    model: str
    text: str
    ours: dict
    theirs: dict


def preset(model, voice, text=TEXT, language=(None, "Auto"), instruct=None, **both):
    ours = {"voice": voice, "language": language[0], "instructions": instruct, **both}
    return Case(
        model, text, ours, {"speaker": voice, "language": language[1], "instruct": instruct, **both}
    )


def cloned(model, voice, text=TEXT, **both):
    theirs = {"ref_text": SAID} if voice == "told" else {"x_vector_only_mode": True}
    return Case(model, text, {"voice": voice, **both}, {"ref_audio": voice, **theirs, **both})


def designed(text, **both):
    theirs = {"instruct": CALM, "language": "English", **both}
    return Case("1.7B-VoiceDesign", text, {"instructions": CALM, "language": "en", **both}, theirs)


SMALL, WIDE = "0.6B-CustomVoice", "1.7B-CustomVoice"
CASES = {
    "preset": preset(WIDE, "ryan"),
    "instructions": preset(WIDE, "Vivian", LONG, ("de-AT", "German"), CALM, repetition_penalty=2.0),
    "0.6B ignores instructions": preset(SMALL, "sohee", language=("Korean",) * 2, instruct=CALM),
    "dialect": preset(SMALL, "eric", "你好，世界。"),
    "dialect in Chinese": preset(WIDE, "dylan", "你好，世界。", ("zh", "Chinese")),
    "no dialect in English": preset(SMALL, "eric", language=("en", "English")),
    "streamed preset": preset(WIDE, "aiden", THEN, non_streaming_mode=False),
    "design": designed(TEXT),
    "streamed design": designed(LONG, non_streaming_mode=False),
    "clone": cloned("1.7B-Base", "told"),
    "clone with text left over": cloned("0.6B-Base", "told", LONG),
    "whole clone": cloned("0.6B-Base", "told", non_streaming_mode=True),
    "vector alone": cloned("0.6B-Base", "untold"),
    "whole vector alone": cloned("1.7B-Base", "untold", non_streaming_mode=True),
}
METHODS = {
    "Base": "generate_voice_clone",
    "CustomVoice": "generate_custom_voice",
    "VoiceDesign": "generate_voice_design",
}


@pytest.fixture(scope="module")
def service(models, tmp_path_factory):
    config = ServiceConfig(voices_dir=tmp_path_factory.mktemp("voices"))
    with closing(Service(list(models.values()), config, once=True)) as service:
        service.store.add("told", wav(CLIP), SAID)
        service.store.add("untold", wav(CLIP))
        yield service


@pytest.fixture(scope="module")
def unusual(folders, tmp_path_factory):
    """Sizes that no release has, in configs that leave much to the package's defaults."""
    folder = tmp_path_factory.mktemp("qwen") / "unusual"
    shutil.copytree(folders["0.6B-Base"], folder, ignore=shutil.ignore_patterns("*.safetensors"))
    paths = folder / "config.json", folder / "speech_tokenizer/config.json"
    config, codec = (json.loads(path.read_text()) for path in paths)
    talker, predictor = config["talker_config"], config["talker_config"]["code_predictor_config"]
    for stack in talker, predictor:
        stack["num_code_groups"] = 3
        del stack["head_dim"], stack["rms_norm_eps"], stack["rope_theta"]
    talker["rope_scaling"]["mrope_section"] = [2, 1, 1]
    predictor |= {"hidden_size": 22, "intermediate_size": 30}
    grouped = {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 6}
    codec["encoder_valid_num_quantizers"] = 3
    codec["decoder_config"] |= grouped | {"num_quantizers": 3, "latent_dim": 13, "decoder_dim": 52}
    codec["encoder_config"] |= grouped | {"num_residual_layers": 2, "compress": 1}
    codec["encoder_config"] |= {"codebook_dim": 32, "vector_quantization_hidden_dimension": 32}
    for path, content in zip(paths, (config, codec), strict=True):
        path.write_text(json.dumps(content))
    return folder


@pytest.fixture(scope="module")
def verdicts(folders, unusual, service):
    clip = service.store.read("clip", wav(CLIP), None).audio
    # The package leaves it to its callers to put silence after a clip.
    clips = {"told": np.pad(clip, (0, 12_000)), "untold": clip}
    calls = {}
    for name, (model, text, _, theirs) in CASES.items():
        keywords = {"text": text, "max_new_tokens": FRAMES + 1, **theirs}
        if "ref_audio" in theirs:
            keywords["ref_audio"] = clips[theirs["ref_audio"]], 24_000
        calls[name] = folders[model], METHODS[model.partition("-")[2]], keywords
    calls["unusual"] = unusual, *calls["clone"][1:]
    twice = {"text": FIRST, "then": f" {THEN}", "instruct": CALM, "language": "English"}
    calls["twice"] = (
        folders["1.7B-VoiceDesign"],
        "design_twice",
        twice | {"max_new_tokens": FRAMES + 1},
    )
    return dict(zip(calls, judge(list(calls.values())), strict=True))


@pytest.fixture(autouse=True)
def no_code_of_the_clip_is_left_to_rounding(monkeypatch):
    """Between two entries that are about as near, the package's choice varies with the CPU."""
    leads = []

    def measured(entries, latents):
        distances = torch.cdist(latents.double(), entries.double())
        first, second = distances.topk(2, largest=False).values.T
        leads.extend((second / first - 1).tolist())
        return nearest(entries, latents)

    monkeypatch.setattr(clip_codes, "nearest", measured)
    yield
    assert all(lead > 2e-5 for lead in leads), "draw CLIP from another seed"


def say(service, text, **options):
    """The codes of every segment, and the samples that a caller gets."""

    async def speak():
        settings = await service.resolve({"temperature": 0, "encoding": "pcm_f32le", **options})
        with await service.open(settings, record=True) as utterance:
            utterance.push(text)
            utterance.end()
            audio = audio_of([event async for event in utterance])
        return [each.frames for each in utterance.recorded], np.frombuffer(audio, np.float32)

    return anyio.run(speak)


def assert_same_sound(ours, theirs):
    peak = np.abs(theirs).max()
    assert peak > 0.05 and np.mean(np.abs(theirs) == 1) < 0.01  # neither silent nor clipped
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-4 * peak)


@pytest.mark.parametrize("name", CASES)
def test_codes_and_samples_are_the_makers(service, verdicts, name):
    model, text, ours, _ = CASES[name]
    (codes,), samples = say(service, text, model=model, max_frames=FRAMES, **ours)
    their_codes, their_samples = verdicts[name]
    assert codes.tolist() == their_codes[-len(their_samples) // 1920 :].tolist()
    assert_same_sound(samples, their_samples)


def test_a_checkpoint_of_other_sizes_that_the_makers_wrote(service, verdicts, unusual):
    config = ServiceConfig(models=(str(unusual),), device="cpu", voices_dir=service.store.folder)
    with closing(Service.load(config, once=True)) as other:
        (codes,), samples = say(other, TEXT, voice="told", max_frames=FRAMES)
    their_codes, their_samples = verdicts["unusual"]
    assert codes.tolist() == their_codes[-FRAMES:].tolist()
    assert_same_sound(samples, their_samples)


def test_some_cases_end_by_themselves_and_some_do_not(verdicts):
    lengths = {len(verdicts[name][1]) // 1920 for name in CASES}
    assert min(lengths) < max(lengths) == FRAMES


def test_a_designed_voice_goes_on_from_its_first_segment(service, verdicts):
    _, _, ours, _ = designed(TEXT)
    segments, samples = say(
        service, f"{FIRST} {THEN}", model="1.7B-VoiceDesign", max_frames=FRAMES, **ours
    )
    assert len(segments) == 2
    assert np.concatenate(segments).tolist() == verdicts["twice"][0].tolist()
    assert_same_sound(samples, verdicts["twice"][1])
