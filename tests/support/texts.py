"""Drives the text path, and makes awkward text for it."""

import re

from hypothesis import strategies as st

from legato.text.controls.inserts import NOTATED
from legato.text.passages import Cutter
from legato.text.reading import Reader
from legato.text.segmenter import Segmenter

TAGS = re.compile(r"<\|[a-z]+:[a-z_. ]+\|>|\[laughter\]")

_PARTS = (
    "Dr. Mr. St. etc. p.m. U.S. No. e.g. A I II The the word Word it King May in to of m s km/h "
    ". . . ! ? ... , ; : - – — / ( ) [ ] ]( < > <br> <b> </p> <a href=' ' \" * ** _ ` ``` # | \\ "
    "& &amp; &#10; &#xD800; $ € % + = ^ x ° ² ½ 0 1 2. 12 00 000 1999 3.14 9:00 pm st ٣ 。 」 好 "
    "http:// www. .com @ <|emotion:awe|> <| [laughter] 🎉 \u200d \ufe0f \u0301 \x00 \x1b \U000f0000"
)
_SPACES = [" "] * 25 + ["\n"] * 5 + ["\r\n", "\r", "\t", "\n\n", "\u00a0", "\x1c", "\u2029"]
# Random characters seldom meet a rule, so most of the text is made of what the rules look for.
awkward_text = st.lists(
    st.sampled_from(_PARTS.split(" ") + _SPACES) | st.sampled_from([" ", "1", "Word", ". "]),
    min_size=1,
    max_size=40,
).map("".join) | st.text(st.characters())


def fragments(text, random):
    """``text`` in fragments of up to eight characters, some of them empty."""
    start = 0
    while start < len(text):
        end = start + random.randint(0, 8)
        yield text[start:end]
        start = end


def cut(parts, **options):
    """Every segment of a text, given whole or as an iterable of fragments."""
    segmenter = Segmenter(**{"language": "en-US", **options})
    parts = [parts] if isinstance(parts, str) else parts
    return [segment for part in parts for segment in segmenter.push(part)] + segmenter.flush()


def passages(parts, **options):
    """The same for a text that may hold controls."""
    cutter = Cutter(Segmenter(**{"language": "en-US", **options}))
    parts = [parts] if isinstance(parts, str) else parts
    return [passage for part in parts for passage in cutter.push(part)] + cutter.flush(last=True)


def read(reader, passage, tags=None):
    """As for a model with no notation but its ``tags``."""

    def notate(insert):
        if tags and tags.fullmatch(insert.value):
            return insert._replace(way="literal")
        return insert.plain() if insert.way in NOTATED else insert

    return passage.read(reader, notate)


def spoken(text, language="en-US", **options):
    """All that is said for a text."""
    reader = Reader(language=language, **options)
    tags = options.get("tags")
    found = passages(text, language=language, tags=tags)
    return " ".join(filter(None, (read(reader, passage, tags).spoken for passage in found)))
