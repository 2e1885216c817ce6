"""Japanese. Kanji numerals before a counter, such as 二人 or 二十日, spell its special sounds."""

import re

from ..lexicon import table
from ..tokens import Token
from .amounts import Amount
from .speller import FigureSpeller, cue
from .units import currency_names, unit_templates

_UNITS = table("°C={}度, ºC={}度, %={}パーセント")
_CURRENCIES = currency_names(
    "ja",
    "¥=円, JPY=円, $=ドル, US$=ドル, USD=ドル, €=ユーロ, EUR=ユーロ, £=ポンド, GBP=ポンド, "
    "₩=ウォン, CNY=元, ₽=ルーブル, ₹=ルピー",
)
_COUNTER = re.compile(
    " ?(?:[つ人名円個本枚匹頭羽冊台回階件歳才年月日時分秒週度倍点杯軒泊位万億兆]|"
    "[かカヶケ箇][月所国]|ドル)"
)
_CURRENCY_WORD = re.compile(" ?(?:円|ドル|ユーロ)")
# In kanji, ten minutes would be the word for "enough", unless an hour stands before it.
_MINUTES = re.compile(r" ?分(?!の\d)")


class JapaneseSpeller(FigureSpeller):
    """Codes are in kana, since a row of kanji digits may be read as one number."""

    space = ""
    mobile = re.compile(r"0[5789]0\d{8}(?!\d)")
    code_lead = cue("番号|コード|電話|内線|TEL|FAX|PIN|ID|パスワード", "は|が")
    code_tail = re.compile("番?[にへ](?:電話|通報)|番通報")
    score_lead = cue("血圧|スコア|得点|試合|結果", "は|が")
    counted = _COUNTER

    digit_names = ("ゼロ", "イチ", "ニー", "サン", "ヨン", "ゴー", "ロク", "ナナ", "ハチ", "キュウ")
    scales = ("百万", "千万", *"万億兆")
    signs = table(
        "+=プラス, −=マイナス, ×=かける, ÷=わる, &=アンド, <=小なり, >=大なり, ±=プラスマイナス, "
        "≥=大なりイコール, ≤=小なりイコール, √=ルート, .=点"
    ) | {"=": "イコール"}
    weekdays, weekday = "月火水木金土日", "{}曜日"
    point, minus, to, per, pause = "点", "マイナス", "から", "毎", "、"
    versus, power, halves_of_day = "{}対{}", "の{}乗", ("午前{}", "午後{}")

    def __init__(self) -> None:
        self._units = {
            symbol: words.replace(" ", "") for symbol, words in unit_templates("ja", _UNITS).items()
        }
        self._units |= {sign: "{}" + name for sign, name in _CURRENCIES.items()}
        super().__init__("ja", self._units, _CURRENCIES)

    def cardinal(self, value: int) -> str:
        said = super().cardinal(value) if value else "零"
        return re.sub("(?<![二三四五六七八九])千(?=.*[万億兆])", "一千", said)

    def ordinal(self, value: int) -> str:
        return f"第{self.cardinal(value)}"

    def date(self, year: str, month: int, day: int) -> str:
        return self._with_counters((int(year or 0), month, day), "年月日")

    def time(self, token: Token, hour: int, minute: int, second: int) -> str:
        return f"{self.cardinal(hour)}時{self._with_counters((minute, second), '分秒')}"

    def _with_counters(self, values: tuple[int, ...], counters: str) -> str:
        return "".join(self.cardinal(n) + c for n, c in zip(values, counters, strict=True) if n)

    def fraction(self, token: Token, whole: int, top: int, bottom: int) -> str:
        part = f"{self.cardinal(bottom)}分の{self.cardinal(top)}"
        return f"{self.cardinal(whole)}と{part}" if whole else part

    def measure(self, said: str, unit: str) -> str:
        return self._units[unit].format(said)

    def say_amount(self, amount: Amount) -> bool:
        said = self.to.join(map(self.number, amount.numbers)) + amount.scale
        if amount.unit in _CURRENCIES and (word := amount.precedes(_CURRENCY_WORD)):
            return amount.say(said + word[0].strip(), word.end())
        if amount.unit:
            return amount.say(self.measure(said, amount.unit))
        minutes = amount.precedes(_MINUTES)
        if minutes and said == "十" and amount.token.prev.text not in ("時", "間"):
            return amount.say("じゅっぷん", minutes.end())
        # A space before the counter would hide the sounds that the two make together.
        counter = amount.precedes(_COUNTER)
        return amount.say(said + counter[0].strip(), counter.end()) if counter else amount.say(said)
