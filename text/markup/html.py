"""HTML's tags and entities."""

import html
import re

import regex

from ..excerpt import Edit, Excerpt, Marks, Match
from ..tokens import SUPERSCRIPTS
from .characters import visible

_BLOCKS = "br|p|div|li|ul|ol|tr|table|h[1-6]|hr|blockquote|pre|section|article|dd|dt|title"
_INLINE = (
    "a|b|i|u|s|em|strong|span|code|kbd|mark|small|big|sub|sup|del|ins|img|font|center|abbr|cite|q|"
    "td|th|thead|tbody|caption|dl|html|head|body|header|footer|main|nav|figure|figcaption|details|"
    "summary|label|button|input|meta|link|script|style|speak|break|prosody|emphasis|say-as|voice|"
    "phoneme|lang|spell|emotion|speed|volume"
)
_ATTRIBUTE = r"""\s+[\w:-]+=(?:"[^"<]*"|'[^'<]*'|[^\s"'<>]+)"""
# Only known names, tags that close and tags with values: "<your name>" and "a<b" are prose.
HTML_TAG = (
    rf"(?i:<(?:(?:{_BLOCKS}|{_INLINE})\s*/?|/[a-z][\w:-]*\s*|[a-z][\w:-]*(?:{_ATTRIBUTE})+"
    r"(?:\s+[a-z]+)*\s*/?|[a-z][\w:-]+(?:\s?/|=[^\s<>]+)"
    r"|!--[^<>]*--|!doctype[^<>]*|\?xml[^<>]*\?)>)"
)
BLOCK_TAG = re.compile(rf"(?i)</?(?:{_BLOCKS})\b[^<]*>")
_LIST_TAG = regex.compile(
    r"""(?i)<(?P<name>/?[ou]l|li)\b(?:[^<>]*\b(?:start|value)=["']?(?P<number>\d{1,6}))?[^<>]*>"""
)
_DEEPEST = 8
_RAISED = str.maketrans("0123456789-", SUPERSCRIPTS + "⁻")

# For each list that is open, the number of its next item, or None if it has bullets.
Lists = tuple[int | None, ...]


def number_items(excerpt: Excerpt, lists: Lists) -> tuple[Excerpt, Lists]:
    """Write in the numbers that a browser would show for the items of an ``<ol>``."""
    if "<" not in excerpt.text:
        return excerpt, lists
    edits: list[Edit] = []
    for tag in _LIST_TAG.finditer(excerpt.text):
        name, given = tag["name"].lower(), tag["number"]
        if name[0] == "/":
            lists = lists[:-1]
        elif name != "li":
            lists = (*lists[-_DEEPEST:], int(given or 1) if name == "ol" else None)
        elif lists and (counted := lists[-1]) is not None:
            number = int(given or counted)
            edits.append((tag.end(), tag.end(), f"{number}. "))
            lists = (*lists[:-1], number + 1)
    return excerpt.edit(edits), lists


def _tag(tag: Match) -> str:
    if tag[0].lower().startswith(("</td", "</th>")):
        return ", "
    return "\n" if BLOCK_TAG.match(tag[0]) else " " * tag[0].endswith("/>")


def _entity(entity: Match) -> str:
    return visible(html.unescape(entity[0])).replace("\n", " ")


strip_html = Marks(
    "[<&]",
    {
        r"(?i:<(?P<hidden>script|style)\b[^<>]*>[^<]*</(?P=hidden)>)": " ",
        r"<sup>(?P<raised>-?\d{1,3})</sup>": lambda power: power["raised"].translate(_RAISED),
        HTML_TAG: _tag,
        r"<\|/?[\w:-]+\|>": " ",  # another model's control tag
        r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z]\w{1,30});": _entity,
    },
)
