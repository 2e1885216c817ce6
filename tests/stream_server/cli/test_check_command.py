import sys
import wave

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from recordings import hum, wav
from seeded_higgs import write_v2, write_v3
from seeded_omnivoice import write_omnivoice
from tone import ToneModel

from legato.codecs.decoder import Stream
from legato.models.base import Progress
from legato.runtime.kernels import choice as kernels
from legato.session import service
from legato.session.diagnostics import crowd
from legato.session.whisper import transcribe as whisper
from legato.stream_server.cli import main
from legato.stream_server.cli.check_words import judge_words


@pytest.fixture
def model():
    return ToneModel()


@pytest.fixture
def check(model, tmp_path, monkeypatch):
    monkeypatch.setattr(service, "load_models", lambda *_: [model])
    monkeypatch.chdir(tmp_path)
    threads = ["--threads", str(torch.get_num_threads())]
    return lambda *flags: CliRunner().invoke(
        main, ["check", "--no-words", *threads, *flags], catch_exceptions=False
    )


def spoil_window_streams(model, monkeypatch, spoil):
    """Pass what window streams give back through ``spoil``."""
    open_stream = model.decoder.stream

    def stream(kind="window", **options):
        opened = open_stream(kind, **options)
        if kind == "window":
            opened.push = lambda frames: spoil(Stream.push(opened, frames))
        return opened

    monkeypatch.setattr(model.decoder, "stream", stream)


def test_a_sound_model_passes_and_leaves_a_sample(check):
    result = check("--text", "Sixty tones.", "--voice", "tone-2")
    assert result.exit_code == 0
    lines = [line.split()[:2] for line in result.stdout.splitlines()]
    assert lines[:4] == [["model", "tone,"], ["window", "ok:"], ["ring", "ok:"], ["crowd", "ok:"]]
    with wave.open("legato-check.wav") as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2")
        assert (file.getframerate(), file.getnframes()) == (24_000, len(samples))
    assert len(samples) >= 12_000
    assert samples.max() > 10_000


@pytest.mark.parametrize(
    "spoil",
    [lambda x: x + 2e-5, lambda x: x[1:], lambda x: x * np.nan],
    ids=["offset", "short", "nan"],
)
def test_a_stream_that_differs_fails(check, model, monkeypatch, spoil):
    monkeypatch.setattr(model.decoder, "exact", False)
    spoil_window_streams(model, monkeypatch, spoil)
    result = check()
    assert result.exit_code == 1
    assert "window  MISMATCH" in result.stdout
    assert "ring    ok" in result.stdout


@pytest.mark.parametrize(("exact", "status"), [(True, 1), (False, 0)])
def test_one_bit_is_too_much_only_where_bits_are_promised(check, model, monkeypatch, exact, status):
    monkeypatch.setattr(model.decoder, "exact", exact)
    spoil_window_streams(model, monkeypatch, lambda x: np.nextafter(x, x + 1))
    assert check().exit_code == status


def test_a_model_that_company_changes_fails(check, model, monkeypatch):
    step = model.step

    def step_once_all_have_come(generations, most=None):
        """Tones take no time, so each speaker could otherwise finish before the next began."""
        if len(model.open_narrators) < crowd._CPU_CROWD:
            return Progress(generations[:most], 0, full=False)
        for generation in model.open_generations:
            generation.all_frames *= 0.99
        model.step = step
        return step(generations, most)

    def repeat_in_a_crowd(*arguments):
        model.step = step_once_all_have_come
        return crowd.repeat_in_a_crowd(*arguments)

    monkeypatch.setattr("legato.session.diagnostics.check.repeat_in_a_crowd", repeat_in_a_crowd)
    result = check()
    assert result.exit_code == 1
    assert "crowd   MISMATCH: the same bytes in 0 of 1" in result.stdout
    assert "other audio in a crowd" in result.stderr


def test_no_sound_proves_nothing(check):
    for flags, cause in [
        (["--text", "**"], "spoke nothing"),
        (["--option", "level=1e-99"], "silent"),
    ]:
        result = check(*flags)
        assert result.exit_code == 1
        assert cause in result.stderr


@pytest.mark.parametrize(
    ("write", "option"),
    [
        (write_v3, "max_frames=30"),
        (write_v2, "max_frames=30"),
        (lambda folder: write_omnivoice(folder, "Hello there."), "steps=2"),
    ],
    ids=["higgs-v3", "higgs-v2", "omnivoice"],
)
def test_each_cloning_family_passes_in_a_voice_that_was_added_without_it(
    write, option, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LEGATO_VOICES_DIR", "voices")
    monkeypatch.setenv("LEGATO_THREADS", str(torch.get_num_threads()))
    (tmp_path / "ada.wav").write_bytes(wav(hum()))
    (tmp_path / "model").mkdir()
    write(tmp_path / "model")
    for command in [
        "voices add ada.wav --transcript Hello",
        f"check --model model --voice ada --text there --no-words --option {option}",
    ]:
        result = CliRunner().invoke(main, command, catch_exceptions=False)
        assert result.exit_code == 0, result.output
    assert result.stdout.count(" ok: ") == 3


@pytest.mark.usefixtures("whisper_in_process")
def test_a_real_voice_passes_without_the_compiled_kernel(tmp_path, monkeypatch):
    monkeypatch.setattr(kernels, "has_cpu_kernel", lambda: False)
    threads, sample = torch.get_num_threads(), str(tmp_path / "sample.wav")
    try:
        result = CliRunner().invoke(main, ["check", "--threads=1", "--option=seed=1", "-o", sample])
    finally:
        torch.set_num_threads(threads)
    assert result.exit_code == 0, result.output
    assert "torch on cpu" in result.stdout and "crowd   not checked" in result.stdout
    assert "words   ok" in result.stdout


@pytest.mark.usefixtures("whisper_in_process")
def test_the_noise_of_seeded_weights_fails(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_v3(tmp_path, ending=0)
    command = f"check --model . --threads {torch.get_num_threads()} --option max_frames=20"
    result = CliRunner().invoke(main, command, catch_exceptions=False)
    assert result.exit_code == 1
    assert result.stdout.count(" ok: ") == 3 and "words   WRONG" in result.stdout
    assert "does not say the text" in result.stderr


@pytest.mark.parametrize(
    ("text", "language", "heard", "verdict"),
    [
        ("That is $42, Dr. Lee.", "en-US", "that is forty-two dollars doctor Li", "ok"),
        ("<|emotion:awe|>[laugh] Look up.", None, "Look up!", "ok"),
        ("這是一個測試。", "zh", "这是一个测试", "ok"),
        ("The rain stays on the plain.", "en", "The rain", "WRONG"),
        ("The rain stays on the plain.", "en", "Thank you for watching.", "WRONG"),
        ("The rain stays on the plain.", "en", "", "WRONG"),
        ("Bore da.", "cy-GB", "", "not checked"),
    ],
)
def test_words_are_judged_by_their_sound(monkeypatch, text, language, heard, verdict):
    monkeypatch.setattr(whisper, "transcribe", lambda *_: heard)
    judged = judge_words(wav(hum()), text, language, english_text=False)
    assert (judged.line.partition(":")[0], judged.wrong) == (verdict, verdict == "WRONG")


def test_words_that_cannot_be_judged_say_why(monkeypatch):
    def reason(language):
        verdict = judge_words(wav(hum()), "Hello.", language, english_text=True)
        assert not verdict.wrong
        return verdict.line

    assert "--text in the voice's language" in reason("de-DE")
    monkeypatch.setenv(whisper.VARIABLE, "nowhere")
    assert "nowhere is neither a folder" in reason("en")
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert "legato[whisper]" in reason("en")
