"""IPA as people write it, in the forms that models were trained on."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

_PHONES = (
    "AA=ɑ AE=æ AH=ʌ AO=ɔ AW=aʊ AY=aɪ EH=ɛ ER=ɝ EY=eɪ IH=ɪ IY=i OW=oʊ OY=ɔɪ UH=ʊ UW=u B=b CH=tʃ D=d "
    "DH=ð F=f G=ɡ HH=h JH=dʒ K=k L=l M=m N=n NG=ŋ P=p R=ɹ S=s SH=ʃ T=t TH=θ V=v W=w Y=j Z=z ZH=ʒ"
)
_ARPABET = dict(pair.split("=") for pair in _PHONES.split())
_UNSTRESSED = {"AH0": "ə", "ER0": "ɚ"}
# Other accents' sounds go to the nearest American one.
_NEAREST = "ə=AH ɐ=AH ɚ=ER ɜ=ER ɜɹ=ER əʊ=OW o=OW e=EH a=AA ɒ=AA ᵻ=IH r=R ɾ=T ʔ=T ɫ=L"
_FROM_IPA = {ipa: phone for phone, ipa in _ARPABET.items()} | dict(
    pair.split("=") for pair in _NEAREST.split()
)
_SOUND = re.compile(f"([ˈˌ]?)({'|'.join(sorted(_FROM_IPA, key=len, reverse=True))}|[^ː])ː?")
_STRESS = {"1": "ˈ", "2": "ˌ"}
# Kokoro's users write its own symbols, which are misaki's.
_SHORTHAND = "A=eɪ I=aɪ W=aʊ Y=ɔɪ O=oʊ Q=əʊ T=ɾ S=ss ᵊ=ə ʧ=tʃ ʤ=dʒ ʦ=ts ʣ=dz"
_IN_FULL = {ord(pair[0]): pair[2:] for pair in _SHORTHAND.split()}
_LOOK_ALIKES = _IN_FULL | str.maketrans({"g": "ɡ", "'": "ˈ", ":": "ː", "‿": " "})
# espeak-ng's own signs for weak vowels.
_AS_IPA = _IN_FULL | str.maketrans("ᵻᵿ", "ɪʊ")
_ONE_SOUND = {"aɪ", "aʊ", "eɪ", "oʊ", "əʊ", "ɔɪ", "tʃ", "dʒ", "tɕ", "dʑ", "ʈʂ"}
_NO_SOUND = re.compile(r"[^\w\s\u0300-\u035b]|[\d_]")
_VOWELS = "aeiouyæøœɐɑɒɔɘəɚɛɜɝɞɤɨɪɯɵɶʉʊʌʏᵻ"
_FULL_VOWEL = re.compile(f"ˌ?(?!ə(?!ʊ)|[ɚᵻ])([{_VOWELS}])")
_ONSET = re.compile(rf"([ˈˌ])([^{_VOWELS}ˈˌ\s]+)(?=[{_VOWELS}])")


class PlacedPhoneme(NamedTuple):
    ipa: str
    first: int  # the index of its first symbol


def plain_ipa(ipa: str) -> str:
    """Decomposed, with no slashes, ties or syllable breaks, and each stress on its vowel."""
    sounds = _NO_SOUND.sub("", unicodedata.normalize("NFD", ipa).translate(_LOOK_ALIKES))
    return _ONSET.sub(r"\2\1", " ".join(sounds.split()))


def phonemes_in(symbols: Sequence[str]) -> list[PlacedPhoneme]:
    """A model's symbols as phonemes, each with its stress, its length and its diacritics."""
    found: list[PlacedPhoneme] = []
    stress: PlacedPhoneme | None = None
    joins = False
    for n, symbol in enumerate(symbols):
        sound, last = symbol.translate(_AS_IPA), found[-1] if found else None
        kind = unicodedata.category(sound[0])
        if sound in "ˈˌ":
            stress, joins = PlacedPhoneme(sound, n), False
        elif (
            last and joins and (kind in ("Lm", "Mn") or last.ipa.lstrip("ˈˌ") + sound in _ONE_SOUND)
        ):
            found[-1] = last._replace(ipa=unicodedata.normalize("NFC", last.ipa + sound))
        elif joins := kind in ("Ll", "Lo"):
            if stress and sound[0] in _VOWELS:
                found.append(
                    PlacedPhoneme(stress.ipa + sound, stress.first if stress.first == n - 1 else n)
                )
                stress = None
            else:
                found.append(PlacedPhoneme(sound, n))
    return found


def stressed(ipa: str) -> str:
    """Dictionaries leave the stress of a short word unmarked, and a model would then mumble it."""
    return ipa if "ˈ" in ipa else _FULL_VOWEL.sub(r"ˈ\1", ipa, count=1)


def starts_with_vowel(ipa: str) -> bool:
    return ipa.lstrip("ˈˌ").startswith(tuple(_VOWELS))


def from_arpabet(phones: str) -> str | None:
    """The IPA for CMU's phones, such as "B EY1 S", or ``None`` if they are not that."""
    ipa = ""
    for phone in phones.upper().split():
        if not (sound := _UNSTRESSED.get(phone) or _ARPABET.get(phone.rstrip("012"))):
            return None
        ipa += _STRESS.get(phone[-1], "") + sound
    return ipa


def to_arpabet(word: str) -> str | None:
    """CMU's phones for a word of ``plain_ipa``, or ``None`` if English lacks one of its sounds."""
    phones = []
    unmarked = "ˈ" not in word
    for stress, sound in _SOUND.findall(word):
        if not (phone := _FROM_IPA.get(sound)):
            return None
        if phone[0] in "AEIOU":
            stressed = stress == "ˈ" or (unmarked and sound not in "əɚ")
            phone += "1" if stressed else "2" if stress else "0"
            unmarked &= not stressed
        phones.append(phone)
    return " ".join(phones)


def with_s(ipa: str) -> str:
    """An English word with the -s of a plural, a verb or a possessive."""
    return ipa + ("ɪz" if ipa[-1] in "szʃʒ" else "s" if ipa[-1] in "ptkfθ" else "z")
