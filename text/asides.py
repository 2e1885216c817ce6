"""Blocks that a language model writes for itself or its tools, such as ``<think>…</think>``."""

from dataclasses import dataclass

import regex

from .lexicon import CONNECTIVES

_NAMES = (
    "think|thinking|thoughts?|reasoning|reflection|scratchpad|tool[_-]?calls?|tool_code|tool_use"
    "|tool_(?:response|result|output)s?|function|function_(?:calls?|results?|response)"
    "|tool|invoke|inner_monologue"
)
# A tag in backticks, or in mid-sentence as in "the <think> tag", is being talked about.
_MENTION = rf"(?:`|\b(?:{'|'.join(sorted(CONNECTIVES))}) ['\"“]?)"
OPENER = regex.compile(
    rf"(?i)<(?<!{_MENTION}<)((?:\w{{1,16}}:)?(?:{_NAMES}))(?:[\s=][^<>]{{0,120}}(?<!/))?>"
)


@dataclass(frozen=True, slots=True)
class Aside:
    """Where a text stands with such blocks. One that is never closed lasts to the end."""

    closer: str = ""  # of the block that is open
    tail: str = ""  # its last characters, since a flush may fall within the closer

    def skip(self, text: str) -> tuple[str, "Aside"]:
        """The next part of the text with a space for each block, and where that leaves it."""
        text, awaited, start = self.tail + text, self.closer, 0
        kept: list[str] = []
        while True:
            if awaited:
                end = regex.search(regex.escape(awaited), text, regex.IGNORECASE, start)
                if not end:
                    return " ".join(kept), Aside(awaited, text[start:][1 - len(awaited) :])
                start = end.end()
            opener = OPENER.search(text, start)
            kept.append(text[start : opener.start() if opener else None])
            if not opener:
                return " ".join(kept), Aside()
            awaited, start = f"</{opener[1]}>", opener.end()
