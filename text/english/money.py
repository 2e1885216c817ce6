"""Amounts of money: $18.40, £5m, 30 €, USD 1,250, $10-20."""

import re
from typing import NamedTuple

from ..lexicon import table, words
from ..speller import begins
from ..tokens import DASHES, Role, Token, any_of
from .context import SCALES, describes, is_number
from .numbers import cardinal, number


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
    "₹ INR Rs rs": Currency("rupee", "rupees", "paisa", "paise"),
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
_SHORT_SCALES = table(
    "k=thousand, m=million, mil=million, mm=million, mn=million, b=billion, bn=billion, "
    "t=trillion, tn=trillion"
)
_SIGN = re.compile(rf"Rs\.|rs\.|{any_of(CURRENCIES)}")
_REPEATED = words("dollar dollars euro euros pound pounds")
# 1.234,56, which is money only beside a currency's sign.
CONTINENTAL = r"\d{1,3}(?:(?:\.\d{3}){0,4},\d\d|(?:\.\d{3}){2,4})(?![.,]?\d)"
_CONTINENTAL = re.compile(CONTINENTAL)


def currency_at(token: Token) -> tuple[Currency, Token] | None:
    """A currency, and the last token of its sign."""
    sign = token.match(_SIGN)
    return sign and (CURRENCIES[sign.groups[0].rstrip(".")], sign.last)


@begins(rf"(?:{any_of(CURRENCIES)}\||[A-Z]+\|[$¥])")
def sign_first(token: Token) -> bool:
    """$5, USD 5, $-5 and $5-10."""
    if not (found := currency_at(token)):
        return False
    currency, sign = found
    minus = sign.right.text in ("-", "−") and not sign.is_word
    figure = sign.right.right if minus else sign.next
    if not _is_amount(figure):
        return False
    token.say("minus" * minus, Role.NUMBER, figure.prev)
    _, last = _scale(figure)
    high = last.next.next
    if again := currency_at(high):
        high = again[1].right
    ranged = last.next.text in DASHES and _is_amount(high) and high.next.text != "%"
    # The currency is said once, after the second amount, unless the first has cents.
    if (
        ranged
        and bool(last.next.gap) == bool(last.next.next.gap)
        and (not again or again[0] == currency)
    ):
        if last is figure and re.search(r"[.,]\d\d\Z", figure.text):
            _say(figure, currency)
        else:
            figure.say(f"{number(_amount(figure))} {_scale(figure)[0]}".strip(), Role.NUMBER, last)
        last.next.say("and" if token.prev.lower == "between" else "to", last=high.prev)
        figure = high
    return _say(figure, currency)


@begins(rf"(?i).*\| ?(?:{any_of([*CURRENCIES, *SCALES, *_SHORT_SCALES])}|US|[ACHMNRS]\w?)$")
def sign_last(figure: Token) -> bool:
    """30 € and 5 million USD."""
    found = _is_amount(figure) and currency_at(_scale(figure)[1].next)
    if not found or found[1].right.is_alnum or found[1].text == ".":
        return False
    return _say(figure, *found)


def _is_amount(token: Token) -> bool:
    return is_number(token) or (token.is_figure and bool(_CONTINENTAL.fullmatch(token.text)))


def _amount(figure: Token) -> str:
    if _CONTINENTAL.fullmatch(figure.text):
        return figure.text.replace(".", "").replace(",", ".")
    return figure.text.replace(",", "")


def _scale(figure: Token) -> tuple[str, Token]:
    """The "million" of "$5m" or "$5 million", if there is one, and the amount's last token."""
    word = figure.next
    joined = word.right.text in ("-", "/", ".") and word.right.right.is_word
    doubtful = word.gap and (word.lower in ("t", "mm") or (word.is_letter and joined))
    name = word.lower if word.lower in SCALES else _SHORT_SCALES.get(word.lower)
    return (name, word) if name and not doubtful and not word.right.is_figure else ("", figure)


def _say(figure: Token, currency: Currency, sign: Token | None = None) -> bool:
    scale, last = _scale(figure)
    after = last.next
    if sign:
        last = sign
    elif (
        after.gap and after.text.isupper() and after.text in CURRENCIES and not after.next.is_figure
    ):
        currency, last = CURRENCIES[after.text], after  # $5 CAD
    elif after.text in _REPEATED:
        last = after
    elif last.right.text + last.right.right.text == "/-":
        last = last.right.right
    amount = _amount(figure)
    whole, _, decimals = amount.partition(".")
    singular = describes(figure, last)
    # "0.92 EUR" is no "ninety-two cents", which would not say whose.
    in_cents = (
        len(decimals) < 3 and currency.minor_one and not (whole == "0" and last.text.isupper())
    )
    if scale or (decimals and not in_cents):
        name = f"{scale} {currency.one if singular else currency.many}".strip()
        if last is figure:
            return figure.say(f"{number(amount)} {name}", Role.MEASURE)
        return figure.say(number(amount), Role.NUMBER) and figure.next.say(name, Role.MEASURE, last)
    minor = int(decimals.ljust(2, "0"))
    parts = []
    if whole.strip("0") or not minor:
        name = currency.one if singular or whole == "1" else currency.many
        parts.append(f"{number(whole.lstrip('0') or '0')} {name}")
    if minor:
        name = currency.minor_one if singular or minor == 1 else currency.minor_many
        parts.append(f"{cardinal(minor)} {name}")
    return figure.say((" " if singular else " and ").join(parts), Role.MEASURE, last)
