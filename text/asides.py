"""Finds the blocks of a text that are never spoken, such as ``<think>…</think>``.

They are what a language model writes for itself or its tools, and XML's comments and metadata.
A leak is worse than a silence, so a block that is never closed lasts to the end of the text.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import regex

# A block is given out so many characters at a time, and no more than this is held back.
_PIECE = 2048
# Enough of the text before a tag to tell whether it is being talked about.
_MEMORY = 8
_DEEPEST = 16

_JOIN = "(?:[_▁]|- ?)?"  # ElevenLabs' SDK puts a space after a hyphen or a colon
_CALLS = (
    rf"(?:tool|function){_JOIN}(?:call(?:{_JOIN}(?:result|response|output))?"
    r"|code|use|request|invocation|response|result|output|error)s?"
    rf"|tool{_JOIN}input"
)
_THOUGHTS = (
    rf"(?:(?:inner|internal|private|hidden|agent|chain{_JOIN}of){_JOIN})?"
    rf"(?:think(?:ing)?|thoughts?|reasoning|monologue|reflection|analysis)(?:{_JOIN}process)?"
    rf"|internal(?:{_JOIN}notes?)?|planning|observation|scratch{_JOIN}pad|system{_JOIN}reminder"
)
_OF_XML = ("desc", "metadata")
_NAME = rf"(?P<name>{_CALLS}|{_THOUGHTS}|function|tool|invoke|{'|'.join(_OF_XML)})"
_PREFIX = r"(?:[a-z]\w{0,15}: ?)?"
_BAR = "[|｜]"
# Each way of writing a tag that has a name. The group "closes" tells a closer from an opener.
_NAMED = "|".join(
    (
        rf"(?:<|&lt;)(?P<closes>/ ?)?{_PREFIX}{_NAME}"
        r"(?(closes)(?:[:= ]\w{1,64})?\s{0,8}(?:>|&gt;)|(?:>|&gt;|(?P<goes_on>[\s=:/{(])))",
        rf"< (?P<closes>/ ?)?{_NAME} ?>",
        rf"◁(?P<closes>/)?{_NAME}▷",
        # Special tokens, such as <|begin_of_thought|>, <|tool_call_end|> and <tool_call|>.
        rf"<{_BAR}?(?:begin|start|(?P<closes>end))_(?:of_)?{_NAME}{_BAR}?>",
        rf"<{_BAR}?{_NAME}[_▁](?:section_)?(?:begin|start|(?P<closes>end)){_BAR}?>",
        rf"<{_BAR}(?P<closes>/)?{_NAME}{_BAR}?>",
        rf"<{_NAME}(?P<closes>{_BAR})>",
        # Not "[thinking]", which is a way of speaking.
        rf"\[ ?(?P<closes>/|end_)?(?P<name>{_CALLS}|(?-i:THINK)) ?\]",
    )
)
# Blocks whose closer does not repeat their opener. One with no closer stands alone.
_PAIRS = {
    "<!--": "-->",
    r"<\|channel\|>(?:analysis|commentary)": r"<\|(?:end|call|return)\|>",
    r"<\|start\|>assistant|<\|channel\|>final<\|message\|>": None,
    r"<\|channel>": r"<channel\|>",
    r"<\|python_tag\|>": r"<\|eo[mt]_id\|>",
    "```tool_(?:call|code|output)": "```",
}
_CLOSERS = [closer and regex.compile(f"(?P<closes>{closer})") for closer in _PAIRS.values()]
_NAMED_TAG = regex.compile(_NAMED, regex.IGNORECASE)
_ANY_TAG = regex.compile(
    "|".join([_NAMED, *(f"(?P<pair{n}>{opener})" for n, opener in enumerate(_PAIRS))]),
    regex.IGNORECASE,
)
# Any word may be the beginning of a prefix, so that alone does not show that a tag has begun.
_BEGUN = regex.compile(rf"(?=<|\[.)(?:{_ANY_TAG.pattern.replace(_PREFIX, '')})|<\w+:", regex.I)
_REST_OF_EMPTY = regex.compile(r"""(?:"[^"]*+"|'[^']*+'|[^<>"'])*+(?<=/)>""")
# What stands before and after a tag that is being talked about.
_MENTIONS = (
    (regex.compile("(?<=`)"), regex.compile("`")),
    (regex.compile(r"""(?i)(?<=\b(?:the|an?) ['"“]?)"""), regex.compile(r"""['"”]? tag[s\W]""")),
)
_NOT_LETTER = regex.compile("[^a-z]")


class Hidden(NamedTuple):
    """A block, or the next piece of one."""

    raw: str
    # An aside parts the words around it, where a comment does not.
    is_aside: bool


@dataclass(slots=True)
class _Block:
    opener: str
    name: str
    is_aside: bool
    tags: regex.Pattern[str]
    # Its opener looks like a mention, as in "the <think> tag". It is text if nothing closes it.
    in_doubt: bool
    depth: int = 1
    raw: str = ""  # not yet given out


class Asides:
    """Parts a stream into text and what is hidden, in the same way however it is fragmented."""

    def __init__(self) -> None:
        self._seen = ""
        self._held = ""
        self._block: _Block | None = None

    @property
    def unfinished(self) -> str:
        """What another text must begin with, if it is to go on from within a block or a tag."""
        if block := self._block:
            return "" if block.in_doubt else block.opener * min(block.depth, _DEEPEST) + self._held
        return self._held if _BEGUN.match(self._held, partial=True) else ""

    def push(self, fragment: str) -> list[str | Hidden]:
        return [part for part in self._scan(fragment, last=False) if part]

    def end(self) -> list[str | Hidden]:
        """The text is complete."""
        found: list[str | Hidden] = []
        is_comparison = len(self._held) <= len("<b") and self._seen.rstrip()[-1:].isalnum()
        if self.unfinished and not (self._block or is_comparison or _ANY_TAG.match(self._held)):
            found.append(Hidden(self._held, is_aside=True))  # cut off within its opener
            self._held = ""
        found += self._scan("", last=True)
        while block := self._block:
            self._block = None
            if block.in_doubt:
                found += [block.raw[0], *self._scan(block.raw[1:], last=True)]
            elif block.raw:
                found.append(Hidden(block.raw, block.is_aside))
        return [part for part in found if part]

    def _scan(self, fragment: str, *, last: bool) -> Iterator[str | Hidden]:
        text, at = self._seen + self._held + fragment, len(self._seen)
        while True:
            tag = (self._block.tags if self._block else _ANY_TAG).search(text, at, partial=not last)
            start = tag.start() if tag else len(text)
            yield from self._pass(text[at:start])
            at = start
            if not tag or tag.partial:
                break
            mention, empty = _mention(tag, last), _rest_of_empty(tag, last)
            if (mention and mention.partial) or (empty and empty.partial):
                break
            at = (empty or tag).end()
            yield from self._follow(tag, text[start:at], bool(mention), bool(empty))
        self._seen, self._held = text[max(at - _MEMORY, 0) : at], text[at:]

    def _follow(
        self, tag: regex.Match[str], raw: str, is_mention: bool, is_empty: bool
    ) -> Iterator[str | Hidden]:
        groups, block = tag.groupdict(), self._block
        name = _NOT_LETTER.sub("", (groups.get("name") or "").lower())
        if block:
            yield from self._pass(raw)
            if name == block.name and not is_empty and (block.in_doubt or not is_mention):
                block.depth += -1 if groups["closes"] else 1
            if not block.depth:
                self._block = None
                yield Hidden(block.raw, block.is_aside) if block.raw else ""
            return
        is_aside = name not in _OF_XML and raw != "<!--"
        tags = _NAMED_TAG if name else _CLOSERS[int(str(tag.lastgroup).removeprefix("pair"))]
        if is_empty or groups["closes"] or not tags:
            yield raw if is_mention else Hidden(raw, is_aside)
            return
        opener = f"{raw[:-1]}>" if groups["goes_on"] else raw
        self._block = _Block(opener, name, is_aside, tags, in_doubt=is_mention)
        if is_mention:
            self._block.raw = raw
        else:
            yield Hidden(raw, is_aside)  # at once, so that the words before it need not wait

    def _pass(self, text: str) -> Iterator[str | Hidden]:
        if not (block := self._block):
            yield text
            return
        block.raw += text
        while len(block.raw) >= _PIECE:
            piece, block.raw, block.in_doubt = block.raw[:_PIECE], block.raw[_PIECE:], False
            yield Hidden(piece, block.is_aside)


def _mention(tag: regex.Match[str], last: bool) -> regex.Match[str] | None:
    for before, after in _MENTIONS:
        if before.match(tag.string, tag.start()):
            return after.match(tag.string, tag.end(), partial=not last)
    return None


def _rest_of_empty(tag: regex.Match[str], last: bool) -> regex.Match[str] | None:
    """The rest of an element that closes itself, such as ``<tool_call name="a"/>``."""
    if not tag.groupdict().get("goes_on"):
        return None
    reach = tag.start() + _PIECE
    may_grow = not last and len(tag.string) < reach
    return _REST_OF_EMPTY.match(tag.string, tag.end(), reach, partial=may_grow)
