"""Removes the structure of a document, of which some outlasts a segment."""

from typing import NamedTuple

import regex

from ..excerpt import Excerpt
from .html import Lists, number_items, strip_html
from .latex import strip_latex
from .markdown import strip_markdown

_OPEN_LINK = regex.compile(r"(?r)\]\([^\s)]*")
_LINK_REST = regex.compile(r"[^\s)]*(\)?)")


class Structure(NamedTuple):
    """What the segments so far have left open."""

    in_link: bool = False  # its address was too long for one segment
    lists: Lists = ()

    def strip(self, excerpt: Excerpt) -> tuple[Excerpt, "Structure"]:
        """The next segment as a page would show it, and what it leaves open."""
        if self.in_link and (rest := _LINK_REST.match(excerpt.text)):
            excerpt = excerpt.edit([(0, rest.end(), "")])
            if not excerpt.text and not rest[1]:
                return excerpt, self
        in_link = bool(_OPEN_LINK.match(excerpt.text))
        excerpt, lists = number_items(excerpt, self.lists)
        return strip_markdown(strip_latex(strip_html(excerpt))), Structure(in_link, lists)
