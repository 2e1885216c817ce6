"""Numbers that are no date, time, code or money: counts, years, ordinals, fractions and ranges."""

import re

from ..lexicon import table, words
from ..numerals import fraction_at
from ..tokens import DASHES, EDGE, Role, Token, lead
from .abbreviations import street_follows
from .context import ORDINAL_ENDINGS, counts, in_equation, is_noun, is_number, is_plural, range_end
from .money import currency_at
from .numbers import cardinal, digits, fraction, in_pairs, number, ordinal, pair, plural, year
from .units import unit_at

_IDIOMS = table(
    "24/7=twenty-four seven, 24-7=twenty-four seven, 9/11=nine eleven, 50/50=fifty fifty, "
    "50-50=fifty fifty, 20/20=twenty twenty, 80/20=eighty twenty, 60/40=sixty forty, "
    "401k=four oh one K, 401(k)=four oh one K, 403(b)=four oh three B, 457(b)=four fifty-seven B, "
    "802.11=eight oh two dot eleven"
)
_IDIOM = re.compile(r"\d\d?[-/]\d\d?(?![-/]\d)|4\d\d ?(?:\([a-zK]\)|[kK])|802\.11")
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
_SUMMING = _OPERATORS | words("total than exactly")
_LABEL = lead(
    r"room|rm\.?|flight(?: [A-Z]{2}| number)?|suite|ste\.?|apartment|apt\.?|route|highway|hwy\.?"
    r"|error|gate|port|form|Boeing|[RG]TX|HTTP|status|I-|US-"
)
_NO_AIRLINE = words("AD BC FY US UK EU AM PM")
_EXPONENT = re.compile(r"[\d.]+e\+?(-?)(\d{1,3})")
_RANGED = (Role.NUMBER, Role.MEASURE, Role.TIME, Role.DATE)


def idiom(figure: Token) -> bool:
    if not (figure.stands_apart and (shape := figure.match(_IDIOM))):
        return False
    said = _IDIOMS.get(shape.groups[0].lower().replace(" ", ""))
    return said is not None and figure.say(said, last=shape.last)


def thousands(figure: Token) -> bool:
    """10 000 and 1.000.000."""
    if not (figure.stands_apart and (shape := figure.match(_THOUSANDS))):
        return False
    return figure.say(number(re.sub(r"\D", "", shape.groups[0])), Role.NUMBER, shape.last)


def scientific(figure: Token) -> bool:
    if not (is_number(figure) and figure.stands_apart and (shape := figure.match(_EXPONENT))):
        return False
    minus, power = shape.groups.groups()
    said = (
        f"{number(figure.text)} times ten to the power of {'minus ' * bool(minus)}{number(power)}"
    )
    return not shape.last.right.is_word and figure.say(said, Role.NUMBER, shape.last)


def suffixed(figure: Token) -> bool:
    """3rd, 10's, '99, 20p, 50k and 3x."""
    ending, amount = figure.next, figure.text.replace(",", "")
    if not is_number(figure) or figure.left.is_word:
        return False
    if (
        figure.left.text in ("'", "’", "‘")
        and len(amount) == 2
        and figure.is_whole
        and not figure.left.left.is_alnum
    ):
        return figure.right.text not in ("'", "’") and figure.left.say(pair(amount), last=figure)
    if ending.text in _SCALES:
        return (
            _is_scaled(figure)
            and figure.say(number(amount), Role.NUMBER)
            and (ending.say(_SCALES[ending.text], Role.NUMBER))
        )
    if ending.gap or ending.right.is_figure or not amount.isdecimal() or len(amount) > 12:
        return False
    if (
        ending.lower[:2] in ORDINAL_ENDINGS
        and ending.text[2:] in ("", "s", "'s", "’s")
        and amount[:2] != "00"
    ):
        said = ordinal(int(amount)) + ending.text[2:]
        return figure.say(
            said, Role.NUMBER if range_end(ending) is not ending else Role.OTHER, ending
        )
    if ending.text in ("'", "’") and ending.right.text == "s" and len(amount) < 4:
        return figure.say(plural(cardinal(int(amount))), last=ending.right)
    if ending.text == "p" and len(amount) < 3 and not in_equation(ending):
        return figure.say(f"{number(amount)} pence", Role.MEASURE, ending)
    return False


def _is_scaled(figure: Token) -> bool:
    """50k and 3.5M are counts, but a 4K screen, 14K gold and seat 7B are not."""
    letter = figure.next
    after = letter.next.next if letter.right.text == "+" else letter.next
    if (
        letter.right.is_figure
        or figure.text + letter.text in ("4K", "8K", "4k")
        or after.text == "gold"
    ):
        return False
    if letter.gap or letter.text == "mil":
        return letter.text in ("bn", "mn") or (letter.text == "mil" and counts(letter))
    sure = letter.text.islower() or "." in figure.text or is_plural(after) or counts(letter)
    return (sure or (letter.text == "M" and not is_noun(after))) and not in_equation(letter)


def part(figure: Token) -> bool:
    """3/4, 1 1/2 and ½ cup, but not "rated 4/5"."""
    if (figure.left.text == "/" and figure.is_whole) or not (found := fraction_at(figure)):
        return False
    last = found.last
    if last.right.lower.removesuffix("s") in ("th", "rd"):
        last = last.right
    elif last.left.text == "/" and (
        not found.is_common or (not found.whole and _is_rating(figure, last))
    ):
        return False
    said = fraction(found.top, found.bottom)
    if found.whole:
        said = re.sub("^one ", "an " if found.bottom == 8 else "a ", said)
        figure.say(number(found.whole), Role.NUMBER, found.first.prev)
        return found.first.say(f"and {said}", Role.NUMBER, last)
    after = last.next
    unit = (
        unit_at(after)
        if after.text != "in" or after.next.text in ("wide", "long", "thick")
        else None
    )
    name = unit.one if unit and unit.measures != "share" else after.text * (after.text in _PORTIONS)
    if not name or figure.prev.lower == "a":
        return figure.say(said, Role.NUMBER, last)
    article = "an" if re.match("[aeio]|hour", name) else "a"
    return figure.say(
        f"half {article}" if said == "one half" else f"{said} of {article}", Role.PART, last
    )


def _is_rating(top: Token, bottom: Token) -> bool:
    return bool(top.earlier(4) & _RATING) or bottom.next.text in (
        "star",
        "stars",
        "points",
        "rating",
    )


def over(slash: Token) -> bool:
    """Between numbers that are no common fraction: 120/80, 4.5/5, 2023/24, 31/31/100."""
    top, bottom = slash.left, slash.right
    if top.role is not Role.NUMBER or not bottom.is_figure:
        return False
    if top.left.text == "/" or bottom.right.text == "/":
        return slash.say("slash")
    if bottom.next.text == "ARM" or (
        len(top.text) == 4 and top.is_whole and len(bottom.text) in (2, 4)
    ):
        return slash.say("", Role.DATE)
    if in_equation(slash):
        return slash.say("divided by")
    rated = _is_rating(top, bottom) or bottom.text in ("5", "10", "100")
    return slash.say("out of" if rated else "over")


def span(dash: Token) -> bool:
    """A dash or a tilde between two amounts, times or dates."""
    low, high = dash.prev, dash.next
    if low.is_figure and high.is_word and high.text == low.left.text and high.right.is_figure:
        return dash.say("to")  # Q1-Q4
    if low.role not in _RANGED or bool(dash.gap) != bool(high.gap):
        return False
    if not (high.is_figure or ((sign := currency_at(high)) and sign[1].right.is_figure)):
        return False
    if (
        dash.text == "—"
        and low.role is Role.NUMBER
        and (dash.gap or len(low.text) != len(high.text))
    ):
        return False
    if low.role is Role.NUMBER and _is_chain(low, high):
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
    written = figure.text
    if not is_number(figure):
        return figure.say(_ratio(written), Role.NUMBER)
    after = figure.right
    lettered = figure.left.is_word and figure.left.said is None
    measured = not lettered and bool(unit_at(after) or currency_at(after))
    suffix = after.is_word and not measured and after.lower != "x"
    said = number(written)
    if figure.is_whole and written[0] != "0":
        labelled = lettered or suffix or _is_label(figure)
        if len(written) in (3, 4) and labelled:
            said = in_pairs(written)
        elif len(written) == 4 and _is_year(figure):
            said = year(written)
        elif (len(written) > 6 and written[-3:] != "000") or (
            (lettered or suffix) and len(written) > 4
        ):
            said = digits(written)
    # A hyphen keeps the A of A4 a letter, where a space would make it the article.
    named = lettered or (
        figure.left.text == "-" and figure.left.said is None and figure.left.left.is_word
    )
    role = Role.OTHER if named and not measured else Role.NUMBER
    return figure.say("-" * lettered + said + "-" * suffix, role)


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
    divided = before.said == "divided by" or (after.text == "/" and after.gap)
    if (
        divided
        or after.lower in _OPERATORS
        or before.lower in _SUMMING
        or before.said in _OPERATORS
    ):
        return False
    dated = before.role is Role.DATE or (before.text == "," and before.prev.role is Role.DATE)
    if dated or before.lower in _YEAR_LEADS or after.text in _ERAS:
        return value < 2200 and not (unit_at(after) and counts(figure))
    if counts(figure):
        return False
    # "1250 soldiers" is a count, but "2023 models" is a year.
    ranged = figure.next.text in DASHES and 1000 < value < 2100
    return 1900 < value < 2050 or ((ranged or 1100 <= value < 2100) and not is_plural(after))
