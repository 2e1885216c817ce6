"""Cuts text into pieces that fit espeak-ng's fixed buffers. Ordinary text is one piece, unchanged.

espeak-ng writes past the end of some buffers, and silently drops what does not fit in others:

- a run of letters and stops, such as "a.b.c", is gathered in 80 bytes, with no check;
- the phonemes of a word's prefixes, and of its suffixes, pile up in 200 bytes, with no check;
- the name of an unknown character has 80 bytes, with no check, and Braille's lists each dot;
- a word holds 160 bytes of text and 200 of phonemes;
- a clause holds 800 bytes, 300 words and 1,000 phonemes.
"""

import unicodedata
from collections.abc import Iterator

import regex

# Almost anything may stand between a dotted run's letters, so every stop in a piece is counted.
_MOST_STOPS = 16
# The longest run of each kind that is read as one word.
_LONGEST = {"word": 48, "digits": 20, "symbols": 12}
# A piece's size stands for its bytes, its phonemes and three times its words, all at once.
_MOST_SIZE = 700
_WORD, _DIGIT, _SYMBOL = 2, 8, 16

# Eight-dot Braille, and controls: some open a command, which would change later callers' speech.
_UNSAFE = regex.compile(r"[\u2840-\u28ff\p{Cc}\p{Cs}]")
# Whatever espeak-ng may keep inside a word: apostrophes and their look-alikes, and what it skips.
_IN_WORD = r"[\p{L}\p{M}\p{Cf}'´‘’′?·՛-՟]"
_TOKEN = regex.compile(
    rf"(?P<word>\p{{Han}}|[\p{{L}}\p{{M}}]{_IN_WORD}{{,{_LONGEST['word'] - 1}}})"
    rf"|(?P<digits>\d{{1,{_LONGEST['digits']}}})"
    rf"|(?P<symbols>\p{{S}}{{1,{_LONGEST['symbols']}}})"
    r"|(?P<stop>\.{1,3})|(?P<space> +)|(?P<pause>[,;:!?\"'()\p{Pd}\p{Pi}\p{Pf}，。、])|.",
    regex.DOTALL,
)
# espeak-ng starts a new word at these.
_WORD_SEAM = regex.compile(r".(?=\p{Lu})|\p{Latin}(?=\P{Latin})|\P{Latin}(?=\p{Latin})")
# Short words and pauses, in which no character has a size above ``_WORD + 1``.
_PLAIN = regex.compile(r"(?:[A-Za-z'?]{,40}+(?:[ ,;:!.]++|\Z))*+")
_CLAUSE_END = regex.compile(r"(?r)[,;:!?] |[，。；？！]")
_WORD_END = regex.compile(r"(?r) ")


def pieces(text: str) -> Iterator[str]:
    """What to give espeak-ng, one call each."""
    text, start = _UNSAFE.sub(" ", text), 0
    while start < len(text):
        stop = _reach(text, start)
        # A cut at the end of a clause is not heard.
        if stop < len(text) and (
            end := _CLAUSE_END.search(text, start, stop) or _WORD_END.search(text, start, stop)
        ):
            stop = end.end()
        yield text[start:stop]
        start = stop


def _reach(text: str, start: int) -> int:
    """The end of the longest piece that fits."""
    # Measuring each token would be a fiftieth of the time to first audio.
    is_short = (len(text) - start) * (_WORD + 1) <= _MOST_SIZE
    if is_short and text.count(".", start) <= _MOST_STOPS and _PLAIN.fullmatch(text, start):
        return len(text)
    size = stops = 0
    for token in _TOKEN.finditer(text, start):
        kind, found = token.lastgroup, token[0]
        size += _size(kind, found)
        stops += kind == "stop"
        if size > _MOST_SIZE or stops > _MOST_STOPS:
            return max(token.start(), start + 1)
        if len(found) == _LONGEST.get(kind or ""):
            return token.end()
    return len(text)


def _size(kind: str | None, token: str) -> int:
    match kind:
        case "word":
            # Hangul is read in its decomposed form, three times as long.
            length = len(unicodedata.normalize("NFD", token).encode())
            return length + _WORD * (1 + len(_WORD_SEAM.findall(token)))
        case "digits":
            return _DIGIT * len(token)
        case "space":
            return 0
        case "stop" | "pause":
            return (_WORD + 1) * len(token)
    return _SYMBOL * len(token)
