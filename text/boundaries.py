"""Decides whether one mark in a text ends a sentence, from as little of what follows as it can.

A verdict given on a prefix holds for every longer text. Where the prefix is not enough, the
answer is ``Undecided``. That is what makes cuts independent of how the text was fragmented.
"""

from dataclasses import dataclass

import regex

from . import lexicon
from .numerals import roman
from .tokens import Undecided

LINE_BREAKS = "\n\r\v\f\x85\u2028\u2029"
# Prose is not wrapped narrower than this, so a shorter line was ended on purpose.
_NARROWEST_WRAP = 20

# A letter after one of these ends a word, as in "AT&T" and "Ctrl+C".
_JOINERS = ("/", "&", "+")
# "A" and "I" are capitals in mid-sentence too.
_SURE_OPENERS = lexicon.OPENERS - {"A", "I"}
_AFTER_NAME = ("inc", "ltd", "corp", "jr")

_STOPS = regex.compile(r"[\p{Sentence_Terminal}…]*")
_SPACED_DOTS = regex.compile(r"[. ]*")
_CLOSERS = regex.compile(r"""(?:["'“”‘’«»›*_~`\p{Pe}]|\[\^?\d{1,3}\]|[⁰¹²³⁴-⁹†‡])*""")
_WIDE_CLOSERS = regex.compile(r"""["”’»*_\p{Pe}]*""")
_DIALOGUE = regex.compile(r"\s*[—–]")
_DIALOGUE_DASH = regex.compile(r"[\s—–]*")
_OPEN_CITATION = regex.compile(r"\[\^?\d{0,3}\Z")
_TOKEN_BEFORE = regex.compile(r"(?r)\S*")
_WORD_BEFORE = regex.compile(r"(?r)[\p{L}\p{M}\p{N}.'’°]*")
_NEXT_WORD = regex.compile(r"""[\s"'“‘«(\[*_¿¡]*(\p{L}*)""")
_LEAD_IN = regex.compile(r"""[\s"'“‘«(\[*_¿¡]*""")
_INDENT = regex.compile(r"[ \t]*")
_INITIALS = regex.compile(r"(?:\p{L}{1,2}\.)+\p{L}|[\p{Lu}\p{Ll}]")
_NAME = regex.compile(r"\p{Lu}\w*|\d+(?:st|nd|rd|th)|&")
_DOUBLED = regex.compile(r"(\p{Lu})\1")
_ADDRESS = regex.compile(r"://|www\.|@|\w\.\w+/")
_HALF_ADDRESS = regex.compile(r"(?:://|\bwww\.?|\w@)[\w-]*\Z")
_REST_OF_NAME = regex.compile(r"[A-Za-z\d.+&_-]*")
_HALF_DAY = regex.compile(r"^[\d.]*\d(?=(?i:[ap]\.m)\Z|[AP]\Z)")
_ITEM_NUMBER = regex.compile(r"(?:^|:\s)[\s*_]*+(\d{1,2})[.)]\s")
_LIST_NUMBER = regex.compile(r"(?:^|:\s)[\s#>*_]*(?:\d{1,2}(?:\.\d{1,2})*|[a-z])\Z")
_TIME_ALONE = regex.compile(r"\s*(?:At|By|Around|After|Before)\s[\d:]+\s?\S+")
_WHOLE_LINE = regex.compile(r"\s*(?:#{1,6}\s|\||```|~~~|[-=*_]{3,}\s*$|\*\*[^*]+\*\*\s*$)")
_CLOSED_LINE = regex.compile(r"(?r)[:\p{Extended_Pictographic}\p{Emoji_Modifier}\ufe0f]\**\s*")
_LIST_ITEM = regex.compile(r"[\s>]*(?:[-*+•◦▪‣]|\d{1,3}[.)])\s")
_BLOCK = regex.compile(
    r"[-*+][ \t]|[•◦▪‣|]|#{1,6}[ \t]|```|~~~|---|===|\*\*[*\p{Lu}]|___|(?:1\.|[\da-zA-Z]\))[ \t]"
    r"|[\p{Extended_Pictographic}✓✗→]|\d\ufe0f"
)
_LABELLED = regex.compile(r"\p{Lu}\p{L}{1,15}(?: \w{1,15})?: ")
_TITLE = regex.compile(
    r"[\s*_]*\p{Lu}\S*+(?:\s++(?:[\p{Lu}\d]\S*+|\S{1,3}+(?!\S)))*+(?<=[\p{Lu}\d]\S*)\s*"
)
_NUMBERED = regex.compile(r"\d{1,3}[.)][ \t]")


@dataclass(frozen=True, slots=True)
class Window:
    """The text from the start of the segment being gathered."""

    text: str
    closed: bool  # nothing past its end will be looked at
    line: str  # the beginning of its first line, if that went out in earlier segments
    language: str | None

    def char(self, index: int) -> str:
        """The character at ``index``, or nothing past a closed end."""
        if index >= len(self.text) and not self.closed:
            raise Undecided
        return self.text[index : index + 1]

    def run(self, pattern: regex.Pattern[str], index: int) -> regex.Match[str]:
        """Match a pattern that may be empty, once it is known where the match stops."""
        match = pattern.match(self.text, index)
        assert match
        self.char(match.end())
        return match

    def starts(self, pattern: regex.Pattern[str], index: int) -> regex.Match[str] | None:
        """Match a pattern whose own last character completes it."""
        match = pattern.match(self.text, index, partial=not self.closed)
        if match and match.partial:
            raise Undecided
        return match

    def before(self, pattern: regex.Pattern[str], index: int) -> str:
        """What a reversed pattern matches, leftwards from ``index``."""
        match = pattern.match(self.text, 0, index)
        return match[0] if match else ""


def judge_stop(window: Window, index: int) -> tuple[int, bool]:
    """Where the stops at ``index`` and their closing quotes end, and whether a sentence does."""
    if window.text[index - 1 : index + 1] == " .":
        dots = window.run(_SPACED_DOTS, index)[0].rstrip()
        if " " in dots:  # an ellipsis, as typesetters space it
            return index + len(dots), not _next_char(window, index + len(dots)).islower()
    stops = window.run(_STOPS, index)
    if stops[0][-1] not in ".!?…":
        end = window.run(_WIDE_CLOSERS, stops.end()).end()
        return end, not (stops[0] == "．" and window.char(end).isdigit())
    end = window.run(_CLOSERS, stops.end()).end()
    if not window.closed and _OPEN_CITATION.match(window.text, end):
        raise Undecided
    following = window.char(end)
    quoted = window.language == "fr" or "« " in window.text[:index].replace("\xa0", " ")
    if quoted and following.isspace() and window.char(end + 1) == "»":  # « Tu viens ? »
        following = window.char(end := end + 2)
    if following and not following.isspace() and not _starts_unspaced(window, index, end):
        return end, False
    if not following and _HALF_ADDRESS.search(window.before(_TOKEN_BEFORE, index)):
        return end, False
    if stops[0] == "!" and window.text[index - 1].isdigit() and _next_char(window, end) == "=":
        return end, False  # a factorial
    trails_off = stops[0].endswith(("..", "…")) or end > stops.end()
    if trails_off and _next_char(window, end).islower():  # 'Well... maybe', '"Stop!" he said'
        return end, False
    spoken = stops[0] != "." and _DIALOGUE.match(window.line + window.text)
    if spoken and window.char(window.run(_DIALOGUE_DASH, end).end()).islower():
        return end, False  # "—¿Vienes? —preguntó"
    return end, stops[0] != "." or _dot_ends(window, index, end)


def judge_number(window: Window, index: int) -> tuple[int, bool]:
    """Whether the number at ``index`` opens the next item of a list that runs on in one line."""
    number = window.starts(_NUMBERED, index)
    item = number and _ITEM_NUMBER.search(window.text, 0, index)
    if number and item and int(number[0][:-2]) == int(item[1]) + 1:
        previous = window.before(_TOKEN_BEFORE, index - 1).lower()
        counts = previous in lexicon.CONNECTIVES or previous in lexicon.LABELS  # "Turn it to 2."
        last = window.text.endswith((", and ", ", or "), 0, index)
        if (last or not counts) and _next_char(window, number.end()).isalpha():
            return index, True
    return index + 1, False


def judge_line_break(window: Window, index: int) -> tuple[int, bool]:
    """Where the break at ``index`` ends, and whether it is more than a hard wrap."""
    start = max(window.text.rfind(mark, 0, index) for mark in LINE_BREAKS) + 1
    line = window.text[start:index] if start else window.line + window.text[:index]
    end = index + 1
    if window.text[index] in "\f\u2029" or _WHOLE_LINE.match(line) or _CLOSED_LINE.match(line):
        return end, True
    if window.text[index] == "\r" and window.char(end) == "\n":
        end += 1
    head = window.run(_INDENT, end).end()
    if window.char(head) in LINE_BREAKS or window.starts(_BLOCK, head):
        return end, True
    listed = bool(_LIST_ITEM.match(line))
    last = "".join(line.split()[-1:])
    if last in lexicon.CONNECTIVES and not listed:
        return end, False
    if window.starts(_LABELLED, head):
        return end, True
    heading = len(line) < _NARROWEST_WRAP or bool(_TITLE.fullmatch(line))
    if (listed or heading or line[0].isspace()) and window.starts(_NUMBERED, head):
        return end, True
    if last.endswith((",", ".", "-")):
        return end, False
    if not (following := _next_char(window, head)).isupper():
        return end, following.isdigit() and len(line) < _NARROWEST_WRAP
    if heading or (listed and head == end and last not in lexicon.CONNECTIVES):
        return end, True
    return end, window.run(_NEXT_WORD, head)[1] in _SURE_OPENERS


def _next_char(window: Window, index: int) -> str:
    return window.char(window.run(_LEAD_IN, index).end())


def _starts_unspaced(window: Window, index: int, end: int) -> bool:
    """Whether a sentence starts at ``end`` although no space comes before it."""
    following = window.char(end)
    if following in "<¿¡":
        return True
    token = window.before(_TOKEN_BEFORE, index)
    if not token.lstrip("("):  # "(...4821)"
        return False
    if _ADDRESS.search(token):
        complete = token.rpartition(".")[2] in lexicon.DOMAINS and following.isupper()
        return complete and window.run(_NEXT_WORD, end)[1] in lexicon.OPENERS
    dotted = window.text[index:end] == "."
    if dotted and following.isalnum() and _continues_name(window, end):
        return False
    if following.isdigit():
        name = token.rpartition(".")[2]
        return not dotted or (len(name) > 2 and name.isalpha() and name[1:].islower())
    if following == "–":  # "10 a.m.–2 p.m."
        return False
    if following.isascii() and not following.isupper():
        return following == "$"
    if following.islower():
        return False
    if not dotted or not following.isupper():
        return True
    if _INITIALS.fullmatch(_word_before(window, index)) or token == "Ph":
        return window.run(_NEXT_WORD, end)[1] in _SURE_OPENERS
    return True


def _continues_name(window: Window, end: int) -> bool:
    """Whether what follows a dot is more of an email address, or of a site's or a file's name."""
    rest = window.run(_REST_OF_NAME, end)
    last = rest[0].rstrip(".").rpartition(".")[2]
    known = last.lower() in lexicon.DOMAINS or last.lower() in lexicon.EXTENSIONS
    coded = "_" in rest[0] or window.char(rest.end()) in ("@", "(")
    return coded or (known and last not in lexicon.OPENERS)


def _word_before(window: Window, index: int) -> str:
    """Less the hour, in "4p.m"."""
    return _HALF_DAY.sub("", window.before(_WORD_BEFORE, index).lstrip(".'’"))


def _dot_ends(window: Window, index: int, end: int) -> bool:
    written = _word_before(window, index)
    word = written.lower()
    earlier = window.text[: index - len(written)].rsplit(maxsplit=2)
    previous = "".join(earlier[-1:])
    if word in lexicon.LEADING or word in lexicon.FOREIGN_LEADING.get(window.language, ()):
        return False
    if (len(word) == 1 or word[-1:].isdigit()) and _LIST_NUMBER.search(window.text, 0, index):
        return not _next_char(window, end) and index > len(word) + 2
    if word.isdigit():
        return len(word) > 2 or not _is_ordinal(window, end)
    if window.language in lexicon.DOTTED_ORDINALS and len(written) > 1 and roman(written):
        return not _is_ordinal(window, end)
    if window.language in ("es", None) and _DOUBLED.fullmatch(written):  # "EE. UU."
        following = window.run(_NEXT_WORD, end)[1]
        return _capital_follows(window, end) and not _DOUBLED.fullmatch(following)
    if window.language == "de" and word.endswith("str"):  # "Hauptstr. 5"
        return _capital_follows(window, end)
    capital = written[:1].isupper()
    if word in ("ave", "blvd", "rd") and window.run(_NEXT_WORD, end)[1] in ("NW", "NE", "SW", "SE"):
        return False
    if word in lexicon.BEFORE_NAME or (capital and word in lexicon.BEFORE_NAME_IF_CAPITAL):
        # After a name it is no title, but the street or firm that a sentence may well end in.
        named = len(earlier) > 1 and bool(_NAME.fullmatch(previous))
        return _opener_follows(window, end, or_nothing=named or word in _AFTER_NAME)
    if word == "max" and not (capital and previous) and _next_char(window, end).isdigit():
        return False
    if word in ("a.m", "p.m"):
        following = window.run(_NEXT_WORD, end)[1]
        if following and _TIME_ALONE.fullmatch(window.text, 0, index):
            return False
        return _capital_follows(window, end) and following not in lexicon.AFTER_TIME
    if word in lexicon.TRAILING or (capital and word in lexicon.TRAILING_IF_CAPITAL):
        ranged = window.char(end) == " " and window.char(end + 1) in ("-", "–")  # "Nov. - Feb."
        return not ranged and _capital_follows(window, end)
    if word == "in" and previous[-1:].isdigit():
        return _capital_follows(window, end)
    return not _INITIALS.fullmatch(written) or _initial_ends(window, end, written, previous)


def _initial_ends(window: Window, end: int, written: str, previous: str) -> bool:
    pronoun = written == "I" and previous.islower() and previous != "by"
    # English has no abbreviations like the German "z. B.", so a small letter stands alone.
    letter = len(written) == 1 and written.islower() and written != "v" and window.language == "en"
    label = previous.lower() in lexicon.LABELS or previous[-1:] in _JOINERS
    label = label or (previous.isdigit() and written not in ("N", "S", "E", "W"))  # "450 N. Main"
    if pronoun or letter or label:
        return _capital_follows(window, end)
    in_name = not previous.islower() or previous == "by"
    return _opener_follows(window, end, or_nothing=len(written) > 1 or not in_name)


def _is_ordinal(window: Window, end: int) -> bool:
    if window.language is None:
        word = window.run(_NEXT_WORD, end)[1]
        return word.islower() or word in lexicon.GERMAN_MONTHS
    if window.language not in lexicon.DOTTED_ORDINALS or not _next_char(window, end):
        return False
    openers = lexicon.FOREIGN_OPENERS.get(window.language)
    return not openers or window.run(_NEXT_WORD, end)[1] not in openers


def _capital_follows(window: Window, end: int) -> bool:
    following = _next_char(window, end)
    return not (following.islower() or following.isdigit() or following in tuple("$£€¥₹"))


def _opener_follows(window: Window, end: int, *, or_nothing: bool) -> bool:
    if not _next_char(window, end):
        return or_nothing
    word = window.run(_NEXT_WORD, end)
    return word[1] in lexicon.OPENERS and (len(word[1]) > 2 or window.char(word.end()) != ".")
