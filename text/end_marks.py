"""Gives a text the final mark by which a model knows that it is over."""

import re

_END_MARKS = tuple(".,;:!?…)]}\"'“”‘’。，；：！？、）】")
_HAN = re.compile(r"[\u4e00-\u9fff]")


def with_end_mark(text: str) -> str:
    """A transcript that stops short, above all, would run into the text that follows it."""
    text = text.strip()
    if not text or text.endswith(_END_MARKS):
        return text
    return text + ("。" if _HAN.search(text) else ".")
