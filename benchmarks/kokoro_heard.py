"""Whisper's word error rate on Legato's Kokoro, and on the ``kokoro`` package with misaki.

    python benchmarks/kokoro_heard.py [--model FOLDER] [--notes FILE]

Fifty sentences in three voices take about ten minutes on two cores. With ``--notes``,
transcripts are kept there, and a run that was stopped goes on from them.
"""

import argparse
import json
from pathlib import Path

import harness  # noqa: F401  (for the tests' builders)
import jiwer
import numpy as np
import torch
from kokoro_files import MISAKI
from kokoro_reference import reference_model
from listener import MODEL, Whisper
from load_tools import Targets

from legato import Synthesizer
from legato.models.kokoro.export import Export
from legato.models.kokoro.files import hub_id, locate
from legato.models.kokoro.source import SAMPLE_RATE
from legato.models.kokoro.voices import language_of, read_styles
from legato.runtime.checkpoints.files import read_json

VOICES = "af_heart", "am_michael", "bf_emma"
GROUPS = 10


def package_speaker(files):
    model = reference_model(Export(files.weights))
    symbols = read_json(files.tokenizer)["model"]["vocab"]
    styles = {path.stem: read_styles(path, 256) for path in files.voices if path.stem in VOICES}

    def speak(voice, text):
        torch.manual_seed(0)
        ids = [symbols[phoneme] for phoneme in MISAKI[language_of(voice)][text]]
        style = torch.tensor(styles[voice][None, len(ids) - 1])
        return model.forward_with_tokens(torch.tensor([[0, *ids, 0]]), style)[0].numpy()

    return speak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="kokoro")
    parser.add_argument("--notes", type=Path)
    given, targets, whisper = parser.parse_args(), Targets(), Whisper()
    heard = read_json(given.notes) if given.notes and given.notes.exists() else {}
    normalize, pause = whisper.processor.tokenizer.normalize, np.zeros(SAMPLE_RATE)
    # Whisper takes as long over one sentence as over five. The short ones each come first.
    cases = [(v, list(MISAKI[language_of(v)])[n::GROUPS]) for v in VOICES for n in range(GROUPS)]

    def error_rate(name, speak):
        expected, found = [], []
        for voice, texts in cases:
            if (key := f"{name}, {voice}: {' '.join(texts)}") not in heard:
                clips = [part for text in texts for part in (speak(voice, text), pause)]
                heard[key] = whisper.transcribe(np.concatenate(clips), SAMPLE_RATE)
                if given.notes:
                    given.notes.write_text(json.dumps(heard, indent=1))
            expected.append(normalize(" ".join(texts)))
            found.append(normalize(heard[key]))
            if found[-1] != expected[-1]:
                print(f"{key}\n   {heard[key]}", flush=True)
        return jiwer.wer(expected, found)

    def speak(voice, text):
        legato.configure(voice=voice)
        return legato.array(text)

    theirs = error_rate("package", package_speaker(locate(hub_id(given.model))))
    with Synthesizer(given.model, seed=0) as legato:
        ours = error_rate("Legato", speak)
    figure = f"{ours:.2%} against {theirs:.2%}, by {MODEL}"
    targets.check("word error rate", figure, "within a point", ours <= theirs + 0.01)
    targets.exit()


if __name__ == "__main__":
    main()
