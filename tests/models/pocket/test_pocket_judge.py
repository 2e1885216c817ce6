"""From text to samples, against the makers' package on the same seeded weights."""

from contextlib import closing

import numpy as np
import pytest
import soundfile
import torch
import yaml
from listening import audio_of, speak
from safetensors.torch import load_file, save_file
from seeded_pocket import clip, load_judge, tiny_config, write_pocket
from stepping import audible, begin, finish

from legato.models.registry import load_model
from legato.runtime.devices.placement import Placement
from legato.runtime.kernels import choice
from legato.runtime.transformer import rowwise_choice
from legato.session.config import ServiceConfig
from legato.session.service import Service

SENTENCE = "she said: “it’s (nearly) done”; we left"
LONG = "It was the best of times, it was the worst of times."


def assert_same_sound(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-4 * np.abs(theirs).max())


def theirs(path, text, voice="alba", **options):
    judge = load_judge(path, **{"temp": 0, **options})
    source = path.parent / f"embeddings/{voice}.safetensors" if isinstance(voice, str) else voice
    return judge.generate_audio(judge.get_state_for_audio_prompt(source), text).numpy()


def ours(path, text):
    model = load_model(str(path), Placement())
    generation = begin(model, text, temperature=0)
    return audible(generation, model.decoder.decode(np.float32(finish(model, generation))))


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("layout", "text", "options"),
    [
        ("english", LONG, {}),
        ("french", SENTENCE, {"ending": -1, "dtype": torch.float32}),
        ("english_2026-01", "hi there", {"ending": -1}),
        ("english_7m_2026-10", "Is it done?", {}),
        ("english_2m_2026-10", SENTENCE, {"ending": 5}),
    ],
)
async def test_a_caller_hears_what_the_makers_say_in_a_preset_and_a_clone(
    pocket_yaml, tmp_path, layout, text, options
):
    path, recording = pocket_yaml(layout, **options), tmp_path / "ada.wav"
    soundfile.write(recording, clip(5.3, seed=7), 24_000)
    settings = {"temperature": 0, "normalize": False, "encoding": "pcm_f32le"}
    config = ServiceConfig(models=(str(path),), voices_dir=tmp_path / "voices")
    with closing(Service.load(config, once=True)) as service:
        service.store.add("ada", recording.read_bytes())
        for voice, source in ("marius", "marius"), ("ada", recording):
            heard = audio_of(await speak(service, text, voice=voice, **settings))
            assert_same_sound(np.frombuffer(heard, np.float32), theirs(path, text, source))


@pytest.mark.parametrize("layout", ["english", "english_7m_2026-10"])
def test_each_step_is_the_makers_given_the_same_noise(pocket_yaml, layout, monkeypatch):
    path = pocket_yaml(layout)
    model, judge = load_model(str(path), Placement()), load_judge(path)
    generation = begin(model, SENTENCE, seed=3, max_frames=40)
    latents = np.float32(finish(model, generation))
    # The text's pass draws some too, and throws it away.
    noises, made, deviations = iter([0 * latents[0], *generation.noise]), [], set()

    def draw(tensor, mean, std):
        deviations.add(std)
        tensor.copy_(torch.from_numpy(next(noises)))

    monkeypatch.setattr(torch.nn.init, "normal_", draw)
    monkeypatch.setattr(judge, "_estimate_max_gen_len", lambda tokens: 40)
    judge.flow_lm.register_forward_hook(lambda _, __, output: made.append(output[0][0].numpy()))
    voice = judge.get_state_for_audio_prompt(path.parent / "embeddings/alba.safetensors")
    judge.generate_audio(voice, SENTENCE)
    assert_same_sound(latents, np.array(made[1:]))
    assert generation.noise.std() == pytest.approx(deviations.pop(), rel=0.05)


def test_a_layout_that_nobody_has_published_yet(tmp_path):
    config = tiny_config() | {"model_recommended_frames_after_eos": 0}
    config["flow_lm"]["flow"]["type"] = "flow_matching"
    seanet = config["mimi"]["seanet"] | {"n_residual_layers": 2, "ratios": [10, 12]}
    transformer = config["mimi"]["transformer"] | {"d_model": 24, "max_period": 100}
    config["mimi"] |= {"decoder_seanet": seanet, "decoder_transformer": transformer}
    path = write_pocket(tmp_path, config, dtype=torch.float16, ending=5)
    assert_same_sound(ours(path, "Yes."), theirs(path, "Yes.", sampler_decode_steps=16))


@pytest.mark.parametrize("blocks", [0, 2])
def test_a_clone_with_other_blocks_in_the_encoder(tmp_path, blocks):
    from pocket_tts.data.audio_utils import end_on_pause

    config, recording = tiny_config(), clip(1.5)
    config["mimi"]["seanet"] |= {"n_residual_layers": blocks, "dilation_base": 3, "compress": 1}
    judge = load_judge(path := write_pocket(tmp_path, config))
    padded = end_on_pause(torch.from_numpy(recording)[None], 24_000)
    with torch.no_grad():
        expected = judge.mimi.encode_to_latent(padded[None])[0].numpy()
    cloner = load_model(str(path), Placement()).cloner
    assert_same_sound(cloner.features(recording)["latents"], expected)


def test_weights_as_training_saves_them(pocket_yaml, tmp_path):
    path, generator, codec = pocket_yaml("french", ending=-1, dtype=torch.float32), {}, {}
    for name, tensor in load_file(path.parent / "model.safetensors").items():
        part, _, name = name.replace("in_proj.weight", "in_proj_weight").partition(".")
        if part == "flow_lm":
            generator[name.replace("bos_before_voice", "fuser.padding_value")] = tensor
        elif name.startswith("decoder.") and name.endswith("conv.weight"):
            name = name.replace(".conv.", ".conv.conv.")
            codec[f"{name}_g"], codec[f"{name}_v"] = tensor.norm(2, (1, 2), True), 3 * tensor
        else:
            name = name.replace("convtr.weight", "convtr.convtr.weight")
            codec[f"model.{name}".replace("conv.weight", "conv.conv.weight")] = tensor
    config = yaml.safe_load(path.read_bytes()) | {"weights_path": None}
    for part, tensors in ("flow_lm", generator), ("mimi", codec):
        config[part]["weights_path"] = str(tmp_path / f"{part}.safetensors")
        save_file(tensors, config[part]["weights_path"])
    (apart := path.with_name("apart.yaml")).write_text(yaml.safe_dump(config), "utf-8")
    assert_same_sound(ours(apart, "Oui."), theirs(apart, "Oui."))


def test_with_no_c_kernel(pocket_yaml, monkeypatch):
    for module in choice, rowwise_choice:
        monkeypatch.setattr(module, "has_cpu_kernel", lambda: False)
    path = pocket_yaml("english_2m_2026-10", ending=5)
    assert_same_sound(ours(path, SENTENCE), theirs(path, SENTENCE))
