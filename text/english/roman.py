"""Roman numerals, where they cannot be the pronoun I, a letter or an acronym."""

from ..lexicon import words
from ..numerals import roman
from ..tokens import EDGE, Role, Token
from .numbers import cardinal, ordinal

_NUMBERED = words(
    "war chapter part act scene volume vol book section article title phase stage type class grade "
    "level tier episode season round appendix table figure schedule division bowl mark psalm canto "
    "letter unit lesson"
)
_RULERS = words(
    "Alexander Alfonso Benedict Boniface Catherine Charles Clement Constantine Edward Elizabeth "
    "Felipe Ferdinand Francis Frederick George Gregory Gustav Henry Innocent Ivan James John Leo "
    "Louis Mary Mehmed Napoleon Nicholas Otto Paul Peter Philip Pius Ramesses Ramses Richard "
    "Robert Thutmose Urban Wilhelm William"
)
_ROYAL = words("King Queen Pope Emperor Empress Tsar Czar Sultan Pharaoh")
_GIVEN_NAMES = _RULERS | words("David Joseph Martin Michael Thomas")
# The pronoun is never followed by these.
_NO_VERB = words(". : ; ) — -- - – of and or is in to has through trial trials")
_ACRONYMS = words("IV VI XI XX XXX XL LI LV LX")
_WARS = {"WWI": "one", "WW1": "one", "WWII": "two", "WW2": "two"}


def numeral(token: Token) -> bool:
    if token.text.startswith("WW"):
        last = token.right if token.right.is_figure else token
        war = _WARS.get(token.source[token.start : last.end])
        return war is not None and token.say(f"World War {war}", last=last)
    written, _, ending = token.text.replace("’", "'").partition("'")
    if written[:1] not in "IVXLCMivx" and written.isascii():
        return False
    if written.islower() and written.isascii():  # (ii) and (iv) count the items of a list
        listed = token.right.text == ")" and (token.left.text == "(" or token.opens_line)
        value = roman(written.upper()) if listed and len(written) > 1 else 0
        return bool(value) and token.say(cardinal(value))
    after = token.right
    joined = (
        after.is_figure
        or after.text in ("&", "/")
        or (after.text == "-" and after.right.text.islower())
    )
    if not (value := roman(written)) or ending not in ("", "s") or joined or token.left.is_alnum:
        return False
    if after.text == "." and after.right.is_alnum:
        return False
    said = _say(token, written, value)
    return said is not None and token.say(said + token.text[len(written) :], Role.OTHER)


def _say(token: Token, written: str, value: int) -> str | None:
    word = (
        token.prev.prev if token.prev.text == "." and token.prev.prev.lower == "vol" else token.prev
    )
    name, certain = word.text.title(), not written.isascii()
    capital = word.is_word and not word.text.islower()
    royal = capital and (word.prev.text.title() in _ROYAL or word.prev.prev.text.title() in _ROYAL)
    world_war = word.lower == "war" and word.prev.lower == "world"
    numbered = word.lower in _NUMBERED
    heading = (
        token.opens_line
        and token.right.text == "."
        and (len(written) > 1 or token.right.next is EDGE)
    )
    if not certain:
        if (
            value >= 90
            and not (numbered and (len(written) > 2 or written == "XC"))
            and len(written) < 5
        ):
            return None
        if written == "L" or (len(written) == 1 and not (capital or world_war)):
            return None
        named = token.next.text.istitle() or (token.next.text.isupper() and "\n" in token.next.gap)
        no_verb = token.is_last or token.next.lower in _NO_VERB or named or token.text != written
        if written == "I" and not (royal or world_war or no_verb):
            return None
    given = word.prev.text in _GIVEN_NAMES or word.prev.prev.text in _GIVEN_NAMES
    if not numbered and (
        royal or (capital and (name in _RULERS or (given and value in (2, 3, 4))))
    ):
        return f"the {ordinal(value)}"
    sequel = word.text.istitle() and (
        written in ("VI", "XI") or (written == "IV" and word.prev is not EDGE)
    )
    plain = len(written) > 1 and written not in _ACRONYMS
    return cardinal(value) if certain or numbered or sequel or plain or heading else None
