"""Hindi, which counts in lakhs and crores."""

import re

from babel import Locale

from ..lexicon import table
from ..tokens import Kind, Role, Token
from .amounts import MOST_DIGITS, Amount, Number, say_through
from .speller import FigureSpeller, cue
from .units import currency_names, unit_templates

_UNITS = table(
    "%={} प्रतिशत, °={} डिग्री, किमी={} किलोमीटर, कि.मी={} किलोमीटर, सेमी={} सेंटीमीटर, "
    "मिमी={} मिलीमीटर, किग्रा={} किलोग्राम, मिग्रा={} मिलीग्राम"
)
_RUPEE = ("₹", "Rs", "INR", "रु")
_CURRENCIES = currency_names(
    "hi", "$=डॉलर, US$=डॉलर, USD=डॉलर, €=यूरो, EUR=यूरो, £=पाउंड, GBP=पाउंड, ¥=येन, ₩=वॉन, ₽=रूबल"
) | dict.fromkeys(_RUPEE, "रुपये")
_HUNDREDTHS = {"रुपये": "पैसे", "डॉलर": "सेंट", "यूरो": "सेंट", "पाउंड": "पेंस"}
_SHORT_SCALES = table("Cr=करोड़, cr=करोड़, crore=करोड़, lakh=लाख, k=हज़ार")
_END = r"(?![\u0900-\u0963])"
_CURRENCY_WORD = re.compile(f"/-| ?(?:रुप(?:ये|ए|या)|डॉलर){_END}")
_ORDINAL = re.compile(rf"(\d{{1,9}})(?:-?(वा[ँं]|वीं|वें|वी|वे)|[लरथठ]([ाीे])|st|nd|rd|th){_END}")
_ORDINAL_STEMS = {1: "पहल", 2: "दूसर", 3: "तीसर", 4: "चौथ", 6: "छठ"}
_FRACTIONS = {(0, 1, 2): "आधा", (1, 1, 2): "डेढ़", (2, 1, 2): "ढाई", (0, 1, 3): "एक तिहाई"}
_FRACTIONS |= {(0, 2, 3): "दो तिहाई", (0, 1, 4): "एक चौथाई", (0, 3, 4): "तीन चौथाई"}
_OCLOCK = re.compile(f"[\\d:]+ बजे{_END}(?P<postposition> (?:से|तक|के|की|का|पर){_END})?")
_AFTER_A_YEAR = re.compile(f" (?:में|से|तक|का|की|के|को|ई|ईस्वी){_END}")


class HindiSpeller(FigureSpeller):
    """Reads Devanagari digits and Latin ones alike."""

    written_number = (
        rf"(\d{{1,3}}(?:,\d{{3}}){{1,4}}(?!,?\d)|\d\d?(?:,\d\d){{1,5}},\d{{3}}(?!\d)"
        rf"|\d{{1,{MOST_DIGITS}}}+(?!\d))(?:\.(\d+))?"
    )
    day_first = True
    mobile = re.compile(r"[6-9]\d{4}[ -]?\d{5}(?<!000)(?!\d)|1800(?:[ -]\d{3,4}){2}(?!\d)")
    code_lead = cue(
        "नंबर|नम्बर|कोड|पिन|ओटीपी|फ़ोन|फोन|मोबाइल|खाता संख्या|आईडी|अंतिम अंक|आखिरी अंक|OTP|PIN|PNR", "है|था"
    )
    score_lead = cue("स्कोर")
    counted = re.compile(f" (?:रुप|लोग|लाख|करोड़|हज़ार|हजार|बजे|साल|दिन|मिनट|घंट|बार{_END})")

    scales = (*_SHORT_SCALES, "हज़ार", "हजार", "लाख", "करोड़", "अरब", "खरब", "मिलियन", "बिलियन")
    signs = table("+=प्लस, −=माइनस, ×=गुणा, ÷=भाग, &=और, ≈=लगभग, ~=लगभग, ±=प्लस माइनस, .=डॉट")
    signs |= {"=": "बराबर"}
    point, minus, to, per = "दशमलव", "माइनस", "से", "प्रति"
    versus, power, halves_of_day = "{}, {}", "की घात {}", ("{} ए एम", "{} पी एम")
    digit_names = ("शून्य", "एक", "दो", "तीन", "चार", "पाँच", "छह", "सात", "आठ", "नौ")

    def __init__(self) -> None:
        money = {sign: "{} " + name for sign, name in _CURRENCIES.items()}
        self._units = unit_templates("hi", _UNITS) | money
        self._singular = unit_templates("hi", _UNITS, 1) | money
        self._singular |= dict.fromkeys(_RUPEE, "{} रुपया")
        self._months = Locale("hi").months["format"]["wide"]
        months = "|".join(self._months.values())
        self._before_a_year = cue(f"सन्?|साल|वर्ष|{months}|फरवरी|अक्तूबर", ",")
        super().__init__("hi", self._units, _CURRENCIES, {Kind.FIGURE: (self._ordinal, self._hour)})

    def ordinal(self, value: int, ending: str = "वाँ") -> str:
        if value in _ORDINAL_STEMS:
            return _ORDINAL_STEMS[value] + ending[1]
        return self.cardinal(value) + ending

    def _year(self, value: int) -> str:
        hundreds, rest = divmod(value, 100)
        if not 11 <= hundreds <= 19:
            return self.cardinal(value)
        return f"{self.cardinal(hundreds)} सौ" + f" {self.cardinal(rest)}" * bool(rest)

    def date(self, year: str, month: int, day: int) -> str:
        parts = (
            day and self.cardinal(day),
            month and self._months[month],
            year and self._year(int(year)),
        )
        return " ".join(part for part in parts if part)

    def time(self, token: Token, hour: int, minute: int, second: int) -> str:
        rest = [
            f"{self.cardinal(n)} {name}" for n, name in ((minute, "मिनट"), (second, "सेकंड")) if n
        ]
        return " ".join([self.cardinal(hour), "बजकर" if rest else "बजे", *rest])

    def fraction(self, token: Token, whole: int, top: int, bottom: int) -> str:
        if named := _FRACTIONS.get((whole, top, bottom)):
            return named
        if whole and (top, bottom) in ((1, 2), (1, 4)):
            return f"{'साढ़े' if bottom == 2 else 'सवा'} {self.cardinal(whole)}"
        part = f"{self.cardinal(top)} बटा {self.cardinal(bottom)}"
        return f"{self.cardinal(whole)} सही {part}" if whole else part

    def measure(self, said: str, unit: str) -> str:
        return (self._singular if said in ("", "एक", "आधा") else self._units)[unit].format(said)

    def say_amount(self, amount: Amount) -> bool:
        first = amount.numbers[0]
        may_be_year = (
            amount.is_bare and len(first.whole) == 4 and first.whole in amount.token.source
        )
        if may_be_year and (
            amount.precedes(_AFTER_A_YEAR) or amount.token.follows(self._before_a_year)
        ):
            return amount.say(" से ".join(self._year(number.value) for number in amount.numbers))
        currency = _CURRENCIES.get(amount.unit, "")
        twice = currency and amount.precedes(_CURRENCY_WORD)
        end = twice.end() if twice else 0
        if (
            currency in _HUNDREDTHS
            and len(first.decimals) == 2
            and not (amount.scale or amount.numbers[1:])
        ):
            large = self.measure(self.cardinal(first.value), amount.unit)
            small = f"{self.number(Number(first.decimals))} {_HUNDREDTHS[currency]}"
            said = f"{large} {small}" if first.value else small
            return amount.say(said, end)
        said = " से ".join(map(self.number, amount.numbers))
        said += f" {_SHORT_SCALES.get(amount.scale, amount.scale)}" if amount.scale else ""
        return amount.say(self.measure(said, amount.unit) if amount.unit else said, end)

    def _ordinal(self, token: Token) -> bool:
        if not (found := _ORDINAL.match(token.source, token.start)):
            return False
        said = self.ordinal(int(found[1]), found[2] or f"व{found[3] or 'ा'}ं")
        return say_through(token, found.end(), said, Role.NUMBER)

    def _hour(self, token: Token) -> bool:
        """A time before बजे, "o'clock", which the words for it already hold."""
        found = _OCLOCK.match(token.source, token.start)
        if not (found and (clock := re.match(r"(\d\d?):([0-5]\d) बजे", found[0]))):
            return False
        hour, minute = int(clock[1]), int(clock[2])
        if hour and minute in (15, 30):
            said = f"{self.fraction(token, hour, 1, 60 // minute)} बजे"
        else:
            said = self.time(token, hour, minute, 0)
            said += " पर" * bool(minute and not found["postposition"])
        return say_through(token, token.start + clock.end(), said, Role.TIME)
