"""piper-tts's phonemisers, and GPT-SoVITS's native ones. Only a worker process loads them."""

import importlib
import importlib.util
import os
import re
import sys
import unicodedata
from collections.abc import Callable
from pathlib import Path
from types import ModuleType, SimpleNamespace

from .bounds import pieces
from .hanja import by_character

# Takes an espeak-ng voice and a text, and gives its phonemes.
Engine = Callable[[str, str], list[str]]

_WRITTEN_PHONEMES = re.compile(r"\[\[(.*?)\]\]")
_HANJA = re.compile("[\u3400-\u9fff\uf900-\ufaff]+")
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
        case "openjtalk":
            return _openjtalk()
        case "g2pk":
            return _g2pk()
    raise LookupError(f"there is no phonemiser called {name}")


def _joined(sentences: Callable[[str], list[list[str]]]) -> Engine:
    return lambda _, text: [p for found in sentences(text) if found for p in (" ", *found)][1:]


def _openjtalk() -> Engine:
    """Gives a full-context label for each phone."""
    jtalk = importlib.import_module("pyopenjtalk")
    return lambda _, text: list(jtalk.make_label(jtalk.run_frontend(text)))


def _g2pk() -> Engine:
    """Gives Hangul as it sounds."""
    # Importing g2pk2 would download NLTK's English dictionary, so it gets an empty one.
    nltk = ModuleType("nltk")
    vars(nltk).update(data=SimpleNamespace(find=str), cmudict=SimpleNamespace(dict=dict))
    sys.modules.update({"nltk": nltk, "nltk.corpus": nltk})
    g2p = importlib.import_module("g2pk2").G2p
    # It would also run pip, for a binding of MeCab that has no wheels past Python 3.12.
    g2p.check_mecab, g2p.get_mecab = lambda _: None, lambda _: KoreanTagger()
    # Its rules are more patterns than ``re`` keeps, so each call would compile them all again.
    vars(re)["_MAXCACHE"] = 4096
    respell = g2p()
    return lambda _, text: list(respell(respell.mecab.in_hangul(text)))


class KoreanTagger:
    """mecab-ko. g2pk2 calls ``pos``."""

    def __init__(self) -> None:
        self._tagger = importlib.import_module("mecab_ko").Tagger()

    def pos(self, text: str) -> list[tuple[str, str]]:
        """Each morpheme, and its part of speech."""
        return re.findall(r"(?m)^(.+)\t([^,]+),", self._tagger.parse(text))

    def in_hangul(self, text: str) -> str:
        """Hanja as its dictionary reads their word, or else one by one."""

        def reading(hanja: re.Match[str]) -> str:
            words = re.findall(r"(?m)^(.+)\t(?:[^,]*,){3}([^,]*),", self._tagger.parse(hanja[0]))
            return "".join(
                said if "가" <= said[:1] <= "힣" else by_character(word, starts_word=not n)
                for n, (word, said) in enumerate(words)
            )

        return _HANJA.sub(reading, text)


class _Espeak:
    """Gives what piper-tts does, where ``[[hˈaɪ]]`` stands for those very phonemes."""

    def __init__(self, data: Path, prepare: Callable[[str], str] = str) -> None:
        self._bridge = importlib.import_module("piper.espeakbridge")
        # espeak-ng cuts a long path short, and on Windows cannot open one that is not ASCII.
        os.chdir(data.parent)
        self._bridge.initialize(data.name)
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
