"""The server's voices and models, as each vendor lists them."""

from collections.abc import Sequence
from contextlib import suppress

from babel import Locale, UnknownLocaleError

from ...errors import BadOptionError
from ...models.description import Description
from ...session.frontend.catalog import VoiceInfo
from ...session.voices.store import StoredVoice
from .wire import Fields, Query

# Clients require a date of making, which the server does not know.
_EPOCH = "1970-01-01T00:00:00Z"


def native_voice(voice: VoiceInfo) -> Fields:
    """ElevenLabs' clients read this too."""
    return {
        "voice_id": voice.id,
        "name": voice.name,
        "category": voice.category,
        "language": voice.language,
        "model": voice.model,
        "sample_rate": voice.sample_rate,
        "is_owner": voice.is_own,
    }


def openai_model(model: Description) -> Fields:
    name = model.name
    return {"id": name, "name": name, "object": "model", "created": 0, "owned_by": "legato"}


def openai_voices(voices: Sequence[VoiceInfo]) -> Fields:
    """OpenAI has no such list. This is the form that Open WebUI reads."""
    return {"voices": [{"id": voice.id, **native_voice(voice)} for voice in voices]}


def cartesia_voice(voice: VoiceInfo) -> Fields:
    return {
        "id": voice.id,
        "name": voice.name,
        "description": f"A {voice.category} voice of {voice.model}",
        "tagline": "",
        # It must have one, and a bare "en" is ignored when a client sends it back.
        "language": _primary(voice.language or "en"),
        "locales": [{"locale": voice.language, "is_native": True}] if voice.language else [],
        "is_owner": voice.is_own,
        "is_public": not voice.is_own,
        "access": "private" if voice.is_own else "public",
        "visibility": "owner" if voice.is_own else "all",
        "created_at": _EPOCH,
    }


def cartesia_clone(voice: StoredVoice, team: str | None) -> Fields:
    return {
        "id": voice.id,
        "name": voice.name,
        "description": "A cloned voice",
        "tagline": "",
        "language": "en",
        "user_id": team or "owner",
        "is_public": False,
        "access": "private",
        "visibility": "owner",
        "created_at": _EPOCH,
    }


def cartesia_page(voices: Sequence[VoiceInfo], query: Query) -> Fields:
    """The SDK asks for the page after the last voice until it gets an empty one."""
    found = _matching(voices, query.get("q"))
    if owned := query.get("is_owner"):
        if owned.lower() not in ("true", "false"):
            raise BadOptionError("is_owner", "must be true or false")
        found = [v for v in found if v.is_own == (owned.lower() == "true")]
    size = _page_size(query, "limit", len(found))
    if before := query.get("ending_before"):
        found = found[: _index(found, before, "ending_before")]
        page = found[-size:]
    else:
        if after := query.get("starting_after"):
            found = found[_index(found, after, "starting_after") + 1 :]
        page = found[:size]
    more = len(page) < len(found)
    return {
        "data": [cartesia_voice(voice) for voice in page],
        "has_more": more,
        "next_page": page[-1].id if more else None,
    }


def elevenlabs_page(voices: Sequence[VoiceInfo], query: Query) -> Fields:
    found = _matching(voices, query.get("search"))
    found = [voice for voice in found if query.get("category") in (None, "", voice.category)]
    token = query.get("next_page_token")
    start = _index(found, token, "next_page_token") if token else 0
    stop = start + _page_size(query, "page_size", len(found))
    return {
        "voices": [native_voice(voice) for voice in found[start:stop]],
        "has_more": stop < len(found),
        "total_count": len(found),
        "next_page_token": found[stop].id if stop < len(found) else None,
    }


def elevenlabs_model(model: Description) -> Fields:
    codes = sorted({_primary(voice.language) for voice in model.voices if voice.language})
    return {
        "model_id": model.name,
        "name": model.name,
        "can_do_text_to_speech": True,
        "can_do_voice_conversion": False,
        "languages": [{"language_id": code, "name": _language_name(code)} for code in codes],
    }


def _matching(voices: Sequence[VoiceInfo], words: str | None) -> list[VoiceInfo]:
    wanted = (words or "").casefold()
    return [voice for voice in voices if wanted in f"{voice.id} {voice.name}".casefold()]


def _index(voices: Sequence[VoiceInfo], cursor: str, parameter: str) -> int:
    for index, voice in enumerate(voices):
        if voice.id == cursor:
            return index
    raise BadOptionError(
        parameter, f"{cursor!r:.80} is not in this list; start from its first page"
    )


def _page_size(query: Query, parameter: str, everything: int) -> int:
    """With none, it is the whole list: a menu seldom asks for a second page."""
    if not (given := query.get(parameter)):
        return everything
    with suppress(ValueError):
        if (size := int(given)) > 0:
            return size
    raise BadOptionError(parameter, "must be a whole number above 0")


def _primary(language: str) -> str:
    return language.partition("-")[0]


def _language_name(code: str) -> str:
    with suppress(UnknownLocaleError, ValueError):
        return Locale.parse(code).english_name or code
    return code
