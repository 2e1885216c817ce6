"""Finds controls in a stream of text fragments. Whatever is not a whole control is text."""

import html
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

import regex

from ..asides import OPENER

# The most that is held back while it may yet turn out to be a control.
LONGEST = 1024
# What is kept of earlier text: enough for an aside's closer, or the word before its opener.
_MEMORY = 48

_NAMES = (
    "speak|break|p|s|say-as|sub|phoneme|prosody|lang|voice|mark|speed|volume|emotion|spell"
    r"|emphasis|audio(?=\s)|lexicon|lookup|(?:amazon|mstts|google):[a-z-]{1,24}"
)
_ATTRIBUTE = r"""([\w:-]++)\s*+=\s*+(?:"([^"<>]*+)"|'([^'<>]*+)'|([^\s"'<>/]++))"""
_ATTRIBUTES = rf"(?P<attributes>(?:\s++{_ATTRIBUTE})*+)\s*+"
_PHONES = r"[a-zæçðøħŋœβθχᵻ\u0250-\u036f.':\ |-]"
# No prose has these in double brackets, as it may have "[[garden plan]]" or "<<yes|no>>".
_SURELY_PHONES = re.compile(r"[æðŋθ\u0250-\u02afˈˌː]|^\w(?:\|\w){2,}$")
_SURROGATE = re.compile("[\ud800-\udfff]")
_OPENING = re.compile(r"[<\[\\]")
# A flush may fall within a control. These beginnings are no speech, so they go on waiting.
_BEGUN = re.compile(r"(?i)</?[\w!-]{2}|<\w\s+[\w:-]+\s*=|<<.*\||\[pause:|\\\{")


class Control(NamedTuple):
    """A tag, or an element that is read as a whole. Other forms come as the SSML they stand for."""

    raw: str
    name: str
    attributes: Mapping[str, str]
    content: str | None = None

    @property
    def closes(self) -> bool:
        return self.raw.startswith("</")

    @property
    def is_empty(self) -> bool:
        return self.raw.endswith("/>")


def _xml(match: regex.Match[str]) -> Control:
    found = re.findall(_ATTRIBUTE, match["attributes"] or "")
    attributes = {name.lower(): html.unescape("".join(value)).strip() for name, *value in found}
    return Control(match[0], match["name"].lower(), attributes, match.groupdict().get("content"))


def _phonemes(match: regex.Match[str]) -> Control | None:
    if not _SURELY_PHONES.search(match[1]):
        return None
    return Control(match[0], "phoneme", {"ph": match[1].replace("|", "")}, "")


_Form = tuple[str, Callable[[regex.Match[str]], Control | None]]
# By first character, in the order tried. A form's own last character completes it.
_WRITTEN: dict[str, list[_Form]] = {
    "<": [
        (
            rf"(?i)<(?P<name>say-as|sub|phoneme|spell|desc(?=>)){_ATTRIBUTES}>"
            r"(?P<content>[^<]{0,200}+)</(?P=name)\s*+>",
            _xml,
        ),
        (rf"(?i)</?(?P<name>{_NAMES}){_ATTRIBUTES}/?>", _xml),
        (r"(?s)<!--.*?-->", lambda match: Control(match[0], "comment", {})),
        (rf"<<({_PHONES}{{1,200}}+)>>", _phonemes),  # Cartesia
    ],
    "[": [
        (rf"\[\[({_PHONES}{{1,200}}+)\]\]", _phonemes),  # piper-tts
        (r"\[laughter\]", lambda match: Control(match[0], "laughter", {}, "")),  # Cartesia
        (  # Kokoro-FastAPI
            r"(?i)\[pause: ?([\d.]{1,12}+m?s)\]",
            lambda match: Control(match[0], "break", {"time": match[1]}),
        ),
    ],
    "\\": [
        (  # Deepgram
            r'\\\{\s*+"word":\s*+"([^"]{1,200}+)",\s*+"pronounce":\s*+"([^"]{1,200}+)"\s*+\\\}',
            lambda match: Control(match[0], "phoneme", {"ph": match[2]}, match[1]),
        )
    ],
}
_FORMS = {
    first: [(regex.compile(pattern), read) for pattern, read in forms]
    for first, forms in _WRITTEN.items()
}


class Scanner:
    """Finds the same controls however the text is fragmented, and none within an aside.

    Halves of a surrogate pair are joined, and a lone half becomes U+FFFD, so all can be encoded.
    """

    def __init__(self) -> None:
        self._seen = ""
        self._held = ""
        self._half_pair = ""
        self._closer: re.Pattern[str] | None = None  # of the aside that is open

    def push(self, fragment: str) -> list[str | Control]:
        fragment, self._half_pair = self._half_pair + fragment, ""
        if _SURROGATE.search(fragment):
            if "\ud800" <= fragment[-1] <= "\udbff":
                fragment, self._half_pair = fragment[:-1], fragment[-1]
            fragment = fragment.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
        return self._scan(fragment, closed=False)

    def flush(self, *, last: bool) -> list[str | Control]:
        """Give up waiting, except for the rest of a control if more text may come."""
        lone, self._half_pair = "\ufffd" * len(self._half_pair), ""
        return self._scan(lone, closed=last or not _BEGUN.match(self._held))

    def _scan(self, fragment: str, *, closed: bool) -> list[str | Control]:
        text = self._seen + self._held + fragment
        given = at = len(self._seen)
        stop = len(text)
        found: list[str | Control] = []
        while True:
            if self._closer:
                back = len(self._closer.pattern) if at == given else 0
                ends = (end.end() for end in self._closer.finditer(text, max(at - back, 0)))
                if not (at := next((end for end in ends if end > at), 0)):
                    break
                self._closer = None
            if not (opening := _OPENING.search(text, at)):
                break
            start = opening.start()
            at, control = self._judge(text, start, closed)
            if at == start:
                stop = start
                break
            if control:
                found += [text[given:start], control]
                given = at
        self._seen, self._held = text[max(stop - _MEMORY, 0) : stop], text[stop:]
        return [part for part in (*found, text[given:stop]) if part]

    def _judge(self, text: str, start: int, closed: bool) -> tuple[int, Control | None]:
        """Where what opens at ``start`` ends, which is ``start`` itself if that is not known."""
        reach = start + LONGEST
        may_grow = not closed and len(text) < reach
        for pattern, read in _FORMS[text[start]]:
            if match := pattern.match(text, start, reach, partial=may_grow):
                if match.partial:
                    return start, None
                if control := read(match):
                    return match.end(), control
        if opener := OPENER.match(text, start, reach, partial=may_grow):
            if opener.partial:
                return start, None
            self._closer = re.compile(re.escape(f"</{opener[1]}>"), re.IGNORECASE)
            return opener.end(), None
        return start + 1, None
