"""Takes the words out of SubRip and WebVTT subtitles.

It only removes what it knows to be no speech. A parser stops at the first malformed cue, or skips
it, and its words would be lost.
"""

import html
import re

_TIME = r"(?:\d+:)?\d+:\d\d[,.]\d+"
_TIMING = rf"[ \t]*{_TIME}[ \t]*-->[ \t]*{_TIME}.*"
_START = re.compile(rf"\s*+(?:(?P<webvtt>WEBVTT\b)(?s:.*?)\n|\d+[ \t]*\n+)?{_TIMING}")
# Each runs to a blank line or a cue.
_WEBVTT_BLOCK = re.compile(
    rf"(?:\A\s*WEBVTT|\n\n(?:NOTE|STYLE|REGION))(?:[ \t].*)?$(?:\n(?!{_TIMING}).+)*", re.MULTILINE
)
_WEBVTT_NAME = re.compile(rf"(?<=\n\n).+(?=\n{_TIMING})")
_NUMBER_AND_TIMING = re.compile(rf"^(?:[ \t]*\d+[ \t]*\n)?{_TIMING}", re.MULTILINE)
# Ruby, which repeats its word; tags; the times of single words; positions; a new speaker's dash.
_MARKUP = re.compile(
    rf"<rt>[^<]*|</?[a-z][^<>\n]*>|<{_TIME}>|\{{\\[^{{}}\n]*\}}|^- ", re.MULTILINE | re.IGNORECASE
)


def is_subtitles(head: str) -> bool:
    return _START.match(head) is not None


def words_of(subtitles: str) -> str:
    """All on one line, since a sentence often runs on from one cue to the next."""
    text = re.sub(r"(?m)^[ \t]+$", "", subtitles)
    if (start := _START.match(text)) and start["webvtt"]:
        text = _WEBVTT_NAME.sub("", _WEBVTT_BLOCK.sub("", text))
    return " ".join(html.unescape(_MARKUP.sub("", _NUMBER_AND_TIMING.sub("", text))).split())
