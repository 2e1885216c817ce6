"""English: the classes that each kind of token may begin."""

from functools import partial

from ..numerals import VULGAR
from ..speller import Class, Speller
from ..tokens import Kind
from . import (
    abbreviations,
    addresses,
    codes,
    dates,
    measures,
    money,
    numbers,
    quantities,
    roman,
    signs,
    times,
)
from .forms import FORMS


class EnglishSpeller(Speller):
    """In America 03/04/2031 is in March, and # is the pound key."""

    figure = (
        rf"(?<=\p{{Sc}} ?){money.CONTINENTAL}|{money.CONTINENTAL}(?= ?(?:\p{{Sc}}|[A-Z]{{3}}\b))"
        r"|(?:[1-9]\d{0,2}(?:,\d{2,3}){0,5},\d{3}(?!\d)|\d+)(?:[.:]\d+)*"
        rf"|(?<![\w.)])\.\d+|{VULGAR}"
    )

    def __init__(self, *, american: bool) -> None:
        in_figures = partial(dates.in_figures, day_first=not american)
        month = partial(dates.month, day_first=not american)
        keys = partial(signs.keys, hash_name="pound" if american else "hash")
        dashes = signs.after_letter, signs.minus, dates.month_range, quantities.span
        classes: dict[Kind | str, tuple[Class, ...]] = {
            Kind.FIGURE: (
                addresses.address, codes.hardware, in_figures, times.clock, times.lap, keys,
                codes.phone, dates.day_first, dates.decade, money.sign_last, codes.code,
                codes.lettered, quantities.thousands, codes.version, quantities.scientific,
                quantities.part, measures.feet_and_inches, quantities.scaled, quantities.suffixed,
                quantities.plain,
            ),
            Kind.WORD: (
                addresses.address, codes.hardware, times.zone, codes.extension, money.sign_first,
                codes.masked, month, dates.weekday, codes.lettered, codes.locator, measures.unit,
                roman.numeral, abbreviations.abbreviation, abbreviations.stutter,
            ),
            Kind.SIGN: (
                addresses.address, codes.masked, money.sign_first, measures.unit, signs.power,
                signs.named,
            ),
            **dict.fromkeys("xX×", (signs.cross, signs.multiple)),
            **dict.fromkeys(("ea", "pp", "pcm"), (measures.each,)),
            **dict.fromkeys(("A", *(f"7{n}7" for n in range(9))), (codes.aircraft,)),
            **dict.fromkeys(("pos", "neg"), (signs.rhesus,)),
            **dict.fromkeys("-–", dashes),
            **dict.fromkeys(("<", ">", "<=", ">=", "≤", "≥", "·"), (signs.operator,)),
            **dict.fromkeys('"″′', (measures.inches,)),
            **dict.fromkeys("’‘", (quantities.short_year,)),
            "'": (quantities.short_year, measures.inches),
            "—": (dates.month_range, quantities.span),
            "−": (signs.after_letter,),
            "+": (signs.after_letter, codes.phone),
            "(": (codes.phone, signs.product, abbreviations.optional_plural),
            "/": (addresses.address, measures.rate, quantities.over, signs.slash),
            "~": (addresses.address, quantities.span, signs.tilde),
            "^": (signs.power, signs.operator),
            "*": (keys, signs.operator),
            "#": (signs.colour, keys),
            "|": (signs.bars,),
            ".": (addresses.dot,),
        }  # fmt: skip
        classes |= {first: forms + classes.get(first, ()) for first, forms in FORMS.items()}
        super().__init__(classes, signs.CHARACTERS)

    def cardinal(self, value: int) -> str:
        return numbers.cardinal(value)

    def ordinal(self, value: int) -> str:
        return numbers.ordinal(value)

    def date(self, year: str, month: int, day: int) -> str:
        return dates.date(year, month, day)
