"""Cuts a stream of text fragments into segments that can each be spoken alone."""

import math
import re
from dataclasses import dataclass

import regex

from .boundaries import LINE_BREAKS, Window, judge_line_break, judge_number, judge_stop
from .lexicon import primary_language
from .markup import BLOCK_TAG, HTML_TAG, SOURCE_MARK
from .tokens import Undecided

# How far past the longest segment a verdict may look. It bounds the work done for each character.
_LOOK_AHEAD = 64
# How much of the start of a line is kept, to tell headings and list items from wrapped prose.
_LINE_MEMORY = 40

_CLAUSE_MARKS = ",;:—，、；：،؛"
_MARK = regex.compile(rf"[\p{{Sentence_Terminal}}…{LINE_BREAKS}{_CLAUSE_MARKS}\[<`【]|(?<= )\d")
_CONTENT = regex.compile(r"[\p{L}\p{N}]")
_LINK_TARGET = regex.compile(r"\((?:[^()\n]|\([^()\n]*\))*\)")
_BRACKETS = regex.compile(r"\[[^\[\]]{0,120}\]")
# What may open at each mark, in the order tried.
_SPANS = {
    "<": (regex.compile(HTML_TAG),),
    "[": (_BRACKETS,),
    "`": (regex.compile(r"`[^`\n]{1,80}`"),),
    "【": (regex.compile(SOURCE_MARK),),
}
_LINE_BREAK = regex.compile(f"[{LINE_BREAKS}]")
_LAST_LINE = regex.compile(rf"(?r)[^{LINE_BREAKS}]*")
# Where an overlong segment may end, best first. A number stays with the word after it.
_CLAUSE_END = regex.compile(r"(?r)(?<=\D[,;:]\s|\s[-–]\s|[—，、；：،؛])")
# Looking back from every space of a run, and not only from its end, would take quadratic time.
_WORD_ENDS = (regex.compile(r"(?r)(?<=[^\d\s]\s+)(?!\s)"), regex.compile(r"(?r)(?<=\s)"))
_ENDED = regex.compile(rf"(?r)[\p{{Sentence_Terminal}}…{LINE_BREAKS}][^\p{{L}}\p{{N}},]*")
_IN_WORD = regex.compile(r"(?r)[\p{Cased}\d]")
_ENDS_IN_EMOJI = regex.compile(r"(?r)\w\W{0,4}\p{Emoji_Presentation}\W{0,8}(?<![,:;])")
_GRAPHEME = regex.compile(r"\X")
# A dot that may be a decimal point, unless the number is whole already: $18.40, 9:30, 555-0142.
_OPEN_NUMBER = regex.compile(r"(?r)\d\.(?<!(?:\p{Sc}[\d,]+\.\d\d|:\d\d|-\d{4}|\s(?:19|20)\d\d)\.)")
_NUMBER_PATIENCE = 4.0


@dataclass(frozen=True, slots=True)
class SegmentText:
    """A raw slice of the input. Joined, the segments give the input back."""

    text: str
    ends_sentence: bool


class Segmenter:
    """One utterance's cutter. The same text gives the same segments however it is fragmented.

    With ``eager`` the first segment may end at a clause. With ``growth`` too, so may any that would
    be over so many times as long as all before it. ``tags`` matches a model's control tags, which
    open with ``<`` or ``[`` and are never cut. A piece of a line that has fewer than ``min_chars``
    joins the next, or the one before if it is the last.
    """

    def __init__(
        self,
        *,
        language: str | None = None,
        eager: bool = False,
        growth: float | None = None,
        min_chars: int = 0,
        max_chars: int = 300,
        first_max_chars: int = 300,
        tags: re.Pattern[str] | None = None,
    ) -> None:
        if min(max_chars, first_max_chars) < 1:
            raise ValueError("max_chars and first_max_chars must be at least 1")
        self.language = language
        self._growth = growth or math.inf
        # The length past which a segment ends at a clause: its last within that, or else its first.
        self._room = 0.0 if eager else math.inf
        self._min_chars, self._max_chars = min_chars, max_chars
        self._flushing = False
        self._limit = min(first_max_chars, max_chars)
        # Recompiled because only `regex` can tell that a match is still possible.
        self._tags = (regex.compile(tags.pattern, tags.flags & ~re.ASCII),) if tags else ()
        self._text = ""
        self._line = ""
        self._begin_segment()

    @property
    def buffered(self) -> int:
        """Characters pushed and not yet given back."""
        return len(self._text)

    @property
    def begun(self) -> str:
        """What the next segment will begin with. An overlong one is cut in its second half."""
        return self._text[: min(self._clause_end or self._scanned, self._limit // 2)]

    @property
    def is_blank(self) -> bool:
        """Whether no more than white space is buffered."""
        return not self._text.strip()

    @property
    def is_in_word(self) -> bool:
        """Whether what is buffered ends in a letter or digit of a script that has spaces."""
        return bool(_IN_WORD.match(self._text))

    @property
    def looks_ended(self) -> bool:
        """Whether what is buffered would end a sentence if it were flushed."""
        return bool(_ENDED.match(self._text))

    @property
    def patience(self) -> float:
        """How many times the usual pause to wait before ``idle``: "$18." may go on as "40"."""
        return _NUMBER_PATIENCE if _OPEN_NUMBER.match(self._text) else 1.0

    def push(self, fragment: str) -> list[SegmentText]:
        """Add text, and return the segments that it completes."""
        self._text += fragment
        return self._cut(paused=False)

    def idle(self) -> list[SegmentText]:
        """No text came for a while: release a sentence that looks finished."""
        if self._in_span:
            return []
        segments = self._cut(paused=True)
        if _ENDS_IN_EMOJI.match(self._text):
            segments.append(self._release(SegmentText(self._text, ends_sentence=True)))
            self._text = ""
        self._begin_segment()  # what was judged on the strength of the pause is judged again
        return segments

    def flush(self) -> list[SegmentText]:
        """Release everything. More text may follow."""
        self._flushing = True
        segments = self._cut(paused=True)
        self._flushing = False
        if self._text:
            segments.append(self._release(SegmentText(self._text, self.looks_ended)))
            self._text = ""
        return segments

    def _begin_segment(self) -> None:
        self._scanned = 0
        self._clause_end = 0  # the last that is within the room
        self._lead_in = 0  # the end of the tags that come before any words
        self._spans: list[range] = []  # tags, links and code, which no cut may fall within
        self._in_span = False

    def _cut(self, *, paused: bool) -> list[SegmentText]:
        segments: list[SegmentText] = []
        start, language = 0, primary_language(self.language)
        while True:
            reach = self._limit + _LOOK_AHEAD
            text = self._text[start : start + reach]
            window = Window(text, paused or len(text) == reach, self._line, language)
            try:
                segment = self._next_segment(window)
            except Undecided:
                segment = None
            if segment is None:
                self._text = self._text[start:]
                return segments
            segments.append(self._release(segment))
            start += len(segment.text)

    def _release(self, segment: SegmentText) -> SegmentText:
        if _CONTENT.search(segment.text, self._lead_in):
            self._room += self._growth * len(segment.text)
            self._limit = self._max_chars
        last_line = _LAST_LINE.match(self._line + segment.text)
        assert last_line
        self._line = last_line[0][:_LINE_MEMORY]
        self._begin_segment()
        return segment

    def _next_segment(self, window: Window) -> SegmentText | None:
        text, has_words, checked = window.text, False, 0
        while mark := _MARK.search(text, self._scanned, self._limit):
            index = self._scanned = mark.start()
            if self._clause_end and index >= self._room:
                break
            has_words = has_words or bool(_CONTENT.search(text, max(self._lead_in, checked), index))
            checked = index
            end, cuts = self._judge(window, index, has_words)
            if cuts and end <= self._limit and not self._leaves_scrap(window, index, end):
                if end < self._limit and mark[0] not in LINE_BREAKS + "<":
                    end += text[end : end + 1].isspace()
                if mark[0] not in _CLAUSE_MARKS or index >= self._room:
                    return SegmentText(text[:end], ends_sentence=mark[0] not in _CLAUSE_MARKS)
                self._clause_end = end
            self._scanned = end
        if self._clause_end and len(text) > self._room:
            return SegmentText(text[: self._clause_end], ends_sentence=False)
        self._scanned = max(self._scanned, min(len(text), self._limit))
        if len(text) > self._limit:
            return SegmentText(text[: self._forced_end(text)], ends_sentence=False)
        return None

    def _judge(self, window: Window, index: int, has_words: bool) -> tuple[int, bool]:
        """Where the mark at ``index`` ends, and whether the segment ends with it."""
        mark = window.text[index]
        if mark in _SPANS:
            end = self._span_end(window, index)
            self._spans.append(range(index + 1, end))
            if mark == "<" and not has_words:
                self._lead_in = end
            return end, has_words and bool(BLOCK_TAG.fullmatch(window.text, index, end))
        if not has_words:
            return index + 1, False
        if mark in LINE_BREAKS:
            return judge_line_break(window, index)
        if mark.isdecimal():
            return judge_number(window, index)
        if mark in _CLAUSE_MARKS:
            return index + 1, self._room < self._limit and _ends_clause(window, index)
        return judge_stop(window, index)

    def _leaves_scrap(self, window: Window, index: int, end: int) -> bool:
        """Whether a cut at this mark would leave too little of its line on either side."""
        text, least = window.text, self._min_chars
        if not least or text[index] in LINE_BREAKS + "<" or text[index].isdecimal():
            return False
        line, *later = _LINE_BREAK.split(text[end:], maxsplit=1)
        rest = line.strip()
        if len(rest) < least and not (later or window.closed):
            raise Undecided
        if len(rest) >= least:
            return len(text[:end].strip()) < least
        # After a mere pause, words that end no sentence may be the start of a long one.
        return bool(_CONTENT.search(rest) and (later or self._flushing or _ENDED.match(rest)))

    def _span_end(self, window: Window, index: int) -> int:
        span = self._span(window, index, (*self._tags, *_SPANS[window.text[index]]))
        if span and span.re is _BRACKETS:
            span = self._span(window, span.end(), (_LINK_TARGET,)) or span
        return max(span.end() if span else 0, index + 1)

    def _span(
        self, window: Window, index: int, patterns: tuple[regex.Pattern[str], ...]
    ) -> regex.Match[str] | None:
        self._in_span = True  # stays set if the span turns out to be unfinished
        span = next(filter(None, (window.starts(pattern, index) for pattern in patterns)), None)
        self._in_span = False
        return span

    def _forced_end(self, text: str) -> int:
        """The best place to end a segment that has reached its limit."""
        limit = self._limit
        searches = [(_CLAUSE_END, limit // 2), (_WORD_ENDS[0], limit // 2), (_WORD_ENDS[1], 1)]
        for pattern, earliest in searches:
            for match in pattern.finditer(text, 0, limit):
                if match.start() < earliest:
                    break
                if not any(match.start() in span for span in self._spans):
                    return match.start()
        for span in self._spans:
            if limit in span and span.start > 1:
                return span.start - 1
        last = max(match.start() for match in _GRAPHEME.finditer(text, 0, limit + 1))
        return last or limit


def _ends_clause(window: Window, index: int) -> bool:
    following = window.char(index + 1)
    if window.text[index] not in ",;:":
        return True
    if following.strip():
        return False
    if window.text[index - 1].isdigit():  # "March 3, 2031" is one thing
        return window.char(index + 2).isalpha()
    return window.text[index] != ";" or "&" not in window.text[max(index - 8, 0) : index]
