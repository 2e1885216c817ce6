"""The numbers that are left once dates, money and measures are read."""

import re
import unicodedata

from ..slots import Match, Rule, Rules, apart, between, followed, preceded
from .abbreviations import STREET
from .calendar import MONTH
from .measures import COUNTED, PLURAL_NOUN, UNIT
from .money import SIGN
from .numbers import NUMBER, cardinal, digits, fraction, number, ordinal, pair, plural, year

_DENOMINATORS = frozenset([*range(2, 11), 12, 16, 32, 64, 100, 1000])
_IDIOMS = frozenset(["24/7", "24-7", "9/11", "50/50", "50-50", "20/20", "80/20", "60/40"])
_RATING = re.compile(r"(?i)\b(?:rat(?:ed?|ing)|scored?|g[ai]ve|got|solid|step|page)\b\D{0,16}\Z")
_STARS = re.compile(r"\s(?:stars?|points|rating)\b")
_YEAR_CUE = re.compile(
    rf"(?:(?i:\b(?:in|since|until|by|year|circa|AD|the|before|after|between|during))|{MONTH}(?:\s[a-z-]+)?,?)\s\Z"
)
_COUNT_CUE = re.compile(r"(?i)\b(?:plus|minus|times|equals|divided by|total|than|exactly)\s\Z")
_OPERATOR = re.compile(r"\s(?:plus|minus|divided|equals)\b")
_SECONDS = re.compile(r"[0-5]\d(?!\d)")
_PROPER_FRACTION = re.compile(r"(?:1[/⁄][2-8]|[23][/⁄][3-8]|[57][/⁄]8|\d\d?[/⁄](?:16|32))(?!\d)")
_MORE_OF_A_SERIAL = re.compile(rf"\d++-(?!{UNIT}\b)[A-Za-z]{{1,2}}\b")
_ERA = re.compile(r"\s(?:BCE?|AD|CE)\b")
_STREET = re.compile(
    rf"(?:\s(?:[A-Z]\w*\.?|\d+[a-z]{{2}}|[a-z-]+(?:st|nd|rd|th))){{1,3}}\s(?:{STREET})\b"
)
_LABEL = re.compile(
    r"(?i)\b(?:room|flight(?:\s[A-Z]{2}|\snumber)?|suite|apartment|route|highway|error|gate|port"
    r"|Boeing|[RG]TX)\s\Z"
)
_BETWEEN = re.compile(r"\b[Bb]etween\s\Z")


def _vulgar(match: Match) -> str:
    return apart(match, unicodedata.normalize("NFKC", match[0]))


def _range(match: Match) -> str | None:
    low, high = match["low"], match["high"]
    if match[0] + high in _IDIOMS:
        return f"{low} "
    if match["dash"] == "—" and (match["before"] or len(low) != len(high)):
        return None
    mixed = match[0] == f"{low}-" and low.isdigit() and followed(match, _PROPER_FRACTION)  # 1-1/2
    if mixed or followed(match, _MORE_OF_A_SERIAL):
        return None
    if len(low) == 4 and low.isdecimal():
        years = len(high) in (2, 4) and not COUNTED.match(match.string, match.end("high"))
        low = year(int(low)) if years and 1000 < int(low) < 2100 else number(low)
    return low + between(match, "and" if preceded(match, _BETWEEN) else "to")


def _mixed(match: Match) -> str | None:
    numerator, denominator = int(match[3]), int(match[4])
    if numerator >= denominator or denominator not in _DENOMINATORS:
        return None
    part = fraction(numerator, denominator)
    part = re.sub("^one (?=e)", "an ", part) if denominator == 8 else re.sub("^one ", "a ", part)
    return f"{number(match[1])}{match[2].replace('-', ' ')}and {part}"


def _slashed(match: Match) -> str:
    top, slash, bottom = match.group(1, 2, 3)
    if match[0] in _IDIOMS or (len(top) == 4 and top.isdigit() and len(bottom) in (2, 4)):
        return f"{top} {bottom}"
    rated = slash == "/" and (preceded(match, _RATING) or followed(match, _STARS))
    if top.isdigit() and bottom.isdigit() and len(top + bottom) < 8 and not rated:
        proper = int(top) < int(bottom) and int(bottom) in _DENOMINATORS
        if proper or slash == "⁄" or match[4]:
            return fraction(int(top), int(bottom))
    link = "out of" if rated or bottom in ("5", "10", "100") else "over"
    return f"{number(top)} {link} {number(bottom)}"


def _in_pairs(written: str) -> str:
    """221 is "two twenty-one", as houses and rooms are numbered."""
    if written.endswith("000") or (len(written) == 3 and written.endswith("00")):
        return cardinal(int(written))
    tail = "hundred" if written.endswith("00") else pair(written[-2:])
    return f"{cardinal(int(written[:-2]))} {tail}"


def _is_year(match: Match) -> bool:
    value = int(match[0])
    if followed(match, _OPERATOR) or preceded(match, _COUNT_CUE):
        return False
    if preceded(match, _YEAR_CUE) or followed(match, _ERA):
        return value < 2200
    if followed(match, COUNTED):
        return False
    # "1250 soldiers" is a count, but "2023 models" is a year.
    return 1900 < value < 2050 or (1100 <= value < 2100 and not followed(match, PLURAL_NOUN))


def _plain(match: Match) -> str:
    written = match[0]
    said = number(written)
    if written.isdigit() and not written.startswith("0"):
        attached = apart(match, "") != ""
        if len(written) in (3, 4) and (
            attached or followed(match, _STREET) or preceded(match, _LABEL)
        ):
            said = _in_pairs(written)
        elif len(written) == 4 and _is_year(match):
            said = year(int(written))
        elif (len(written) > 6 and not written.endswith("000")) or (attached and len(written) > 4):
            said = digits(written)
    # A hyphen keeps the A of A4 a letter, where a space would make it the article.
    return re.sub("^ | $", "-", apart(match, said))


unpack_fractions = Rule("[¼-¾⅐-⅞]", _vulgar)

# "10 000" and "1.234.567". Spaced groups need a leading zero: "5 100" may be two numbers.
join_thousands = Rule(
    r"(?<![\w.,+-])(?<!\d\s)[1-9]\d{0,2}(?:(?=(?:\s\d{3}){0,3}\s0\d\d\b)(?:\s\d{3}){1,4}(?!\s\d)"
    r"|(?:\.\d{3}){2})(?![\w-]|\.\d)",
    lambda match: re.sub(r"\S", "", match[0]) + re.sub(r"\D", ",", match[0]),
)

read_signs = Rules(
    r"[-−–]",
    Rule(rf"(?<![^\s(=,:;?!/~≈<>\"“])[-−–](?={SIGN}?\.?\d)(?<!\d\s[-–])", "minus "),
)

read_ranges = Rules(
    "[-–—]",
    Rule(
        rf"(?<![\w.,/-])(?P<low>\d[\d.,/⁄]*+(?:{UNIT}|st|nd|rd|th|[kKMBxp])?)"
        r"(?P<before>\s?)(?P<dash>[-–—])(?P<after>\s?)(?=(?P<high>\d++)(?!-\d))",
        _range,
    ),
)

read_quantities = Rules(
    r"\d",
    Rules(
        "[/⁄]",
        Rule(r"(?<![\w.,/])(\d{1,3})([\s-])(\d\d?)[/⁄](\d\d?)(?![\w/])", _mixed),
        Rule(rf"(?<![\w/])({NUMBER})([/⁄])({NUMBER})((?i:th|rd)s?)?(?![\w/])", _slashed),
        Rule(r"(?<=\d)/(?=\w)(?![A-Za-z]{2})|(?<=[A-Za-z])(?<![A-Z]{3})/(?=\d)", " slash "),
    ),
    Rule(r"(?<=\d):(?=\d)", lambda match: " " if followed(match, _SECONDS) else " to "),
    Rule(
        r"(?=\d)(?<![\d.])(?!00)(\d{1,3}(?:,\d{3}){1,3}|\d{1,12})(?:st|nd|rd|th|ST|ND|RD|TH)(s?)\b",
        lambda match: apart(match, ordinal(int(match[1].replace(",", ""))) + match[2]),
    ),
    Rule(r"(?<![\w.,])(\d{1,3})['’]s\b", lambda match: plural(cardinal(int(match[1])))),
    Rule(r"(?<!\w)['’‘](\d\d)\b(?!['’])", lambda match: pair(match[1])),
    Rule(r"(?<![\w.])([1-9]\d?)p\b", r"\1 pence"),
    Rule(r"\b401\s?\(?[kK]\b\)?", "four oh one K"),
    Rule(NUMBER, _plain),
)
