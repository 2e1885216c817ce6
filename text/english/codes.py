"""Digits that name a thing and count nothing: phone numbers, codes and versions."""

import re

from ..lexicon import words
from ..speller import begins
from ..tokens import Role, Token, lead
from .context import counts, is_plural
from .numbers import digits, in_pairs, number, run, year

_CALLING = words("call dial phone tel telephone fax text ring number mobile reach calling called")
_NUMBERED = (
    "account|acct|order|card|phone|tracking|confirmation|reference|ticket|serial|booking|reservation"
    "|invoice|case|claim|policy|member|membership|customer|routing|license|passport|transaction"
    "|check|item|model|part|rewards|loyalty|flyer"
)
_NAME = (
    r"(?:code|pin|otp|passcode|password|zip|postcode|id|extension|digits|last (?:four|4)|cv[cv]|sku"
    rf"|iban|pnr|locator|ref(?:erence|\.)?|combination"
    rf"|(?:{_NUMBERED}|pin|id|your|our|my) (?:number|no\.|#))s?"
)
_IS = (
    r"(?:is|are|was|were|will be|has been|reads)(?: now| still| (?:(?:re)?set|changed|updated) to)?"
)
_QUOTE = r"(?:\s*[\"“'‘#])?"
# What shows a number to be a code: the name of one as the subject, or right before it.
_NAMED = lead(
    rf"(?:{_NAME}(?:(?: (?:for|of|on|to|that|you|we|I)(?: [\w']+){{1,5}})?(?: {_IS}:?|[:,]|['’]s))?"
    rf"|(?:{_NUMBERED}|number) (?:that |which )?ends (?:in|with)|ending(?: in| with)?){_QUOTE}"
)
_NAMED_AFTER = re.compile(rf"(?i) (?:is|as) (?:your|the) (?:[\w-]+ ){{0,4}}{_NAME}\b")
_BOOKED = lead(
    r"(?:pnr|locator|(?:booking|confirmation|reservation|verification|security|access|your|the)"
    rf" (?:code|number|ref(?:erence|\.)?))(?: {_IS})?:?{_QUOTE}"
)
_KEYED = lead(rf"(?:enter|type|dial|(?:key|punch|type) in):?{_QUOTE}")
_ENDS_IN = lead("ends (?:in|with)")
# These are enough only for a number that is too long for a year: the first right before it, and
# the second anywhere near it.
_OWNED = lead(rf"(?:{_NUMBERED}|box)\.?(?: is|:)?{_QUOTE}")
_TOPICS = words(
    "code passcode postcode zipcode pin otp password zip verify verification sign log login text"
)
_STATES = words(
    "AL AK AZ AR CA CO CT DC DE FL GA HI IA ID IL IN KS KY LA MA MD ME MI MN MO MS MT NC ND NE NH "
    "NJ NM NV NY OH OK OR PA RI SC SD TN TX UT VA VT WA WI WV WY "
    "Alabama Alaska Arizona Arkansas California Carolina Colorado Connecticut Dakota Delaware "
    "Florida Georgia Hampshire Hawaii Idaho Illinois Indiana Iowa Island Jersey Kansas Kentucky "
    "Louisiana Maine Maryland Massachusetts Mexico Michigan Minnesota Mississippi Missouri Montana "
    "Nebraska Nevada Ohio Oklahoma Oregon Pennsylvania Tennessee Texas Utah Vermont Virginia "
    "Washington Wisconsin Wyoming York"
)

_END = r"(?![\w%]|[-–.,:/]\d)"
_GAP = r"[ .–—-]"
_WIDE_GAP = rf"(?: [–-] |/|{_GAP})"
_PHONE = re.compile(
    rf"(?:\+\d{{1,15}}(?:{_GAP}?\(\d{{1,4}}\)\d{{0,4}}|{_GAP}\d{{1,10}}){{0,6}}"
    rf"|(?:1{_GAP})?(?:\(\d{{3}}\){_GAP}?|\d{{3}}{_WIDE_GAP})\d{{3}}(?!/){_WIDE_GAP}\d{{4}}"
    r"|(?<!\d )\(?0\d{1,4}\)?(?:[ –-]\d{2,8}){1,4}"
    rf"|\d{{4}}(?: \d{{4}}){{3,7}}(?: \d\d(?! \w))?|\d++(?:[-–]\d++){{2,7}}){_END}"
)
_LOCAL_PHONE = re.compile(rf"(\d{{3}})({_GAP})(\d{{4}}){_END}")
_FREEPHONE = re.compile(r"1-8([0-8])\1(?=-[A-Z])")
_EMERGENCY = re.compile(rf"(?:911|999|112|988|[2-8]11){_END}")
_GROUPS = re.compile(rf"(?<!\d )\d++(?:[ –-]\d++){{0,7}}{_END}")
_LETTERED = re.compile(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{4,34}(?![\w-])")
_IBAN = re.compile(r"[A-Z]{2}\d\d(?: [A-Z\d]{4}){2,7}(?: [A-Z\d]{1,3})?\b")
_SERIAL = re.compile(
    r"(?:[A-Z]{1,8}\d{0,8}-\d[A-Za-z\d]*+|\d{5,}-[A-Z][A-Za-z\d]*+)(?:[-/][A-Za-z\d]++){0,6}(?![.,:]\d)"
)
_AIRCRAFT = re.compile(rf"(?:7[0-8]7|A[23][0-8]\d)-(?:[1-9]00|1000|[89]|10)(?:ER|LR|F|neo)?{_END}")
_HARDWARE = re.compile(r"(?i)[\da-f]{2}(?::[\da-f]{2}){5}")
_MASK = re.compile(r"(?:(?:[*•xX]{2,12}+[ -]?){1,3}|(?<=[ (])(?:\.\.\.|…)|(?<=[a-z] )x)(?=\d{4}\b)")


def _say_groups(first: Token, last: Token) -> bool:
    """Digit by digit, with a pause between groups."""
    final = last if last.is_figure else last.prev
    for token in first.through(last):
        groups = re.findall(r"\d+", token.text)
        said = ", ".join("eight hundred" if group == "800" else digits(group) for group in groups)
        token.say(
            "plus" if token.text == "+" else said + "," * (bool(said) and token is not final),
            Role.CODE,
        )
    return True


def _counts(first: Token, last: Token) -> bool:
    """A round number counts any plural. After another, as in "4821 expires", it may be a verb."""
    return counts(last) or (last.text.endswith("00") and is_plural(last.next))


@begins(r"[+(]|0[0.]*(?:\|[-–—./(]|\| [-–(0])|000[0.]*\|")
def phone(token: Token) -> bool:
    if not token.stands_apart:
        return False
    if (shape := token.match(_PHONE)) and sum(map(str.isdecimal, shape.groups[0])) >= 7:
        return _say_groups(token, shape.last)
    if shape := token.match(_LOCAL_PHONE):  # 555-0142, where 500-1000 is a range
        first, gap, last = shape.groups.groups()
        called = bool(token.earlier(5) & _CALLING)
        likely = called or (gap == "-" and not (first.endswith("0") and last.endswith("0")))
        if (called or gap != ".") and (
            last[0] == "0" or (likely and not _counts(token, shape.last))
        ):
            return _say_groups(token, shape.last)
    emergency = token.match(_EMERGENCY) if token.prev.lower in _CALLING else None
    shape = emergency or token.match(_FREEPHONE)
    return shape is not None and _say_groups(token, shape.last)


@begins(r"(?i)(?:x|extn?|extension)\|")
def extension(word: Token) -> bool:
    before = word.prev.prev if word.prev.text == "," else word.prev
    figure = word.dot.next
    if before.role is not Role.CODE:
        return False
    return (
        figure.is_whole
        and word.say("extension", last=word.dot)
        and figure.say(digits(figure.text), Role.CODE)
    )


@begins(r"000+\||0+\|(?:[-–]| 0)")
def code(figure: Token) -> bool:
    """Digits that the words around them show to be a code."""
    if not (figure.stands_apart and (shape := figure.match(_GROUPS))):
        return False
    last, length = shape.last, sum(map(str.isdecimal, shape.groups[0]))
    shown = length > 2 and (_is_named(figure, last) or _is_implied(figure, last, length))
    return shown and not _counts(figure, last) and _say_groups(figure, last)


def _is_implied(figure: Token, last: Token, length: int) -> bool:
    """Weaker signs will do for a number that is too long to be much else."""
    if length < 4 or figure.follows(_KEYED):
        return length > 3
    if length == 4:
        return figure.follows(_ENDS_IN) and not figure.text.startswith(("19", "20"))
    before = figure.prev.prev if figure.prev.text == "," else figure.prev
    postal = length in (5, 9) and before.text in _STATES
    topical = last is figure and not is_plural(last.next) and figure.near(_TOPICS, 12)
    return postal or topical or figure.prev.text == "#" or figure.follows(_OWNED)


def _is_named(first: Token, last: Token) -> bool:
    return first.follows(_NAMED) or last.precedes(_NAMED_AFTER)


@begins(r"[A-Za-z]+\|[-0]|0+\|[-A-Za-z]")
def lettered(token: Token) -> bool:
    """QX4821 and ORD-48213. In SAVE20, COVID-19 and CRJ-900 the number is said as one."""
    if not token.stands_apart:
        return False
    if (shape := token.match(_SERIAL)) and re.search(r"\d{4}|\d[-/]|[-/].*[-/]\d", shape.groups[0]):
        for part in token.through(shape.last):
            dated = re.fullmatch(r"(?:19|20)\d\d", part.text)
            _say_part(part, year(part.text) if dated else run(part.text) if part.is_figure else "")
        return True
    if not (shape := token.match(_IBAN) or token.match(_LETTERED)):
        return False
    written = shape.groups[0]
    longest, runs = max(map(len, re.findall(r"\d+", written))), len(re.findall(r"[^\d]\d", written))
    named = (longest > 2 or re.search(r"\d\D", written)) and (
        _is_named(token, shape.last)
        or (written.isupper() and len(written) > 4 and token.follows(_OWNED))
    )
    named = named and not written.endswith("000")
    if named or written.startswith("0x") or (len(written) > 7 and runs > 1 and written.isupper()):
        for part in token.through(shape.last):
            _say_part(part, digits(part.text))
        return True
    return False


@begins(r"A\|0|000\|-")
def aircraft(token: Token) -> bool:
    """A 737-800 is no range, and an A350-900 no serial number."""
    if not (token.stands_apart and (shape := token.match(_AIRCRAFT))) or counts(shape.last):
        return False
    for part in token.through(shape.last):
        said = (in_pairs if part.right.text == "-" else number)(part.text) if part.is_figure else ""
        part.say("-" * part.left.is_word + (said or part.text.strip("-")))
    return True


@begins(r"[A-Z]{5,8}\|")
def locator(word: Token) -> bool:
    """A booking's code may be letters alone, but the FREESHIP of a shop is meant as words."""
    return word.follows(_BOOKED) and not word.right.is_alnum and word.say(word.text, Role.CODE)


def _say_part(part: Token, figures: str) -> None:
    """A hyphen keeps an A a letter, where a space would make it the article."""
    said = "-" * part.left.is_word + figures + "-" * part.right.is_word if figures else part.text
    part.say("slash" if said == "/" else said, Role.CODE)


@begins(r"(?i)[0:a-f]+\|[:0a-f]")
def hardware(token: Token) -> bool:
    """A network card's address, as in 00:1A:2B:3C:4D:5E."""
    if token.left.is_alnum or not (shape := token.match(_HARDWARE)):
        return False
    for part in token.through(shape.last):
        said = (digits(c) or c.upper() if c.isalnum() else "," for c in part.text)
        part.say(" ".join(said).replace(" ,", ","), Role.CODE)
    return True


@begins(r"[*•xX]+\||\.\.\.|…")
def masked(token: Token) -> bool:
    """A card's number, as in ****4242."""
    if token.left.is_alnum or not (mask := _MASK.match(token.source, token.start)):
        return False
    figure = token
    while figure.start < mask.end() and figure.text:
        figure = figure.next
    if not figure.is_whole or (token.text in ("...", "…") and token.prev.kind is figure.kind):
        return False
    token.say("" if token.follows(_NAMED) else "ending in", last=figure.prev)
    return figure.say(digits(figure.text), Role.CODE)


@begins(r"[0.:]+\|")
def version(figure: Token) -> bool:
    """v2.1, Python 3.10, 1.2.3 and 192.168.0.1:8080."""
    if "." not in figure.text and figure.left.text != "v":
        return False
    written, _, port = figure.text.partition(":")
    parts, mark = written.split("."), figure.left
    if not all(map(str.isdecimal, parts)) or (port and (len(parts) != 4 or not port.isdecimal())):
        return False
    marked = (mark.text == "v" or (mark.text == "V" and len(parts) > 1)) and mark.stands_apart
    if marked and not figure.right.is_word:
        mark.say("" if mark.prev.lower == "version" else "version")
    elif len(parts) == 4:
        said = " dot ".join(map(run, parts))
        return figure.say(f"{said} colon {digits(port)}" if port else said)
    elif len(parts) < 3 and not (len(parts) == 2 and figure.prev.lower in ("version", "python")):
        return False
    return figure.say(" point ".join(map(number, parts)), Role.NUMBER)
