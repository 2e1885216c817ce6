"""Korean. The counter after a number chooses between native and Sino-Korean numerals."""

import re

from ..lexicon import table
from ..tokens import Token
from .amounts import Amount, Number
from .speller import FigureSpeller, cue
from .units import currency_names, unit_templates

_UNITS = table("°C={}도, ºC={}도, %={}퍼센트, cc={}시시")
_CURRENCIES = currency_names(
    "ko",
    "₩=원, KRW=원, $=달러, US$=달러, USD=달러, €=유로, EUR=유로, £=파운드, GBP=파운드, ¥=엔, "
    "JPY=엔, CNY=위안, ₽=루블, ₹=루피",
)
_CURRENCY_WORD = re.compile(" ?(?:원|달러|유로|엔)")
# A counter is a whole word or has a particle after it, so the 개 of 개월 is none.
_PARTICLES = (
    "[이가은는을를의에엔도만과와로으씩쯤째뿐밖부까입였예요인당간짜정반마보나라면들경께중동]"
)
_ENDS = f"(?![가-힣])|{_PARTICLES}"
_NATIVE = re.compile(
    " ?(시간|번째|사람|마리|켤레|그루|송이|가지|군데|그릇|조각|봉지|상자|박스|자루|"
    "바퀴|모금|방울|차례|접시|"
    f"숟가락|스푼|문제|과목|경기|[개명살시번잔병권장대벌채척달곳통판알컵줄끼배건곡편칸쌍갑톨표골])(?={_ENDS})"
)
# Here 번 names a thing by its number, and 대 is an age group or a score.
_LABEL = re.compile(
    " ?번 ?(?:출구|버스|문제|문항|게이트|창구|국도|트랙|채널|방|좌석|테이블|타자|"
    "선수|홈|승강장|항목|고객|"
    r"[을를] ?(?:누|눌|선택)|입니|이에)|(?<=0) ?대(?![를가]| 이상의)| ?대 ?\d"
)
_MONTH = re.compile(" ?월")
_MONTHS = {6: "유", 10: "시"}
# The largest number that is native before each counter. 14시 and 24시간 are Sino-Korean.
_LARGEST_NATIVE = {"시": 12, "시간": 20}
_RANK = cue(r"\b제")


class KoreanSpeller(FigureSpeller):
    """A numeral touches its counter wherever the figure did."""

    space = ""
    mobile = re.compile(r"01\d{8,9}(?!\d)|1[5-8]\d\d-\d{4}(?!\d)")
    code_lead = cue("번호|코드|전화|연락처|내선|계좌|끝자리|뒷자리|PIN|OTP", "[은는이가]")
    code_tail = re.compile("(?:에|로|으로)? ?(?:전화|신고)")
    score_lead = cue("혈압|점수|스코어|결과", "[은는이가]")
    counted = re.compile(f" ?(?:개월|시간|달러|[원년월일시분초개명만억천])(?={_ENDS}|원)")

    digit_names = tuple("공일이삼사오육칠팔구")
    scales = ("백만", "천만", *"천만억조")
    signs = table(
        "+= 플러스 , −= 빼기 , ×= 곱하기 , ÷= 나누기 , &= 앤 , ±= 플러스마이너스 , "
        "√= 루트 , ~=약 , .= 점 "
    ) | {"=": " 이퀄 "}
    weekdays, weekday = "월화수목금토일", " {}요일"
    point, minus, to, per = " 점 ", "마이너스 ", "에서 ", " 매 "
    versus, power, halves_of_day = "{} 대 {}", "의 {} 제곱", ("오전 {}", "오후 {}")

    def __init__(self) -> None:
        self._units = unit_templates("ko", _UNITS)
        self._units |= {sign: "{}" + name for sign, name in _CURRENCIES.items()}
        super().__init__("ko", self._units, _CURRENCIES)

    def cardinal(self, value: int) -> str:
        return self.by_rule(value, "cardinal-sinokorean").replace(" ", "") if value else "영"

    def ordinal(self, value: int) -> str:
        return f"{self._before(value, '번째')}번째"

    def _before(self, value: int, counter: str) -> str:
        """The numeral for a counter that takes native ones."""
        if (value, counter) == (1, "번째"):
            return "첫"
        if 0 < value <= _LARGEST_NATIVE.get(counter, 99):
            return self.by_rule(value, "cardinal-native-attributive")
        return self.cardinal(value)

    def _month(self, value: int) -> str:
        return _MONTHS.get(value) or self.cardinal(value)

    def date(self, year: str, month: int, day: int) -> str:
        parts = (
            year and f"{self.cardinal(int(year))}년",
            month and f"{self._month(month)}월",
            day and f"{self.cardinal(day)}일",
        )
        return " ".join(part for part in parts if part)

    def time(self, token: Token, hour: int, minute: int, second: int) -> str:
        rest = (f" {self.cardinal(n)}{name}" for n, name in ((minute, "분"), (second, "초")) if n)
        return f"{self._before(hour, '시')}시{''.join(rest)}"

    def fraction(self, token: Token, whole: int, top: int, bottom: int) -> str:
        part = f"{self.cardinal(bottom)}분의 {self.cardinal(top)}"
        if not whole:
            return part
        said = self.cardinal(whole)
        return f"{said}{'와' if said[-1] in '이사오구' else '과'} {part}"

    def measure(self, said: str, unit: str) -> str:
        return self._units[unit].format(said)

    def say_amount(self, amount: Amount) -> bool:
        if amount.is_bare and not amount.token.follows(_RANK):
            values = [number.value for number in amount.numbers]
            # These numerals cannot stand alone, so in a range each has the counter.
            if amount.precedes(_MONTH):
                return amount.say(f"월{self.to}".join(map(self._month, values)))
            if (counter := amount.precedes(_NATIVE)) and not amount.precedes(_LABEL):
                numerals = (self._before(value, counter[1]) for value in values)
                return amount.say(f"{counter[1]}{self.to}".join(numerals))
        said = self.to.join(map(self.number, amount.numbers)) + amount.scale
        if amount.numbers == (Number("1"),) and amount.scale not in ("", "억", "조"):
            said = amount.scale
        if amount.unit in _CURRENCIES and amount.precedes(_CURRENCY_WORD):
            return amount.say(said)
        return amount.say(self.measure(said, amount.unit) if amount.unit else said)
