"""Removes what is there for the eye: markdown, HTML, emoji and invisible characters."""

import html
import re
import unicodedata

import regex

from .lexicon import OPENERS, POINTERS
from .slots import Match, Rule, Rules, apart, word_before

_BLOCKS = "br|p|div|li|ul|ol|tr|table|h[1-6]|hr|blockquote|pre|section|article|dd|dt|title"
_INLINE = (
    "a|b|i|u|s|em|strong|span|code|kbd|mark|small|big|sub|sup|del|ins|img|font|center|abbr|cite|q|"
    "td|th|thead|tbody|caption|dl|html|head|body|header|footer|main|nav|figure|figcaption|details|"
    "summary|label|button|input|meta|link|script|style|speak|break|prosody|emphasis|say-as|voice|"
    "phoneme|lang|spell|emotion|speed|volume"
)
_ATTRIBUTE = r"""\s+[\w:-]+=(?:"[^"<>]*"|'[^'<>]*'|[^\s"'<>]+)"""
# Only known names, tags that close and tags with values: "<your name>" and "a<b" are prose.
HTML_TAG = (
    rf"(?i)<(?:(?:{_BLOCKS}|{_INLINE})\s*/?|/[a-z][\w:-]*\s*|[a-z][\w:-]*(?:{_ATTRIBUTE})+"
    r"(?:\s+[a-z]+)*\s*/?|[a-z][\w:-]+(?:\s?/|=[^\s<>]+)"
    r"|!--[^<>]*--|!doctype[^<>]*|\?xml[^<>]*\?)>"
)
SOURCE_MARK = r"【[\d:]{1,12}†[^【】]{0,80}】"
BLOCK_TAG = re.compile(rf"(?i)</?(?:{_BLOCKS})\b[^<>]*>")

_LATEX = {"times": "×", "cdot": "×", "div": "÷", "pm": "±", "leq": "≤", "geq": "≥", "neq": "≠"}
_LATEX |= {"approx": "≈", "sqrt": "√", "pi": "π", "infty": "∞", "text": "", "left": "", "right": ""}
_ANSI = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# Joiners stay, as Persian and Indic spelling needs them; `_EMOJI` takes those between emoji.
_INVISIBLE = regex.compile(r"(?V1)[[\p{Cc}\p{Cf}\p{Cs}\p{Co}\ufffc-\uffff]--[\s\u200c\u200d]]")
_STRAY_JOINER = regex.compile(r"(?<![\p{Arabic}\u0900-\u0dff])[\u200c\u200d]+")
_EMOJI = regex.compile(
    r"[[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Regional_Indicator}\p{So}]"
    r"--[°℃℉№©⌘⌥⇧♯♭★\u3200-\u33ff]]+",
    regex.V1,
)
_EMOJI_AS_STOP = regex.compile(
    rf"(?<=\w\w)(\t?{_EMOJI.pattern})(?=\t(?:{'|'.join(sorted(OPENERS))})\b)", regex.V1
)
# After a number, a star is a rating. Elsewhere it is an emoji like any other.
_LONE_STARS = re.compile(r"(?<!\d)(?<!\d\t)★")
_SELECTORS = regex.compile(r"[\p{Variation_Selector}\u20e3]")
_STYLED = re.compile(
    "[\u2460-\u2473\u3380-\u33df\ufb00-\ufb06\uff10-\uff19\uff21-\uff3a\uff41-\uff5a\U0001d400-\U0001d7ff]+"
)


# Signs that have a plainer twin, which is the one that rules look for.
_TWINS = str.maketrans("‐‑‒∼∕➕➖➗✖➡➔⟶⇒↔⬆⬇⭐", "--–~/+−÷×→→→→→↑↓★")


def visible(text: str) -> str:
    """Drop control characters and the like, which break phonemisers."""
    if text.isascii() and text.isprintable():
        return text
    text = _STRAY_JOINER.sub("", _INVISIBLE.sub("", _ANSI.sub("", text)))
    return unicodedata.normalize("NFC", text)


def split_outside_tags(text: str) -> list[str]:
    """``text`` split at white space, less the parts of HTML tags that cling to each word."""
    masked = re.sub(HTML_TAG, lambda tag: re.sub(r"\S", "\0", tag[0]), text)
    words = []
    for word, mask in zip(re.split(r"\s+", text), re.split(r"\s+", masked), strict=True):
        start, end = len(mask) - len(mask.lstrip("\0")), len(mask.rstrip("\0"))
        words.append(word[start:end] or word)
    return words


def _tag(match: Match) -> str:
    if re.match(r"(?i)</t[dh]", match[0]):
        return ", "
    return " " if BLOCK_TAG.match(match[0]) or match[0].endswith("/>") else ""


def _entity(match: Match) -> str:
    return re.sub(r"\s", " ", visible(html.unescape(match[0])))


def _citation(match: Match) -> str | None:
    word = word_before(match).lower()
    lists = [list(map(int, re.findall(r"\d+", cited))) for cited in match[0].split("]")]
    ascending = all(numbers == sorted(set(numbers)) for numbers in lists)
    return "" if ascending and word not in POINTERS and word[-1:] not in "=:" else None


def _heart(match: Match) -> str | None:
    word = word_before(match).lower()
    return None if word in POINTERS or len(word) == 1 else ""


def _table_row(match: Match) -> str:
    cells = re.sub(r"^\s*\||\|\s*$", lambda edge: edge[0].replace("|", ""), match[0])
    return re.sub(r"(\s*)\|", r",\1", cells)


_CITED = r"(?:\[[1-9]\d{0,2}(?:(?:[,;]\t?|[-–])[1-9]\d?){0,5}\])++"
strip_structure = Rules(
    r"[<&\[\]|#>`~*+=_•◦▪‣\\$【]|(?m:^\s*(?:-|\w+\)))|citeturn",
    Rule(rf"{SOURCE_MARK}|(?:file)?cite(?:turn\d+[a-z]+\d+)+|\[(?:cite:[\d,\s]+|doc\d+)\]", ""),
    Rule(r"(?<=[a-z.])【\d{1,3}】", ""),
    Rules(
        "<",
        Rule(r"(?is)<(script|style)\b[^<>]*>[^<]*</\1>", " "),
        Rule(HTML_TAG, _tag),
        Rule(r"<\|/?[\w:-]+\|>", " "),  # another model's control tag
        Rule(r"<((?:https?://|[\w.+-]+@)[^\s<>]+)>", r"\1"),
        # A wrapper of the reply, where "<your name>" or "List<int>" is a part of it.
        Rule(r"(?m)(?<!\w)<[a-z_]{3,24}>(?=\w)|^\t?<(?:(?:final_)?answer|response|reply)>", " "),
        Rule(r"<([^\W\d][^<>]{0,60})(?<![\s=-])>(?![\w=])", lambda match: apart(match, match[1])),
    ),
    Rule(r"(?m)^\t?(?:```+|~~~+)[\w+#-]*$", ""),
    Rule(r"(?m)^[-=*_|:+\t]{3,}$", ""),
    Rule(r"(?m)^(\t?#{1,6}\t.*\t)#+$|\t#{2,6}$", r"\1"),
    Rule(r"(?m)^(?:\t?>(?!=|\t?\d))*\t?(?:#{1,6}\t|[-*+]\t(?:\[[\txX]\]\t)?|[•◦▪‣])?", ""),
    Rule(r"(?m)^\t?\$(?=\t[a-z.])(?!\t(?:and|or|is|sign)\b)", ""),  # a shell's prompt
    Rule(r"(?m)^(\t?\d{1,3})\)(?=\t)", r"\1."),
    Rule(r"(?m)^(\t?[A-Za-z])\)(?=\t)", lambda match: f"{match[1].upper()}:"),
    Rule(r"(?m)^\t?\|.*|^.*\|\t?$", _table_row),
    Rules(
        r"\]",
        Rule(r"(?m)^\[[^\[\]]+\]:\thttps?://.*", ""),
        Rule(rf"\[\^\w+\]:?|(?<=[.,!?]){_CITED}", ""),
        Rule(rf"(?:(?<=\t)|(?<=[^\W\d]{{4}})){_CITED}(?=[.,;:!?]|\t[a-z]{{2}}|\s*\Z)", _citation),
        Rule(r"""\]\((?:[^()\s]|\([^()\s]*\))*(?:\s"[^"]*")?(?:\)|\Z)""", "]"),
        Rule(r"!\[", "["),
    ),
    Rule(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z]\w{1,30});", _entity),
    Rules(
        r"\\|\$",
        Rule(
            r"(?<![\w$])\$\$?((?:[A-Za-z\\]|\d[^$\s]*[\\^])[^$\n]{0,120})(?<!\s)\$\$?(?!\w)", r"\1"
        ),
        Rule(r"\\\(([^\n]{1,120}?)\\\)", r"\1"),
        Rule(r"\\d?frac\{([^{}]*)\}\{([^{}]*)\}", r"\1/\2"),
        Rule(rf"\\({'|'.join(_LATEX)})(?![A-Za-z])", lambda match: _LATEX[match[1]]),
        Rule(r"\^\{(-?\w+)\}", r"^\1"),
    ),
    Rule(r"\\([`*_{}\[\]()#+.!|$%&-])", r"\1"),
)


def _strip_pictures(text: str) -> str:
    text = _STYLED.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
    text = _SELECTORS.sub("", text).translate(_TWINS)
    text = _EMOJI_AS_STOP.sub(r".\1", _LONE_STARS.sub("🌟", text))
    return _EMOJI.sub(" ", text)


# Stars that are no emphasis, and are left for the language to read: products, keys and masks.
_MEANT_STAR = (
    r"(?<=\d)\*\*(?=\d)|(?<=\b[a-z])\*(?=[a-z]\b)|(?<=[\d)])\*(?=[\d(])"
    r"|(?<=\t)\*(?=[\t.,;?!#])|(?<=\w\t)\*\Z|(?<=[`'\"‘“(])\*(?=[`'\"’”)])"
    r"|(?<![\w*])\*(?=\d(?![^*]{0,80}[^\s*]\*))|(?<![\w*])(?:\*{4,12}[\t-]?){1,3}(?=\d{4}\b(?!\*))"
)
strip_decoration = Rules(
    r"[^\w\s.,'\"!?-]|[_\x80-\U0010ffff]|\.\t\.",
    Rules(r"[^\x00-\x7f]", _strip_pictures),
    Rule(rf"(?=[*`~])(?:({_MEANT_STAR})|\*+|`+|~~)", r"\1"),
    Rule(r"(?<![^\W_])_+|_++(?![^\W_])", ""),
    Rule(r"(?<=\w)\[(?=\w)|(?<=\w)\]\[?(?=\w)", " "),
    Rule(r"[\[\]]+", ""),
    Rule(r"\.(?:\t\.){2,}", "..."),
    Rule(r"(?<!\S)[:;]-?[()DP](?=[.!]?(?!\S))(?!\t\d)", ""),
    Rule(r"(?m)(?<!\S)<3(?=!*\t?$)", _heart),
)

# The last step: layout that no rule read, and punctuation that lost its word. Any other sign is
# left to the model.
tidy = Rules(
    r"[^\w\s.,'!?-]|_|\s[.,!?]|[.,!?]{2}|^\s*[.,]",
    Rule(r"[_\\{}]+|([*|<>^~#])\1{2,}", " "),
    Rule(r"\(\s*\)", ""),
    Rule(r"(?<=\S)(\s++)([.,!?;:]++)(?!\S)", r"\2\1"),
    Rule(r"^(\s*+)[.,;:]++(?!\S)|(?<!,),{2,}+(?=\s*\Z)", r"\1"),
    Rule(r"([,;:!?]),+|([!?])\2+|(\.\.\.)\.+", r"\1\2\3"),
)
