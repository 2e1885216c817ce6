"""Finds controls in a stream of text fragments. Whatever is not a whole control is text."""

import html
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

import regex

from ..asides import Asides, Hidden
from .directions import BRACKETED, is_direction, is_laugh, pause_strength

# The most that is held back while it may yet turn out to be a control.
LONGEST = 1024
# What is kept of earlier text: enough to tell that a sentence has ended.
_MEMORY = 8

_NAMES = (
    "speak|break|p|s|say-as|sub|phoneme|prosody|lang|voice|mark|speed|volume|emotion|spell"
    r"|emphasis|audio|lexicon|lookup|meta|w|token|(?:amazon|mstts|google):[a-z-]{1,24}"
)
_ATTRIBUTE = r"""([\w:-]++)\s*+=\s*+(?:"([^"<]*+)"|'([^'<]*+)'|([^\s"'<>/]++))"""
_ATTRIBUTES = rf"(?P<attributes>(?:\s++{_ATTRIBUTE})*+)\s*+"
_PHONES = r"[a-zæçðøħŋœβθχᵻ\u0250-\u036f.':\ |-]"
# No prose has these in double brackets, as it may have "[[garden plan]]" or "<<yes|no>>".
_SURELY_PHONES = re.compile(r"[æðŋθᵊᵻ\u0250-\u02afˈˌː]|^\w(?:\|\w){2,}$")
_SURROGATE = re.compile("[\ud800-\udfff]")
_OPENING = re.compile(r"[<\[\\]")
_OPENING_IN_CDATA = re.compile(r"[<\[\\\]]")
# A flush may fall within a control. These beginnings are no speech, so they go on waiting.
_BEGUN = re.compile(r"(?i)</?\Z|</|<[\w!?\[-]{2}|<\w\s+[\w:-]+\s*=|<<.*\||\[[^\]]*\Z|\\\{")
_BRACKETED = regex.compile(BRACKETED)
_CDATA = "<![CDATA["


class Control(NamedTuple):
    """A tag, or an element that is read as a whole. Other forms come as the SSML they stand for."""

    raw: str
    name: str
    attributes: Mapping[str, str]
    content: str | None = None
    content_span: tuple[int, int] | None = None  # in ``raw``, if there are words in it

    @property
    def closes(self) -> bool:
        return self.raw.startswith("</")

    @property
    def is_empty(self) -> bool:
        return self.raw.endswith("/>")


def _element(match: regex.Match[str], name: str, attributes: Mapping[str, str]) -> Control:
    """One whose content, if it can have any, is the group of that name."""
    content = match.groupdict().get("content")
    if not (content and content.strip()):
        return Control(match[0], name, attributes, content)
    start = match.start("content") - match.start()
    return Control(match[0], name, attributes, content, (start, start + len(content)))


def _xml(match: regex.Match[str]) -> Control:
    found = re.findall(_ATTRIBUTE, match["attributes"] or "")
    attributes = {name.lower(): html.unescape("".join(value)).strip() for name, *value in found}
    return _element(match, match["name"].lower(), attributes)


def _phonemes(match: regex.Match[str]) -> Control | None:
    if not _SURELY_PHONES.search(match[1]):
        return None
    return Control(match[0], "phoneme", {"ph": match[1].replace("|", "")}, "")


def _pronounced(match: regex.Match[str]) -> Control:
    return _element(match, "phoneme", {"ph": match[2]})


def _pronounced_link(match: regex.Match[str]) -> Control | None:
    return _pronounced(match) if _SURELY_PHONES.search(match[2]) else None


def _silent(match: regex.Match[str]) -> Control:
    return Control(match[0], "comment", {})


def _direction(match: regex.Match[str]) -> Control:
    if strength := pause_strength(match[1]):
        return Control(match[0], "break", {"strength": strength})
    return Control(match[0], "laughter" if is_laugh(match[1]) else "direction", {}, "")


_Form = tuple[str, Callable[[regex.Match[str]], Control | None]]
# By first character, in the order tried. A form's own last character completes it.
_WRITTEN: dict[str, list[_Form]] = {
    "<": [
        (
            rf"(?i)<(?P<name>say-as|sub|phoneme|spell){_ATTRIBUTES}>"
            r"(?P<content>[^<]{0,200}+)</(?P=name)\s*+>",
            _xml,
        ),
        (rf"(?i)</?(?P<name>{_NAMES}){_ATTRIBUTES}/?>", _xml),
        (r"(?i)<\?xml[^<>]*+>|<!doctype\s[^<>]*+>|(?-i:<!\[CDATA\[)", _silent),
        (rf"<<({_PHONES}{{1,200}}+)>>", _phonemes),  # Cartesia
    ],
    "[": [
        (rf"\[\[({_PHONES}{{1,200}}+)\]\]", _phonemes),  # piper-tts
        (
            r"\[(?P<content>[^\W\d][\w'’ .-]{0,40}+)\]\(/([^/()\n]{1,200}+)/\)",
            _pronounced_link,
        ),  # Kokoro
        (  # Kokoro-FastAPI
            r"(?i)\[pause: ?([\d.]{1,12}+m?s)\]",
            lambda match: Control(match[0], "break", {"time": match[1]}),
        ),
    ],
    "]": [(r"\]\]>", _silent)],
    "\\": [
        (  # Deepgram
            r'\\\{\s*+"word":\s*+"(?P<content>[^"]{1,200}+)",'
            r'\s*+"pronounce":\s*+"([^"]{1,200}+)"\s*+\\\}',
            _pronounced,
        )
    ],
}
_FORMS = {
    first: [(regex.compile(pattern), read) for pattern, read in forms]
    for first, forms in _WRITTEN.items()
}


class Scanner:
    """Finds the same controls however the text is fragmented.

    What is hidden comes as controls named "aside" or "comment", and nothing within it is obeyed.
    Halves of a surrogate pair are joined, and a lone half becomes U+FFFD, so all can be encoded.
    """

    def __init__(self) -> None:
        self._asides = Asides()
        self._seen = ""
        self._held = ""
        self._half_pair = ""
        self._opening = _OPENING

    @property
    def unfinished(self) -> str:
        """What another text must begin with, if it is to go on from within an aside."""
        return self._asides.unfinished

    def push(self, fragment: str) -> list[str | Control]:
        fragment, self._half_pair = self._half_pair + fragment, ""
        if _SURROGATE.search(fragment):
            if "\ud800" <= fragment[-1] <= "\udbff":
                fragment, self._half_pair = fragment[:-1], fragment[-1]
            fragment = fragment.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
        return self._sort(self._asides.push(fragment))

    def flush(self, *, last: bool) -> list[str | Control]:
        """Give up waiting, except for the rest of a control if more text may come."""
        lone, self._half_pair = "\ufffd" * len(self._half_pair), ""
        found = self._sort(self._asides.push(lone) + (self._asides.end() if last else []))
        return found + self._scan("", closed=last or not _BEGUN.match(self._held))

    def _sort(self, parts: list[str | Hidden]) -> list[str | Control]:
        found: list[str | Control] = []
        for part in parts:
            if isinstance(part, str):
                found += self._scan(part, closed=False)
            else:
                found += self._scan("", closed=True)
                found.append(Control(part.raw, "aside" if part.is_aside else "comment", {}))
                self._seen = "" if part.is_aside else self._seen
        return found

    def _scan(self, fragment: str, *, closed: bool) -> list[str | Control]:
        text = self._seen + self._held + fragment
        given = at = len(self._seen)
        stop = len(text)
        found: list[str | Control] = []
        while opening := self._opening.search(text, at):
            start = opening.start()
            at, control = _judge(text, start, closed)
            if at == start:
                stop = start
                break
            if control:
                found += [text[given:start], control]
                given = at
                if control.raw in (_CDATA, "]]>"):
                    self._opening = _OPENING_IN_CDATA if control.raw == _CDATA else _OPENING
        self._seen, self._held = text[max(stop - _MEMORY, 0) : stop], text[stop:]
        return [part for part in (*found, text[given:stop]) if part]


def _judge(text: str, start: int, closed: bool) -> tuple[int, Control | None]:
    """Where what opens at ``start`` ends, which is ``start`` itself if that is not known."""
    reach = start + LONGEST
    may_grow = not closed and len(text) < reach
    for pattern, read in _FORMS[text[start]]:
        if match := pattern.match(text, start, reach, partial=may_grow):
            if match.partial:
                return start, None
            if control := read(match):
                return match.end(), control
    if match := _BRACKETED.match(text, start, partial=may_grow):
        if match.partial or (verdict := is_direction(match, may_grow=may_grow)) is None:
            return start, None
        if verdict:
            return match.end(), _direction(match)
    return start + 1, None
