import pytest

from legato.stream_server.recording.cues import is_subtitles, words_of

SUBRIP = """
1
00:00:01,000 --> 00:00:02,500 X1:40 X2:600
{\\an8}<i>It happened</i> in
1984

2
00:00:03,000 --> 00:00:04,000
- <font color="red">R&amp;D</font> said

that 2 < 3.
3
0:00:05.0-->0:00:06.0
NOTE that.
"""
WEBVTT = """WEBVTT - a title
Kind: captions

STYLE
::cue { color: red }

NOTE a comment
on two lines

opening
00:01.000 --> 00:02.500 align:start
<v Ada>It <00:01.500><c.loud>happened</c> in
1984
\x20
00:00:03.000 --> 00:00:04.000
R&amp;D said

that 2 &lt; 3.

NOTE

3
00:05.000 --> 00:06.000
NOTE <ruby>that<rt>zat</rt></ruby>.
"""


@pytest.mark.parametrize("subtitles", [SUBRIP, WEBVTT], ids=["srt", "vtt"])
def test_every_word_is_kept_and_nothing_else(subtitles):
    assert is_subtitles(subtitles)
    assert words_of(subtitles) == "It happened in 1984 R&D said that 2 < 3. NOTE that."


@pytest.mark.parametrize(
    "text", ["1\nThe first chapter", "WEBVTT is a format.\n", "9:30 --> 10:15 Breakfast", "", "12"]
)
def test_prose_is_not_taken_for_subtitles(text):
    assert not is_subtitles(text)
