"""The input as a viewer should read it: its own words, less what only steers the speech."""

import html

import regex

from ...text import markup
from ...text.controls.scanner import Control, Scanner

_PARTING = ("break", "p", "s", "aside", "laughter", "direction")
# Markdown's emphasis and code, which cling to a word on one side. In "2 * 3" and "a_b" they do not.
_EMPHASIS = regex.compile(
    r"(?<![\w*`~])(?:[*_`]++|~~)(?=[^\s\d]|\d[^*]*\*)|(?<=[^\s*_`~])(?:[*_`]++|~~)(?![\p{L}\p{N}(])"
)
_TAG_OR_BRACKET = regex.compile(rf"{markup.HTML_TAG}|<(?!\|)")
_LINK = regex.compile(r"!?\[([^\[\]]*)\]\((?:[^()]|\([^()]*\))*\)")


class ShownText:
    """Takes one utterance's segments in order."""

    def __init__(self) -> None:
        self._unfinished = ""  # An aside may go on for many segments.

    def of(self, segment: str) -> str:
        """The words, with one space between each two."""
        scanner = Scanner()
        parts = scanner.push(self._unfinished + segment)
        self._unfinished = scanner.unfinished
        text = "".join(map(_content, parts + scanner.flush(last=True)))
        text = _LINK.sub(r"\1", markup.visible(text))
        # The reader's rules would drop the brackets of "List<int>", and expect tabs between words.
        text = _TAG_OR_BRACKET.sub(lambda found: found[0] if found[0] != "<" else "\0", text)
        lines = ("\t".join(line.split()) for line in text.splitlines())
        text = markup.strip_structure("\n".join(lines)).replace("\0", "<")
        return " ".join(_EMPHASIS.sub("", text).split())


def _content(part: str | Control) -> str:
    if isinstance(part, str):
        return part
    if part.name in _PARTING:
        return " "
    return html.unescape(part.content or "")
