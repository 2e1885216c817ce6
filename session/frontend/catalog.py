"""The voices on offer to one team, and the settings that a caller's options stand for."""

import copy
import logging
import threading
from collections.abc import Awaitable, Callable, Collection, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Literal, Self

from anyio import to_thread
from cachetools import TTLCache

from ...codecs.audio.formats import AudioFormat, Container
from ...codecs.decoder import DecoderKind
from ...errors import BadInputError, BadOptionError, UnknownVoiceError, did_you_mean
from ...models.description import Description, Reference, Voice
from ...models.hints import HINTS, ClipHints
from ...models.installed import how_to_clone
from ...text.lexicon import primary_language
from ...text.pronunciations import Pronunciations
from ..lineup import Lineup
from ..messages import Errand, PrepareVoice
from ..voices.languages import closest, narrowed
from ..voices.names import voice_id
from ..voices.store import VoiceStore
from .settings import SessionOptions, Settings, model_options, session_options, takes_language

log = logging.getLogger(__name__)

_VOICES_NAMED = 8
_HOW_TO_CLONE = "add one with `legato voices add`, and list them with GET /v1/voices"
_REMEMBERED_REFUSALS, _REFUSAL_SECONDS = 1024, 600
# Callers choose these ids, so only the first few are logged.
_MOST_WARNED = 64
_warned_of: set[str] = set()


@dataclass(frozen=True, slots=True)
class VoiceInfo:
    id: str
    name: str
    category: Literal["premade", "cloned"]
    language: str | None
    model: str
    sample_rate: int
    # The caller's key cloned it, and so may delete it.
    is_own: bool = False
    # With no language of its own, it speaks these, or any if there are none.
    languages: Collection[str] = ()


class Catalog:
    """Where two models have a voice of one id, it means the first's unless ``model`` is given.

    It is made for the owner, whose voices are everyone's.
    """

    def __init__(
        self,
        lineup: Lineup,
        store: VoiceStore,
        decoder: DecoderKind,
        ask: Callable[[Errand], Awaitable[Any]],
    ) -> None:
        self.lineup = lineup
        self._models = models = lineup.models
        self._team: str | None = None
        self._views: dict[str | None, Self] = {}
        self.store = store
        self._decoder = decoder
        self._ask = ask
        self._premade = {model: {voice.id: voice for voice in model.voices} for model in models}
        # A refusal may have cost a run of Whisper, too slow to repeat on the way to the next model.
        self._refused: TTLCache[Hashable, bool, float] = TTLCache(
            _REMEMBERED_REFUSALS, _REFUSAL_SECONDS
        )
        self._refused_lock = threading.Lock()

    def of_models(self, models: Sequence[Description]) -> "Catalog":
        lineup = replace(self.lineup, models=tuple(models))
        return Catalog(lineup, self.store, self._decoder, self._ask).of_team(self._team)

    def of_team(self, team: str | None) -> Self:
        """With a team's own voices and lists as well, and no other team's."""
        if team == self._team:
            return self
        if (view := self._views.get(team)) is None:
            view, table = copy.copy(self), self.lineup.teams.get(team or "")
            view._team, view._views = team, {}
            view.store = self.store.of_team(team, table.max_voices if table else None)
            self._views[team] = view
        return view

    def voices(self) -> list[VoiceInfo]:
        """List the voices, then their aliases. This reads the voice folder if a model clones."""
        found = self._unaliased()
        owners = self.of_team(None)._unaliased() if self._team and self.lineup.aliases else found
        for alias, target in self.lineup.aliases.items():
            named = owners.get(target) or self._composed(target)
            if voice := named or owners.get(voice_id(target) or ""):
                found[alias] = replace(
                    voice, id=alias, name=alias, category="premade", is_own=False
                )
        return list(found.values())

    def pronunciations(self, settings: Settings) -> Pronunciations | None:
        """The dictionaries that were asked for, over the team's list, over the server's."""
        team = self.lineup.teams.get(self._team or "")
        own = team.pronunciations if team else None
        chosen = map(self._dictionaries.get, settings.dictionaries)
        lists = [*filter(None, (*chosen, own, self.lineup.pronunciations))]
        return reduce(Pronunciations.over, lists) if lists else None

    async def resolve(
        self, given: Mapping[str, object], container: Container, bit_rate: int | None
    ) -> Settings:
        settings = await self._resolve(given, container, bit_rate)
        self._check_dictionaries(settings.dictionaries)
        return replace(settings, asked=dict(given))

    @property
    def _dictionaries(self) -> Mapping[str, Pronunciations]:
        team = self.lineup.teams.get(self._team or "")
        return {**self.lineup.dictionaries, **(team.dictionaries if team else {})}

    def _check_dictionaries(self, ids: Sequence[str]) -> None:
        """Where there is none to choose, an id is one that a client kept from its vendor."""
        for name in ids:
            if not (known := self._dictionaries):
                _warn_of_no_dictionary(f"{name!r:.80}")
            elif name not in known:
                raise BadOptionError(
                    "dictionaries",
                    f"there is no dictionary {name!r:.80}{did_you_mean(name, known)}; "
                    "add it to [dictionaries] in the server's config file",
                )

    def _unaliased(self) -> dict[str, VoiceInfo]:
        found: dict[str, VoiceInfo] = {}
        for model in self._models:
            for v in model.voices:
                info = VoiceInfo(v.id, v.name, "premade", v.language, model.name, model.sample_rate)
                found.setdefault(v.id, replace(info, languages=model.languages))
        if cloning := next((model for model in self._models if model.recipe), None):
            for c in self.store.list():
                info = VoiceInfo(c.id, c.name, "cloned", None, cloning.name, cloning.sample_rate)
                is_own = not self.store.is_shared(c.id)
                found.setdefault(c.id, replace(info, is_own=is_own, languages=cloning.languages))
        return found

    def _composed(self, name: str) -> VoiceInfo | None:
        """A voice that its model makes but does not list, such as a blend."""
        for model in self._models:
            if model.compose and (made := model.compose(name)):
                info = VoiceInfo(
                    name, name, "premade", made.language, model.name, model.sample_rate
                )
                return replace(info, languages=model.languages)
        return None

    def _behind(self, name: str) -> tuple[Self, str]:
        """An alias is the owner's, and means the same to a team with a voice of the same name."""
        aliases = self.lineup.aliases
        return (self.of_team(None), aliases[name]) if name in aliases else (self, name)

    async def _resolve(
        self, given: Mapping[str, object], container: Container, bit_rate: int | None
    ) -> Settings:
        common = session_options(given)
        if not isinstance(hints := given.get(HINTS), ClipHints):
            return self._settings(given, common, *await self._find(common), container, bit_rate)
        model, voice, source = await self._find(common, told=bool(hints.transcript))
        if model.adapt:
            source = model.adapt(hints, [source, *await self._speakable(hints.others, model)])
        given = {name: value for name, value in given.items() if name != HINTS}
        settings = self._settings(given, common, model, voice, source, container, bit_rate)
        return replace(settings, hints=hints)

    async def for_rehearsal(self, model: Description) -> Settings:
        given: dict[str, object] = {"model": model.name, "seed": 0}
        if not model.rehearsal:
            return await self.resolve(given, "raw", None)
        given |= model.rehearsal.options
        voice = model.rehearsal.voice
        return self._settings(given, session_options(given), model, voice.key, voice, "raw", None)

    def _settings(
        self,
        given: Mapping[str, object],
        common: SessionOptions,
        model: Description,
        voice: str,
        source: Voice | Reference,
        container: Container,
        bit_rate: int | None,
    ) -> Settings:
        options = model_options(model, given)
        rate = model.sample_rate if common.sample_rate is None else common.sample_rate
        own_language = source.language if isinstance(source, Voice) else model.language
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
            frame_ms=common.frame_ms,
            estimate_words=common.estimate_words,
            pronunciations=common.pronunciations,
            dictionaries=common.dictionaries,
        )

    async def _speakable(self, ids: Sequence[str], model: Description) -> list[Voice | Reference]:
        found: list[Voice | Reference | None] = []
        for holder, voice in map(self._behind, ids):
            with suppress(BadInputError):
                premade = self._premade[model].get(voice)
                found.append(premade or await holder._clone(voice, model, insist=False, told=True))
        return list(filter(None, found))

    async def _find(
        self, common: SessionOptions, *, told: bool = False
    ) -> tuple[Description, str, Voice | Reference]:
        """``told`` says that the request brings a transcript, for the models that can take it."""
        models = [model for model in self._models if common.model in (None, model.name)]
        if not models:
            loaded = ", ".join(model.name for model in self._models)
            raise BadOptionError("model", f"{common.model!r:.80} is not loaded; use {loaded}")
        holder, voice = self._behind(common.voice or "")
        voice = voice or await self._default(models, common.language)
        if len(models) > 1:
            models.sort(key=partial(_unfitness, voice, common.language))
        for model in models:
            if premade := self._premade[model].get(voice):
                return model, voice, premade
        cloning = [model for model in models if model.recipe]
        if cloned := await holder._first_clone(voice, cloning, told=told):
            return cloned[0], voice_id(voice) or voice, cloned[1]
        for model in models:
            if model.compose and (composed := model.compose(voice)):
                return model, voice, composed
        if not cloning and await to_thread.run_sync(holder.store.has, voice):
            how = await to_thread.run_sync(how_to_clone, models)
            raise UnknownVoiceError(
                f"{voice!r:.80} is a cloned voice, and {models[0].name} cannot speak those; {how}"
            )
        ids = [known for model in models for known in self._premade[model]]
        some = ", ".join(ids[:_VOICES_NAMED]) + (", ..." if len(ids) > _VOICES_NAMED else "")
        if not ids:
            raise UnknownVoiceError(f"there is no cloned voice {voice!r:.80}; {_HOW_TO_CLONE}")
        raise UnknownVoiceError(
            f"there is no {voice!r:.80}{did_you_mean(voice, ids)} in the loaded models, which have "
            f"{some}; GET /v1/voices lists those, and `legato voices search` the --model for others"
        )

    async def _default(self, models: Sequence[Description], language: str | None) -> str:
        """Models that speak only in cloned voices take the first of those."""
        if voiced := [model for model in models if model.voices]:
            return _default_voice(voiced, language).id
        if cloned := await to_thread.run_sync(self.store.list):
            return cloned[0].id
        raise UnknownVoiceError(f"{models[0].name} speaks only in cloned voices; {_HOW_TO_CLONE}")

    async def _first_clone(
        self, voice: str, models: Sequence[Description], *, told: bool
    ) -> tuple[Description, Reference] | None:
        """A model that refuses the clip gives way to the next. The last one's refusal is raised."""
        for model in models:
            is_last = model is models[-1]
            try:
                if reference := await self._clone(voice, model, insist=is_last, told=told):
                    return model, reference
            except BadInputError as error:
                if is_last or isinstance(error, UnknownVoiceError):
                    raise
        return None

    async def _clone(
        self, voice: str, model: Description, *, insist: bool, told: bool
    ) -> Reference | None:
        store, recipe = self.store, model.recipe
        needs_transcript = model.needs_transcript and not (told and model.adapt)
        assert recipe is not None
        if cached := store.cached_reference(voice, recipe, needs_transcript=needs_transcript):
            return cached
        if not (found := await to_thread.run_sync(store.find, voice)):
            return None
        read = partial(store.reference, voice, recipe, needs_transcript=needs_transcript)
        if stored := await to_thread.run_sync(read):
            return stored
        errand = PrepareVoice(voice, model.number, needs_transcript, self._team)
        attempt = self._team, found, model, needs_transcript
        with self._refused_lock:
            if not insist and attempt in self._refused:
                return None
        try:
            prepared: Reference = await self._ask(errand)
        except BadInputError:
            with self._refused_lock:
                self._refused[attempt] = True
            raise
        return prepared


def _warn_of_no_dictionary(quoted: str) -> None:
    if quoted in _warned_of or len(_warned_of) >= _MOST_WARNED:
        return
    _warned_of.add(quoted)
    log.warning(
        "speaking without the pronunciation dictionary %s; add it to [dictionaries] in --config",
        quoted,
    )


def _default_voice(models: Sequence[Description], language: str | None) -> Voice:
    """A first voice that speaks every language keeps its place."""
    if language and len(models) > 1:
        models = [model for model in models if takes_language(model, language)] or models
    first = models[0].voices[0]
    if not language or not primary_language(language) or first.language is None:
        return first
    every = (voice for model in models for voice in model.voices)
    return closest(every, language) or first


def _unfitness(voice: str, language: str | None, model: Description) -> tuple[bool, bool]:
    """Of the models that have a voice, one in the language speaks, or one whose default it is."""
    own = model.voices
    is_foreign = language and not closest(own or [model], language)
    refuses = language and not takes_language(model, language)
    return bool(is_foreign or refuses), not own or own[0].id != voice
