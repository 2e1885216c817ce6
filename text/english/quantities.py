"""Numbers that are no date, time, code or money: counts, years, ordinals, fractions and ranges."""

import re

from ..lexicon import table, words
from ..numerals import fraction_at
from ..speller import begins
from ..tokens import DASHES, EDGE, Role, Token, any_of, lead
from .abbreviations import street_follows
from .context import DIMENSIONS, counts, in_equation, is_noun, is_number, is_plural, range_end
from .money import currency_at
from .numbers import cardinal, digits, fraction, in_pairs, number, ordinal, pair, plural, year
from .units import unit_at

# Spaced groups need a leading zero, since "5 100" may be two numbers.
_THOUSANDS = re.compile(
    r"(?<!\d )[1-9]\d{0,2}(?:(?=(?: \d{3}){0,3} 0\d\d\b)(?: \d{3}){1,4}(?! \d)|(?:\.\d{3}){2})(?!-)"
)
_SCALES = table("k=thousand, K=thousand, M=million, B=billion, mn=million, mil=million, bn=billion")
# Written out, a unit needs reading only after a fraction: "1/2 cup" is half a cup.
_PORTIONS = words("cup teaspoon tablespoon pound ounce inch mile hour gallon acre pint")
_RATING = words("rate rated rating score scored give gave got solid step page")
_YEAR_LEADS = words("in since until by year circa ad the before after between during")
_ERAS = words("BC BCE AD CE")
_OPERATORS = words("plus minus times equals divided + − × ÷ =")
_SUMMING = _OPERATORS | words("total than exactly") | {"divided by"}
_LABEL = lead(
    r"room|rm\.?|flight(?: [A-Z]{2}| number)?|suite|ste\.?|apartment|apt\.?|route|highway|hwy\.?"
    r"|error|gate|port|form|Boeing|[RG]TX|HTTP|status|I-|US-"
)
_NO_AIRLINE = words("AD BC FY US UK EU AM PM")
_EXPONENT = re.compile(r"(\d+(?:\.\d+)?)e\+?(-?)(\d{1,3})\b")
_SCALE = re.compile(r"(?:[kKMB]| ?(?:bn|mn|mil))(?![\w'’])")
_SUFFIXED = re.compile(
    r"(?<!\w)(?!00)(?P<value>\d{1,3}(?:,\d{3}){1,3}|\d{1,12})"
    r"(?:(?P<nth>(?i:st|nd|rd|th))(?P<plural>['’]?s|)|['’]s|p|(?:(?<=under-..)|(?<=over-..))s)\b"
)
_SHORT_YEAR = re.compile(r"(?<!\w).\d\d\b(?!['’])")
_STARS = words("star stars points rating")
_RANGED = (Role.NUMBER, Role.MEASURE, Role.TIME, Role.DATE)


@begins(r"0{1,3}(?:\| 000$|\.000\.000\|)")
def thousands(figure: Token) -> bool:
    """10 000 and 1.000.000."""
    if not (figure.stands_apart and (shape := figure.match(_THOUSANDS))):
        return False
    return figure.say(number(re.sub(r"\D", "", shape.groups[0])), Role.NUMBER, shape.last)


@begins(r".*\|e$")
def scientific(figure: Token) -> bool:
    if not (figure.stands_apart and (shape := figure.match(_EXPONENT))):
        return False
    amount, minus, power = shape.groups.groups()
    said = f"{number(amount)} times ten to the power of {'minus ' * bool(minus)}{number(power)}"
    return figure.say(said, Role.NUMBER, shape.last)


@begins(r"(?i).*\|(?:st|nd|rd|th|['’ps])")
def suffixed(figure: Token) -> bool:
    """3rd, 10's and 20p."""
    if not (shape := figure.match(_SUFFIXED)):
        return False
    groups, last = shape
    value = int(groups["value"].replace(",", ""))
    if groups["nth"]:
        role = Role.OTHER if range_end(last) is last else Role.NUMBER
        return figure.say(ordinal(value) + groups["plural"], role, last)
    if last.text == "p":
        pence = value < 100 and not in_equation(last)
        return pence and figure.say(f"{cardinal(value)} pence", Role.MEASURE, last)
    return value < 1000 and figure.say(plural(cardinal(value)), last=last)


def short_year(apostrophe: Token) -> bool:
    """The class of '99."""
    shape = apostrophe.match(_SHORT_YEAR)
    return shape is not None and apostrophe.say(pair(shape.last.text), last=shape.last)


@begins(rf".*\| ?{any_of(_SCALES)}$")
def scaled(figure: Token) -> bool:
    """50k and 3.5M are counts, but a 4K screen, 14K gold and seat 7B are not."""
    letter = figure.next
    if not (is_number(figure) and figure.stands_apart and figure.precedes(_SCALE)):
        return False
    after = letter.next.next if letter.right.text == "+" else letter.next
    sure = letter.text.islower() or "." in figure.text or is_plural(after) or counts(letter)
    sure = sure or (letter.text == "M" and not is_noun(after))
    named = figure.text + letter.text in ("4K", "8K", "4k") or after.text == "gold"
    if named or not sure or in_equation(letter) or (letter.text == "mil" and not counts(letter)):
        return False
    figure.say(number(figure.text), Role.NUMBER)
    return letter.say(_SCALES[letter.text], Role.NUMBER)


@begins(r"[^0.]|0+\|(?:[-/⁄]| 0| ?[^\x00-\x7f])")
def part(figure: Token) -> bool:
    """3/4, 1 1/2 and ½ cup, but not "rated 4/5"."""
    if (figure.left.text == "/" and figure.is_whole) or not (found := fraction_at(figure)):
        return False
    last = found.last
    rated = not found.whole and _is_rating(figure, last)
    if last.right.lower.removesuffix("s") in ("th", "rd"):
        last = last.right
    elif last.left.text == "/" and (rated or not found.is_common):
        return False
    said = fraction(found.top, found.bottom)
    if found.whole:
        said = re.sub("^one ", "an " if found.bottom == 8 else "a ", said)
        figure.say(number(found.whole), Role.NUMBER, found.first.prev)
        return found.first.say(f"and {said}", Role.NUMBER, last)
    if said == "one half" and last.next.lower in ("price", "off", "way", "time"):
        return figure.say("half", last=last)
    if figure.prev.lower == "a" or not (name := _portion(last.next)):
        return figure.say(said, Role.NUMBER, last)
    said = "half" if said == "one half" else f"{said} of"
    return figure.say(f"{said} {'an' if re.match('[aeio]|hour', name) else 'a'}", Role.PART, last)


def _portion(token: Token) -> str:
    """The unit that a fraction is of, if one follows."""
    unit = unit_at(token)
    if unit and unit.measures != "share" and (token.text != "in" or token.next.text in DIMENSIONS):
        return unit.one
    return token.text if token.text in _PORTIONS else ""


def _is_rating(top: Token, bottom: Token) -> bool:
    return bool(top.earlier(4) & _RATING) or bottom.next.text in _STARS


def over(slash: Token) -> bool:
    """Between numbers that are no common fraction: 120/80, 4.5/5, 2023/24, 31/31/100."""
    top, bottom = slash.left, slash.right
    if top.role is not Role.NUMBER or not bottom.is_figure:
        return False
    if top.left.text == "/" or bottom.right.text == "/":
        return slash.say("slash")
    years = len(top.text) == 4 and top.is_whole and len(bottom.text) in (2, 4)
    if years or bottom.next.text == "ARM":
        return slash.say("", Role.DATE)
    if in_equation(slash):
        return slash.say("divided by")
    if (unit := unit_at(bottom.next)) and unit.measures in ("frequency", "electricity"):
        return slash.say("or")  # 2.4/5 GHz
    rated = _is_rating(top, bottom) or bottom.text in ("5", "10", "100", "4.0", "5.0")
    return slash.say("out of" if rated else "over")


def span(dash: Token) -> bool:
    """A dash or a tilde between two amounts, times or dates."""
    low, high = dash.prev, dash.next
    sign = currency_at(high)
    if low.role not in _RANGED or bool(dash.gap) != bool(high.gap):
        return False
    if not (sign[1].right if sign else high).is_figure:
        return False
    aside = dash.text == "—" and (dash.gap or len(low.text) != len(high.text))
    if low.role is Role.NUMBER and (aside or _is_chain(low, high)):
        return False
    while low.prev.role in _RANGED:
        low = low.prev
    return dash.say("and" if low.prev.lower == "between" else "to")


def _is_chain(low: Token, high: Token) -> bool:
    """2-3-1 and 1-413-te are no ranges, but 5-10-year and 2-3-km are."""
    more = high.right.right if high.right.text == "-" else EDGE
    if more.is_figure or (more.is_word and len(more.text) < 3 and not unit_at(more)):
        return True
    return low.left.text == "-" and low.left.said is None and low.left.left.is_figure


def plain(figure: Token) -> bool:
    """Any figure that no other class took."""
    written, left, right = figure.text, figure.left, figure.right
    if not is_number(figure):
        return figure.say(_ratio(written), Role.NUMBER)
    prefixed = left.is_word and left.said is None
    measured = not prefixed and right is not EDGE and bool(unit_at(right) or currency_at(right))
    suffixed = right.is_word and not measured and right.lower != "x"
    length, lettered = len(written) * (figure.is_whole and written[0] != "0"), prefixed or suffixed
    if length in (3, 4) and (lettered or _is_label(figure)):
        said = in_pairs(written)
    elif length == 4 and _is_year(figure):
        said = year(written)
    elif (length > 6 and not written.endswith("000")) or (length > 4 and lettered):
        said = digits(written)
    else:
        said = number(written)
    named = prefixed or (left.text == "-" and left.said is None and left.left.is_word)  # COVID-19
    # A hyphen keeps the A of A4 a letter, where a space would make it the article.
    said = "-" * prefixed + said + "-" * suffixed
    return figure.say(said, Role.OTHER if named and not measured else Role.NUMBER)


def _is_label(figure: Token) -> bool:
    """Whether it is the number of such as a house, a room, a road or a flight."""
    before = figure.prev
    airline = len(before.text) == 2 and before.text.isupper() and before.text not in _NO_AIRLINE
    if airline and not (counts(figure) or is_plural(figure.next)):
        return True
    return figure.next.text == "plan" or street_follows(figure) or figure.follows(_LABEL)


def _ratio(written: str) -> str:
    """16:9 and 1:2:4, or a verse such as 119:45."""
    first, *others = written.split(":")
    said = number(first) if first.count(".") < 2 else " point ".join(map(digits, first.split(".")))
    for other in others:
        said += " " if re.fullmatch(r"[0-5]\d(?:\..*)?", other) else " to "
        said += _ratio(other)
    return said


def _is_year(figure: Token) -> bool:
    value, before, after = int(figure.text), figure.prev, range_end(figure).next
    summed = after.lower in _OPERATORS or (before.said or before.lower) in _SUMMING
    if summed or (after.text == "/" and after.gap):
        return False
    dated = before.role is Role.DATE or (before.text == "," and before.prev.role is Role.DATE)
    if dated or before.lower in _YEAR_LEADS or after.text in _ERAS:
        return value < 2200 and not (unit_at(after) and counts(figure))
    if counts(figure):
        return False
    # "1250 soldiers" is a count, but "2023 models" is a year.
    ranged = figure.next.text in DASHES and 1000 < value < 2100
    return 1900 < value < 2050 or ((ranged or 1100 <= value < 2100) and not is_plural(after))
