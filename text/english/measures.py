"""Quantities with units: 60 km/h, -5°C, 1/2 tsp, 5'11", 12%."""

import re

from ..slots import Match, Rule, Rules, any_of, followed, full_stop, preceded, word_before
from .money import ARTICLE, NOUN
from .numbers import NUMBER, number

# "symbols: name". A plural adds "s" at the "~", or at the end; "one|many" gives both forms.
_TABLE = """
km: kilometer; m: meter; cm: centimeter; mm: millimeter; µm μm: micrometer; nm: nanometer;
mi: mile; yd yds: yard; ft: foot|feet; in: inch|inches; ha: hectare; px: pixel;
kg Kg KG kgs: kilogram; g: gram; mg: milligram; µg μg mcg: microgram; lb lbs: pound; oz: ounce;
l L: liter; ml mL: milliliter; cl: centiliter; dl dL: deciliter; gal: gallon; qt: quart;
tsp: teaspoon; tbsp Tbsp: tablespoon; cc: cubic centimeter; mol: mole; mmol: millimole;
ns: nanosecond; µs μs: microsecond; ms: millisecond; s sec secs: second; min mins: minute;
h hr hrs: hour; wk wks: week; mo mos: month; yr yrs: year;
mph MPH: mile~ per hour; kph kmh: kilometer~ per hour; mpg: mile~ per gallon; kn kts: knot;
rpm RPM: revolution~ per minute; bpm BPM: beat~ per minute; fps FPS: frame~ per second;
Hz: hertz|hertz; kHz: kilohertz|kilohertz; MHz: megahertz|megahertz; GHz: gigahertz|gigahertz;
KB kB: kilobyte; MB: megabyte; GB: gigabyte; TB: terabyte; PB: petabyte; Mb: megabit; Gb: gigabit;
KiB: kibibyte; MiB: mebibyte; GiB: gibibyte; TiB: tebibyte; MP: megapixel;
kbps Kbps: kilobit~ per second; Mbps: megabit~ per second; Gbps: gigabit~ per second;
W: watt; mW: milliwatt; kW: kilowatt; MW: megawatt; GW: gigawatt; hp: horsepower|horsepower;
Wh: watt hour; kWh: kilowatt hour; MWh: megawatt hour; GWh: gigawatt hour; mAh: milliamp hour;
V: volt; mV: millivolt; kV: kilovolt; mA: milliamp; Ω: ohm; kΩ: kilohm; Nm: newton meter;
kJ: kilojoule; cal: calorie; kcal: kilocalorie; dB: decibel; ppm: part~ per million;
Pa: pascal; hPa: hectopascal; kPa: kilopascal; MPa: megapascal; atm: atmosphere;
psi: pound~ per square inch; mmHg: millimeter~ of mercury; pts: point;
GBps: gigabyte~ per second; MBps: megabyte~ per second;
°: degree; °C °c ℃: degree~ Celsius; °F °f ℉: degree~ Fahrenheit; °K: kelvin|kelvin;
°N: degree~ north; °S: degree~ south; °E: degree~ east; °W: degree~ west;
%: percent|percent; ‰: per mille|per mille
"""


def _forms(name: str) -> tuple[str, str]:
    one, _, many = name.partition("|")
    return one.replace("~", ""), many or (one.replace("~", "s") if "~" in one else one + "s")


_UNITS = {
    symbol: _forms(name)
    for symbols, name in (entry.split(": ") for entry in _TABLE.strip().split(";"))
    for symbol in symbols.split()
}
# People are careless of case. A symbol may change its own, unless it would become a word or name.
for _symbol, _names in list(_UNITS.items()):
    if len(_symbol) > 1 and _symbol not in ("Pa", "mA", "MP"):
        _UNITS.setdefault(_symbol.lower(), _names)
    if re.fullmatch("(?i)[^aeiouµμ]{3,}|km|ml|kw|lb|oz|hz|mah", _symbol):
        _UNITS.setdefault(_symbol.upper(), _names)
        _UNITS.setdefault(_symbol.capitalize(), _names)
_UNITS["KWh"] = _UNITS["kWh"]
# Written out, a unit needs reading only after a fraction: "1/2 cup" is half a cup.
_NOUNS = "cup|teaspoon|tablespoon|pound|ounce|inch|mile|hour|gallon|acre|pint"
UNIT = any_of(_UNITS)
_PREFIXES = {"sq": "square ", "cu": "cubic ", "fl": "fluid "}
_POWERS = {"²": "square ", "³": "cubic ", "2": "square ", "3": "cubic "}
_SCALES = {"k": "thousand", "K": "thousand", "M": "million", "B": "billion"}
_SCALES |= {"mn": "million", "mil": "million", "bn": "billion"}
_PERIODS = "second|minute|hour|day|night|week|month|year|person|user|seat|unit|share|gallon|mile|d"
PLURAL_NOUN = re.compile(r"\+?\s(?:people|(?!(?:is|was|has|as)\b)[a-z]+s)\b")
# What shows the number before it to be a quantity.
COUNTED = re.compile(
    rf"\s?(?!in\b|[A-Z]\b){UNIT}(?![\w'’])|\s(?:people|men|women|children|feet|times|years|days|hours"
    r"|minutes|seconds|miles|dollars|euros|pounds|words|pages|lines|points|steps|calories|users"
    r"|items|units|characters)\b"
)
_DIMENSION = re.compile(r"\s(?:long|wide|tall|high|deep|thick|x|by)\b|\.\s[a-z]")
_ROAD = re.compile(r"\.?\s(?:\d+(?:st|nd|rd|th)|[A-Z]\w+\s(?:St|Ave|Rd|Street|Avenue|Road))\b")


def _measure(match: Match) -> str | None:
    symbol, amount, gap = match["unit"], match["amount"], match["gap"]
    if symbol == "in" and gap and not (match["prefix"] or followed(match, _DIMENSION)):
        return None
    if symbol == "W" and followed(match, _ROAD):
        return None
    one, many = _UNITS[symbol]
    describes = gap == "-" or (preceded(match, ARTICLE) and followed(match, NOUN))
    name = one if describes or amount == "1" else many
    name = _PREFIXES.get(match["prefix"], "") + _POWERS.get(match["power"], "") + name
    if match["part"] and not match["whole"]:
        return _part_of(amount, gap, one) + full_stop(match)
    said = amount.replace("/", "⁄") if match["part"] else number(amount)
    return f"{said}{gap or ' '}{name}{full_stop(match)}"


def _unit(match: Match) -> str:
    """One that has no figure before it."""
    one, many = _UNITS[match["unit"]]
    name = one if word_before(match) in ("per", "a", "each") else many
    return _PREFIXES.get(match["prefix"], "") + _POWERS.get(match["power"], "") + name


def _part_of(part: str, gap: str, unit: str) -> str:
    part, gap = part.replace("/", "⁄"), gap.strip("-") or " "
    article = "an" if re.match("[aeio]|hour", unit) else "a"
    return f"half{gap}{article} {unit}" if part == "1⁄2" else f"{part}{gap}of {article} {unit}"


def _per(match: Match) -> str:
    one, _ = _UNITS.get(match["unit"], ("day" if match["unit"] == "d" else match["unit"], ""))
    if match["power"] and one == "second":
        return " per second squared"
    return f" per {_POWERS.get(match['power'], '')}{one}"


def _height(match: Match) -> str:
    feet = "foot" if match[1] == "1" else "feet"
    inches = "inch" if match[3] == "1" else "inches"
    return f"{number(match[1])} {feet}{match[2] or ' '}{number(match[3])} {inches}"


def _closes_quote(match: Match) -> bool:
    return match[0].endswith('"') and match.string.count('"', 0, match.start()) % 2 == 1


def _inches(match: Match) -> str | None:
    if _closes_quote(match):
        return None
    describes = followed(match, NOUN) and not followed(match, _DIMENSION)
    if match[2] == '"' and not (followed(match, _DIMENSION) or preceded(match, ARTICLE)):
        return None  # the quotation may have opened in an earlier segment
    return f"{number(match[1])} {'inch' if describes or match[1] == '1' else 'inches'}"


def _after_fraction(match: Match) -> str | None:
    return None if _closes_quote(match) else " inch"


def _scaled(match: Match) -> str | None:
    """50k and 3.5M are counts, but a 4K screen, a 401k and seat 7B are not."""
    amount, letter = match[1], match[2].strip()
    sure = letter.islower() or "." in amount or followed(match, PLURAL_NOUN)
    sure |= followed(match, COUNTED) or (letter == "M" and not followed(match, NOUN))
    if not sure or match[0] in ("4K", "8K", "4k") or amount == "401":
        return None
    return f"{number(amount)} {_SCALES[letter]}"


def _arc(match: Match) -> str:
    seconds = f" {number(match[2])} seconds" if match[2] else ""
    return f" {number(match[1])} minutes{seconds} "


def _duration(match: Match) -> str:
    """In 2h 30m and 5m 10s, "m" is minutes."""
    first, second = (unit if unit != "m" else "min" for unit in (match[1], match[4]))
    return f"{first}{match[2] or ' '}{int(match[3])}{second}"


_SYMBOL = rf"(?:(?P<prefix>sq|cu|fl)\.?\s?)?(?P<unit>{UNIT})(?P<power>[²³]|(?<=m)[23])?"
_ALONE = r"(?=[\d.])(?<![^\W\d])"
read_measures = Rules(
    r"\d[\s-]?[^\d\s.,]",
    Rule(r"(?<=\d)(\s?)[º˚]", r"\1°"),
    Rule(r"(?<=\d)\s?°\s([CFNSEW])\b", r"°\1"),
    Rule(r"(?<=\d\d)/(?=\d{2,3}\s?mmHg)", " over "),
    Rule(r"(?<=°)(\d\d?)['′](?:(\d\d?(?:\.\d+)?)[\"″])?", _arc),
    Rule(r"(?<![\w.'])(\d)['′’](\s?)(\d\d?(?:\.\d)?)(?:[\"″”]|''|\b)", _height),
    Rule(r"(?<=\d[/⁄]\d)[\"″](?=\s[a-z])", _after_fraction),
    Rule(rf"{_ALONE}({NUMBER})([\"″])", _inches),
    Rule(rf"{_ALONE}({NUMBER})(k|K|M|B|\s?bn|\s?mn|\s?mil(?=\s{UNIT}\b))\b", _scaled),
    Rule(
        rf"(?<![\w/])(?<!\d[\s-])(?<!\ba\s)(\d[/⁄]\d\d?)(\s)({_NOUNS})\b",
        lambda match: _part_of(match[1], match[2], match[3]),
    ),
    Rule(r"(?<=\d)(h|hr|m|min)(\s?)(\d\d?)(m|s)\b", _duration),
    Rule(
        rf"{_ALONE}(?P<amount>(?P<whole>(?<!\d)\d{{1,3}}[\s-])?(?P<part>(?<![\d/])\d[/⁄]\d\d?)|{NUMBER})"
        rf"(?P<gap>[\s-]?){_SYMBOL}"
        r"(?:(?<=[%°])|(?![\w'’&]|\.\w))(?:(?<=[a-z])\.(?=\s[a-z\d(]|,))?",
        _measure,
    ),
)
read_units = Rules(
    rf"(?:illion|thousand|hundred|dozen|per)\s(?:sq|cu|fl|{UNIT}(?![A-Za-z]))|[²³]",
    Rule(
        r"(?:(?<=illion\s)|(?<=thousand\s)|(?<=hundred\s)|(?<=dozen\s)|(?<=\bper\s)"
        rf"|(?<![\w/])(?<!\d\s)(?=(?:[kcm]?m|ft|mi)[²³]))(?!in\b|[A-Z]\b|[%°]){_SYMBOL}(?![\w'’&-])",
        _unit,
    ),
)
# Runs once amounts are words, so it goes by what follows the slash.
read_rates = Rules(
    "/",
    Rule(r"\bkm/h\b", "kilometers per hour"),
    Rule(
        # Rates may chain, as in mg/kg/day, but a path that merely holds a unit is left alone.
        r"(?:(?<=[a-z]{3})|(?<=[a-z]{3}\s)|(?<=[a-z]{3}/\w)|(?<=[a-z]{3}/\w[\w²]))"
        rf"/(?P<unit>{_PERIODS}|{UNIT})(?P<power>[²³]|(?<=[ms])[23])?"
        rf"(?=(?:/(?:{_PERIODS}|{UNIT}))?(?![\w/-]|\.\w))",
        _per,
    ),
)
