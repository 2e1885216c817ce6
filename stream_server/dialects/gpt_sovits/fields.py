"""The fields of ``/tts``, which are the same in a query and in a JSON body."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import regex

from ....codecs.audio import pcm
from ....codecs.audio.formats import Container
from ....errors import BadMessageError, BadOptionError, LegatoError
from ....models.description import Description, Voice
from ....models.hints import HINTS, ClipHints
from ....session.events import Audio, Event
from ....session.frontend.settings import Settings
from ....session.voices.languages import closest
from ....session.voices.names import clean_transcript
from ..base import Call, Messages, SpeechRequest, Turn
from ..wire import Fields, explain, optional, retry_hint
from .paths import is_named

T = TypeVar("T")

# Each field's option, and its default upstream. Clients send those whatever the model, so they
# count as unset: 32 steps would make v5turbo, which is distilled to take 4, eight times slower.
_OPTIONS: Mapping[str, tuple[str, float | None]] = {
    "speed_factor": ("speed", 1),
    "seed": ("seed", -1),
    "temperature": ("temperature", 1),
    "top_k": ("top_k", 15),
    "top_p": ("top_p", 1),
    "repetition_penalty": ("repetition_penalty", 1.35),
    "sample_steps": ("steps", 32),
    "cfg_rate": ("guidance", None),
}
_FIELDS = {option: name for name, (option, _) in _OPTIONS.items()}
_FIELDS |= {"language": "text_lang", "transcript": "prompt_text"}
OTHER_CLIPS, _MOST_OTHER_CLIPS = "aux_ref_audio_paths", 16
# A clip lasts 3 s at least, so a name of fewer words than this is not what it says.
_WORD, _FEWEST_WORDS = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]|\p{L}+"), 5
_USUAL_PAUSE, _LONGEST_PAUSE = 0.3, 5
_LANGUAGES: Mapping[str, str | None] = {
    "auto": None,
    "auto_yue": "yue",
    "en": "en",
    **{prefix + tag: tag for tag in ("zh", "ja", "ko", "yue") for prefix in ("", "all_")},
}
_CONTAINERS: Mapping[str, Container] = {"wav": "wav", "raw": "raw", "ogg": "opus", "aac": "aac"}
_SPLIT_METHODS = dict.fromkeys(f"cut{number}" for number in range(6))
# Any other gets a whole file, which every client can read, be it one that asked for "ture".
_STREAMING = ("1", "2", "3", "true", "t", "yes", "y", "on")
_OPUS_RATE = 48_000


@dataclass(frozen=True, slots=True)
class Order:
    """A request whose voice has yet to be found, and with it the options that apply."""

    text: str
    clip_path: str
    other_paths: Sequence[str]
    hints: ClipHints
    language: str | None
    options: Mapping[str, object]
    pause: float | None
    container: Container
    streams: bool

    def call(self, found: Settings, others: Sequence[str]) -> Call:
        """``others`` are the ids that ``other_paths`` stand for."""
        model = found.model
        options = {
            name: v for name, v in self.options.items() if name in model.options.model_fields
        }
        options |= {"voice": found.asked_voice, "model": model.name}
        options[HINTS] = replace(self.hints, others=tuple(others))
        if self.language and _speaks(model, found.source, self.language):
            options["language"] = self.language
        if self.container == "opus":
            options["sample_rate"] = _OPUS_RATE
        request = SpeechRequest(options, self.container, pause=self.pause)
        turn = _WavStream if self.streams and self.container == "wav" else Turn
        media_type = "audio/raw" if self.container == "raw" else None
        return Call(turn(request), self.text, media_type, whole=not self.streams)


def parse_order(fields: Fields) -> Order:
    clip_path, text = required_text(fields, "ref_audio_path"), required_text(fields, "text")
    language = _choice(fields, "text_lang", _LANGUAGES)
    hints = _hints(fields, clip_path)
    # It changes nothing, but a client may count on its being checked.
    _choice(fields, "text_split_method", _SPLIT_METHODS, "cut5")
    # Values go on as they came, since a large seed would not survive as a float.
    options = {
        option: fields[name]
        for name, (option, usual) in _OPTIONS.items()
        if _number(fields, name) not in (None, usual)
    }
    container = _choice(fields, "media_type", _CONTAINERS, "wav")
    streams = str(fields.get("streaming_mode")).strip().lower() in _STREAMING
    others, pause = _other_paths(fields), _pause(fields)
    return Order(text, clip_path, others, hints, language, options, pause, container, streams)


def required_text(fields: Fields, name: str) -> str:
    if not (text := optional(fields, name, str)):
        raise BadMessageError(f"{name} is required")
    return text


def error_shape(error: LegatoError) -> Fields:
    if isinstance(error, BadOptionError) and error.option in _FIELDS:
        error = BadOptionError(_FIELDS[error.option], error.problem)
    return {"message": explain(error), "code": error.code, **retry_hint(error)}


class _WavStream(Turn):
    """Upstream's header states a length of zero, and its clients may look for that."""

    _headed = False

    def render(self, event: Event) -> Messages:
        if not isinstance(event, Audio) or self._headed:
            return super().render(event)
        self._headed, header = True, pcm.wav_header(self.format, 0)
        return [header + event.data[len(header) :]]


def _hints(fields: Fields, clip_path: str) -> ClipHints:
    """SillyTavern sends the voice's name, since upstream's users name a clip after its words."""
    language = _choice(fields, "prompt_lang", _LANGUAGES)
    transcript = clean_transcript(optional(fields, "prompt_text", str)) or ""
    is_name = is_named(clip_path, transcript)
    has_words = len(_WORD.findall(transcript)) >= (_FEWEST_WORDS if is_name else 1)
    return ClipHints(transcript if has_words else None, is_name, language)


def _other_paths(fields: Fields) -> list[str]:
    given = fields.get(OTHER_CLIPS) or []
    paths = given if isinstance(given, list) else [given]
    if len(paths) > _MOST_OTHER_CLIPS or not all(isinstance(path, str | None) for path in paths):
        raise BadOptionError(OTHER_CLIPS, f"must be a list of {_MOST_OTHER_CLIPS} paths at most")
    return [path for path in paths if path and path.strip()]


def _speaks(model: Description, voice: object, language: str) -> bool:
    """Clients say "zh" unless told otherwise, which a voice of one other language cannot read."""
    return bool(model.recipe or not isinstance(voice, Voice) or closest([voice], language))


def _choice(fields: Fields, name: str, table: Mapping[str, T], default: str | None = None) -> T:
    given = optional(fields, name, str) or default or required_text(fields, name)
    if given.lower() not in table:
        raise BadOptionError(name, f"{given!r:.40} is not supported; use {', '.join(table)}")
    return table[given.lower()]


def _number(fields: Fields, name: str) -> float | None:
    if (given := fields.get(name)) in (None, ""):
        return None
    try:
        number = math.nan if isinstance(given, bool) else float(given)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise BadOptionError(name, f"must be a number, not {given!r:.40}")
    return number


def _pause(fields: Fields) -> float | None:
    seconds = _number(fields, "fragment_interval")
    if seconds is not None and not 0 <= seconds <= _LONGEST_PAUSE:
        raise BadOptionError("fragment_interval", f"must be from 0 to {_LONGEST_PAUSE} seconds")
    return None if seconds == _USUAL_PAUSE else seconds
