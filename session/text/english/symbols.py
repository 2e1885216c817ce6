"""Mathematics and other signs."""

import re
import unicodedata

from ..slots import Match, Rule, Rules, followed, preceded

_NAMES = {
    "&": "and",
    "=": "equals",
    "==": "equals",
    "===": "equals",
    "!=": "is not equal to",
    "≠": "is not equal to",
    "<=": "is less than or equal to",
    "≤": "is less than or equal to",
    ">=": "is greater than or equal to",
    "≥": "is greater than or equal to",
    "≈": "approximately",
    "+/-": "plus or minus",
    "±": "plus or minus",
    "+": "plus",
    "−": "minus",
    "×": "times",
    "÷": "divided by",
    "√": "the square root of",
    "∞": "infinity",
    "π": "pi",
    "->": "to",
    "=>": "to",
    "→": "to",
    "@": "at",
    "%": "percent",
    "°": "degrees",
    "°C": "degrees Celsius",
    "°F": "degrees Fahrenheit",
    "§": "section",
    "§§": "sections",
    "¶": "paragraph",
    "№": "number",
}
_NAMED = "|".join(map(re.escape, sorted(_NAMES, key=len, reverse=True)))
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
# An operand is a number, a bracket or a lone letter, as in "x" and "2x".
_LEFT = r"(?:(?<=[\d)%²³])|(?<=[\W\d][A-Za-z])(?<!['’].)|(?<=^[A-Za-z]))"
_RIGHT = r"(?=[$£€(√π-]?\.?\d|\(|[A-Za-z]\b(?!['’]))"
_CLOSING = re.compile(r"[.,;:!?)\"”](?!\w)")
_RESULT = re.compile(
    r"(?:[\d\s.()+*/^×÷-]|\b[a-z]\b|(?<=\d)[a-z]\b){1,32}(?:=|\bequals\b|\bis\s\d)"
)
_QUESTION = re.compile(r"(?:=|\b[Ww]hat(?:\sis|['’]s)|\b[Cc]alculate)[\d\s.()+*/^×÷a-z-]{1,16}\Z")


def _in_equation(match: Match) -> bool:
    return followed(match, _RESULT) or preceded(match, _QUESTION)


def _between(match: Match, said: str) -> str:
    return f"{match['before'] or ' '}{said}{match['after'] or ' '}"


def _operator(sign: str, said: str, only_in_equations: bool = False) -> Rule:
    def say(match: Match) -> str | None:
        if only_in_equations and not _in_equation(match):
            return None
        return _between(match, said)

    return Rule(rf"{_LEFT}(?P<before>\s?)(?:{sign})(?P<after>\s?){_RIGHT}", say)


def _power(match: Match) -> str:
    exponent = unicodedata.normalize("NFKC", match[0]).lstrip("^*").replace("−", "-")
    return {"2": " squared", "3": " cubed"}.get(exponent, f" to the power of {exponent}")


def _cross(match: Match) -> str:
    return _between(match, "times" if _in_equation(match) else "by")


def _multiple(match: Match) -> str | None:
    return None if preceded(match, _QUESTION) else " times"


def _colour(match: Match) -> str:
    return "hash " + " ".join(match[1].upper())


def _named(match: Match) -> str:
    if match[0] in ("->", "=>", "→") and not match.string[: match.start()].strip():
        return ""  # a bullet
    closed = followed(match, _CLOSING)
    return f" {_NAMES[match[0]]}{'' if closed else ' '}"


# These need the digits on either side, so they come before numbers are spelled out.
read_operators = Rules(
    r"[-*^<>/#~·×⁰-₉¹²³]|\d\s?[xe]",
    Rule(r"(?<=\d)x(?=\s(?:[a-z]{2}|a\b)|[.,!]|\Z)", _multiple),
    Rule(r"(?<![\w.])(\d+(?:\.\d+)?)e\+?(-?\d{1,3})\b", r"\1 times 10^\2"),
    Rule(
        rf"(?:(?<=[\d)])|(?<=\b[A-Za-z])(?<!\d\sm)(?<!/[ms])|(?<=\d[a-z])(?<!m)|(?<=\bmc)|(?<=πr))"
        rf"(?:(?:\^|\*\*)-?\d+(?:\.\d+)?|⁻?[{_SUPERSCRIPTS}]+)",
        _power,
    ),
    Rule("[₀-₉]+", lambda match: unicodedata.normalize("NFKC", match[0])),
    _operator(r"\^", "to the power of"),
    _operator(r"[*·]", "times"),
    _operator("<", "is less than"),
    _operator(">", "is greater than"),
    _operator(r"(?<=\s)-(?=\s)|(?<=\d)-(?=\d+\s?[=?])", "minus", only_in_equations=True),
    _operator(r"(?<=\d\s)/|(?<=\d)/(?=\d+\s?=)", "divided by"),
    Rule(r"(?<=\d)(?<!\b0)(?P<before>\s?)(?:x|×(?=\d))(?P<after>\s?)(?=\d)", _cross),
    Rule(r"(\d\s?(?:[cm]?m|in|ft)\s)[x×](?=\s\d)", r"\1by"),
    Rule(r"(?<![-=<>])<(?=\s?[$£€]?\d)", " less than "),
    Rule(r"(?<![-=<>])>(?=\s?[$£€]?\d)", " more than "),
    Rule(r"(?<=\d)~(?=\d)", " to "),
    Rule(r"\b([Aa]bout|[Aa]round|[Rr]oughly|[Aa]pproximately)(\s)~(?=\s?[$£€]?\d)", r"\1\2"),
    Rule(r"~(?=\s?[$£€]?\d)", "about "),
    Rule(r"(?<=\b[A-G])#(?!\w)", " sharp"),
    Rule(r"(?<!\w)#(?=[A-Fa-f]*\d)([\dA-Fa-f]{6})\b(?<!\d{6})", _colour),
    Rule(r"(?<!\w)#(?=\d+\b|\sof\b)", "number "),
    Rule(r"(?<![\w#])#(?=[A-Za-z]{2})", "hashtag "),
)

read_symbols = Rules(
    r"[^\w\s.,'\"!?;:()-]|[π¹²³⁰-⁹]|[A-D]-|\(s\)",
    Rule(f"[{_SUPERSCRIPTS}]+", ""),  # footnote marks
    Rule(r"={4,}|\+{3,}", " "),
    Rule(r"&&", "&"),
    Rule(r"\b([A-Z])([A-Z])&(?=[A-Z]\b)", r"\1-\2 and "),  # AT&T is not "at and T"
    Rule(r"(?<![\w-])([A-D])-(?=[.,;!?)]|\s(?:in|on|for|average)\b|\Z)", r"\1 minus"),
    Rule(r"(?<=\w)(\s)[>›»](?=\s[A-Z])", r",\1"),  # a path through menus
    Rule(_NAMED, _named),
    Rule(r"(?<=\w)/(?=\w)|(?<=\s)/(?=\s)", " "),
    Rule(r"(?<=\w)\(s\)", "s"),
)
