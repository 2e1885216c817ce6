"""The phonemisers that come with piper-tts. Only a worker process loads them."""

import importlib
import importlib.util
import re
import sys
import unicodedata
from collections.abc import Callable
from pathlib import Path

from .bounds import pieces

# Takes an espeak-ng voice and a text, and gives its phonemes.
Engine = Callable[[str, str], list[str]]

_WRITTEN_PHONEMES = re.compile(r"\[\[(.*?)\]\]")
_LANGUAGE_SWITCH = re.compile(r"\([^)]+\)")


def load(name: str) -> Engine:
    # piper's own ``__init__`` imports NumPy and ONNX Runtime, five times this process's memory.
    package = importlib.util.find_spec("piper")
    assert package and package.origin
    sys.modules.setdefault("piper", importlib.util.module_from_spec(package))
    data = Path(package.origin).with_name("espeak-ng-data")
    match name:
        case "espeak":
            return _Espeak(data)
        case "arabic":
            from piper.tashkeel import TashkeelDiacritizer

            add_vowels = TashkeelDiacritizer()
            return _Espeak(data, lambda text: add_vowels(text, taskeen_threshold=0.8))
        case "hebrew":
            from piper.phonemize_hebrew import HebrewPhonemizer

            return _joined(HebrewPhonemizer().phonemize)
        case "japanese":
            from piper.phonemize_japanese import JapanesePhonemizer

            return _joined(JapanesePhonemizer().phonemize)
        case "thai":
            from piper.phonemize_thai import ThaiPhonemizer

            return _joined(ThaiPhonemizer().phonemize)
        case "pinyin":
            from piper.phonemize_chinese import ChinesePhonemizer
            from platformdirs import user_cache_path

            return _joined(ChinesePhonemizer(user_cache_path("legato") / "g2pW").phonemize)
    raise LookupError(f"there is no phonemiser called {name}")


def _joined(sentences: Callable[[str], list[list[str]]]) -> Engine:
    return lambda _, text: [p for found in sentences(text) if found for p in (" ", *found)][1:]


class _Espeak:
    """Gives what piper-tts does, where ``[[hˈaɪ]]`` stands for those very phonemes."""

    def __init__(self, data: Path, prepare: Callable[[str], str] = str) -> None:
        self._bridge = importlib.import_module("piper.espeakbridge")
        self._bridge.initialize(str(data))
        self._prepare = prepare
        self._voice = ""

    def __call__(self, voice: str, text: str) -> list[str]:
        # Setting a voice reads its dictionary again, which for Russian is most of a call.
        if voice != self._voice:
            self._voice = ""
            self._bridge.set_voice(voice)
            self._voice = voice
        parts, phonemes = _WRITTEN_PHONEMES.split(text), ""
        for n, part in enumerate(parts):
            if n % 2:
                before, after = parts[n - 1].endswith(" "), parts[n + 1].startswith(" ")
                phonemes += " " * before + part.strip() + " " * after
            elif part:
                phonemes += self._read(self._prepare(part))
        return list(phonemes)

    def _read(self, text: str) -> str:
        sentences = [""]
        for piece in pieces(text):
            for phonemes, mark, ends_sentence in self._bridge.get_phonemes(piece):
                sentences[-1] += _LANGUAGE_SWITCH.sub("", phonemes) + mark
                sentences[-1] += " " * (mark in (",", ":", ";"))
                sentences += [""] * ends_sentence
            # After "Hi.." espeak-ng holds a character back, and the next caller would hear "dot".
            self._bridge.get_phonemes("")
        return unicodedata.normalize("NFD", " ".join(filter(None, sentences)))
