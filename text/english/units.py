"""The units of measure, and how they are written."""

import re
from typing import NamedTuple

from ..tokens import Token, any_of

# By what they measure: "symbols: name". A plural adds "s" at the "~", or else at the end, and
# "one|many" gives both forms.
_TABLE = {
    "length": """km: kilometer; m: meter; cm: centimeter; mm: millimeter; µm μm: micrometer;
        nm: nanometer; mi: mile; yd yds: yard; ft: foot|feet; in: inch|inches; px: pixel""",
    "area": "ha: hectare; sqft: square foot|square feet; sqm: square meter; MP: megapixel",
    "mass": """kg Kg KG kgs: kilogram; g: gram; mg: milligram; µg μg mcg ug: microgram;
        ng: nanogram; pg: picogram; lb lbs: pound; oz: ounce""",
    "amount": """mol: mole; mmol: millimole; µmol μmol umol: micromole; nmol: nanomole;
        pmol: picomole; mEq: milliequivalent; IU: international unit;
        mIU: milli-international unit""",
    "volume": """l L: liter; ml mL: milliliter; cl: centiliter; dl dL: deciliter; gal: gallon;
        µL μL µl μl uL mcL: microliter; qt: quart; tsp: teaspoon; tbsp Tbsp: tablespoon;
        cc: cubic centimeter; gtt gtts: drop""",
    "time": """ns: nanosecond; µs μs: microsecond; ms: millisecond; s sec secs: second;
        min mins: minute; h hr hrs: hour; wk wks: week; mo mos: month; yr yrs: year""",
    "speed": """mph MPH: mile~ per hour; kph kmh: kilometer~ per hour; kn kts: knot;
        mpg: mile~ per gallon; wpm: word~ per minute""",
    "frequency": """rpm RPM: revolution~ per minute; bpm BPM: beat~ per minute;
        fps FPS: frame~ per second; Hz: hertz|hertz; kHz: kilohertz|kilohertz;
        MHz: megahertz|megahertz; GHz: gigahertz|gigahertz""",
    "data": """KB kB: kilobyte; MB: megabyte; GB: gigabyte; TB: terabyte; PB: petabyte;
        Mb: megabit; Gb: gigabit; KiB: kibibyte; MiB: mebibyte; GiB: gibibyte; TiB: tebibyte""",
    "bandwidth": """kbps Kbps: kilobit~ per second; Mbps: megabit~ per second;
        Gbps: gigabit~ per second; GBps: gigabyte~ per second; MBps: megabyte~ per second""",
    "power": """W: watt; mW: milliwatt; kW: kilowatt; MW: megawatt; GW: gigawatt;
        hp: horsepower|horsepower; dB: decibel""",
    "energy": """Wh: watt hour; kWh KWh: kilowatt hour; MWh: megawatt hour; GWh: gigawatt hour;
        mAh: milliamp hour; J: joule; kJ: kilojoule; cal: calorie; kcal: kilocalorie""",
    "electricity": """V: volt; mV: millivolt; kV: kilovolt; mA: milliamp; Ω: ohm; kΩ: kilohm;
        µF μF uF: microfarad""",
    "force": "N: newton; kN: kilonewton; Nm: newton meter",
    "pressure": """Pa: pascal; hPa: hectopascal; kPa: kilopascal; MPa: megapascal; atm: atmosphere;
        psi: pound~ per square inch; mmHg: millimeter~ of mercury""",
    "degrees": """°: degree; °C °c ℃: degree~ Celsius; °F °f ℉: degree~ Fahrenheit;
        °K: kelvin|kelvin; °N: degree~ north; °S: degree~ south; °E: degree~ east;
        °W: degree~ west""",
    "share": "%: percent|percent; ‰: per mille|per mille; ppm: part~ per million",
    "count": """pts: point; pc pcs: piece; pk: pack; pax: passenger; nt nts: night; qtr: quarter;
        bps: basis point; ct: carat""",
}
_PREFIXES = {"sq": "square ", "cu": "cubic ", "fl": "fluid "}
_POWERS = {"²": "square ", "³": "cubic ", "2": "square ", "3": "cubic "}


class Unit(NamedTuple):
    """``last`` is the last token of its symbol."""

    one: str
    many: str
    measures: str
    last: Token


def _symbols() -> dict[str, tuple[str, str, str]]:
    symbols: dict[str, tuple[str, str, str]] = {}
    for measures, listing in _TABLE.items():
        for written, name in (entry.split(": ") for entry in listing.split(";")):
            one, _, many = name.partition("|")
            many = many or (one.replace("~", "s") if "~" in one else one + "s")
            symbols |= dict.fromkeys(written.split(), (one.replace("~", ""), many, measures))
    # People are careless of case. A symbol may change its own, unless it would become a word.
    for symbol, names in list(symbols.items()):
        if len(symbol) > 1 and symbol not in ("Pa", "mA", "MP"):
            symbols.setdefault(symbol.lower(), names)
        if re.fullmatch("(?i)[^aeiouµμ]{3,}|km|ml|kw|lb|oz|hz|mah", symbol):
            symbols.setdefault(symbol.upper(), names)
            symbols.setdefault(symbol.capitalize(), names)
    return symbols


_SYMBOLS = _symbols()
SYMBOL = any_of([*_SYMBOLS, *_PREFIXES, "º"])  # the first token of one
_SHAPE = re.compile(
    rf"(?:(?P<prefix>{any_of(_PREFIXES)})\.? ?)?"
    r"(?P<symbol>[°º](?: ?[CFNSEWKcf]\b)?|[^\W\d²³]+|[%‰℃℉])"
    r"(?P<power>[²³]|(?<=m)[23](?!\w)|\^[23](?!\d))?"
)


def unit_at(token: Token) -> Unit | None:
    """The unit whose symbol begins here, if its letters are no part of a longer name."""
    if token.text not in _SYMBOLS and token.text not in _PREFIXES and token.text != "º":
        return None
    if token.text in _SYMBOLS and token.is_word and not token.right.text:
        return Unit(*_SYMBOLS[token.text], token)
    shape = token.match(_SHAPE)
    groups = (
        shape.groups.groupdict("") if shape else {"symbol": token.text, "prefix": "", "power": ""}
    )
    last = shape.last if shape else token
    if not (names := _SYMBOLS.get(groups["symbol"].replace(" ", "").replace("º", "°"))):
        return None
    one, many, measures = names
    after = last.right
    runs_on = after.is_figure and measures != "time" and last.text not in ("m", "ft", "lb")
    if last.is_word and (
        runs_on or after.text == "&" or (after.text == "." and after.right.is_alnum)
    ):
        return None
    if groups["power"] and one == "second":
        return Unit("second squared", "seconds squared", measures, last)
    prefix = _PREFIXES.get(groups["prefix"], "") + _POWERS.get(groups["power"][-1:], "")
    return Unit(prefix + one, prefix + many, prefix + measures, last)
