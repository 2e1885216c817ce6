"""Reads a pronunciation list as people write one. What is not understood is named."""

import json
import logging
from collections.abc import Iterator
from pathlib import Path

import regex

from ..errors import BadInputError
from .files import read_text_file

log = logging.getLogger(__name__)

_QUOTES = {'"': '"', "'": "'", "`": "`", "“": "”", "‘": "’", "„": "“", "«": "»", r"\*\*": r"\*\*"}
_QUOTED = "|".join(f"{start}(?P<side>[^{end}]*){end}" for start, end in _QUOTES.items())
_SIGN = "(?:=>|:?=)"
_ENTRY = regex.compile(
    rf"""
    (?: (?:[-*+•–]|\d+[.)]) \s++ (?!{_SIGN}\s) (?=.*[=\t]) )?+      # a list's marker
    (?> (?:{_QUOTED}) (?: \s*{_SIGN} | \s*\t )
      # A spaced sign is looked for first, so that "E=mc2 = ..." works, but not in a comment.
      | (?P<side> (?: [^=] | =(?![^=]*\s\#) )+? ) (?: \s+{_SIGN}\s | \s*\t(?!\s*{_SIGN}) )
      | (?P<side> [^=]+? ) \s*{_SIGN}
    ) \s*+
    (?: (?:{_QUOTED}) [,;]? | (?!["“„\#]) (?P<side> (?: <phoneme\s[^<>]*+> | [^=|\t] )*? ) )
    (?: \s+ (?:\#|//) .* )?
    """,
    regex.VERBOSE,
)
# "#1 = number one" and "# = hash" are entries.
_COMMENT = regex.compile(r"#+(?:$|\s(?!\s*=>?\s*\w))|//\s")
# Such an element is an entry by itself.
_PHONEME = regex.compile(r"(<phoneme\s[^<>]*>([^<>]+)</phoneme>)(?:\s+#.*)?")
_OPEN_QUOTE = regex.compile(r"[\"“„`].")
_HEADER = regex.compile(r"(?i)(?:word|term|text|written)s?\n(?:pronunciation|spoken)s?")


def read_pronunciations(path: str | Path) -> dict[str, str]:
    """Read a JSON object, or lines of ``written = spoken`` with ``#`` comments."""
    text = read_text_file(path)
    is_json = Path(path).suffix.lower() == ".json" or text.lstrip().startswith("{")
    mapping: dict[str, str] = {}
    for place, written, spoken in (_members if is_json else _lines)(text, path):
        if mapping.get(written, spoken) != spoken:
            log.warning("%s: %r is listed again, so %r is unused", place, written, mapping[written])
        mapping[written] = spoken
    if not mapping:
        log.warning("%s has no pronunciations", path)
    return mapping


def _members(text: str, path: str | Path) -> Iterator[tuple[str, str, str]]:
    try:
        members = json.loads(text, object_pairs_hook=tuple)
    except json.JSONDecodeError as error:
        raise BadInputError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(members, tuple):
        raise BadInputError(f'{path} must hold one JSON object, as in {{"SQL": "sequel"}}')
    return ((str(path), written, spoken) for written, spoken in members)


def _lines(text: str, path: str | Path) -> Iterator[tuple[str, str, str]]:
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if not line or _COMMENT.match(line):
            continue
        place, entry = f"{path}, line {number}", _ENTRY.fullmatch(line)
        written, spoken = entry.captures("side") if entry else ("", "")
        if element := _PHONEME.fullmatch(line):
            spoken, written = element.groups()
        if written.strip() and not _OPEN_QUOTE.match(written):
            if not _HEADER.fullmatch(f"{written}\n{spoken}"):
                yield place, " ".join(written.split()), spoken
        elif not line.startswith("#"):
            raise BadInputError(
                f'{place}: expected "written = spoken", got {line!r:.200}; put # before a note, '
                "and quotes around a side that holds =, | or #"
            )
