"""The settings that a style in the text stands for, as far as the models can honour it."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import TypeAlias

from ...errors import BadOptionError, LegatoError
from ...models.description import MAX_SPEED, MIN_SPEED, ModelOptions, Voice
from ...models.hints import HINTS
from ...text.controls.style import Style
from ..events import Ignored
from ..voices.languages import closest
from .settings import MAX_VOLUME, Settings

Resolve: TypeAlias = Callable[[Mapping[str, object]], Awaitable[Settings]]

# The engine keeps a narrator for each until the utterance ends.
_MOST_VOICES = 16


class Stylist:
    """A style is checked as a caller's own options are, and a part that is refused is left out."""

    def __init__(self, own: Settings, resolve: Resolve) -> None:
        self._own = own
        self._resolve = resolve
        self._voices = {own.voice}

    async def settings(self, style: Style) -> tuple[Settings, list[Ignored]]:
        own = settings = self._own
        ignored = []
        steps = (
            ("voice", style.voice, self._in_voice),
            ("language", style.language, self._in_language),
            ("speed", style.speed != 1, self._at_speed),
            ("emotion", style.emotion, self._with_emotion),
        )
        for control, is_asked, step in steps:
            try:
                settings = await step(settings, style) if is_asked else settings
            except LegatoError as error:
                ignored.append(Ignored(control, str(error).removeprefix(f"{control}: ")))
        if style.language and not _speaks(settings, style.language):
            ignored.append(Ignored("language", f"{settings.voice} reads it with its own sounds"))
        volume = min(own.volume * style.volume, MAX_VOLUME)
        return replace(settings, volume=volume, fixed_pause=own.fixed_pause), ignored

    async def _in_voice(self, settings: Settings, style: Style) -> Settings:
        """Where several models have the voice, it is that of the utterance's own."""
        try:
            found = await self._resolve({"voice": style.voice, "model": settings.model.name})
        except LegatoError:
            found = await self._resolve({"voice": style.voice})
        return await self._hand_over(found)

    async def _in_language(self, settings: Settings, style: Style) -> Settings:
        """A voice that does not speak it moves to a model in which it does.

        Failing that it gives way to another voice, unless the text named it.
        """
        assert style.language
        for voice in [settings.asked_voice] if style.voice else [settings.asked_voice, None]:
            if not _speaks(settings, style.language):
                settings = await self._speaker_of(style.language, voice) or settings
        return await self._with(settings, {"language": style.language})

    async def _speaker_of(self, language: str, voice: object) -> Settings | None:
        try:
            found = await self._resolve({"voice": voice, "language": language})
        except LegatoError:
            return None
        return await self._hand_over(found) if _speaks(found, language) else None

    async def _at_speed(self, settings: Settings, style: Style) -> Settings:
        speed = min(max(settings.options.speed * style.speed, MIN_SPEED), MAX_SPEED)
        return await self._with(settings, {"speed": speed})

    async def _with_emotion(self, settings: Settings, style: Style) -> Settings:
        shows = settings.model.prompter(settings.source, settings.options).shows
        if style.emotion == "neutral":
            has_one = shows(settings.options.instructions or "")
            return await self._with(settings, {"instructions": None}) if has_one else settings
        if not shows(style.emotion or ""):
            raise BadOptionError("emotion", f"{settings.voice} cannot sound {style.emotion!r:.40}")
        return await self._with(settings, {"instructions": style.emotion})

    async def _hand_over(self, other: Settings) -> Settings:
        """The caller's options in another voice. Those of one family mean nothing to the next."""
        own = self._own
        if other.voice not in self._voices and len(self._voices) >= _MOST_VOICES:
            raise BadOptionError("voice", f"an utterance may have {_MOST_VOICES} voices at most")
        self._voices.add(other.voice)
        shared = own.model.options if other.model.options is own.model.options else ModelOptions
        options = own.options.model_dump(include=set(shared.model_fields), exclude_unset=True)
        if own.language and not _speaks(other, own.language):
            options.pop("language", None)
        return await self._with(other, options)

    async def _with(self, settings: Settings, changes: Mapping[str, object]) -> Settings:
        who: dict[str, object] = {"voice": settings.asked_voice, "model": settings.model.name}
        if settings.hints:
            who[HINTS] = settings.hints
        options = settings.options.model_dump(exclude_unset=True)
        changed = await self._resolve({**who, **options, **changes})
        changed.model.prompter(changed.source, changed.options)  # It may refuse them too.
        return changed


def _speaks(settings: Settings, language: str) -> bool:
    """A cloned voice speaks whatever its model does."""
    source = settings.source
    return bool(closest([source if isinstance(source, Voice) else settings.model], language))
