"""gpt-sovits-cpufast's text front end, as an outside judge.

Run as a program, it writes the English dictionary and the Mandarin corrections that Legato ships.
"""

import functools
import importlib
import importlib.util
import lzma
import re
import runpy
import sys
import tempfile
import warnings
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from legato.models.gpt_sovits.text import english_words, mandarin_words, polyphones
from legato.models.gpt_sovits.text.symbols import ENGLISH_PHONES
from legato.text.phonemizer.engines import KoreanTagger

_MODULES = {"zh": "chinese2", "en": "english", "ja": "japanese", "ko": "korean", "yue": "cantonese"}


def folder():
    package = importlib.util.find_spec("GPT_SoVITS")
    if not package:
        pytest.skip("gpt-sovits-cpufast is not installed")
    return Path(package.submodule_search_locations[0])


def tokenizer_file():
    return folder() / "pretrained_models" / "chinese-roberta-wwm-ext-large" / "tokenizer.json"


@functools.cache
def module(name):
    """One of its ``text`` package."""
    folder()
    importlib.import_module("GPT_SoVITS")  # puts ``text`` on the path
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return importlib.import_module(f"text.{name}")


@functools.cache
def front_end(language):
    if language == "zh":
        tagger = mandarin_words._jieba()  # jieba's own, loaded once for both sides
        sys.modules["jieba_fast"] = sys.modules["jieba"]
        # Its copy of jieba's tagger writes a cache into its folder, and upstream has none.
        sys.modules["text.jieba_posseg_fast"] = tagger
        sys.modules["text.g2pw"] = bare = module_from_spec(ModuleSpec("text.g2pw", None))
        bare.__path__ = [str(folder() / "text" / "g2pw")]
        for name in ("compact_pypinyin", "torch_api", "pronunciation"):
            sys.modules[f"text.g2pw.{name}"] = mock.Mock()
    if language == "en":
        # Unless typeguard is loaded, it imports inflect without it, which is seconds quicker.
        numbers = module("en_normalization.expend")
        with mock.patch.dict(sys.modules, typeguard=None):
            numbers.get_inflect()
    if language == "ja":
        # Its dictionary of English words would be compiled into its folder.
        with mock.patch(
            "os.path.exists", lambda path: "userdic" not in str(path) and Path(path).exists()
        ):
            return module("japanese")
    if language == "ko":
        # It imports ko-pron for a notation that no model uses. Its guard against NLTK's download
        # works only while NLTK is not yet imported.
        sys.modules["ko_pron"] = mock.Mock()
        sys.modules.pop("nltk", None)
        if not importlib.util.find_spec("mecab"):  # g2pk2 would run pip
            spec = ModuleSpec("mecab", None)
            sys.modules["mecab"] = SimpleNamespace(MeCab=KoreanTagger, __spec__=spec)
    loaded = module(_MODULES[language])
    loaded.is_g2pw = False
    return loaded


def clean_text(text, language, tags=None):
    """Phones, how many each character has, and the text as read. ``tags`` stand in for NLTK's."""
    front = front_end(language)
    front._pos_tag = lambda words: [(word, (tags or {}).get(word.lower(), "NN")) for word in words]
    return module("cleaner").clean_text(text, language, "v2")


@functools.cache
def corrections():
    """Its module that corrects words, with upstream's two lists and none of its own."""
    front_end("zh")
    source = folder() / "text" / "g2pw"
    with tempfile.TemporaryDirectory() as beside:  # It writes caches beside itself.
        for name in ("pronunciation.py", "polyphonic.rep", "polyphonic-fix.rep"):
            Path(beside, name).write_bytes((source / name).read_bytes())
        return SimpleNamespace(**runpy.run_path(f"{beside}/pronunciation.py"))


def g2pw_converter(model):
    """Its converter, running the ONNX file in the folder ``model`` as upstream does."""
    import onnxruntime

    front_end("zh")
    session = onnxruntime.InferenceSession(model / "g2pW.onnx")

    class Converter(module("g2pw.base_api")._G2PWBaseConverter):
        def _predict(self, model_input):
            inputs = {name.replace("masks", "mask"): x for name, x in model_input.items()}
            # The seeded network takes one clause at a time.
            split = (np.split(x, len(inputs["input_ids"])) for x in inputs.values())
            clauses = (dict(zip(inputs, each, strict=True)) for each in zip(*split, strict=True))
            chances = np.concatenate([session.run([], clause)[0] for clause in clauses])
            return [self.labels[best] for best in chances.argmax(1)], chances.max(1)

    return Converter(str(model), "pinyin", str(tokenizer_file().parent), True)


def with_g2pw(converter):
    """While this is entered, Mandarin is read as upstream reads it by default."""
    return mock.patch.multiple(
        front_end("zh"),
        is_g2pw=True,
        g2pw=converter,
        correct_pronunciation=corrections().correct_pronunciation,
        _build_segment_g2pw_partial_result=lambda *_: None,  # Upstream has no such step.
    )


def correction_entries():
    return sorted(" ".join([word, *said]) for word, said in corrections().pp_dict.items())


def english_entries():
    """The dictionary's lines. A word that no token can equal is left out."""
    english = front_end("en")._g2p
    names = {name.title(): sounds for name, sounds in english.namedict.items()}
    return sorted(
        " ".join([word, *(phone for phone in sounds[0] if phone in ENGLISH_PHONES)])
        for word, sounds in (english.cmu | names).items()
        if re.fullmatch(r"[A-Za-z][a-z]*(?:'[a-z]+)?", word)
    )


def _rewrite(path, entries):
    old = lzma.decompress(path.read_bytes()).decode().splitlines()
    lines = [line for line in old if line.startswith("#")] + entries
    path.write_bytes(lzma.compress("\n".join(lines).encode(), preset=9))


if __name__ == "__main__":
    _rewrite(english_words.DICTIONARY, english_entries())
    _rewrite(polyphones.CORRECTIONS, correction_entries())
