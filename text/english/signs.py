"""Mathematics, the keys of a telephone, and other signs."""

import re
import unicodedata

from ..lexicon import table, words
from ..speller import begins
from ..tokens import EDGE, SUPERSCRIPTS, Kind, Role, Token
from .context import counts, in_equation, is_number, is_variable
from .money import CURRENCIES, currency_at
from .numbers import cardinal, digits, number
from .units import unit_at

NAMES = {
    **{"=": "equals", "==": "equals", "===": "equals", "!=": "is not equal to", "=>": "to"},
    **{"<=": "less than or equal to", ">=": "greater than or equal to"},
    **table(
        "&=and, &&=and, ||=or, ≠=is not equal to, ≤=less than or equal to, <=less than, "
        "≥=greater than or equal to, >=greater than, ≈=approximately, +/-=plus or minus, "
        "±=plus or minus, +=plus, −=minus, ×=times, ÷=divided by, ⁄=over, √=the square root of, "
        "∛=the cube root of, ∞=infinity, π=pi, ∠=angle, △=triangle, ⊥=is perpendicular to, "
        "∥=is parallel to, ∑=the sum of, ∫=the integral of, ∈=is in, ∪=union, ∩=intersection, "
        "->=to, -->=to, →=to, ↑=up, ↓=down, @=at, %=percent, °=degrees, ℃=degrees Celsius, "
        "℉=degrees Fahrenheit, §=section, §§=sections, ¶=paragraph, №=number, ~=tilde, ^=caret, "
        "*=star, ★=stars, #=hash, ##=hash, ©=copyright, ♯=sharp, ♭=flat, ⌘=command, "
        "⌥=option, ⇧=shift"
    ),
    **{sign: currency.one for sign, currency in CURRENCIES.items() if len(sign) == 1},
}
# What each character is called when a word is spelled.
CHARACTERS = {
    **{sign: name for sign, name in NAMES.items() if len(sign) == 1},
    **{str(digit): cardinal(digit) for digit in range(10)},
    **table(".=dot, /=slash, -=dash, _=underscore, :=colon, !=exclamation mark, ?=question mark"),
    **{"\\": "backslash", "'": "apostrophe"},
}
_BETWEEN = table("^=to the power of, *=times, ·=times") | {
    sign: f"is {NAMES[sign]}" for sign in ("<", ">", "<=", ">=", "≤", "≥")
}
_ABOUT = words("about around roughly approximately approx")
_PRESSING = re.compile(r"(?:press|dial|hit|tap|enter|key|type|keypad)(?:e?s|ed|ing)?")
# Not a product, as in 2*8, or a number, as in #1.
_KEYS = re.compile(r"(?<![\w.,$])(?!#\d++(?![#*])|\d[\d*#]*+(?<=\d))[\d*#]++(?!\w|[.,]\d| of\b)")
_KEY = words("key button sign symbol")
_SERVICE = re.compile(r"\*[\d*#]*\d#?|\d+#")
_COLOUR = re.compile(r"#(?=[A-Fa-f]*\d)[\dA-Fa-f]{6}\b(?<!\d{6})")
_BLOOD = words("blood donor donors rh transfusion plasma o ab")
_GROUPS = ("A", "B", "AB", "O", "Rh")
_SUSPENDED = re.compile(r" (?:and|or|to) \w+-\w")  # "A- and B-grade"
_BEFORE_MINUS = frozenset('(=,:;?!/~≈<>"“^×÷*+|')
_AFTER_MULTIPLE = re.compile(r"/(?:[a-z]{2}|d\b)| (?:\w\w|a\b|[$£€])|[.,!)]|\s*\Z")
_NAMED_SLASH = re.compile(
    r"(?<!\S)/(?![^\W\d])|(?<=\d)/(?=\w)(?![A-Za-z]{2})|(?<=[A-Za-z])(?<![A-Z]{3})/(?=\d)"
)


def _ends_operand(token: Token) -> bool:
    closed = token.text in (")", "%", "π", "!", "|") or token.text[-1:] in tuple(SUPERSCRIPTS)
    return token.is_figure or closed or is_variable(token) or token.role is Role.MEASURE


def _begins_amount(token: Token) -> bool:
    token = token.right if token.text in ("-", "−") else token
    return token.is_figure or bool((sign := currency_at(token)) and sign[1].next.is_figure)


def _is_between_operands(sign: Token) -> bool:
    after = sign.next
    begins = _begins_amount(after) or after.text in ("(", "√", "π") or is_variable(after)
    return begins and _ends_operand(sign.prev)


def operator(sign: Token) -> bool:
    """A sign that has one name between two operands, and another elsewhere."""
    bound = sign.prev.is_word and sign.gap and not sign.next.gap  # "a <5% risk"
    if _is_between_operands(sign) and not (bound and sign.text not in "^*·"):
        return sign.say(_BETWEEN[sign.text])
    if sign.text == "*" and sign.gap and sign.next.gap:
        return sign.prev.is_alnum and sign.next.is_alnum and sign.say("times")
    return sign.text == ">" and _begins_amount(sign.next) and sign.say("more than")


def minus(dash: Token) -> bool:
    """In a sum, or before a number that it does not join to another."""
    if _is_between_operands(dash) and in_equation(dash) and not counts(dash.next):
        return dash.say("minus")
    opens = dash.left is EDGE or (
        dash.left.text in _BEFORE_MINUS and dash.left.role is not Role.MEASURE
    )
    amount = dash.right.text != "-" and _begins_amount(dash.right)
    variable = is_variable(dash.right) and in_equation(dash)
    return opens and (amount or variable) and dash.say("minus", Role.NUMBER)


def after_letter(sign: Token) -> bool:
    """A blood group, as in O-, or a grade, as in B-."""
    letter = sign.left
    last = sign.right if sign.right.text == "ve" else sign
    if last.right.is_alnum or not letter.stands_apart or sign.precedes(_SUSPENDED):
        return False
    if letter.text not in _GROUPS:
        return letter.text in ("C", "D") and sign.text != "+" and sign.say("minus")
    typed = last is not sign or letter.prev.lower in ("type", "group") or sign.near(_BLOOD, 20)
    if letter.text in ("A", "B") and not typed:
        return sign.text != "+" and sign.say("minus")
    if last.right.text == "/" and last.right.right.text in _GROUPS:
        last.right.say("or")
    return sign.say("positive" if sign.text == "+" else "negative", last=last)


def rhesus(word: Token) -> bool:
    """O neg and AB pos."""
    return word.prev.text in _GROUPS and word.expand(
        "positive" if word.text == "pos" else "negative"
    )


@begins(rf"[\^⁻{SUPERSCRIPTS}]|\*\*")
def power(sign: Token) -> bool:
    """x², 10^-3 and 2**8."""
    if sign.text in ("^", "**"):
        last = sign.right.right if sign.right.text in ("-", "−") else sign.right
        factors = sign.text == "^" and sign.left.is_word and len(sign.left.text) <= 3  # mc^2
        if not (is_number(last) and (factors or _ends_operand(sign.left))):
            return False
        exponent, negative = last.text, last is not sign.right
    elif sign.text[-1] in SUPERSCRIPTS:
        last, negative = sign, sign.text[0] == "⁻"
        exponent = unicodedata.normalize("NFKC", sign.text.lstrip("⁻"))
        if not (sign.left.is_alnum or _ends_operand(sign.left)):
            return sign.say(digits(exponent))
    else:
        return False
    short = not negative and {"2": "squared", "3": "cubed"}.get(exponent)
    said = short or f"to the power of {'minus ' * negative}{number(exponent)}"
    return sign.say(said, Role.NUMBER, last)


def cross(token: Token) -> bool:
    """The x of "3 x 4" and "25 cm x 30 cm"."""
    before, after = token.prev, token.next
    sized = before.role is Role.MEASURE or (
        before.text in tuple("WHDL") and before.left.role in (Role.NUMBER, Role.MEASURE)
    )
    if not (after.is_figure and (sized or before.role is Role.NUMBER)) or token.left.text == "0":
        return False
    sized = sized or counts(after) or after.next.lower in ("x", "×") or before.prev.said == "by"
    summed = in_equation(token) or after.right.text[-1:] in ("^", *SUPERSCRIPTS)
    each = unit_at(after.next) if before.is_whole and len(before.text) == 1 else None
    summed = summed or bool(each and each.measures in ("mass", "volume"))  # 2 x 23 kg
    return token.say("times" if summed or (token.text == "×" and after.gap and not sized) else "by")


def multiple(token: Token) -> bool:
    """The x of "3x faster" and "2x/day", but not of "2x + 1"."""
    amount = token.left
    if amount.role is not Role.NUMBER or not token.precedes(_AFTER_MULTIPLE):
        return False
    if token.next.text != "/" and in_equation(token):
        return False
    if amount.said == "one" and token.next.text in ("/", "a", "per", "daily"):
        return amount.say("once", Role.MEASURE, token)
    return token.say("times", Role.MEASURE)


def slash(sign: Token) -> bool:
    """It divides numbers, is named beside a figure, and is silent between words."""
    left, right = sign.left, sign.right
    spaced_numbers = sign.gap and sign.prev.role is Role.NUMBER
    if _is_between_operands(sign) and (spaced_numbers or in_equation(sign)):
        return sign.say("divided by" if sign.gap else "over")
    if left.role is Role.MEASURE and currency_at(right):
        return sign.say("or")
    if left.is_whole and currency_at(right) and right.right.is_figure:  # 2/$5
        return sign.say("for")
    if sign.match(_NAMED_SLASH):
        return sign.say("slash")
    return left.kind not in (Kind.SIGN, Kind.EDGE) and right is not EDGE and sign.say("")


def tilde(sign: Token) -> bool:
    estimates = _begins_amount(sign.next) or (sign.left is EDGE and sign.right.text.islower())
    return estimates and sign.say("" if sign.prev.lower in _ABOUT else "about")


@begins(r"[*#]|0+\|[*#]")
def keys(token: Token, *, hash_name: str) -> bool:
    """*67, 1234# and "press #"."""
    if not (shape := token.match(_KEYS)):
        return False
    written, names = shape.groups[0], {"*": "star", "#": hash_name}
    pressed = any(map(_PRESSING.fullmatch, token.earlier(12))) or shape.last.next.text in _KEY
    said = " ".join(names.get(key) or digits(key) for key in written)
    return bool(pressed or _SERVICE.fullmatch(written)) and token.say(said, last=shape.last)


def colour(sign: Token) -> bool:
    if not (shape := sign.match(_COLOUR)):
        return False
    return sign.say(
        " ".join(CHARACTERS.get(c, c) for c in shape.groups[0].upper()), last=shape.last
    )


def product(bracket: Token) -> bool:
    """3(x + 2) and (x + 1)(x - 1)."""
    factor = bracket.left.role is Role.NUMBER or bracket.left.text == ")"
    summed = bracket.right.next.text in ("+", "-", "−")
    return factor and (summed or in_equation(bracket)) and bracket.say("times (")


def bars(sign: Token) -> bool:
    """An absolute value, or else a pause."""
    close = sign.right
    while close.text and close.text != "|" and close.start - sign.start < 12:
        close = close.next
    if not sign.left.is_alnum and sign.right.text and close.text == "|" and not close.gap:
        return sign.say("the absolute value of") and close.say("")
    return sign.prev is not EDGE and sign.say(",")


def named(sign: Token) -> bool:
    """Any other sign that has a name."""
    text = sign.text
    if text[0] in "₀₁₂₃₄₅₆₇₈₉":
        return sign.say(number(unicodedata.normalize("NFKC", text)))
    if text[-1] in "⁺⁻":  # an ion's charge
        charge = digits(unicodedata.normalize("NFKC", text))
        return sign.say(f"{charge} {'plus' if text[-1] == '⁺' else 'minus'}".lstrip())
    if text in NAMES:
        bullet = NAMES[text] == "to" and sign.prev is EDGE
        return sign.say(
            "" if bullet else "star" if text == "★" and sign.prev.said == "one" else NAMES[text]
        )
    if (
        text[0] in NAMES and len(set(text)) == 1
    ):  # twice is meant, but more is a rule across the page
        return sign.say(f"{NAMES[text[0]]} {NAMES[text[0]]}" if len(text) == 2 else "")
    return False
