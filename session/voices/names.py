"""What a cloned voice may be called, and the text that may come with it."""

import unicodedata

import regex

from ...errors import BadInputError, BadOptionError

MAX_NAME_CHARS = 64
MAX_TRANSCRIPT_CHARS = 2_000
_MAX_ID_BYTES = 240  # a file name has 255

# Slashes, controls, lone surrogates, and the marks that reverse the text around a name.
_NOT_IN_A_NAME = regex.compile(r"[/\\\p{Cc}\p{Cs}\p{Bidi_Control}]")
# In place of a team's name, for the holder of --api-key.
OWNER = "owner"
_TEAM = regex.compile(r"[\p{L}\p{N}_][\p{L}\p{N}_.-]{0,59}(?<!\.)")
_WORD = regex.compile(r"[\p{L}\p{N}_][\p{L}\p{M}\p{N}_]*")
_NOT_TEXT = regex.compile(r"[\p{Cc}\p{Cs}\ufeff]")
_COLOUR = regex.compile(r"\x1b\[[\d;]*m")  # as speech recognisers print to a terminal


def clean_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name.strip())
    if not voice_id(name):
        raise BadOptionError(
            "name",
            f"must be 1 to {MAX_NAME_CHARS} characters, with a letter or digit among them "
            "and no slash or control character",
        )
    return name


def voice_id(name: str) -> str | None:
    """The name's words in lower case, joined by hyphens: safe as a file name and in a URL.

    An id is its own id. A string that cannot be a name has none.
    """
    if len(name) > MAX_NAME_CHARS or _NOT_IN_A_NAME.search(name):
        return None
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())
    words = "-".join(_WORD.findall(folded))
    return (
        words if 0 < len(words) <= MAX_NAME_CHARS and len(words.encode()) <= _MAX_ID_BYTES else None
    )


def checked_team(name: str) -> str:
    """A team's name is also that of its folder, and stands in logs and metrics."""
    if name.casefold() == OWNER:
        raise BadInputError("that name stands for --api-key in logs and metrics; choose another")
    if not _TEAM.fullmatch(name):
        raise BadInputError("a team's name is 1 to 60 letters and digits, with any of - _ . inside")
    return name


def clean_transcript(transcript: str | None) -> str | None:
    """One line of text, or ``None`` if there is none."""
    text = " ".join(_NOT_TEXT.sub(" ", _COLOUR.sub("", transcript or "")).split())
    if len(text) > MAX_TRANSCRIPT_CHARS:
        raise BadOptionError(
            "transcript",
            f"is over {MAX_TRANSCRIPT_CHARS} characters; give only the words spoken in the clip",
        )
    return text or None
