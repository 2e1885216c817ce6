"""English as misaki reads it, without its tagger: the lexicon first, and then espeak-ng."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import regex

from ...text.capitals import lower_capitals, spells_a_word
from ...text.notation import GIVEN, given, settle_english
from ...text.phonemizer.client import transcribe
from .espeak import Spelling
from .lexicon import Entry, load_lexicon
from .words import MARKS, marks, take_apart

_SHARED = "aɪ=I aʊ=W eɪ=A e=A ɔɪ=Y dʒ=ʤ tʃ=ʧ ɚ=əɹ r=ɹ x=k c\u0327=k ɐ=ə ɬ=l ɫ=l ʲ= \u0303="
_SHARED += " ʲo=jɔ ʲə=jə n\u0329=ᵊn l\u0329=ᵊl m\u0329=ᵊm ʔˌn\u0329=ʔn ʔn\u0329=ʔn o=ɔ"
_SPELLINGS = {
    "us": Spelling(f"{_SHARED} oʊ=O əʊ=O ɜːɹ=ɜɹ ɜː=ɜɹ ɝ=ɜɹ ɪə=iə ː="),
    "gb": Spelling(f"{_SHARED} oʊ=Q əʊ=Q eə=ɛː iə=ɪə ɝ=ɜː"),
}
_SYLLABIC = re.compile(r"(?<=[bdfkpstvzɡɾ])əl(?=z?$)")
_AS_TRAINED = str.maketrans("ɾʔ", "Tt")
_VOWEL = re.compile("[AIOQWYaiuæɑɒɔəɛɜɪʊʌᵻɐ]")
_STRAIGHT = str.maketrans("’‘ʼ", "'''")
_PIECE = regex.compile(
    rf"(?P<given>{GIVEN.pattern})(?P<owns>'s\b)?"
    r"|[\p{Latin}\p{M}]+(?:'\p{Latin}+)*"
    r"|(?P<pause>[—–…,;:!?()]+(?!\d)|--+|\.{3,})|(?P<joint>[-_'.]+)|[\d.,:]+|[^\s\p{Latin}\d⟦-]+|."
)
_INITIALS = re.compile(r"(?:[A-Za-z]\.)+[A-Za-z]")
# Capitals that are no word are spelled if they are this short, and else left to espeak-ng.
_INITIALISM = re.compile("[A-Z]{1,4}('?s)?")
# Between these, "that" points at something rather than opening a clause.
_PREPOSITION = re.compile("|of|in|on|at|for|with|from|by|about|without|into|like|after|before")
_COPULA = re.compile("|is|was|will|would|sounds|seems|looks|means|comes|makes|works|should|one|way")


@dataclass(slots=True)
class _WordPart:
    """Part of a word. One with no text is a pause, or has phonemes that were given."""

    word: int
    text: str
    phonemes: str | None = None

    @property
    def is_pause(self) -> bool:
        return not self.text and bool(self.phonemes) and not (self.phonemes or "").strip(MARKS)


class English:
    def __init__(self, language: str) -> None:
        self._accent = "gb" if language == "en-GB" else "us"
        self._voice = "en" if self._accent == "gb" else "en-us"

    def from_ipa(self, ipa: str) -> str:
        return _SYLLABIC.sub("ᵊl", _SPELLINGS[self._accent](ipa)).translate(_AS_TRAINED)

    def as_heard(self, symbols: str) -> str:
        return symbols

    def read(self, written: Sequence[str]) -> list[str]:
        """The phonemes of each word, with its punctuation."""
        self._lexicon = load_lexicon(self._accent)
        text = lower_capitals(" ".join(written), "en")
        text = settle_english(text, self._accent == "gb", lambda ipa: given(self.from_ipa(ipa)))
        tokens = [token for n, word in enumerate(text.split()) for token in self._split(n, word)]
        said = [token for token in tokens if (token.phonemes or "x").strip('"()“”')]
        names = ["", *("" if t.is_pause else t.text.lower() or "name" for t in said), ""]
        for token, before, after in zip(said, names, names[2:], strict=False):
            if token.text and token.phonemes is None:
                token.phonemes = self._look_up(token.text, before, after)
        self._sound_out([token for token in said if token.phonemes is None])
        for token, following in zip(said, [*said[1:], None], strict=False):
            if following and not following.is_pause and following.phonemes:
                _link(token, following.phonemes)
        return _join(tokens, len(written))

    def _split(self, number: int, written: str) -> list[_WordPart]:
        word = take_apart(unicodedata.normalize("NFC", written).translate(_STRAIGHT))
        tokens = [_WordPart(number, "", word.before)]
        if _INITIALS.fullmatch(word.text):
            tokens.append(_WordPart(number, word.text, self._spell(word.text)))
        elif self._entry(word.text):
            tokens.append(_WordPart(number, word.text))
        else:
            for piece in _PIECE.finditer(word.text):
                if piece["given"]:
                    sounds = piece[2]
                    sounds = self._lexicon.inflect(sounds, "s") if piece["owns"] else sounds
                    tokens.append(_WordPart(number, "", sounds))
                elif piece["pause"]:
                    tokens.append(_WordPart(number, "", marks(piece[0])))
                elif not piece["joint"]:
                    tokens.append(_WordPart(number, piece[0]))
        tokens.append(_WordPart(number, "", word.after))
        return [token for token in tokens if token.text or token.phonemes]

    def _entry(self, text: str) -> Entry | None:
        is_plain = not text.isupper() and text[1:].islower()
        forms = (text, text.lower(), text.capitalize()) if is_plain else (text,)
        return next(filter(None, map(self._lexicon.get, forms)), None)

    def _look_up(self, text: str, before: str, after: str) -> str | None:
        if weak := _weak_form(text, before, after):
            return weak
        if spells_a_word(text):
            return self._spell(text)
        lower = text.lower()
        points = lower == "that" and (_PREPOSITION.fullmatch(before) or _COPULA.fullmatch(after))
        tags: tuple[str, ...] = ("DT",) if points else ("NOUN",) if text.isupper() else ()
        tags = tags if after else ("None", *tags)
        if entry := self._entry(text):
            phonemes = _choose(entry, tags) or self._spell(text)
        elif _INITIALISM.fullmatch(text):
            stem = text.removesuffix("s").removesuffix("'")
            known = self._entry(stem) or (len(stem) > 3 and self._entry(stem.lower()))
            phonemes = (known and _choose(known, tags)) or self._spell(stem)
            phonemes = phonemes if stem == text else self._lexicon.inflect(phonemes, "s")
        elif entry := self._entry(lower):
            phonemes = _choose(entry, tags) or self._spell(text)
        elif found := self._lexicon.stem(text) or self._lexicon.stem(lower):
            stem = _choose(found[0], tags if found[1] == "s" else ("VERB",))
            phonemes = stem and self._lexicon.inflect(stem, found[1])
        else:
            return None
        return _stressed(phonemes) if phonemes and text != lower else phonemes or None

    def _spell(self, text: str) -> str:
        """Letter by letter, with the stress on the last."""
        names = (self._lexicon.get(letter) for letter in text.upper() if letter.isalpha())
        weak = "".join(_choose(name, ()) for name in names if name).replace("ˈ", "ˌ")
        return "ˈ".join(weak.rsplit("ˌ", 1))

    def _sound_out(self, tokens: Sequence[_WordPart]) -> None:
        if tokens:
            words = [token.text for token in tokens]
            alone = transcribe("espeak", self._voice, words, each_alone=True).alone
            for token, ipa in zip(tokens, alone, strict=True):
                token.phonemes = self.from_ipa(ipa.strip(MARKS + " "))


def _choose(entry: Entry, tags: Sequence[str]) -> str:
    """It is empty if the word is said as its letters."""
    if isinstance(entry, str):
        return entry
    return entry[next((tag for tag in tags if tag in entry), "DEFAULT")] or ""


def _weak_form(text: str, before: str, after: str) -> str | None:
    """The lexicon has these words as they are said alone."""
    match text:
        case "I":
            return "ˌI"  # With no stress at all, an opening one is lost.
        case "a" | "A" if after and (text == "a" or not before) and (len(after) > 1 or text == "a"):
            return "ɐ"
        case "a":
            return "ˈA"
        case "am" if after:
            return "ɐm"
        case "an" | "An":
            return "ɐn"
        case "the" | "The":
            return "ðə"
        case "to" | "To":
            return "tə" if after else "tu"
        case "in" | "In":
            return "ɪn" if after else "ˈɪn"
    return None


def _link(token: _WordPart, following: str) -> None:
    if _VOWEL.match(following.lstrip("ˈˌ")) and token.text.lower() in ("the", "to"):
        token.phonemes = "ði" if token.text.lower() == "the" else "tʊ"


def _stressed(phonemes: str) -> str:
    """A capital gives a weak word a little stress."""
    return phonemes if re.search("[ˈˌ]", phonemes) else _VOWEL.sub(r"ˌ\g<0>", phonemes, count=1)


def _join(tokens: Sequence[_WordPart], count: int) -> list[str]:
    """Two parts make a compound with one main stress. More are said as words of their own."""
    parts: list[list[_WordPart]] = [[] for _ in range(count)]
    for token in tokens:
        parts[token.word].append(token)
    words = []
    for own in parts:
        said = [token for token in own if token.phonemes and not token.is_pause]
        runs_on = not any(token.is_pause for token in own[1:-1])
        is_compound = len(said) == 2 and runs_on and all(token.text.isalpha() for token in said)
        if is_compound and all("ˈ" in (token.phonemes or "") for token in said):
            weaker = min(said, key=lambda token: len(token.phonemes or ""))
            weaker.phonemes = (weaker.phonemes or "").replace("ˌ", "").replace("ˈ", "ˌ")
        apart = {id(token) for token in said[1:]} if runs_on and not is_compound else set()
        words.append("".join(" " * (id(t) in apart) + (t.phonemes or "") for t in own))
    return [word.translate(_AS_TRAINED) for word in words]
