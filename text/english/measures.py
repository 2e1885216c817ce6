"""Units after a number, and rates: 60 km/h, -5°C, 5'11", 10 mg/5 mL."""

import re

import regex

from ..lexicon import table, words
from ..speller import begins
from ..tokens import Role, Token
from .abbreviations import street_follows
from .context import DIMENSIONS, SCALES, counts, describes, is_noun, is_plural
from .numbers import number
from .units import SYMBOL, Unit, unit_at

_COUNTING = SCALES | words("hundred dozen")
_PER = table("d=day, ea=item, pp=person") | {
    word: word
    for word in words(
        "second minute hour day night week month quarter year person user seat unit share gallon "
        "mile item dose serving adult child guest room bag line pack piece pound liter session "
        "visit tablet capsule spray puff drop patch vial bottle box can slice ticket trip way head "
        "page word token request call message device transaction order"
    )
}
_TIMING = words(
    "wait waited waiting take takes took last lasts lasted rest hold eta delay delayed timeout "
    "sleep bake cook boil simmer expires retry ready every duration layover time back "
    "cool chill soak steep microwave roast marinate meeting call appointment cooldown"
)
_TIMED = words(
    "ago late early later earlier before after until remaining left break call meeting delay wait "
    "layover nap timer timeout session walk drive ride"
)
_MOVING = words("walk run swim turn drive go continue stand stop climb dive keep step move")
_PLACED = DIMENSIONS | words(
    "away ahead from above below behind apart down up north south east west"
)
_JEWELS = words("gold diamond diamonds ring stone gem")
_DATA = words("baud modem serial speed bandwidth link connection port")
_HEAT = words(
    "temperature temperatures heat heated cool cooled cools boils melts freezes gas absolute "
    "celsius lamp bulb bulbs warm daylight"
)
_MONEY = words("salary earn earns earned pay pays paid cost costs budget worth raised")
_CURRENT = words("v volt volts current draws")
_FUSED = words("fuse breaker charger circuit adapter socket")
_DOSED = words("insulin inject heparin dose")
_LASTING = _TIMING | words("for in within after valid")
_PERIODS = table("d=day, w=week, y=year")
_MORE_TIME = re.compile(r" ago\b| ?\d\d?(?:h|hr|min|s)\b")
_OPEN_QUOTE = regex.compile(r'(?r)(?<!\w)"\w[^"]*')
_HEIGHT = re.compile(r"""(\d)['′’] ?(\d\d?(?:\.\d)?)(?:["″”]|''|\b(?!\.\d))""")
_ARC = re.compile(r"""(\d\d?)['′](?: ?(\d\d?(?:\.\d+)?)["″])?""")


@begins(rf"(?:{SYMBOL}|[dwyAKU])\|")
def unit(token: Token) -> bool:
    """The number before it has been read already."""
    if not (found := unit_at(token) or _doubtful(token)):
        return False
    hyphenated = token.left.text == "-" and token.left.said is None
    amount = token.left.left if hyphenated else token.prev
    if amount.role not in (Role.NUMBER, Role.PART):
        return _bare_unit(token, found)
    if not _is_unit_here(token, found):
        return False
    if found.one == "meter" and not token.gap and is_plural(token.next):
        return token.say("million", Role.NUMBER)
    amount.said = amount.said and amount.said.removesuffix("-")  # it was taken for a name, as 7B is
    one, many = _other_meaning(token, found) or found[:2]
    singular = hyphenated or amount.role is Role.PART or amount.said == "one"
    say = token.expand if found.last.text.islower() else token.say
    return say(one if singular or describes(token, found.last) else many, Role.MEASURE, found.last)


def _other_meaning(token: Token, found: Unit) -> tuple[str, str] | None:
    if found.one == "meter" and _is_minutes(token):
        return "minute", "minutes"
    if found.one == "carat" and token.prev.is_whole and not token.near(_JEWELS):
        return "count", "count"
    if found.one == "basis point" and token.near(_DATA):
        return "bit per second", "bits per second"
    return None


def _is_unit_here(token: Token, found: Unit) -> bool:
    """Some symbols are also words, or points of the compass."""
    after = found.last.next
    if token.text == "in" and token.gap:
        return after.lower in DIMENSIONS or (after.text == "." and after.next.text.islower())
    if token.text in ("W", "L") and not token.gap and "x" in (after.text, token.prev.prev.text):
        return False  # the waist and length of "32W x 34L"
    if token.text == "W" and token.prev.prev.lower == "size":
        return False
    if token.is_letter and not token.gap and _is_term(token):
        return False
    if token.text in ("N", "J") and not (token.gap and not after.text.istitle()):
        return False
    return not (token.text in ("W", "N") and street_follows(token))


def _is_term(letter: Token) -> bool:
    """Whether it is a variable, as in "3m + 2g = 12" and "2s = 4"."""
    after = letter.next
    if after.text == "=":
        return after.next.is_figure and not counts(after.next)
    added = after.text in ("+", "−") or letter.prev.prev.text in ("+", "−")
    return added and letter.text.islower() and "=" in letter.earlier(8) | letter.later(8)


def _bare_unit(token: Token, found: Unit) -> bool:
    """One with no figure, as in "per kg", "a million km" and "in mg/dL"."""
    before = token.prev.lower
    if token.text == "in" or not token.is_word or (token.is_letter and token.text.isupper()):
        return False
    rate = found.last.right.text == "/" and unit_at(found.last.right.right) and not token.is_letter
    powered = found.last.text in ("²", "³") and (not token.is_letter or token.left.text == "/")
    if found.last.right.text != "-" and (before in _COUNTING or before == "per" or rate or powered):
        name = found.one if before in ("per", "a", "each") else found.many
        return token.say(name, Role.MEASURE, found.last)
    return False


def _doubtful(token: Token) -> Unit | None:
    """Letters that are units only in such as "2d 4h", "for 7d", "273 K", "5V/2A" and "7 U/L"."""
    letter, amount, after = token.text, token.prev, token.next
    if not amount.is_figure or (token.right.is_alnum and letter != "d"):
        return None
    if name := _PERIODS.get(letter):
        lasts = amount.prev.lower in _LASTING and not (token.gap or is_noun(after))
        timed = token.precedes(_MORE_TIME) or (lasts and amount.text + letter not in ("2d", "3d"))
        return Unit(name, f"{name}s", "time", token) if timed else None
    if letter == "K" and not (is_plural(after) or token.near(_MONEY, 4) or street_follows(amount)):
        long, heated = len(amount.text) > 2, token.near(_HEAT)
        hot = (long or heated) if token.gap else (long and heated)
        return Unit("kelvin", "kelvin", "degrees", token) if hot else None
    if letter == "A" and (token.near(_CURRENT, 4) or after.lower in _FUSED):
        return Unit("amp", "amps", "electricity", token)
    dosed = letter == "U" and (token.right.text == "/" or token.near(_DOSED, 4))
    return Unit("unit", "units", "amount", token) if dosed else None


def _is_minutes(token: Token) -> bool:
    """Whether an "m" is minutes and not meters."""
    amount, after = token.prev, token.next
    if amount.prev.text in ("h", "hr", "hrs") or token.precedes(_MORE_TIME):
        return True
    if (
        (amount.is_whole and int(amount.text[:4]) > 99 and amount.text not in ("120", "180"))
        or (describes(token, token) and after.lower not in _TIMED | _TIMING)
        or after.lower in _PLACED
        or token.earlier(6) & _MOVING
    ):
        return False
    due = amount.prev.lower in ("in", "for", "it", "me") and not token.later(3) & _MOVING
    due = due and after.text != "of"
    return due or after.lower in _TIMED or bool(token.earlier(6) & _TIMING)


def each(word: Token) -> bool:
    """After a price: $35 ea and £89pp."""
    said = {"ea": "each", "pp": "per person", "pcm": "per month"}[word.text]
    return word.prev.role is Role.MEASURE and word.expand(said)


def rate(slash: Token) -> bool:
    """A slash before a unit or a period is "per"."""
    before, after = slash.prev, slash.next
    measured = before.role is Role.MEASURE
    if after.is_figure and (measured or (before.is_word and before.prev.role is Role.NUMBER)):
        return _ratio(slash)
    if not (measured or before.role is Role.NUMBER or (before.is_word and len(before.text) > 2)):
        return False
    found = unit_at(after)
    name, last = (found.one, found.last) if found else (_PER.get(after.lower, ""), after)
    # A path or a choice that merely holds such a word is left alone.
    if not name or not (measured or (slash.right is after and last.right.text not in ("/", "-"))):
        return False
    counted = before.text.endswith("s") or before.prev.role is Role.NUMBER
    if before.role is Role.OTHER and not (found or counted):
        return False  # "day/night"
    return slash.say("per") and (after.expand if found else after.say)(name, Role.MEASURE, last)


def _ratio(slash: Token) -> bool:
    """10 mg/5 mL is a strength, but 23 kg/50 lb is one weight given twice."""
    before, after = slash.prev, slash.next.next
    first = unit_at(before.prev if before.prev.text == "°" else before)
    second = unit_at(after) or _doubtful(after)
    if first and second and first.measures == second.measures and second.one != "amp":
        return slash.say("slash" if first.one == second.one else "or")
    if second and second.measures in ("frequency", "power", "electricity", "degrees", "data"):
        return first is not None and slash.say(",")  # 100 V/50 Hz
    scaled = not after.gap and after.text in ("k", "K", "M")  # $3/1M tokens
    return bool(second or scaled or after.lower.removesuffix("s") in _PER) and slash.say("per")


@begins(r"00?\|['′’]")
def feet_and_inches(figure: Token) -> bool:
    """5'11", and the minutes and seconds of 40°26'46"."""
    if figure.prev.text == "°" and (arc := figure.match(_ARC)):
        minutes, seconds = arc.groups.groups()
        said = f"{number(minutes)} minutes" + (f" {number(seconds)} seconds" if seconds else "")
        return figure.say(said, Role.MEASURE, arc.last)
    if not (height := figure.match(_HEIGHT)):
        return False
    feet, inches = height.groups.groups()
    said = f"{number(feet)} {'foot' if feet == '1' else 'feet'} {number(inches)}"
    return figure.say(f"{said} {'inch' if inches == '1' else 'inches'}", Role.MEASURE, height.last)


def inches(mark: Token) -> bool:
    """A quotation mark after a number, for inches or feet, unless it may close a quotation."""
    amount, after = mark.left, mark.next
    if amount.role is not Role.NUMBER or mark.follows(_OPEN_QUOTE):
        return False
    sized = (
        after.lower in DIMENSIONS or after.text in tuple("WHDL") or amount.prev.lower in ("x", "×")
    )
    fraction = amount.left.text in ("/", "⁄") and after.text.islower()
    described = amount.prev.lower in ("a", "an", "the", "another")
    if mark.text in "'′":
        return sized and mark.say("foot" if amount.said == "one" else "feet", Role.MEASURE)
    if mark.text == '"' and not (sized or fraction or described):
        return False  # the quotation may have opened in an earlier segment
    one = amount.said == "one" or ((is_noun(after) or after.is_figure) and not sized)
    return mark.say("inch" if one else "inches", Role.MEASURE)
