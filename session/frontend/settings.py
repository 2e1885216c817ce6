"""A caller's options, checked."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from ...codecs.audio.formats import MAX_SAMPLE_RATE, MIN_SAMPLE_RATE, AudioFormat, Encoding
from ...codecs.decoder import DecoderKind
from ...errors import BadOptionError
from ...models.description import Description, ModelOptions, Reference, Voice
from ...models.hints import ClipHints
from ...text.lexicon import primary_language

MAX_VOLUME = 4.0
# A caller's own list: its entries, and the characters on each side of one.
_MOST_ENTRIES, _WRITTEN_CHARS, _SPOKEN_CHARS = 500, 80, 200
_MOST_DICTIONARIES = 8


class SessionOptions(BaseModel):
    """The options that do not depend on the model."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    voice: str | None = Field(
        None, max_length=256, description="An id from GET /v1/voices, or an alias."
    )
    model: str | None = Field(
        None,
        max_length=1024,
        description="A loaded model's name. Without it, the first that has the voice.",
    )
    sample_rate: int | None = Field(
        None,
        description="Samples a second. Without it, the voice's own.",
        # `AudioFormat` holds it to these.
        json_schema_extra={"minimum": MIN_SAMPLE_RATE, "maximum": MAX_SAMPLE_RATE},
    )
    encoding: Encoding = Field("pcm_s16le", description="How each sample is written.")
    volume: float = Field(1.0, ge=0, le=MAX_VOLUME, description="A factor on every sample.")
    # The model's options check it.
    language: str | None = Field(
        None, max_length=64, description="The text's language. With no voice, it chooses one."
    )
    decoder: DecoderKind | None = Field(
        None, description="How audio is decoded in chunks. Both ways give the same samples."
    )
    chunk_frames: int | None = Field(
        None,
        ge=1,
        le=4096,
        description="The model's frames in each chunk. Without it, chunks start small and grow.",
    )
    eager: bool = Field(False, description="Start speaking before the first sentence is complete.")
    idle_ms: float = Field(
        300.0,
        ge=0,
        le=60_000,
        description="Speak a finished sentence after this many milliseconds with no more text.",
    )
    frame_ms: int | None = Field(
        None, ge=5, le=1000, description="Make each audio message exactly this many milliseconds."
    )
    estimate_words: bool = Field(
        False, description="Estimate the times of words, if the model does not know them."
    )
    pronunciations: dict[str, str] = Field(
        {}, description='How to say words, as in {"SQL": "sequel"}. In a query, write it as JSON.'
    )
    dictionaries: tuple[str, ...] = Field(
        (),
        max_length=_MOST_DICTIONARIES,
        description="The ids of lists of pronunciations in the config file. The first that has a "
        "word says it. In a query, separate them with commas.",
    )

    @field_validator("dictionaries", mode="before")
    @classmethod
    def _listed_dictionaries(cls, given: object) -> object:
        """In a query, commas part the ids."""
        return [each for each in given.split(",") if each] if isinstance(given, str) else given

    @field_validator("pronunciations", mode="before")
    @classmethod
    def _checked_pronunciations(cls, given: object) -> object:
        """In a query, the object is written as JSON."""
        with suppress(ValueError, RecursionError):
            given = json.loads(given) if isinstance(given, str) else given
        if not isinstance(given, Mapping):
            raise ValueError('must be a JSON object, as in {"SQL": "sequel"}')
        if len(given) > _MOST_ENTRIES:
            raise ValueError(f"may have {_MOST_ENTRIES} entries; put more in the server's list")
        for written, spoken in given.items():
            if not 0 < len(str(written).strip()) <= _WRITTEN_CHARS:
                raise ValueError(f"each written form must have 1 to {_WRITTEN_CHARS} characters")
            if not isinstance(spoken, str) or len(spoken) > _SPOKEN_CHARS:
                raise ValueError(f"each must be said as up to {_SPOKEN_CHARS} characters of text")
        return given


class Demand(NamedTuple):
    """What one listener asks of the engine: so many seconds of a model's audio in each second."""

    model: int
    haste: float


@dataclass(frozen=True, slots=True)
class Settings:
    """Everything that an utterance is spoken with. Any number of utterances may share one."""

    voice: str
    format: AudioFormat
    model: Description
    source: Voice | Reference
    options: ModelOptions
    language: str | None
    decoder: DecoderKind
    chunk_frames: int | None = None
    eager: bool = False
    idle_seconds: float = 0.3
    volume: float = 1.0
    frame_ms: int | None = None
    estimate_words: bool = False
    fixed_pause: float | None = None
    hints: ClipHints | None = None
    pronunciations: Mapping[str, str] = field(default_factory=dict, hash=False)
    dictionaries: tuple[str, ...] = ()
    # The options as they were given, to be checked again if a reload removes the model.
    asked: Mapping[str, object] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        if self.frame_ms and self.frame_ms * (rate := self.format.sample_rate) % 1000:
            step = 1000 // math.gcd(rate, 1000)
            raise BadOptionError(
                "frame_ms", f"at {rate} Hz, only a multiple of {step} holds whole samples"
            )

    @property
    def pause(self) -> float:
        """Seconds between sentences, which keep pace with the speech unless they are fixed."""
        if self.fixed_pause is not None:
            return self.fixed_pause
        return self.model.pause / self.options.speed

    @property
    def demand(self) -> Demand:
        return Demand(self.model.number, max(self.options.speed / self.model.most_own_speed, 1.0))

    @property
    def asked_voice(self) -> object:
        """What finds this voice again. Its id may not, if it was reached by an alias."""
        return self.asked.get("voice") or self.voice

    @property
    def speaker(self) -> int:
        """The row of the decoder's per-speaker biases."""
        return self.source.speaker if isinstance(self.source, Voice) else 0


def session_options(given: Mapping[str, object]) -> SessionOptions:
    return _validate(SessionOptions, given)


def model_options(model: Description, given: Mapping[str, object]) -> ModelOptions:
    """Check the model's own options, and that no option is unknown."""
    own: type[ModelOptions] = model.options
    names = {*SessionOptions.model_fields, *own.model_fields}
    for name in given:
        if name not in names:
            known = ", ".join(sorted(names))
            raise BadOptionError(name[:64], f"{model.name} has no such option; it takes {known}")
    options = _validate(own, {name: v for name, v in given.items() if name in own.model_fields})
    language = primary_language(options.language)
    if language and model.languages and language not in model.languages:
        known = ", ".join(sorted(model.languages))
        raise BadOptionError("language", f"{model.name} speaks {known}; use one, or leave it out")
    return options


def takes_language(model: Description, language: str) -> bool:
    try:
        model_options(model, {"language": language})
    except BadOptionError:
        return False
    return True


_OptionsT = TypeVar("_OptionsT", bound=BaseModel)


def _validate(kind: type[_OptionsT], given: Mapping[str, object]) -> _OptionsT:
    try:
        return kind.model_validate({name: v for name, v in given.items() if v is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        cause = fault.get("ctx", {}).get("error")
        if isinstance(cause, BadOptionError):
            raise cause from None
        name = str(fault["loc"][0]) if fault["loc"] else "options"
        problem = cause or fault["msg"].replace("Input should", "must", 1)
        raise BadOptionError(name, f"{problem} (got {fault['input']!r:.40})") from None
