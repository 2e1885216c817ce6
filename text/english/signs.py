"""Mathematics, the keys of a telephone, and other signs."""

import re
import unicodedata

from ..lexicon import table, words
from ..tokens import EDGE, SUPERSCRIPTS, Kind, Role, Token
from .context import counts, in_equation, is_number, is_variable
from .money import CURRENCIES, currency_at
from .numbers import cardinal, digits, number

NAMES = {
    **{"=": "equals", "==": "equals", "===": "equals", "!=": "is not equal to", "=>": "to"},
    **{"<=": "less than or equal to", ">=": "greater than or equal to", "++": "plus plus"},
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
_ARROWS = ("->", "-->", "=>", "→")
_ABOUT = words("about around roughly approximately approx")
_PRESSING = re.compile(r"(?:press|dial|hit|tap|enter|key|type|keypad)(?:e?s|ed|ing)?")
_KEYS = re.compile(r"(?<![.,$])(?=\d*+[*#])[\d*#]++(?!\w|[.,]\d| of\b)")
_SERVICE = re.compile(r"\*[\d*#]*\d#?|\d+#")
_COLOUR = re.compile(r"#(?=[A-Fa-f]*\d)([\dA-Fa-f]{6})\b(?<!\d{6})")
_BLOOD = words("blood donor donors rh transfusion plasma")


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
    bound = (
        sign.text in "<=>=≤≥" and sign.gap and not sign.next.gap and sign.prev.is_word
    )  # "a <5% risk"
    if (
        _is_between_operands(sign)
        and not bound
        and not (sign.prev.text == "I" and sign.next.text == "3")
    ):
        return sign.say(_BETWEEN[sign.text])
    if (
        sign.text == "*"
        and sign.gap
        and sign.next.gap
        and sign.prev.is_alnum
        and sign.next.is_alnum
    ):
        return sign.say("times")
    if sign.text == "<" and sign.right.text == "3" and sign.prev.lower in ("i", "we"):
        return sign.say("love", last=sign.right)
    return sign.text == ">" and _begins_amount(sign.next) and sign.say("more than")


def minus(dash: Token) -> bool:
    """In a sum, or before a number that it does not join to another."""
    if _is_between_operands(dash) and in_equation(dash) and not counts(dash.next):
        return dash.say("minus")
    opens = dash.left is EDGE or dash.left.text in tuple('(=,:;?!/~≈<>"“^×÷*+|[')
    if not opens or (dash.gap and dash.prev.is_figure and dash.next.gap):
        return False
    variable = is_variable(dash.right) and in_equation(dash)
    return (variable or (dash.right.text != "-" and _begins_amount(dash.right))) and dash.say(
        "minus", Role.NUMBER
    )


def after_letter(sign: Token) -> bool:
    """A blood group, as in O-, or a grade, as in B-."""
    letter, plus = sign.left.text, sign.text == "+"
    if (
        letter not in ("A", "B", "AB", "O", "Rh", "C", "D", "F")
        or sign.right.is_alnum
        or not sign.left.stands_apart
    ):
        return False
    near = sign.earlier(10) | sign.later(10)
    if letter in ("O", "AB", "Rh") or (letter in ("A", "B") and near & (_BLOOD | {"o", "ab"})):
        return sign.say("positive" if plus else "negative")
    suspended = sign.next.text in ("and", "or", "to") and sign.next.next.right.text == "-"
    return not plus and not (suspended and sign.next.next.right.right.is_word) and sign.say("minus")


def power(sign: Token) -> bool:
    """x², 10^-3 and 2**8."""
    if sign.text in ("^", "**"):
        last = sign.right.right if sign.right.text in ("-", "−") else sign.right
        if not (is_number(last) and _ends_operand(sign.left)):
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
    """The x of "3 x 4", "25 cm x 30 cm" and "3x faster"."""
    before, after = token.prev, token.next
    if token.lower not in ("x", "×"):
        return False
    sized = before.text in ("W", "H", "L") and before.left.is_figure
    if not (before.role in (Role.NUMBER, Role.MEASURE) or sized):
        return False
    if after.is_figure and (before.text != "0" or token.gap):
        summed = in_equation(token) or after.right.text[-1:] in ("^", *SUPERSCRIPTS)
        spaced = token.text == "×" and after.gap and before.role is not Role.MEASURE
        sized = counts(after) or after.next.lower in ("x", "×") or before.prev.said == "by"
        return token.say("times" if summed or (spaced and not sized) else "by")
    if token.gap and not (after.left is EDGE and currency_at(after)):
        return False
    rate = after.text == "/" and after.right.is_word and not after.right.is_letter
    ends = after.text in ("", ".", ",", "!", ")", "a") or (
        after.gap and after.is_word and not after.is_letter
    )
    if not (rate or ends or currency_at(after)) or (not rate and in_equation(token)):
        return False
    if before.said == "one" and (rate or after.text in ("a", "per", "daily")):
        return before.say("once", Role.MEASURE, token)
    return token.say("times", Role.MEASURE)


def divided(slash: Token) -> bool:
    before = slash.prev
    if _is_between_operands(slash) and (
        (slash.gap and before.role is Role.NUMBER) or in_equation(slash)
    ):
        return slash.say("divided by" if slash.gap else "over")
    if slash.left is EDGE and not slash.right.is_word:
        return slash.say("slash")
    left, right = slash.left, slash.right
    if (left.is_figure and (right.is_figure or right.is_letter)) or (
        right.is_figure and left.is_word and not (left.text.isupper() and len(left.text) > 2)
    ):
        return slash.say("slash")
    return left.kind is not Kind.SIGN and left is not EDGE and right is not EDGE and slash.say("")


def tilde(sign: Token) -> bool:
    if sign.text == "~" and (
        _begins_amount(sign.next) or (sign.left is EDGE and sign.right.text.islower())
    ):
        return sign.say("" if sign.prev.lower in _ABOUT else "about")
    flourish = (sign.left.text[-1:].islower() or sign.left.text == "!") and sign.right.text != "/"
    return flourish and not sign.right.is_alnum and sign.say("")


def keys(token: Token, *, hash_name: str) -> bool:
    """*67, 1234# and "press #"."""
    if token.left.is_alnum or not (shape := token.match(_KEYS)):
        return False
    written = shape.groups[0]
    if written[-1].isdigit() and written[0] != "*" and (written[0] != "#" or written[1:].isdigit()):
        return False  # a product, or "#1"
    pressed = any(map(_PRESSING.fullmatch, token.earlier(12)))
    if not (
        pressed
        or shape.last.next.text in ("key", "button", "sign", "symbol")
        or _SERVICE.fullmatch(written)
    ):
        return False
    names = {"*": "star", "#": hash_name}
    return token.say(" ".join(names.get(key) or digits(key) for key in written), last=shape.last)


def hash_sign(sign: Token) -> bool:
    left, right = sign.left, sign.right
    if left.text in tuple("ABCDEFG") and not right.is_alnum:
        return sign.say("sharp")
    if colour := sign.match(_COLOUR):
        return sign.say(
            "hash " + " ".join(CHARACTERS.get(c, c) for c in colour.groups[1].upper()),
            last=colour.last,
        )
    coded = right.text.isupper() and (right.right.is_figure or right.right.right.is_figure)
    numbered = sign.prev.is_alnum and (sign.next.is_figure or sign.next.text in (":", "is"))
    if right.is_figure or coded or numbered or sign.next.text == "of":
        return sign.say("" if sign.prev.lower == "number" else "number")
    return right.is_word and not right.is_letter and not left.is_alnum and sign.say("hashtag")


def bracket(sign: Token) -> bool:
    """f(x) is "f of x", and 3(x + 2) a product."""
    left, inside = sign.left, sign.right
    if left.text in ("f", "g", "h", "P") and (
        inside.is_figure or inside.is_letter or inside.text == "-"
    ):
        return sign.say("of (")
    summed = inside.next.text in ("+", "-", "−") or in_equation(sign)
    return (left.role is Role.NUMBER or left.text == ")") and summed and sign.say("times (")


def factorial(sign: Token) -> bool:
    return sign.left.is_figure and sign.next.text in ("=", "/", "×") and sign.say("factorial")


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
    text, before, after = sign.text, sign.prev, sign.next
    if text[0] in "₀₁₂₃₄₅₆₇₈₉":
        return sign.say(number(unicodedata.normalize("NFKC", text)))
    if (
        text in (">", "›", "»")
        and before.is_word
        and sign.gap
        and after.gap
        and after.text[0].isupper()
    ):
        return sign.say(",")  # a path through menus
    if text in _ARROWS and before is EDGE:  # a bullet
        return sign.say("")
    if text == "°" and after.text in ("C", "F") and not after.gap:
        return sign.say(NAMES["℃" if after.text == "C" else "℉"], last=after)
    if (
        text == "&"
        and len(sign.left.text) == 2
        and sign.left.text.isupper()
        and sign.right.is_letter
    ):
        before.say("-".join(before.text))  # AT&T is not "at and T"
    if text + after.text + after.right.text == "(s)" and sign.left.is_word:
        return before.say(before.text + "s", last=after.right)
    if text == "★" and before.said == "one":
        return sign.say("star")
    if text[0] in "=+" and len(text) > 3 - (text[0] == "+"):  # a rule across the page
        return sign.say("")
    if len(text) == 2 and text[0] == text[1] and text not in NAMES and text[0] in NAMES:
        return sign.say(f"{NAMES[text[0]]} {NAMES[text[0]]}")
    return text in NAMES and sign.say(NAMES[text])
