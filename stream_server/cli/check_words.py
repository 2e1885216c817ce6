"""The part of ``legato check`` that tells speech from noise."""

import io
import re
from dataclasses import dataclass
from difflib import SequenceMatcher

import soundfile

from ...errors import ModelError
from ...session.whisper import transcribe as whisper
from ...text.lexicon import primary_language
from ...text.reading import Reader

# Below this share of letters in common, the words are wrong. Unrelated sentences share under half.
_ENOUGH = 0.75
# Elsewhere the default Whisper errs so often that its verdict would say little of the speech.
_WELL_HEARD = frozenset(
    ["ar", "bg", "ca", "cs", "da", "de", "el", "en", "es", "fi", "fr", "hr", "hu", "id", "it", "ja",
     "ko", "ms", "nl", "no", "pl", "pt", "ro", "ru", "sk", "sv", "tr", "uk", "vi", "zh"]
)  # fmt: skip
_WHISPER_IDS = {"arb": "ar", "nb": "no"}
_TAGS = re.compile(r"<\|[^|]*\|>|\[[^\]]*\](?!\()")


@dataclass(frozen=True, slots=True)
class Verdict:
    line: str
    wrong: bool = False


def judge_words(wav: bytes, text: str, language: str | None, *, english_text: bool) -> Verdict:
    """Compare what Whisper hears with ``text``. ``language`` is the voice's, if it has one."""
    language = primary_language(language) or ("en" if english_text else None)
    language = language and _WHISPER_IDS.get(language, language)
    if not whisper.installed():
        return Verdict(f"not checked: {whisper.INSTALL}")
    if language and language not in _WELL_HEARD:
        return Verdict(f"not checked: Whisper is no judge of {language!r}; listen to the sample")
    if english_text and language != "en":
        return Verdict(f"not checked: give --text in the voice's language, {language!r}")
    if not (said := _letters(text, language)):
        return Verdict("not checked: give --text with words in it")
    samples, rate = soundfile.read(io.BytesIO(wav), dtype="float32")
    try:
        heard = whisper.transcribe(samples, rate, whisper.FOR_CHECKS, language)
    except ModelError as error:
        return Verdict(f"not checked: {error}")
    match = SequenceMatcher(None, said, _letters(heard, language), autojunk=False).ratio()
    if match >= _ENOUGH:
        return Verdict(f"ok: {match:.0%} of the letters match what Whisper heard")
    return Verdict(f"WRONG: {match:.0%} of the letters match {heard!r:.200}", wrong=True)


def _letters(text: str, language: str | None) -> str:
    """Roughly the sound of ``text``, so that "42" is "forty-two" and 這 is 这."""
    from anyascii import anyascii

    spoken = Reader(language=language).read(_TAGS.sub(" ", text)).spoken
    return "".join(filter(str.isalnum, anyascii(spoken).lower()))
