"""Abbreviations, some of which mean one thing before a name and another after it."""

import re

from ..lexicon import OPENERS, table, words
from ..speller import begins
from ..tokens import Role, Token, any_of, lead
from .context import ORDINAL_ENDINGS, counts, is_noun

# Known with or without a dot.
_ALWAYS = table(
    "Mr=Mister, Mrs=Missus, Ms=Miz, Jr=Junior, Sr=Senior, vs=versus, Vs=versus, etc=et cetera, "
    "approx=approximately, Approx=approximately, Blvd=Boulevard, Ltd=Limited, Inc=Incorporated, "
    "dept=department, Dept=Department, govt=government, Hwy=Highway, hwy=highway, "
    "blvd=boulevard, Pkwy=Parkway, Expy=Expressway, Fwy=Freeway, Tpke=Turnpike, acct=account, "
    "Acct=Account, qty=quantity, Qty=Quantity, Intl=International, intl=international, "
    "Ctrl=Control, Cmd=Command, Esc=Escape"
)
_JOINED = table(
    "e.g=for example, E.g=For example, i.e=that is, I.e=That is, a.k.a=also known as, Ph.D=PhD, "
    "w/o=without, b/c=because, y/o=years old, N/A=not applicable, n/a=not applicable, "
    "p.a=per annum, S/N=serial number, et al=et al, b.i.d=twice a day, "
    "t.i.d=three times a day, q.i.d=four times a day, p.r.n=as needed"
)
_JOINED_SHAPE = re.compile(any_of(_JOINED))
_DOTTED = table(
    "Corp=Corporation, Co=Company, Bros=Brothers, Univ=University, appt=appointment, "
    "avg=average, misc=miscellaneous, incl=including, excl=excluding, esp=especially, cf=compare, "
    "viz=namely, Tel=telephone, tel=telephone, Min=minimum, min=minimum, Max=maximum, max=maximum"
)
_TITLES = table(
    "Dr=Doctor, St=Saint, Prof=Professor, Mt=Mount, Ft=Fort, Capt=Captain, Lt=Lieutenant, "
    "Sgt=Sergeant, Cpl=Corporal, Cmdr=Commander, Col=Colonel, Gen=General, Maj=Major, "
    "Adm=Admiral, Rev=Reverend, Fr=Father, Hon=Honorable, Sen=Senator, Rep=Representative, "
    "Gov=Governor, Pres=President, Supt=Superintendent"
)
_NEED_NO_DOT = words("Dr St Prof Mt Sgt Capt Lt")
_STREETS = table(
    "St=Street, Dr=Drive, Ave=Avenue, Rd=Road, Ln=Lane, Ct=Court, Sq=Square, Pl=Place, "
    "Cir=Circle, Ter=Terrace, Cres=Crescent, Trl=Trail, Plz=Plaza, st=street, ave=avenue, rd=road"
)
_ROADS = {*_STREETS, *_STREETS.values()} | words(
    "Blvd Boulevard Hwy hwy Highway Pkwy Parkway Expy Expressway Fwy Freeway Tpke Turnpike Way "
    "Broadway"
)
_BEFORE_NUMBER = table(
    "no=number, nos=numbers, vol=volume, fig=figure, figs=figures, eq=equation, ch=chapter, "
    "p=page, pp=pages, pg=page, sec=section, art=article, apt=apartment, ste=suite, rm=room, "
    "ext=extension, ref=reference, est=established, ca=circa, c=circa, v=version, ver=version, "
    "max=maximum, min=minimum, exp=expires, dep=departs, arr=arrives, ex=example"
)
_UNDOTTED = words("Apt Ste Rm")
_COMPASS = table(
    "N=North, S=South, E=East, W=West, NW=Northwest, NE=Northeast, SW=Southwest, SE=Southeast"
)
_INITIALS = re.compile(r"[A-Z](?:\.[A-Z]\b)+|[B-Z](?=\. [A-Z])")
_SAYING = words("say says said answer answered or oh")
_WHICH = lead(r"which\b[^.!?,]{0,60}\?")
_VERDICT = re.compile(
    r" (?:is|was|would be)(?:n['’]t| (?:not|too|wrong|right|(?:in)?correct|enough|plenty|fine"
    r"|the (?:limit|most|max\w*|min\w*|answer)))\b"
)
_RANKED = words("seed pencil hit single ranked priority pick spot rule reason tip iron bus train")
_OPTIONAL_PLURAL = re.compile(r"(?<=[a-z]{2})\(s\)")
# Consonants or one vowel, since "re-read" is a word.
_STUTTER = re.compile(
    r"(?i)(?!a-(?:arm|axis)|b-(?:ball|boy)|c-(?:cell|clamp|class|corp)|d-day|s-(?:series|shape)"
    r"|t-(?:test|top|type))"
    r"([b-df-hj-np-tv-z]{1,3}|[aiou])(?:-\1)*-\1(?-i:[a-z'’]+)"
)


@begins(rf"\w+\|[./]|{any_of([*_ALWAYS, *_TITLES, *_STREETS, *_COMPASS, *_UNDOTTED, 'et'])}\|")
def abbreviation(word: Token) -> bool:
    text, after = word.text, word.dot.next
    if word.left.text in (".", "'", "’") and word.left.said is None:
        return False
    if shape := word.match(_JOINED_SHAPE):
        return word.expand(_JOINED[shape.groups[0]], last=shape.last)
    if text in _ALWAYS and word.left.text != "/":
        return word.expand(_ALWAYS[text], Role.PLACE if text in _ROADS else Role.OTHER)
    if text in _TITLES or text in _STREETS:
        return _title_or_street(word)
    if text in _COMPASS and _is_direction(word):
        return (word.say if word.prev.role is Role.PLACE else word.expand)(_COMPASS[text])
    if word.dot is word and text not in _UNDOTTED:
        return False
    goes_on = after.text.islower() or after.text in (",", ";", ")") or after.is_figure
    if text in _DOTTED and goes_on and not word.prev.is_figure:
        return word.expand(_DOTTED[text])
    if word.lower in _BEFORE_NUMBER and (after.is_figure or after.text in ("#", "$")):
        return _before_number(word, after)
    # A phonemiser takes the last dot for the end of a sentence. Only its dot tells "A." from "a".
    initials = word.match(_INITIALS)
    return initials is not None and word.expand(initials.groups[0], last=initials.last)


def optional_plural(bracket: Token) -> bool:
    """Item(s)."""
    word, shape = bracket.left, bracket.match(_OPTIONAL_PLURAL)
    return shape is not None and word.said is None and word.say(f"{word.text}s", last=shape.last)


def _before_number(word: Token, figure: Token) -> bool:
    if word.prev.is_figure and word.lower in ("p", "pg", "sec", "min", "c", "v"):
        return False
    if word.lower == "no" and _is_answer(word, figure):
        return False
    if word.lower == "est" and not (figure.is_whole and len(figure.text) == 4):
        return word.expand("estimated")
    return word.expand(_BEFORE_NUMBER[word.lower])


def _is_answer(no: Token, figure: Token) -> bool:
    """Whether "No." is the word, as in "Is it 10 mg? No. 20 mg.", and no short "number"."""
    before = no.prev
    while before.text in ('"', "“", "”", "'", ")"):
        before = before.prev
    quantity = figure.text == "$" or ":" in figure.text or counts(figure)
    asked = before.text == "?" and not no.follows(_WHICH)
    if asked or quantity or before.lower in _SAYING or before.prev.lower == "answer":
        return True
    # "No. 5 is here" and "No. 1 seed" name something, where "No. 1 tablet is enough" counts.
    after = figure.next
    counted = after.text.islower() and is_noun(after) and after.text not in _RANKED
    # A "no" that is lost reverses a verdict, so in doubt it is kept.
    counted = counted or after.text == "of" or figure.precedes(_VERDICT)
    return before.text in ("", ".", "!", ":", "—") and bool(figure.gap) and counted


def street_follows(token: Token) -> bool:
    """Whether a name such as "Elm St" or "5th Avenue" comes next."""
    token = token.dot.next
    for _ in range(4):
        if token.is_figure and token.right.lower in ORDINAL_ENDINGS:
            token = token.right
        elif not (token.gap and token.is_word and token.text[0].isupper()):
            return False
        if (token := token.dot.next).text in _ROADS:
            return True
    return False


def _is_direction(word: Token) -> bool:
    if word.left.text in ("&", "-") or (word.right.text == "." and word.right.right.is_alnum):
        return False
    before = word.prev
    interstate = (
        before.is_whole and before.left.text == "-" and before.left.left.text in ("I", "US")
    )
    return street_follows(word) or before.role is Role.PLACE or before.text in _ROADS or interstate


def _title_or_street(word: Token) -> bool:
    text, before, after = word.text, word.prev, word.dot.next
    named = after.text[:1].isupper()
    if text in _STREETS and word.gap:
        numbered = before.lower in ORDINAL_ENDINGS and before.left.is_figure
        if after.text in _COMPASS and len(after.text) == 2:
            return word.expand(_STREETS[text], Role.PLACE)
        if numbered or (before.text.istitle() and not before.is_letter):
            titled = text in _TITLES and (named or before.text in OPENERS)
            if not titled or numbered or _is_address(before):
                return word.expand(_STREETS[text], Role.PLACE)
    sure = word.dot is not word or text in _NEED_NO_DOT
    return (
        text in _TITLES
        and ((named and sure) or text in ("Dr", "Prof"))
        and word.expand(_TITLES[text])
    )


def _is_address(name: Token) -> bool:
    """Whether a house's number or a point of the compass comes before a name."""
    if name.text in ("Main", "Wall"):
        return True
    for _ in range(4):
        name = name.prev
        if name.is_figure or name.text in _COMPASS.values() or name.said in _COMPASS.values():
            return True
        if not (name.text.istitle() or name.text == "."):
            return False
    return False


@begins(r"\w{1,3}\|-")
def stutter(word: Token) -> bool:
    """In "W-what" the W is a false start, and no letter to be named."""
    if not word.stands_apart or not (shape := word.match(_STUTTER)):
        return False
    return word.say(word.text[0] + shape.last.text[1:], last=shape.last)
