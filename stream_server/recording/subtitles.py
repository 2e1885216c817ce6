"""Writes an utterance's captions as SubRip or WebVTT, a segment at a time."""

import html
import re
from collections.abc import Callable, Mapping
from typing import BinaryIO, NamedTuple

import numpy as np

from ...codecs.audio.pcm import Samples
from ...session.events import Done, Segment, Word, Words
from ...session.frontend.estimates import PauseFinder
from .captions import Caption, captions, spread
from .shown import ShownText

# A caption stays this long after its last word, if the next leaves room.
_LINGER = 0.5
# The pauses between segments are silent but for a resampler's ringing and A-law's lack of a zero.
_SILENT = 3e-4


class Style(NamedTuple):
    header: str
    decimal_mark: str
    escape: Callable[[str], str]


def _escape_subrip(line: str) -> str:
    # It has no escapes. A word joiner, which is not drawn, keeps text from passing for markup.
    return re.sub(r"<(?=\S)|\{(?=\\|\w:)|--(?=>)", "\\g<0>\u2060", line)


SUBTITLE_FORMATS: Mapping[str, Style] = {
    ".srt": Style("", ",", _escape_subrip),
    ".vtt": Style("WEBVTT\n\n", ".", lambda line: html.escape(line, quote=False)),
}


class Subtitles:
    """It holds one segment, and one caption whose end waits for the next one's start."""

    def __init__(self, stream: BinaryIO, style: Style) -> None:
        self._stream = stream
        self._style = style
        self._shown = ShownText()
        self._segment: Segment | None = None
        self._words: list[Word] = []
        self._pause_finder: PauseFinder | None = None
        self._pauses: list[tuple[float, float]] = []
        self._held: Caption | None = None
        self._written = self._samples = 0
        self._seconds = self._last_sound = 0.0
        stream.write(style.header.encode())

    def hear(self, samples: Samples, sample_rate: int) -> None:
        if len(audible := np.flatnonzero(np.abs(samples) > _SILENT)):
            self._last_sound = (self._samples + int(audible[-1]) + 1) / sample_rate
        self._pause_finder = self._pause_finder or PauseFinder(sample_rate, 0.0)
        self._pauses += self._pause_finder.push(samples)
        self._samples += len(samples)
        self._seconds = self._samples / sample_rate

    def follow(self, event: Segment | Words | Done) -> None:
        if isinstance(event, Words):
            self._words += event.words
        elif isinstance(event, Segment):
            self._end_segment(event.start)
            self._segment = event
        else:
            self._end_segment(self._seconds)
            self._release(self._seconds)

    def _end_segment(self, latest: float) -> None:
        segment, words, self._words = self._segment, self._words, []
        pauses, self._pauses = self._pauses, []
        if segment is None:
            return
        text = self._shown.of(segment.text)
        if not segment.spoken:
            return
        end = self._last_sound if segment.start < self._last_sound < latest else latest
        for caption in captions(text, words or spread(segment.spoken, segment.start, end, pauses)):
            self._release(caption.start)
            self._held = caption

    def _release(self, latest: float) -> None:
        caption, self._held = self._held, None
        if caption is None or latest <= caption.start:  # The model had no sound for its words.
            return
        self._written += 1
        times = f"{self._time(caption.start)} --> {self._time(min(caption.end + _LINGER, latest))}"
        lines = [str(self._written), times, *map(self._style.escape, caption.lines), "\n"]
        self._stream.write("\n".join(lines).encode())

    def _time(self, seconds: float) -> str:
        whole, milliseconds = divmod(round(seconds * 1000), 1000)
        clock = f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}"
        return f"{clock}{self._style.decimal_mark}{milliseconds:03}"
