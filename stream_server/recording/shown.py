"""The input as a viewer should read it: its own words, less what only steers the speech."""

import html

import regex

from ...text import markup
from ...text.controls.scanner import Control, Scanner
from ...text.excerpt import Excerpt
from ...text.markup.structure import Structure

_PARTING = ("break", "p", "s", "aside", "laughter", "direction")
# Markdown's emphasis and code, which cling to a word on one side. In "2 * 3" and "a_b" they do not.
_EMPHASIS = regex.compile(
    r"(?<![\w*`~])(?:[*_`]++|~~)(?=[^\s\d]|\d[^*]*\*)|(?<=[^\s*_`~])(?:[*_`]++|~~)(?![\p{L}\p{N}(])"
)
_LINK = regex.compile(r"!?\[([^\[\]]*)\]\((?:[^()]|\([^()]*\))*\)")


class ShownText:
    """Takes one utterance's segments in order."""

    def __init__(self) -> None:
        self._unfinished = ""  # An aside may go on for many segments.
        self._structure = Structure()

    def of(self, segment: str) -> str:
        """The words, with one space between each two."""
        scanner = Scanner()
        parts = scanner.push(self._unfinished + segment)
        self._unfinished = scanner.unfinished
        text = "".join(map(_content, parts + scanner.flush(last=True)))
        text = _LINK.sub(r"\1", markup.visible(text))
        shown, self._structure = self._structure.strip(Excerpt.of(text))
        return " ".join(_EMPHASIS.sub("", shown.text).split())


def _content(part: str | Control) -> str:
    if isinstance(part, str):
        return part
    if part.name in _PARTING:
        return " "
    return html.unescape(part.content or "")
