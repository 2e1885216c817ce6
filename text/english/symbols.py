"""Mathematics and other signs."""

import re
import unicodedata

from ..slots import Match, Rule, Rules, any_of, apart, between, followed, preceded, word_before
from .money import CURRENCIES
from .numbers import cardinal, digits

_NAMES = {
    "&": "and",
    "=": "equals",
    "==": "equals",
    "===": "equals",
    "!=": "is not equal to",
    "≠": "is not equal to",
    "<=": "less than or equal to",
    "≤": "less than or equal to",
    ">=": "greater than or equal to",
    "≥": "greater than or equal to",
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
    "↑": "up",
    "↓": "down",
    "@": "at",
    "%": "percent",
    "°": "degrees",
    "°C": "degrees Celsius",
    "°F": "degrees Fahrenheit",
    "§": "section",
    "§§": "sections",
    "¶": "paragraph",
    "№": "number",
    "<": "less than",
    ">": "greater than",
    "~": "tilde",
    "^": "caret",
    "*": "star",
    "★": "stars",
    **{sign: currency.one for sign, currency in CURRENCIES.items() if len(sign) == 1},
    "©": "copyright",
    "♯": "sharp",
    "♭": "flat",
    "⌘": "command",
    "⌥": "option",
    "⇧": "shift",
}
# What each character is called when a word is spelled.
SPELLING = {
    **{sign: name for sign, name in _NAMES.items() if len(sign) == 1},
    **{str(digit): cardinal(digit) for digit in range(10)},
    **{".": "dot", "/": "slash", "-": "dash", "_": "underscore", ":": "colon", "#": "hash"},
    **{"\\": "backslash", "!": "exclamation mark", "?": "question mark", "'": "apostrophe"},
}
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
# An operand is a number, a bracket or a lone letter, as in "x" and "2x".
_LEFT = r"(?:(?<=[\d)%²³])|(?<=[\W\d][A-Za-z])(?<!['’].)|(?<=^[A-Za-z]))"
_RIGHT = r"(?=[$£€(√π-]?\.?\d|\(|[A-Za-z]\b(?!['’]))"
_KEYPAD = re.compile(r"(?i)\b(?:press|dial|hit|tap|enter|key|type|keypad)(?:e?s|ed|ing)?\b[^.]*\Z")
_SERVICE = re.compile(r"\*[\d*#]*\d#?|\d+#")
_KEY = re.compile(r"\s(?:key|button|sign|symbol)\b")
_CLOSING = re.compile(r"[.,;:!?)\"”](?!\w)")
_RESULT = re.compile(
    r"(?:[\d\s.()+*/^×÷-]|\b[a-z]\b|(?<=\d)[a-z]\b){1,32}(?:=|\bequals\b|\bis\s\d)"
)
_QUESTION = re.compile(r"(?:=|\b[Ww]hat(?:\sis|['’]s)|\b[Cc]alculate)[\d\s.()+*/^×÷a-z-]{1,16}\Z")


def _in_equation(match: Match) -> bool:
    return followed(match, _RESULT) or preceded(match, _QUESTION)


def _operator(sign: str, said: str, only_in_equations: bool = False) -> Rules:
    def say(match: Match) -> str | None:
        if only_in_equations and not _in_equation(match):
            return None
        return between(match, said)

    return Rules(sign, Rule(rf"{_LEFT}(?P<before>\s?)(?:{sign})(?P<after>\s?){_RIGHT}", say))


def _power(match: Match) -> str:
    exponent = unicodedata.normalize("NFKC", match[0]).lstrip("^*").replace("−", "-")
    return {"2": " squared", "3": " cubed"}.get(exponent, f" to the power of {exponent}")


def _superscript(written: str) -> str:
    return {"²": "squared", "³": "cubed"}.get(written) or digits(
        unicodedata.normalize("NFKC", written)
    )


def _cross(match: Match) -> str:
    return between(match, "times" if _in_equation(match) else "by")


def _multiple(match: Match) -> str | None:
    return None if preceded(match, _QUESTION) else " times"


def _colour(match: Match) -> str:
    return "hash " + " ".join(match[1].upper())


def _named(match: Match) -> str:
    if match[0] in ("->", "=>", "→") and not word_before(match):
        return ""  # a bullet
    closed = followed(match, _CLOSING)
    return f" {_NAMES[match[0]]}{'' if closed else ' '}"


def keypad_rules(hash_name: str) -> Rules:
    """The keys of a telephone, as in *67, 1234# and "press #", then all else that # may mean."""

    def keys(match: Match) -> str | None:
        product = match[0][0].isdigit() and match[0][-1].isdigit()
        pressed = preceded(match, _KEYPAD) or followed(match, _KEY)
        if product or not (pressed or _SERVICE.fullmatch(match[0])):
            return None
        names = {"*": "star", "#": hash_name}
        return " ".join(names.get(key) or digits(key) for key in match[0])

    return Rules(
        "[*#]",
        Rule(r"(?<=\b[A-G])#(?!\w)", " sharp"),
        Rule(r"(?<!\w)#(?=[A-Fa-f]*\d)([\dA-Fa-f]{6})\b(?<!\d{6})", _colour),
        Rule(r"(?<![\w#*])#(?=\d++(?![#*])|[A-Z]+-?\d)", "number "),
        Rule(r"(?<![\w*#.,$])(?=\d*+[*#])[\d*#]++(?!\w|[.,]\d|\sof\b)", keys),
        Rule(
            r"(?<=\w\s)#(?=\s\d|:|\sis\b)|#(?=\sof\b)|(?<=\w)#(?=\d)", lambda m: apart(m, "number")
        ),
        Rule(r"(?<![\w#])#(?=[A-Za-z]{2})", "hashtag "),
        Rule(r"#+", lambda match: apart(match, "hash")),
    )


# These need the digits on either side, so they come before numbers are spelled out.
read_operators = Rules(
    r"[*^<>≤≥/#~·×⁰-₉¹²³]|\d\s?[xe]|\s-\s|-\s?\d+\s?[=?]",
    Rule(r"(?<=\d)x(?=\s(?:[a-z]{2}|a\b)|[.,!]|\Z)", _multiple),
    Rule(r"(?<![\w.])(\d+(?:\.\d+)?)e\+?(-?\d{1,3})\b", r"\1 times 10^\2"),
    Rule(
        rf"(?=[*^⁻{_SUPERSCRIPTS}])"
        rf"(?:(?<=[\d)])|(?<=\b[A-Za-z])(?<!\d\sm)(?<!/[ms])|(?<=\d[a-z])(?<!m)|(?<=\bmc)|(?<=πr))"
        rf"(?:(?:\^|\*\*)-?\d+(?:\.\d+)?|⁻?[{_SUPERSCRIPTS}]+)",
        _power,
    ),
    Rule("[₀-₉]+", lambda match: unicodedata.normalize("NFKC", match[0])),
    _operator(r"\^", "to the power of"),
    _operator(r"[*·]", "times"),
    _operator("<=|≤", "is less than or equal to"),
    _operator(">=|≥", "is greater than or equal to"),
    _operator("<", "is less than"),
    _operator(">", "is greater than"),
    _operator(r"(?<=\s)-(?=\s)|(?<=\d)-(?=\s?\d+\s?[=?])", "minus", only_in_equations=True),
    _operator(r"(?<=\d\s)/|(?<=\d)/(?=\d+\s?=)", "divided by"),
    Rule(r"(?<=\d)(?<!\b0)(?P<before>\s?)(?:x|×(?=\d))(?P<after>\s?)(?=\d)", _cross),
    Rule(r"(\d\s?(?:[cm]?m|in|ft)\s)[x×](?=\s\d)", r"\1by"),
    Rule(r"(?<=\w\s)\*(?=\s\w)", "times"),
    Rule(r"(?:(?<=\bI\s)|(?<=\b[Ww]e\s))<3\b", "love"),
    Rule(r"(?<![-=<>])>(?=\s?[$£€]?\d)", " more than "),
    Rule(r"(?<=\d)(?P<before>\s?)~(?P<after>(?P=before))(?=\d)", lambda m: between(m, "to")),
    Rule(r"\b([Aa]bout|[Aa]round|[Rr]oughly|[Aa]pproximately)(\s)~(?=\s?[$£€]?\d)", r"\1\2"),
    Rule(r"~(?=\s?[-$£€]?\.?\d)|(?<!\S)~(?=[a-z])", lambda match: apart(match, "about") + " "),
    Rule(r"(?<=[a-z!])~+(?![\w/])", ""),  # a flourish
)

read_symbols = Rules(
    r"[^\w\s.,'\"!?;:()-]|[π¹²³⁰-⁹]|[A-D]-|\(s\)",
    Rule(rf"(?<=[^\W\d]{{4}})[{_SUPERSCRIPTS}]+|(?<=[.,;:])[{_SUPERSCRIPTS}]+", ""),  # footnotes
    Rule(f"[{_SUPERSCRIPTS}]+", lambda match: apart(match, _superscript(match[0]))),
    Rule(r"={4,}|[+<>~^]{3,}", " "),  # a rule across the page
    Rule(r"([^\w\s.,!?-]|π)\1{3,}|(&)&", r"\1\2"),
    Rule(r"(?<!-)-{2,}>", "->"),
    Rule(r"(?<=\S)(\s?)\|(?!\|)", r",\1 "),
    Rule(r"\|\|", " or "),
    Rule(r"\b([A-Z])([A-Z])&(?=[A-Z]\b)", r"\1-\2 and "),  # AT&T is not "at and T"
    Rule(r"(?<![\w-])([A-D])-(?=[.,;!?)]|\s(?:in|on|for|average)\b|\Z)", r"\1 minus"),
    Rule(r"(?<=\w)(\s)[>›»](?=\s[A-Z])", r",\1"),  # a path through menus
    Rule(any_of(_NAMES), _named),
    Rule(r"(?<=\w)/(?=\w)", " "),
    Rule(r"(?<!\S)/(?!\S)", "slash"),
    Rule(r"(?<=\w)\(s\)", "s"),
)
