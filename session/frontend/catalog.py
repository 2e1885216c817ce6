"""The voices on offer, and the settings that a caller's options stand for."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from anyio import to_thread

from ...codecs.audio.formats import AudioFormat, Container
from ...codecs.kinds import DecoderKind
from ...errors import BadOptionError, UnknownVoiceError
from ...models.description import Description, Reference, Voice
from ..messages import Errand, PrepareVoice
from ..text.lexicon import primary_language
from ..voices.languages import closest, narrowed
from ..voices.names import voice_id
from ..voices.store import VoiceStore
from .settings import SessionOptions, Settings, model_options, session_options

_VOICES_NAMED = 8


@dataclass(frozen=True, slots=True)
class VoiceInfo:
    id: str
    name: str
    category: Literal["premade", "cloned"]
    language: str | None
    model: str
    sample_rate: int


class Catalog:
    """Where two models have a voice of one id, it means the first's unless ``model`` is given."""

    def __init__(
        self,
        models: Sequence[Description],
        store: VoiceStore,
        decoder: DecoderKind,
        ask: Callable[[Errand], Awaitable[Any]],
    ) -> None:
        self._models = models
        self._store = store
        self._decoder = decoder
        self._ask = ask
        self._premade = {model: {voice.id: voice for voice in model.voices} for model in models}

    def voices(self) -> list[VoiceInfo]:
        found: dict[str, VoiceInfo] = {}
        for model in self._models:
            for v in model.voices:
                info = VoiceInfo(v.id, v.name, "premade", v.language, model.name, model.sample_rate)
                found.setdefault(v.id, info)
        if cloning := next((model for model in self._models if model.recipe), None):
            for c in self._store.list():
                info = VoiceInfo(c.id, c.name, "cloned", None, cloning.name, cloning.sample_rate)
                found.setdefault(c.id, info)
        return list(found.values())

    async def resolve(
        self, given: Mapping[str, object], container: Container, bit_rate: int | None
    ) -> Settings:
        common = session_options(given)
        model, voice, source = await self._find(common)
        options = model_options(model, given)
        rate = model.sample_rate if common.sample_rate is None else common.sample_rate
        own_language = source.language if isinstance(source, Voice) else None
        asked = options.language and narrowed(options.language, common.language, own_language)
        return Settings(
            voice=voice,
            format=AudioFormat(rate, common.encoding, container, bit_rate),
            model=model,
            source=source,
            options=options,
            language=asked or own_language,
            decoder=common.decoder or self._decoder,
            chunk_frames=common.chunk_frames,
            eager=common.eager,
            idle_seconds=common.idle_ms / 1000,
            volume=common.volume,
        )

    async def _find(self, common: SessionOptions) -> tuple[Description, str, Voice | Reference]:
        models = [model for model in self._models if common.model in (None, model.name)]
        if not models:
            loaded = ", ".join(model.name for model in self._models)
            raise BadOptionError("model", f"{common.model!r:.80} is not loaded; use {loaded}")
        voice = common.voice or _default_voice(models, common.language).id
        for model in models:
            if premade := self._premade[model].get(voice):
                return model, voice, premade
        for model in models:
            if reference := await self._clone(voice, model):
                return model, voice_id(voice) or voice, reference
        ids = [known for model in models for known in self._premade[model]]
        some = ", ".join(ids[:_VOICES_NAMED]) + (", ..." if len(ids) > _VOICES_NAMED else "")
        raise UnknownVoiceError(f"there is no {voice!r:.80}; GET /v1/voices lists them: {some}")

    async def _clone(self, voice: str, model: Description) -> Reference | None:
        store, recipe, needs_transcript = self._store, model.recipe, model.needs_transcript
        if recipe is None:
            return None
        if cached := store.cached_reference(voice, recipe, needs_transcript=needs_transcript):
            return cached
        if not await to_thread.run_sync(store.find, voice):
            return None
        read = partial(store.reference, voice, recipe, needs_transcript=needs_transcript)
        if stored := await to_thread.run_sync(read):
            return stored
        prepared: Reference = await self._ask(PrepareVoice(voice, self._models.index(model)))
        return prepared


def _default_voice(models: Sequence[Description], language: str | None) -> Voice:
    """A first voice that speaks every language keeps its place."""
    first = models[0].voices[0]
    if not language or not primary_language(language) or first.language is None:
        return first
    every = (voice for model in models for voice in model.voices)
    return closest(every, language) or first
