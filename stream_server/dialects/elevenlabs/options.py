"""The options and the error shape that every ElevenLabs route shares."""

import re
from collections.abc import Mapping

from ....codecs.audio.formats import Container
from ....errors import BadOptionError, LegatoError
from ..base import SpeechRequest
from ..wire import Fields, Query, choice, explain, optional, retry_hint, vendor_request

STOCK_VOICE = re.compile(r"[A-Za-z0-9]{20}")
_OUTPUT_FORMAT = re.compile(r"([a-z0-9]+)_([0-9]{1,6})(?:_([0-9]{1,3}))?")
_LOCATORS = "pronunciation_dictionary_locators"
_NORMALIZES = {"auto": True, "on": True, "off": False}
_CODECS: Mapping[str, tuple[Container, str]] = {
    "pcm": ("raw", "pcm_s16le"),
    "ulaw": ("raw", "mulaw"),
    "alaw": ("raw", "alaw"),
    "wav": ("wav", "pcm_s16le"),
    "mp3": ("mp3", "pcm_s16le"),
    "opus": ("opus", "pcm_s16le"),
}


def read_request(query: Query, message: Fields, *, timed: bool = True) -> SpeechRequest:
    """Combine the URL's voice and format with the settings in a body or an opening message."""
    name = query.get("output_format") or "mp3_44100_128"
    parts = _OUTPUT_FORMAT.fullmatch(name)
    if parts is None or parts[1] not in _CODECS:
        examples = "pcm_24000, ulaw_8000, alaw_8000, wav_44100, mp3_44100_128 or opus_48000_64"
        raise BadOptionError("output_format", f"must look like {examples}, not {name!r:.40}")
    container, encoding = _CODECS[parts[1]]
    return vendor_request(
        query["voice"],
        STOCK_VOICE,
        container,
        int(parts[3]) * 1000 if parts[3] else None,
        model=message.get("model_id", query.get("model_id")),
        timed=timed,
        normalize=choice({**query, **message}, "apply_text_normalization", _NORMALIZES, "auto"),
        encoding=encoding,
        sample_rate=int(parts[2]),
        speed=(optional(message, "voice_settings", dict) or {}).get("speed"),
        language=message.get("language_code", query.get("language_code")),
        seed=message.get("seed", query.get("seed")),
        pronunciations=message.get("pronunciations", query.get("pronunciations")),
        dictionaries=list(map(_dictionary_id, optional(message, _LOCATORS, list) or ())),
    )


def _dictionary_id(locator: object) -> str:
    """A list in the config file has no versions, so ``version_id`` says nothing."""
    match locator:
        case {"pronunciation_dictionary_id": str(name)} | {"dictionary_id": str(name)}:
            return name
    raise BadOptionError(_LOCATORS, 'each must have a string in "pronunciation_dictionary_id"')


def error_shape(error: LegatoError) -> Fields:
    return {"detail": {"status": error.code, "message": explain(error)}}


def socket_error_shape(error: LegatoError) -> Fields:
    # LiveKit shows "error" and the SDK looks for "message".
    text = explain(error)
    return {"error": text, "message": text, "code": error.code, **retry_hint(error)}
