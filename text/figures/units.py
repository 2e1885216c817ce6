"""CLDR's words for units and currencies, in the languages that do not decline them."""

import unicodedata
from collections.abc import Mapping

from babel.numbers import get_currency_name
from babel.units import format_unit

from ..cldr.units import UNITS
from ..lexicon import table

_MORE_UNITS = table(
    "mi=length-mile, ft=length-foot, yd=length-yard, µm=length-micrometer, μm=length-micrometer, "
    "nm=length-nanometer, oz=mass-ounce, lb=mass-pound, t=mass-tonne, gal=volume-gallon, "
    "hr=duration-hour, yr=duration-year, hPa=pressure-hectopascal"
)
_CODES = "AED AUD CAD CHF CNY HKD INR JPY KRW NZD RUB SGD THB TRY TWD"
_SIGNS = table("₺=TRY, ฿=THB, ₦=NGN, ৳=BDT, ₫=VND, ₴=UAH, A$=AUD, C$=CAD, HK$=HKD, S$=SGD")
# East Asian text has one character for each of these.
_SQUARED = "℃℉㎏㎎㎞㎝㎜㎖ℓ㎡㎢㎥"


def currency_names(locale: str, everyday: str) -> dict[str, str]:
    """By sign and code. ``everyday`` lists shorter names than CLDR's, such as "$=dollar"."""
    codes = {code: code for code in _CODES.split()} | _SIGNS
    names = {sign: get_currency_name(code, locale=locale) for sign, code in codes.items()}
    return names | table(everyday)


def unit_templates(locale: str, everyday: Mapping[str, str], count: int = 2) -> dict[str, str]:
    """The words for each symbol, with "{}" for the number. ``everyday`` ones replace CLDR's."""
    units = {
        symbol: format_unit(count, unit, "long", locale=locale).replace(str(count), "{}")
        for symbol, unit in (UNITS | _MORE_UNITS).items()
    } | dict(everyday)
    plain = {unicodedata.normalize("NFKC", symbol): words for symbol, words in units.items()}
    return units | plain | {sign: plain[unicodedata.normalize("NFKC", sign)] for sign in _SQUARED}
