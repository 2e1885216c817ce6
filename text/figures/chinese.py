"""Mandarin and Cantonese, in simplified or traditional characters."""

import re
from collections.abc import Iterable

from ..lexicon import table
from ..speller import begins
from ..tokens import Kind, Role, Token
from .amounts import Amount, Number
from .speller import FigureSpeller, cue
from .units import currency_names, unit_templates

_PLACES = ((8, "亿"), (4, "万"), (3, "千"), (2, "百"), (1, "十"))
_NUMERALS = "零一二三四五六七八九"
# Every character that is said here and has another traditional form.
_TRADITIONAL = str.maketrans(
    "万亿两点负时钟华镑欧韩卢币约于号兹顷贝减",
    "萬億兩點負時鐘華鎊歐韓盧幣約於號茲頃貝減",
)
_UNITS = table(
    "%=百分之{}, ‰=千分之{}, km={}千米, km²={}平方千米, km/h={}千米每小时, m/s={}米每秒, "
    "°C={}度, ºC={}度, dB={}分贝, db={}分贝, mAh={}毫安时, KB={}KB, kB={}KB, "
    "MB={}MB, GB={}GB, TB={}TB"
)
_CURRENCIES = currency_names(
    "zh",
    "¥=元, RMB=元, CNY=元, $=美元, US$=美元, USD=美元, HK$=港元, HKD=港元, NT$=新台币, €=欧元, "
    "EUR=欧元, £=英镑, GBP=英镑, JPY=日元, ₩=韩元, ₽=卢布, ₹=卢比",
)
_CURRENCY_WORD = re.compile(" ?(?:[美欧歐港]?元|蚊)")
# Before a measure word a figure is an amount, however long, and 2 is 两.
_MEASURE_WORD = (
    "小[时時]|公[里斤分顷頃]|[美欧歐日港]元|英[镑鎊里尺寸]|[毫厘微纳][米克升秒]|立方|星期|[礼禮]拜|"
    "[百千万萬亿億个個位名人口户戶家只隻头頭匹条條尾峰张張片面幅页頁本册冊篇首封份件套双雙对對副台臺部"
    "辆輛架艘列座栋棟幢间間层層所处處块塊元蚊角毛分秒天夜晚周週季年岁歲代次回趟场場遍顿頓轮輪届屆期项項"
    "例种種类類批群队隊组組排行段节節课課句字步倍米里尺寸丈亩畝克斤磅吨噸升斗瓶杯碗盘盤碟盒箱袋包桶罐"
    "壶壺盆锅鍋篮籃笼籠颗顆粒枚根支枝棵株朵把串堆捆束点點道扇床顶頂门門票笔筆股集章卷局勺匙滴款样樣站度成]|平"
)
_TAKES_TWO = re.compile(f" ?(?!年[级級]|分之|次方|季度)(?:{_MEASURE_WORD})")
_YEARS = re.compile(r" ?(?:年(?!的?[历歷]史|多|之久)|[财財学學]年|[届屆级級]|[赛賽]季)")
_YEAR_OF_A_DATE = re.compile(r"年\d\d?月|(?<=0)[后後]")
_BELOW_ZERO = re.compile(r"[\d.]+ ?(?:[℃度]|°C|[摄攝]氏)")
_CLOCK_WORDS = frozenset("点點时時分")
_RANK = cue("第|[周週]|星期|初")


class ChineseSpeller(FigureSpeller):
    """Cantonese differs in a few words: it has no 幺, and counts days with 日."""

    space = ""
    mobile = re.compile(r"1[3-9]\d[ -]?\d{4}[ -]?\d{4}(?<!0000)(?!\d)")
    code_lead = cue(
        "[码碼]|[编編单單账帳賬卡尾工学學房型证證序批][号號]|房[间間]|"
        "[电電][话話]|手[机機][号號]|[热熱][线線]|[拨撥]打?|致[电電]|[邮郵][编編]|分[机機]|QQ",
        "是|[为為係]|[请請]",
    )
    code_tail = re.compile(
        "室|[号號]?房[间間]|[报報]警|[热熱][线線]|客服|打个?[电電][话話]|[网網]站"
    )
    score_lead = cue("血[压壓]|比分|比[数數]|[战戰]成", "是|[为為係]|定格在")
    counted = re.compile(f" ?[多余餘几幾+]?(?:{_MEASURE_WORD}|[月日号號两兩])")

    scales = ("万亿", "萬億", "百万", "百萬", "千万", "千萬", *"万萬亿億")
    signs = table(
        "+=加, −=减, ×=乘, ÷=除以, &=和, ≈=约等于, ≠=不等于, ≥=大于等于, ≤=小于等于, <=小于, "
        ">=大于, ±=正负, √=根号, ~=约, .=点"
    ) | {"=": "等于"}
    point, minus, to, per, pause = "点", "负", "到", "每", "，"
    versus, power, halves_of_day = "{}比{}", "的{}次方", ("上午{}", "下午{}")

    def __init__(self, *, cantonese: bool, traditional: bool) -> None:
        self._cantonese, self._traditional = cantonese, traditional
        self.digit_names = _NUMERALS if cantonese else _NUMERALS.replace("一", "幺")
        self._units = unit_templates("zh", _UNITS)
        self._units |= {sign: "{}" + name for sign, name in _CURRENCIES.items()}
        if cantonese:
            self._units["$"] = "{}蚊"
        super().__init__("zh", self._units, _CURRENCIES, {Kind.SIGN: (self._or_more,)})

    def read(self, tokens: Iterable[Token]) -> None:
        unread = [token for token in tokens if token.said is None]
        super().read(unread)
        for token in unread if self._traditional else ():
            token.said = token.said and token.said.translate(_TRADITIONAL)

    def cardinal(self, value: int) -> str:
        """CLDR's rules lose the 零 of 一亿零一万, and never say 两千."""
        return re.sub("^二(?=[千万亿])", "两", re.sub("^一十", "十", _within_a_number(value)))

    def ordinal(self, value: int) -> str:
        return f"第{self.cardinal(value)}"

    def date(self, year: str, month: int, day: int) -> str:
        parts = (f"{self.cardinal(n)}{name}" for n, name in ((month, "月"), (day, "日")) if n)
        return f"{_year(year)}年" * bool(year) + "".join(parts)

    def time(self, token: Token, hour: int, minute: int, second: int) -> str:
        said = ("两" if hour == 2 else self.cardinal(hour)) + "点"
        if (minute, second) == (30, 0):
            return said + "半"
        for part, name in (minute, "分"), (second, "秒"):
            if part:
                said += "零" * (part < 10) + self.cardinal(part) + name
        return said

    def fraction(self, token: Token, whole: int, top: int, bottom: int) -> str:
        part = f"{self.cardinal(bottom)}分之{self.cardinal(top)}"
        return f"{self.cardinal(whole)}又{part}" if whole else part

    def measure(self, said: str, unit: str) -> str:
        return self._units[unit].format(said)

    def negative(self, dash: Token) -> str:
        return "零下" if dash.precedes(_BELOW_ZERO) else self.minus

    def until(self, dash: Token) -> str:
        return "至" if dash.prev.role in (Role.TIME, Role.MEASURE) else self.to

    def say_amount(self, amount: Amount) -> bool:
        if self._are_years(amount):
            return amount.say(self.to.join(_year(number.whole) for number in amount.numbers))
        said = self.to.join(self._count(number, amount) for number in amount.numbers) + amount.scale
        if amount.unit in _CURRENCIES and (word := amount.precedes(_CURRENCY_WORD)):
            named = word[0].strip()
            return amount.say(
                said + named if named != "元" else self.measure(said, amount.unit), word.end()
            )
        return amount.say(self.measure(said, amount.unit) if amount.unit else said)

    def _are_years(self, amount: Amount) -> bool:
        if not amount.is_bare or amount.token.follows(_RANK):
            return False
        first, last = amount.numbers[0].whole, amount.numbers[-1].whole
        if len(first) == 2:
            return bool(amount.precedes(_YEARS if first[0] == "0" else _YEAR_OF_A_DATE))
        if not re.fullmatch(r"1\d{3}|2[01]\d\d", first):
            return False
        is_span = first != last and first > "1900" and not amount.precedes(self.counted)
        return is_span or bool(amount.precedes(_YEARS))

    def _count(self, number: Number, amount: Amount) -> str:
        if (
            len(number.whole) == 2
            and number.whole[0] == "0"
            and amount.token.prev.text in _CLOCK_WORDS
        ):
            return "零" + self.number(number)
        if not number.equals(2) or amount.unit in ("%", "‰") or amount.token.follows(_RANK):
            return self.number(number)
        days = self._cantonese and amount.token.next.text == "日" and amount.token.prev.text != "月"
        return "两" if days or not amount.is_bare or amount.precedes(_TAKES_TWO) else "二"

    @begins(r"[+＋]\|")
    def _or_more(self, plus: Token) -> bool:
        """As in "100+个"."""
        return plus.left.is_figure and plus.precedes(self.counted) and plus.say("多")


def _within_a_number(value: int) -> str:
    """With 一十 for ten, as it is inside a longer number."""
    for zeros, name in _PLACES:
        high, low = divmod(value, 10**zeros)
        if high:
            gap = "零" * (low < 10 ** (zeros - 1))
            return _within_a_number(high) + name + (gap + _within_a_number(low) if low else "")
    return _NUMERALS[value]


def _year(written: str) -> str:
    return "".join(_NUMERALS[int(digit)] for digit in written)
