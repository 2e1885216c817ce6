"""Amounts of money: $18.40, £5m, 30 €, USD 1,250, $10-20."""

import re
from typing import NamedTuple

from ..slots import DASH, Match, Rule, Rules, any_of, apart, between, followed, preceded
from .numbers import NUMBER, cardinal, number


class Currency(NamedTuple):
    """What one and many of a currency are called, and of its hundredths if it has them."""

    one: str
    many: str
    minor_one: str = ""
    minor_many: str = ""


def _dollars(country: str) -> Currency:
    return Currency(f"{country}dollar", f"{country}dollars", "cent", "cents")


_BY_SIGNS = {
    "$": _dollars(""),
    "US$ USD": _dollars("US "),
    "C$ CA$ CAD": _dollars("Canadian "),
    "A$ AU$ AUD": _dollars("Australian "),
    "NZ$ NZD": _dollars("New Zealand "),
    "HK$ HKD": _dollars("Hong Kong "),
    "S$ SGD": _dollars("Singapore "),
    "£ GBP": Currency("pound", "pounds", "penny", "pence"),
    "€ EUR": Currency("euro", "euros", "cent", "cents"),
    "¥ ￥ JPY": Currency("yen", "yen"),
    "CN¥ CNY RMB": Currency("yuan", "yuan"),
    "₹ INR Rs Rs. rs.": Currency("rupee", "rupees", "paisa", "paise"),
    "₩ KRW": Currency("won", "won"),
    "₽ RUB": Currency("ruble", "rubles", "kopek", "kopeks"),
    "R$ BRL": Currency("real", "reais", "centavo", "centavos"),
    "₱ MX$ MXN": Currency("peso", "pesos", "centavo", "centavos"),
    "CHF": Currency("Swiss franc", "Swiss francs", "centime", "centimes"),
    "SEK": Currency("Swedish krona", "Swedish kronor"),
    "NOK": Currency("Norwegian krone", "Norwegian kroner"),
    "DKK": Currency("Danish krone", "Danish kroner"),
    "PLN zł": Currency("zloty", "zlotys"),
    "ZAR": Currency("rand", "rand", "cent", "cents"),
    "MYR": Currency("ringgit", "ringgit"),
    "Rp IDR": Currency("rupiah", "rupiah"),
    "Ksh KSh KES": Currency("shilling", "shillings"),
    "AED": Currency("dirham", "dirhams"),
    "₺": Currency("lira", "lira"),
    "₪ ILS": Currency("shekel", "shekels"),
    "₴ UAH": Currency("hryvnia", "hryvnias"),
    "₦ NGN": Currency("naira", "naira"),
    "₫ VND": Currency("dong", "dong"),
    "฿ THB": Currency("baht", "baht"),
    "₿ BTC": Currency("bitcoin", "bitcoin"),
    "¢": Currency("cent", "cents"),
}
CURRENCIES = {sign: money for signs, money in _BY_SIGNS.items() for sign in signs.split()}
_SCALES = {
    "k": "thousand",
    "m": "million",
    "mil": "million",
    "mm": "million",
    "mn": "million",
    "b": "billion",
    "bn": "billion",
    "t": "trillion",
    "tn": "trillion",
}

SIGN = any_of(CURRENCIES)
_SCALE = (
    r"(?i:\s?(?:thousand|[mb]illion|trillion|lakh|crore|[bmt]n|mil|[kmb](?![-/.]\w))\b"
    r"|(?:mm|[kmbt])\b)"
)
_CONTINENTAL = r"(?<![\d.,])\d{1,3}(?:(?:\.\d{3}){0,4},\d\d|(?:\.\d{3}){2,4})(?![.,]?\d)"
_AMOUNT = rf"(?P<amount>{_CONTINENTAL}|{NUMBER})(?P<scale>{_SCALE})?"
# "a $5 bill" is a five dollar bill, but "a $5 or $10 bill" and "a $5." are left plural.
ARTICLE = re.compile(r"\b(?:[Aa]n?|[Aa]nother)\s\Z")
NOUN = re.compile(r"[\s-](?!(?:or|and|to|per|an?|for|in|of|is|was)\b)[A-Za-z]")


def _amount(match: Match) -> str:
    written = match["amount"]
    if re.fullmatch(_CONTINENTAL, written):
        return written.replace(".", "").replace(",", ".")
    return written.replace(",", "")


def _scale(written: str | None) -> str:
    if not written:
        return ""
    name = written.strip().lower()
    return (written[0] if written[0].isspace() else " ") + _SCALES.get(name, name)


def _money(match: Match) -> str:
    code = match.groupdict().get("code")
    currency = CURRENCIES[code or match["sign"]]
    amount = _amount(match)
    whole, _, decimals = amount.partition(".")
    describes = preceded(match, ARTICLE) and followed(match, NOUN)
    if match["scale"] or (decimals and (len(decimals) > 2 or not currency.minor_one)):
        name = currency.one if describes else currency.many
        return apart(match, f"{number(amount)}{_scale(match['scale'])} {name}")
    minor = int(decimals.ljust(2, "0"))
    parts = []
    if whole.strip("0") or not minor:
        name = currency.one if describes or whole == "1" else currency.many
        parts.append(f"{number(whole.lstrip('0') or '0')} {name}")
    if minor:
        name = currency.minor_one if describes or minor == 1 else currency.minor_many
        parts.append(f"{cardinal(minor)} {name}")
    return apart(match, (" " if describes else " and ").join(parts))


def _range(match: Match) -> str:
    """Leave the currency to be said once, after the second amount, unless the first has cents."""
    low = match[0][: match.start("dash") - match.start()]
    if match["scale"] or not re.search(r"[.,]\d\d\Z", match["amount"]):
        low = number(_amount(match)) + _scale(match["scale"])
    return low + between(match, "to") + match["sign"]


_START = r"(?:(?<![A-Za-z])|(?![A-Za-z]))"
read_money = Rules(
    SIGN,
    Rule(rf"({SIGN})[-−](?=\d)(?<![A-Za-z]-)", r"minus \1"),
    Rule(
        rf"{_START}(?P<sign>{SIGN}){_AMOUNT}"
        rf"(?P<dash>{DASH})(?P=sign)?(?=\d)(?![\d.]+%)",
        _range,
    ),
    Rule(
        rf"{_START}(?P<sign>{SIGN})\s?{_AMOUNT}"
        r"(?:\s(?P<code>USD|CAD|AUD|NZD|HKD|SGD|MXN|EUR|GBP)\b|\s(?:dollars?|euros?|pounds?)\b|/-)?",
        _money,
    ),
    Rule(rf"(?=[\d.]){_AMOUNT}\s?(?P<sign>{SIGN})(?<!\.)(?!\w)", _money),
)
