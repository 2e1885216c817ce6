"""G2PW, the BERT that chooses how a Mandarin character with several readings is read."""

import functools
import json
import os
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ....runtime.devices.cores import usable_cores
from .mandarin_words import Syllable
from .supplies import once

NETWORK = "g2pW.onnx"
TABLES = ("POLYPHONIC_CHARS.txt", "MONOPHONIC_CHARS.txt", "bopomofo_to_pinyin_wo_tune_dict.json")

# Upstream asks the network about none of the first, and trusts the table for neither of the second.
_NOT_ASKED, _NOT_LISTED = frozenset("一不和咋嗲剖差攢倒難奔勁拗肖瘙誒泊听噢"), frozenset("似攢")
# Characters that it is shown before a clause's first polyphone, and after its last.
_CONTEXT = 16
# Of one process. A short clause's time goes on reading the weights, which a few cores saturate.
_MOST_THREADS = 4
_opening = threading.Lock()


class G2pw:
    """Any thread may call it. Its tables are of Taiwan's characters."""

    def __init__(self, folder: Path) -> None:
        polyphones, monophones, spellings = ((folder / name).read_text("utf-8") for name in TABLES)
        self._spellings: dict[str, str] = json.loads(spellings)
        self._only = {c: sound for c, sound in _pairs(monophones) if c not in _NOT_LISTED}
        self._labels = sorted({sound for _, sound in _pairs(polyphones)})
        numbers = {label: number for number, label in enumerate(self._labels)}
        self._choices: dict[str, list[int]] = {}
        for character, sound in _pairs(polyphones):
            self._choices.setdefault(character, []).append(numbers[sound])
        self._numbers = {character: n for n, character in enumerate(sorted(self._choices))}
        options = _session_options()
        options.graph_optimization_level = _runtime().GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session = _open(folder / NETWORK, options)

    def read(
        self, clause: str, vocabulary: Mapping[str, int], wanted: Sequence[bool]
    ) -> list[Syllable | None]:
        """The syllable of each character that it knows. One pass chooses for all the ``wanted``."""
        text = _for_taiwan().convert(clause)
        if len(text) != len(clause):
            text = clause
        sounds = {n: self._only[c] for n, c in enumerate(text) if c in self._only}
        open_to = [n for n, c in enumerate(text) if c in self._choices and c not in _NOT_ASKED]
        sounds |= {n: self._labels[self._choices[text[n]][0]] for n in open_to}
        if asked := [n for n in open_to if wanted[n] and len(self._choices[text[n]]) > 1]:
            start = max(open_to[0] - _CONTEXT, 0)
            shown = text[start : open_to[-1] + _CONTEXT + 1]
            chosen = self._choose(shown, [n - start for n in asked], vocabulary)
            sounds.update(zip(asked, chosen, strict=True))
        return [self._spell(sounds.get(n)) for n in range(len(text))]

    def check(self) -> None:
        """Raise if the network and the tables do not go together."""
        self._choose(max(self._choices), [0], dict.fromkeys(("[CLS]", "[SEP]", "[UNK]"), 0))

    def _choose(self, text: str, places: Sequence[int], vocabulary: Mapping[str, int]) -> list[str]:
        pieces = "[CLS]", *text, "[SEP]"
        tokens = np.array([[vocabulary.get(p, vocabulary["[UNK]"]) for p in pieces]], np.int64)
        allowed = np.zeros((len(places), len(self._labels)), np.float32)
        for row, place in zip(allowed, places, strict=True):
            row[self._choices[text[place]]] = 1
        inputs = {
            "input_ids": tokens,
            "token_type_ids": np.zeros_like(tokens),
            "attention_mask": np.ones_like(tokens),
            "phoneme_mask": allowed,
            "char_ids": np.array([self._numbers[text[place]] for place in places], np.int64),
            "position_ids": np.array(places, np.int64) + 1,
        }
        return [self._labels[best] for best in self._session.run(None, inputs)[0].argmax(axis=1)]

    def _spell(self, bopomofo: str | None) -> Syllable | None:
        if bopomofo and (pinyin := self._spellings.get(bopomofo[:-1])):
            return Syllable(pinyin.replace("ü", "v"), int(bopomofo[-1]))
        return None


def shared_g2pw(folder: Path) -> G2pw:
    with _opening:
        return _kept(folder)


def save_shareable(published: Path, folder: Path) -> None:
    """ONNX Runtime packs the matrices anew in each process, unless a file holds them packed."""
    options = _session_options()
    options.graph_optimization_level = _runtime().GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(folder / NETWORK)
    options.add_session_config_entry(
        "session.optimized_model_external_initializers_file_name", "weights"
    )
    options.add_session_config_entry("session.save_external_prepacked_constant_initializers", "1")
    _open(published, options)


_kept = functools.lru_cache(maxsize=4)(G2pw)


def _pairs(table: str) -> list[list[str]]:
    return [line.split("\t") for line in table.strip().splitlines()]


def _session_options() -> Any:
    options = _runtime().SessionOptions()
    options.intra_op_num_threads = min(usable_cores(), _MOST_THREADS)
    options.log_severity_level = 4  # What goes wrong is raised.
    # Between clauses, its threads leave the cores to the engine and its scratch is given back.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    return options


def _open(network: Path, options: Any) -> Any:
    return _runtime().InferenceSession(str(network), options, providers=["CPUExecutionProvider"])


def _runtime() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime


@once
def _for_taiwan() -> Any:
    import opencc

    return opencc.OpenCC("s2tw")
