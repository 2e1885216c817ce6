"""Abbreviations, some of which mean one thing before a name and another after it."""

import re

from ..lexicon import OPENERS
from ..slots import Match, Rule, Rules, any_of, followed, full_stop, preceded, word_before


def _table(listing: str) -> dict[str, str]:
    return dict(entry.strip().split("=") for entry in listing.split(","))


# Known with or without a dot.
_ALWAYS = _table(
    "Mr=Mister, Mrs=Missus, Ms=Miz, Jr=Junior, Sr=Senior, vs=versus, Vs=versus, etc=et cetera, "
    "approx=approximately, Approx=approximately, Blvd=Boulevard, Ltd=Limited, Inc=Incorporated, "
    "dept=department, Dept=Department, govt=government, Hwy=Highway, hwy=highway, "
    "blvd=boulevard, Pkwy=Parkway, Expy=Expressway, Fwy=Freeway, Tpke=Turnpike, e.g=for example, "
    "E.g=For example, i.e=that is, I.e=That is, a.k.a=also known as, Ph.D=PhD, w/o=without, "
    "b/c=because, y/o=years old, "
    "N/A=not applicable, n/a=not applicable"
)
_DOTTED = _table(
    "Corp=Corporation, Co=Company, Bros=Brothers, Univ=University, appt=appointment, "
    "avg=average, misc=miscellaneous, incl=including, excl=excluding, esp=especially, cf=compare, "
    "viz=namely, Tel=telephone, tel=telephone"
)
_TITLES = _table(
    "Dr=Doctor, St=Saint, Prof=Professor, Mt=Mount, Ft=Fort, Capt=Captain, Lt=Lieutenant, "
    "Sgt=Sergeant, Cpl=Corporal, Cmdr=Commander, Col=Colonel, Gen=General, Maj=Major, "
    "Adm=Admiral, Rev=Reverend, Fr=Father, Hon=Honorable, Sen=Senator, Rep=Representative, "
    "Gov=Governor, Pres=President, Supt=Superintendent"
)
_STREETS = _table(
    "St=Street, Dr=Drive, Ave=Avenue, Rd=Road, Ln=Lane, Ct=Court, Sq=Square, Pl=Place, "
    "Cir=Circle, Ter=Terrace, Cres=Crescent, Trl=Trail, Plz=Plaza, st=street, ave=avenue, rd=road"
)
STREET = "|".join(sorted({*_STREETS.values(), "Boulevard", "Turnpike", "[A-Z][a-z]+way", "Way"}))
_BEFORE_NUMBER = _table(
    "no=number, nos=numbers, vol=volume, fig=figure, figs=figures, eq=equation, ch=chapter, "
    "p=page, pp=pages, sec=section, art=article, apt=apartment, ste=suite, rm=room, ext=extension, "
    "ref=reference, est=established, ca=circa, c=circa, v=version, ver=version, "
    "max=maximum, min=minimum"
)
_COMPASS = _table(
    "N=North, S=South, E=East, W=West, NW=Northwest, NE=Northeast, SW=Southwest, SE=Southeast"
)
_GLUED = re.compile(r"\w")
_NAME = re.compile(r"\s?[A-Z]")
_STREET_NAME = re.compile(r"(?:\b[A-Z][a-z]+|\d(?:st|nd|rd|th))\s\Z")
_HOUSE = re.compile(
    r"(?:(?:\d[A-Z]?|North|South|East|West)(?:\s[A-Z][a-z]*\.?){1,3}|\d(?:st|nd|rd|th)|\bMain|\bWall)"
    r"\s\Z"
)
_QUADRANT = re.compile(r"\s[NS][EW]\b")
_QUANTITY = re.compile(r"\d\s\Z")


def _expand(table: dict[str, str], ending: str) -> Rule:
    return Rule(
        rf"(?<![\w.'’/])(?<!slash )({any_of(table)})\b{ending}",
        lambda match: _said(match, table[match[1]]),
    )


def _said(match: Match, words: str) -> str:
    return words + full_stop(match) + " " * followed(match, _GLUED)


def _title_or_street(match: Match) -> str | None:
    short = match[1]
    named = followed(match, _NAME)
    if short in _STREETS and followed(match, _QUADRANT):
        return _said(match, _STREETS[short])
    if short in _STREETS and preceded(match, _STREET_NAME):
        opener = word_before(match) in OPENERS
        if short not in _TITLES or preceded(match, _HOUSE) or not (named or opener):
            return _said(match, _STREETS[short])
    sure = match[0].endswith(".") or short in ("Dr", "St", "Prof", "Mt", "Sgt", "Capt", "Lt")
    if short in _TITLES and ((named and sure) or short in ("Dr", "Prof")):
        return _said(match, _TITLES[short])
    return None


def _before_number(match: Match) -> str | None:
    if preceded(match, _QUANTITY) and match[1].lower() in ("p", "sec", "min", "c", "v"):
        return None
    return _BEFORE_NUMBER[match[1].lower()] + (match[2] or " ")


def _initials(match: Match) -> str:
    """Without the last dot, which a phonemiser takes for the end of a sentence.

    "A." keeps it, since that is all that tells it from the article.
    """
    return match[0] if match[0] == "A." else match[0][:-1] + full_stop(match)


read_abbreviations = Rules(
    rf"\.\s*\S|/|\d\s[NSEW]\b|\b(?:{any_of(_ALWAYS | _TITLES | _STREETS)}|{STREET}|Apt|Ste|Rm)\b",
    _expand(_ALWAYS, r"(?!['’])\.?"),
    _expand(_DOTTED, r"\.(?=\s[a-z]|[,;)])"),
    Rule(
        rf"(?<![\w.'’&-])([NS][EW]?|[EW])\.?"
        rf"(?=(?:\s(?:[A-Z][a-z]+|\d+(?:st|nd|rd|th))){{1,3}}\s(?:{STREET}|{any_of(_STREETS)})\b)",
        lambda match: _COMPASS[match[1]],
    ),
    Rule(rf"\b({any_of(_TITLES | _STREETS)})\b(?!['’])\.?", _title_or_street),
    Rule(rf"\b((?:{STREET})\s)([NS][EW]?|[EW])\b(?!['’]|\.\w)", lambda m: m[1] + _COMPASS[m[2]]),
    Rule(r"\b((?:I|US)-\d{1,3}\s)([NSEW])\b(?!['’]|\.\w)", lambda m: m[1] + _COMPASS[m[2]]),
    Rule(r"\b(Apt|Ste|Rm)(?=\s#?\d)", lambda match: _BEFORE_NUMBER[match[1].lower()]),
    Rule(rf"(?i)(?<![\w.'’])({any_of(_BEFORE_NUMBER)})\.(\s?)(?=#?\d)", _before_number),
    Rule(r"(?<=[a-z]\s)v\.(?=\s[A-Z])", "versus"),
    Rule(r"\bw/(?=\s)", "with"),
    Rule(r"\bet(\s)al\.", lambda match: f"et{match[1]}al{full_stop(match)}"),
    Rule(r"(?<![\w.])(?:(?:[A-Z]\.){2,}|[A-Z]\.(?=\s[A-Z]))", _initials),
)
