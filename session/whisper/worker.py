"""``worker FOLDER LANGUAGE``: reads float32 samples from standard input and writes their words."""

import math
import os
import sys
import threading

import numpy as np
import psutil
import torch

from ...codecs.audio.pcm import Samples
from ...runtime.devices.cores import usable_cores
from .transcribe import SAMPLE_RATE, WINDOW

_LEAD = SAMPLE_RATE // 4  # Whisper mishears a word that starts at the first sample
_MAX_TOKENS = 440  # with the prompt, all that its decoder has positions for


@torch.no_grad()
def words_in(audio: Samples, folder: str, language: str | None) -> str:
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    processor = WhisperProcessor.from_pretrained(folder)
    # Half precision, in which the large models are stored, is slow on most CPUs.
    model = WhisperForConditionalGeneration.from_pretrained(folder).float()
    task = {"language": language, "task": "transcribe"}
    if not model.generation_config.is_multilingual:
        task = {}
    # Clips are kept as they were recorded, which may be far quieter than what Whisper learned from.
    audio = audio / (np.abs(audio).max() or 1)
    heard = []
    for window in np.array_split(audio, math.ceil(len(audio) / WINDOW)):
        padded = np.pad(window, (min(_LEAD, WINDOW - len(window)), 0))
        features = processor(padded, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features
        # Given the features, it would encode them again after detecting their language.
        encoded = model.get_encoder()(features)
        (tokens,) = model.generate(encoder_outputs=encoded, max_new_tokens=_MAX_TOKENS, **task)
        # What runs to the limit is a loop, as Whisper falls into on sounds that are not speech.
        if len(tokens) < _MAX_TOKENS:
            heard += processor.decode(tokens, skip_special_tokens=True).split()
    return " ".join(heard)


def _end_with(parent: psutil.Process) -> None:
    parent.wait()
    os._exit(1)


def main() -> None:
    threading.Thread(target=_end_with, args=[psutil.Process(os.getppid())], daemon=True).start()
    # Streams come first.
    torch.set_num_threads(max(usable_cores() // 2, 1))
    if sys.platform == "win32":
        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
    else:
        os.nice(10)
    folder, language = sys.argv[1:]
    audio = np.frombuffer(sys.stdin.buffer.read(), np.float32)
    try:
        words = words_in(audio, folder, language or None)
    except Exception as error:  # transformers' errors share no base class, and run to many lines
        sys.exit(" ".join(f"{type(error).__name__}: {error}".split()))
    sys.stdout.buffer.write(words.encode())


if __name__ == "__main__":
    main()
