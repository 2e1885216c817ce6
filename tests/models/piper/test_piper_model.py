import json
import shutil

import huggingface_hub
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stacks import threads
from stepping import begin, finish

from legato.errors import ModelError
from legato.models.piper.files import config_path, locate
from legato.models.registry import DEFAULT_MODEL, load_model
from legato.runtime.devices.placement import Placement
from legato.text.alignment import align

CPU = Placement("cpu")


def generate(model, text, seed=0):
    generation = begin(model, text, seed=seed)
    finish(model, generation)
    return generation


def test_frames_depend_on_the_seed_and_not_on_the_thread_count(piper_model):
    text = "The same seed always gives the same frames."
    (expected,) = generate(piper_model, text, seed=5).frames
    for count in (1, 3):
        with threads(count):
            assert np.array_equal(generate(piper_model, text, seed=5).frames[0], expected)
    assert not np.array_equal(generate(piper_model, text, seed=6).frames[0][:9], expected[:9])


@pytest.mark.parametrize("kind", ["window", "ring"])
def test_real_speech_streams_exactly(piper_model, kind):
    (frames,) = generate(piper_model, "Every join is exact.").frames
    stream = piper_model.decoder.stream(kind)
    pieces = [*map(stream.push, np.split(frames, range(13, len(frames), 13))), stream.finish()]
    assert np.array_equal(np.concatenate(pieces), piper_model.decoder.decode(frames))


@pytest.mark.parametrize(
    ("sentence", "alone", "expected"),
    [
        ("kˈiːpɚ ʌvðə bˈeɪ.", ["kˈiːpɚ", "ʌv", "ðə", "bˈeɪ"], ["kˈiːpɚ", "ʌv", "ðə", "bˈeɪ"]),
        (
            "ɪn twˈɛnti wˈʌn, jˈɛs",
            ["ˈɪn", "twˈɛnti wˈʌn", "", "jˈɛs"],
            ["ɪn", "twˈɛnti wˈʌn", "", "jˈɛs"],
        ),
        ("fɚɹə fˈʊl", ["fɔːɹ", "ˈeɪ", "fˈʊl"], ["fɚɹ", "ə", "fˈʊl"]),
        ("tə ɪnðɪ ˈɛnd", ["tuː", "ˈɪn", "ðə", "ˈɛnd"], ["tə", "ɪn", "ðɪ", "ˈɛnd"]),
    ],
)
def test_words_are_found_where_espeak_joins_or_splits_them(sentence, alone, expected):
    assert [sentence[a:b] for a, b in align(list(sentence), alone)] == expected


@settings(max_examples=300)
@given(st.text("abˈ ,", max_size=20), st.lists(st.text("abˈ ", max_size=5), max_size=6))
def test_spans_are_always_in_order(sentence, alone):
    edges = [edge for span in align(list(sentence), alone) for edge in span]
    assert len(edges) == 2 * len(alone)
    assert [0, *edges, len(sentence)] == sorted([0, *edges, len(sentence)])


@pytest.mark.parametrize("text", ["— a", "a\0b", "U.S. — 1974; [[h]] 你好", "98765432109 " * 12])
def test_odd_text_gives_a_time_for_every_word(piper_model, text):
    generation = generate(piper_model, text)
    edges = [edge for span in generation.word_frames for edge in span]
    assert len(generation.word_frames) == len(text.split())
    assert edges == sorted(edges) and edges[-1] <= sum(map(len, generation.frames))


def test_damaged_files_are_named(tmp_path):
    published, path = locate(DEFAULT_MODEL), tmp_path / "voice.onnx"
    with pytest.raises(ModelError, match=r"voice\.onnx does not exist"):
        load_model(str(path), CPU)
    with published.open("rb") as file:
        path.write_bytes(file.read(3_000_000))
    with pytest.raises(ModelError, match=r"cannot read .*voice\.onnx\.json"):
        load_model(str(path), CPU)
    shutil.copyfile(config_path(published), config_path(path))
    with pytest.raises(ModelError, match=r"voice\.onnx is truncated"):
        load_model(str(path), CPU)
    path.write_bytes(b"")
    with pytest.raises(ModelError, match="is truncated"):
        load_model(str(path), CPU)
    config_path(path).write_text("{}")
    with pytest.raises(ModelError, match="not a Piper config"):
        load_model(str(path), CPU)


def test_a_failed_download_names_the_voice_and_the_cause(monkeypatch):
    def refuse(*_, **__):
        raise ConnectionError("connection refused")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    with pytest.raises(ModelError, match=r"download the Piper voice en_US-nobody-low.*refused"):
        load_model("en_US-nobody-low", CPU)


def test_what_is_no_model_is_refused(tmp_path):
    with pytest.raises(ModelError, match="'lessac' is not a model"):
        load_model("lessac", CPU)
    with pytest.raises(ModelError, match="neither a folder nor a hub id"):
        load_model(str(tmp_path / "absent"), CPU)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(ModelError, match="is a 'bert' model"):
        load_model(str(tmp_path), CPU)
