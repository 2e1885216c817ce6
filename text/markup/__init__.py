"""Removes what is there for the eye: markdown, HTML, LaTeX, emoji and invisible characters."""

from .characters import visible
from .html import BLOCK_TAG, HTML_TAG
from .markdown import SOURCE_MARK

__all__ = ["BLOCK_TAG", "HTML_TAG", "SOURCE_MARK", "visible"]
