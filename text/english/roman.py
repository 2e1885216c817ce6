"""Roman numerals, where they cannot be the pronoun I, a letter or an acronym."""

import re

from ..lexicon import words
from ..numerals import roman
from ..speller import begins
from ..tokens import DASHES, EDGE, Token
from .numbers import cardinal, ordinal

_NUMBERED = words(
    "war chapter part act scene volume book section article title phase stage type class grade "
    "level tier episode season round appendix table figure schedule division bowl mark psalm canto "
    "unit lesson"
)
# With a capital these are headings, whatever follows their I.
_HEADINGS = words("Chapter Part Act Section Volume Phase Stage Type Class Article")
_RULERS = words(
    "alexander alfonso benedict boniface catherine charles clement constantine edward elizabeth "
    "felipe ferdinand francis frederick george gregory gustav henry innocent ivan james john leo "
    "louis mary mehmed napoleon nicholas otto paul peter philip pius ramesses ramses richard "
    "robert thutmose urban wilhelm william"
)
_ROYAL = words("king queen pope emperor empress tsar czar sultan pharaoh")
_GIVEN_NAMES = _RULERS | words("david joseph martin michael thomas")
# The pronoun is never followed by these.
_NO_VERB = words(". : ; ) — -- - – of and or is in to has through trial trials ruled reigned died")
_ACRONYMS = words("IV VI XI XX XXX XL LI LV LX")
_SHAPE = re.compile(r"(?<!\w)([IVXLCDM]+|[ivx]{2,}|[Ⅰ-ⅿ]+)(['’]s)?(?![\w&/]|-[a-z]|\.\w)")


@begins(r"(?:[IVXLCDM]+|[ivx]{2,}|[Ⅰ-ⅿ]+)(?:['’]s)?\|")
def numeral(token: Token) -> bool:
    if not (shape := token.match(_SHAPE)):
        return False
    written, ending = shape.groups.groups("")
    if not (value := roman(written.upper())):
        return False
    if _is_initial(token):
        return False
    if _is_ruler(token, written, value):
        return token.say(f"the {ordinal(value)}{ending}")
    certain = not written.isascii()
    if not (certain or _is_number(token, written, value)):
        return False
    dash = token.right
    if dash.text in DASHES and dash.right.is_word and value < (roman(dash.right.text) or 0) < 50:
        dash.say(f"to {cardinal(roman(dash.right.text) or 0)}", last=dash.right)
    return token.say(cardinal(value) + ending)


def _is_initial(token: Token) -> bool:
    """As in John V. Smith, where Pope Leo X. ends a sentence."""
    named = token.is_letter and token.right.text == "." and token.right.next.text[:1].isupper()
    return named and not (token.earlier(2) & _ROYAL or token.prev.lower in _NUMBERED)


def _is_pronoun(token: Token) -> bool:
    after = token.next
    heads = after.text.istitle() or (after.text.isupper() and "\n" in after.gap)
    return token.text == "I" and not (token.is_last or after.lower in _NO_VERB or heads)


def _is_ruler(token: Token, written: str, value: int) -> bool:
    """Or an heir, as in Martin Luther King III."""
    name = token.prev
    if not name.text[:1].isupper() or name.lower in _NUMBERED or written.islower() or value >= 40:
        return False
    if name.earlier(2) & _ROYAL and name.prev.text[:1].isupper():
        return True
    heir = value in (2, 3, 4) and name.earlier(2) & _GIVEN_NAMES
    return bool(heir) or (name.lower in _RULERS and not _is_pronoun(token))


def _is_number(token: Token, written: str, value: int) -> bool:
    word = token.prev
    numbered = word.lower.removesuffix("s") in _NUMBERED or word.lower in _NUMBERED
    if written.islower():  # the items of a list
        return numbered or (
            token.right.text == ")" and (token.left.text == "(" or token.opens_line)
        )
    if word.lower == "war" and word.prev.lower == "world":
        return True
    heading = token.opens_line and token.right.text == "." and word.text != "?"
    if len(written) == 1:
        counted = numbered and not word.text.islower() and (value < 50 or word.lower == "chapter")
        alone = heading and token.right.next is EDGE and value < 50
        titled = word.text in _HEADINGS and word.prev.lower not in ("the", "a", "this", "that")
        return alone or (counted and (titled or not _is_pronoun(token)))
    if value >= 90:  # CD, DC and MIX
        return len(written) > 4 or (numbered and (len(written) > 2 or written == "XC"))
    sequel = word.text.istitle() and (
        written in ("VI", "XI") or (value == 4 and word.prev is not EDGE)
    )
    return numbered or heading or sequel or written not in _ACRONYMS
