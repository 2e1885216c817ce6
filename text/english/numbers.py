"""Numbers in words."""

from functools import lru_cache

from unicode_rbnf import RbnfEngine

# Past the trillions a number is easier to follow digit by digit.
_MOST_DIGITS = 15
_GROUPS = [(100, "hundred"), (10**3, "thousand"), (10**6, "million"), (10**9, "billion")]
_GROUPS += [(10**12, "trillion")]
_ENGINE = RbnfEngine.for_language("en")


@lru_cache(maxsize=4096)
def _spell(value: int, ruleset: str) -> str:
    return _ENGINE.format_number(value, ruleset_names=[f"spellout-{ruleset}"]).text


_SMALL = [_spell(value, "numbering") for value in range(100)]


def cardinal(value: int) -> str:
    """42 is "forty-two". Putting it together from those below 100 is many times quicker."""
    if value < 100:
        return _SMALL[value]
    size, name = _GROUPS[min((len(str(value)) - 1) // 3, 4)]
    many, rest = divmod(value, size)
    return f"{cardinal(many)} {name} {cardinal(rest)}" if rest else f"{cardinal(many)} {name}"


def ordinal(value: int) -> str:
    """42 is "forty-second"."""
    return _spell(value, "ordinal")


def year(written: str) -> str:
    """1905 is "nineteen oh-five", and 05 is "oh five"."""
    if len(written) == 2:
        return pair(written)
    century, rest = divmod(int(written), 100)
    if not 10 <= century < 100 or (century % 10 == 0 and rest < 10):
        return cardinal(int(written))
    return f"{cardinal(century)} {pair(str(rest)).replace(' ', '-') if rest else 'hundred'}"


def digits(written: str) -> str:
    """Each digit by its name. Other characters are skipped."""
    return " ".join([_SMALL[int(char)] for char in written if char.isdecimal()])


def run(written: str) -> str:
    """Digits within a name: two are said as a number, and more one by one."""
    return number(written) if len(written) < 3 else digits(written)


def pair(written: str) -> str:
    """Two digits as they are said in a time or a year: 05 is "oh five"."""
    value = int(written)
    return f"oh {cardinal(value)}" if value < 10 else cardinal(value)


def in_pairs(written: str) -> str:
    """221 is "two twenty-one", as houses and rooms are numbered."""
    if written.endswith("000") or (len(written) == 3 and written.endswith("00")):
        return cardinal(int(written))
    tail = "hundred" if written.endswith("00") else pair(written[-2:])
    return f"{cardinal(int(written[:-2]))} {tail}"


def number(written: str) -> str:
    """12, 1,250, 3.14 or .5."""
    whole, point, decimals = written.replace(",", "").partition(".")
    if len(whole) > _MOST_DIGITS or whole.startswith("0"):
        said = digits(whole)
    else:
        said = cardinal(int(whole)) if whole else ""
    return f"{said} point {digits(decimals)}".lstrip() if point else said


def fraction(numerator: int, denominator: int) -> str:
    """3 and 4 are "three quarters"."""
    if denominator < 2:
        return f"{cardinal(numerator)} over {cardinal(denominator)}"
    part = {2: "half", 4: "quarter"}.get(denominator) or ordinal(denominator).removeprefix("one ")
    if numerator != 1:
        part = "halves" if denominator == 2 else part + "s"
    return f"{cardinal(numerator)} {part}"


def plural(said: str) -> str:
    """The plural of a number in words: "sixties", "sixes"."""
    if said.endswith("y"):
        return said[:-1] + "ies"
    return said + ("es" if said.endswith("x") else "s")
