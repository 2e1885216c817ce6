"""Loading, and the whole way from a socket to the package's audio."""

import json
import pickle
import shutil
import subprocess
import sys

import anyio
import httpx
import numpy as np
import pytest
import soundfile
import torch
from recordings import wav
from safetensors.torch import load_file, save_file
from seeded_omnivoice import omnivoice_config, package_codes, package_opening
from serving import running
from stepping import begin, finish

from legato.errors import BadOptionError, ModelError
from legato.models.omnivoice.network import NetworkConfig
from legato.models.registry import load_model
from legato.runtime.devices.placement import Placement
from legato.session.config import ServiceConfig
from legato.session.diagnostics.check import check
from legato.session.service import Service
from legato.session.whisper import transcribe as whisper
from legato.stream_server.client import Client

pytestmark = pytest.mark.anyio
FADE = 2400
OPTIONS = {"position_temperature": 0, "steps": 4}


@pytest.fixture(scope="module")
def service(omni, tmp_path_factory):
    config = ServiceConfig(max_streams=8, voices_dir=tmp_path_factory.mktemp("voices"))
    service = Service([omni], config)
    yield service
    service.close()


@pytest.fixture(scope="module")
def url(service):
    with running(service) as url:
        yield url


async def hear(url, text, **options):
    async with Client(url, encoding="pcm_f32le", **OPTIONS, **options) as client:
        return np.frombuffer(await client.synthesize(text), np.float32)


@torch.no_grad()
def assert_sounds_like(audio, package, codes, gain=1.0):
    decoded = package.audio_tokenizer.decode(torch.tensor(codes).T[None])
    expected = decoded.audio_values.flatten().numpy()
    assert len(audio) == len(expected)
    expected = (expected * gain).clip(-1, 1)
    np.testing.assert_allclose(audio[FADE:-FADE], expected[FADE:-FADE], atol=1e-5)


async def test_concurrent_callers_hear_the_packages_audio(url, package):
    async def call(text, decoder, oracle):
        audio = await hear(url, text, decoder=decoder, language="English")
        assert_sounds_like(audio, package, oracle(package, text, language="en", **OPTIONS))

    async with anyio.create_task_group() as callers:
        callers.start_soon(call, "Hello there.", "window", package_opening)
        callers.start_soon(
            call, "[sigh] The rain stays on the [B EY1 S] plain today.", "ring", package_codes
        )


async def test_an_uploaded_voice_is_encoded_once_and_cloned(
    url, omni, package, bursts, tmp_path, monkeypatch
):
    clip = bursts((0.3, 0), (1.5, 0.05))
    soundfile.write(tmp_path / "clip.wav", clip, 24_000, subtype="FLOAT")
    encodes, encode = [], omni.cloner.encode
    monkeypatch.setattr(omni.cloner, "encode", lambda *clip: encodes.append(1) or encode(*clip))
    async with httpx.AsyncClient() as http:
        files = {"file": (tmp_path / "clip.wav").read_bytes()}
        form = {"name": "mine", "transcript": "The rain stays on the plain"}
        (await http.post(f"{url}/v1/voices", data=form, files=files)).raise_for_status()
    theirs = package.create_voice_clone_prompt((clip, 24_000), form["transcript"])
    for text in ("Hello there.", "How are you?"):
        codes = package_codes(package, text, clone=theirs, **OPTIONS)
        audio = await hear(url, text, voice="mine")
        assert_sounds_like(audio, package, codes, gain=theirs.ref_rms / 0.1)
    assert len(encodes) == 1


async def test_a_clip_with_no_transcript_is_never_cloned_without_one(url, bursts, monkeypatch):
    async def add(name):
        async with httpx.AsyncClient() as http:
            files = {"file": wav(bursts((1.5, 0.05)))}
            return await http.post(f"{url}/v1/voices", data={"name": name}, files=files)

    with monkeypatch.context() as patch:
        patch.setattr(whisper, "installed", lambda: False)
        refusal = await add("wordless")
    assert refusal.status_code == 400 and "legato[whisper]" in refusal.json()["message"]
    monkeypatch.setattr(whisper, "transcribe", lambda *_: "The rain stays.")
    assert (await add("wordless")).status_code == 201
    assert len(await hear(url, "Hello.", voice="wordless"))


async def test_a_bad_trait_is_refused_by_name(url):
    with pytest.raises(BadOptionError, match=r"instruct.*whisper"):
        await hear(url, "Hello.", instruct="wisper")


async def test_check_passes_across_segments(service):
    report = await check(service, "Hello there. How are you today?", OPTIONS)
    assert [comparison.passed for comparison in report.comparisons] == [True, True]


def test_another_process_prompts_without_torch(omni):
    front_end = """
import pickle, sys
model = pickle.load(sys.stdin.buffer)
options = model.options(steps=2, seed=0, language="English", instruct="female")
prompt = model.prompter(model.voices[0], options).prompt("Hello there.")
assert "torch" not in sys.modules
pickle.dump((options, prompt), sys.stdout.buffer)
"""
    description = pickle.dumps(omni.description)
    answer = subprocess.check_output([sys.executable, "-c", front_end], input=description)
    assert b"Hello" not in answer
    options, prompt = pickle.loads(answer)
    generation = omni.open(omni.description.voices[0], options, seed=0).begin(prompt)
    expected = finish(omni, begin(omni, "Hello there.", **options.model_dump()))
    assert finish(omni, generation) == expected


def test_the_full_size_layout_is_the_packages(package):
    from omnivoice import OmniVoiceConfig

    config = omnivoice_config(full_size=True)
    ours = NetworkConfig.model_validate(config).shapes()
    with torch.device("meta"):
        theirs = type(package)(OmniVoiceConfig(**config)).named_parameters()
    assert ours == {name: tuple(tensor.shape) for name, tensor in theirs}


def test_a_damaged_checkpoint_is_refused_with_its_fault(omni_folder, tmp_path):
    folder = shutil.copytree(omni_folder, tmp_path / "damaged")

    def assert_refused(fault):
        with pytest.raises(ModelError, match=fault):
            load_model(str(folder), Placement("cpu"))

    (folder / "config.json").write_text(json.dumps(omnivoice_config() | {"audio_mask_id": 7}))
    assert_refused("audio_mask_id")
    tensors = load_file(omni_folder / "model.safetensors")
    del tensors["audio_heads.weight"]
    save_file(tensors, folder / "model.safetensors")
    assert_refused("audio_heads.weight is missing")
    tokenizer = folder / "tokenizer.json"
    tokenizer.write_text(tokenizer.read_text().replace("<|denoise|>", "<|other|>"))
    assert_refused("denoise")
    (folder / "config.json").write_text(json.dumps({"model_type": "omnivoice"}))
    assert_refused("llm_config")
