"""Runs Whisper in a process of its own, which ends with the transcription.

So its memory is given back, and it holds neither the interpreter nor the GPU that streams need.
"""

import importlib.util
import os
import subprocess

import soxr

from ...codecs.audio.pcm import Samples
from ...errors import ModelError
from ...runtime.checkpoints.files import fetch_folder
from ...runtime.processes import start_python

# A wrong word in a stored transcript harms every later utterance, so clips get the model that
# OmniVoice's authors use. Telling speech from noise needs far less.
FOR_CLIPS, FOR_CHECKS = "openai/whisper-large-v3-turbo", "openai/whisper-small"
VARIABLE = "LEGATO_WHISPER_MODEL"
INSTALL = "install the extra legato[whisper] (pip install 'transformers>=5')"

SAMPLE_RATE = 16_000
WINDOW = 30 * SAMPLE_RATE  # all that Whisper hears at once
_SECONDS_A_WINDOW = 300
_FILES = ("*.json", "model.safetensors", "model-*.safetensors")


def installed() -> bool:
    return importlib.util.find_spec("transformers") is not None


def transcribe(samples: Samples, sample_rate: int, model: str, language: str | None = None) -> str:
    """The words in mono audio, if any. The variable, if it is set, overrides ``model``."""
    model = os.environ.get(VARIABLE) or model
    audio = soxr.resample(samples, sample_rate, SAMPLE_RATE)
    try:
        return _run_worker(audio, str(fetch_folder(model, _FILES)), language)
    except ModelError as error:
        cause = str(error).rstrip(".")
        raise ModelError(
            f"Whisper ({model}) failed: {cause}; {VARIABLE} names another model or a folder"
        ) from error


def _run_worker(audio: Samples, folder: str, language: str | None) -> str:
    seconds = _SECONDS_A_WINDOW * (1 + len(audio) // WINDOW)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    program = "-P", "-m", f"{__package__}.worker", folder, language or ""
    with start_python(*program, variables={"PYTHONUTF8": "1"}, **streams) as worker:
        try:
            words, complaints = worker.communicate(audio.tobytes(), seconds)
        except subprocess.TimeoutExpired as error:
            raise ModelError(f"it took over {seconds} s") from error
        finally:
            worker.kill()
    if worker.returncode < 0:
        raise ModelError(f"signal {-worker.returncode} ended it, perhaps for lack of memory")
    if worker.returncode:
        raise ModelError(complaints.decode(errors="replace").strip().rpartition("\n")[2][:300])
    return words.decode()
