"""Cuts text that may hold controls into passages, each of which has one style."""

import re
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum

import regex

from .controls.inserts import Insert, Place, insert_for
from .controls.scanner import Control, Scanner
from .controls.style import STYLING, Spans, Style, break_seconds
from .ignored import Ignored
from .notes import Note, Places
from .reading import Reader, Reading
from .segmenter import Segmenter, SegmentText

# An insert is one letter to the segmenter, so no cut falls within it. This letter has no case.
_STAND_IN = "ǂ"
# Clients wait for their text to come back in segments before they send more.
_MOST_MARKUP = 8192
# With no attributes, these ask for nothing.
_ALSO_HTML = ("mark", "sub")
_SILENT = ("comment", "meta", "w", "token")
# What goes with the words before a change of style: "<prosody>Really</prosody>?"
_CLINGING = regex.compile(r"[\s\p{Terminal_Punctuation}…\p{Pe}\p{Pf}]*")
_HEAD = regex.compile(r"[^\p{L}\p{N}]*")
_TAIL = regex.compile(r"(?r)[^\p{L}\p{N}]{0,32}")
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n|\r\r|[\f\u2029]")


class Gap(IntEnum):
    """What parts a passage from the speech before it."""

    NONE = 0
    SENTENCE = 1
    PARAGRAPH = 2


@dataclass(frozen=True, slots=True)
class Passage:
    """A segment less its controls."""

    text: str
    notes: tuple[Note, ...]
    style: Style
    gap: Gap
    # Where ``raw`` begins in the utterance's text.
    offset: int
    # Seconds of silence that a ``break`` at its end asks for.
    silence: float | None = None

    @property
    def raw(self) -> str:
        """Its slice of the input. Joined, these give the input back."""
        parts, done = [], 0
        for note in self.notes:
            parts += [self.text[done : note.at], note.raw]
            done = note.end
        return "".join(parts) + self.text[done:]

    def read(self, reader: Reader, notate: Callable[[Insert], Insert]) -> Reading:
        """Its reading, with each word's place counted in the utterance's text as it was sent."""
        text = self.text
        placed: list[tuple[int, Insert | Place]] = []
        for at, _, given, *_ in self.notes:
            meaning = notate(given) if isinstance(given, Insert) else given
            if isinstance(meaning, Insert) and meaning.is_silent:
                text = f"{text[:at]} {text[at + 1 :]}"
            elif meaning:
                placed.append((at, meaning))
        reading = reader.read(text, placed)
        places = Places(self.text, self.notes, self.offset)
        return replace(reading, words=tuple(map(places.locate, reading.words)))

    def split(self, at: int) -> tuple["Passage", "Passage"]:
        early = tuple(note for note in self.notes if note.at < at)
        late = tuple(note._replace(at=note.at - at) for note in self.notes[len(early) :])
        first = replace(self, text=self.text[:at], notes=early, silence=None)
        offset = self.offset + len(first.raw)
        return first, replace(self, text=self.text[at:], notes=late, gap=Gap.NONE, offset=offset)


class Cutter:
    """The same text gives the same passages however it is fragmented."""

    def __init__(self, segmenter: Segmenter) -> None:
        self._segmenter = segmenter
        self._language = segmenter.language
        self._scanner = Scanner()
        self._spans = Spans()
        # Of the text in the segmenter. That of the spans takes over at the next word.
        self._style = self._spans.style
        self._gap = Gap.NONE
        self._tail = ""  # what has come since the last word that was given out
        # Their places count from the utterance's start, as does ``_given``.
        self._notes: deque[Note] = deque()
        self._given = self._markup = 0
        self._offset = 0  # of the next passage
        self._ready: list[Passage] = []

    @property
    def patience(self) -> float | None:
        """How many times the usual pause to wait before ``idle``, if there is any need to."""
        return self._segmenter.patience if self._segmenter.buffered else None

    def begun(self, style: Style) -> str:
        """What the next passage will begin with, if it has that style, up to any insert or mark."""
        text = self._segmenter.begun if style == self._style else ""
        return text[: next((note.at - self._given for note in self._notes if note.meaning), None)]

    def push(self, fragment: str) -> list[Passage]:
        self._follow(self._scanner.push(fragment))
        return self._take()

    def idle(self) -> list[Passage]:
        """No text came for a while: release what looks finished."""
        self._release(self._segmenter.idle())
        return self._take()

    def flush(self, *, last: bool) -> list[Passage]:
        self._follow(self._scanner.flush(last=last))
        self._cut()
        return self._take()

    def _take(self) -> list[Passage]:
        ready, self._ready = self._ready, []
        return ready

    def _follow(self, parts: list[str | Control]) -> None:
        for part in parts:
            if isinstance(part, str):
                self._write(part)
                continue
            self._obey(part)
            if self._markup > _MOST_MARKUP:
                self._cut()

    def _write(self, text: str) -> None:
        if self._style != self._spans.style:
            clinging = _CLINGING.match(text)
            assert clinging
            self._release(self._segmenter.push(clinging[0]))
            if not (text := text[clinging.end() :]):
                return
            self._restyle()
        self._release(self._segmenter.push(text))

    def _restyle(self) -> None:
        if self._style != self._spans.style:
            self._cut_after_words()
            self._style = self._spans.style
            self._segmenter.language = self._style.language or self._language

    def _obey(self, control: Control) -> None:
        name, given = control.name, control.attributes
        if control.content is not None:
            insert, fault = insert_for(control)
            self._restyle()
            self._note(control, insert, *([(name, fault)] if fault else []))
            self._write(_STAND_IN)
        elif name in STYLING:
            self._note(control, None, *self._spans.follow(control))
            if name in ("p", "s"):
                self._cut_after_words()
                self._gap = max(self._gap, Gap.PARAGRAPH if name == "p" else Gap.SENTENCE)
        elif name == "aside":
            # What comes before it is spoken at once, since a tool may take its time.
            if not self._segmenter.is_blank:
                self._cut()
                self._gap = max(self._gap, Gap.SENTENCE)
            self._note(control, None)
        elif name in ("w", "token") and not control.closes and self._segmenter.is_in_word:
            self._note(control, Insert("", "alias"))  # It parts two words.
            self._write(_STAND_IN)
        elif control.closes or name in _SILENT or (name in _ALSO_HTML and not given):
            self._note(control, None)
        elif name == "mark" and "name" in given:
            self._note(control, Place(given["name"]))
        elif name == "break":
            self._break(control)
        elif name in ("say-as", "sub", "phoneme", "spell"):
            self._note(control, None, (name, "it must close within 200 characters, with no tags"))
        else:
            self._note(control, None, (name.partition(":")[0], "it is not supported"))

    def _break(self, tag: Control) -> None:
        if (seconds := break_seconds(tag.attributes)) is None:
            self._note(tag, None, ("break", 'give a strength, or a time such as "1.5s" or "250ms"'))
            return
        self._note(tag, None)
        # A break of nothing takes away a sentence's pause, and must not make a seam of its own.
        if seconds or self._segmenter.is_blank or self._segmenter.looks_ended:
            self._cut()
            self._ready[-1] = replace(self._ready[-1], silence=seconds)

    def _note(self, tag: Control, meaning: Insert | Place | None, *faults: tuple[str, str]) -> None:
        ignored = tuple(Ignored(*fault) for fault in faults)
        at = self._given + self._segmenter.buffered
        self._notes.append(Note(at, tag.raw, meaning, ignored, tag.content_span))
        self._markup += len(tag.raw)

    def _cut_after_words(self) -> None:
        """Tags and white space alone go with the words that follow them."""
        if not self._segmenter.is_blank:
            self._cut()

    def _cut(self) -> None:
        segments = self._segmenter.flush()
        if self._notes and not segments:
            segments = [SegmentText("", ends_sentence=False)]
        self._release(segments, all_notes=True)

    def _release(self, segments: list[SegmentText], *, all_notes: bool = False) -> None:
        for segment in segments:
            text, start, notes = segment.text, self._given, []
            self._given += len(text)
            stop = self._given + (all_notes and segment is segments[-1])
            while self._notes and self._notes[0].at < stop:
                note = self._notes.popleft()
                self._markup -= len(note.raw)
                notes.append(note._replace(at=note.at - start))
            passage = Passage(text, tuple(notes), self._style, self._gap_before(text), self._offset)
            self._ready.append(passage)
            self._offset += len(passage.raw)
            self._gap = Gap(segment.ends_sentence)

    def _gap_before(self, text: str) -> Gap:
        head, tail = _HEAD.match(text), _TAIL.match(self._tail + text)
        assert head
        assert tail
        between, self._tail = self._tail + head[0], tail[0]
        return Gap.PARAGRAPH if _BLANK_LINE.search(between) else self._gap
