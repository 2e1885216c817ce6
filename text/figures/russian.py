"""Russian. A number agrees with its noun, and takes the case of the preposition before it."""

import re
from itertools import pairwise

from babel import Locale

from ..lexicon import table
from ..numerals import roman
from ..speller import begins
from ..tokens import Kind, Role, Token
from .amounts import DOT, MOST_DIGITS, Amount, Number, say_through
from .dates import Date
from .russian_grammar import (
    IN_OR_ON,
    Agreement,
    Case,
    adjective,
    agreement,
    counted,
    form_after,
    gender_of,
    governed,
    noun_at,
    word_before,
)
from .speller import FigureSpeller, cue


def _by_symbol(listing: str) -> dict[str, str]:
    return {s: name for name, symbols in table(listing).items() for s in symbols.split("|")}


# CLDR's units come without their cases.
_UNITS = _by_symbol(
    "процент=%, градус=°, градус Цельсия=°C|°С|ºC|℃, градус Фаренгейта=°F, километр=км|km, "
    "метр=м|m, сантиметр=см|cm, миллиметр=мм|mm, квадратный метр=м²|м2|кв. м|кв.м|m², "
    "квадратный километр=км²|км2|кв. км|km², кубический метр=м³|м3|куб. м|m³, гектар=га, "
    "литр=л|l|L, миллилитр=мл|ml|mL, тонна=т, килограмм=кг|kg, грамм=г|гр|g, миллиграмм=мг|mg, "
    "час=ч|h, минута=мин|min, секунда=сек, миллисекунда=мс|ms, километр в час=км/ч|km/h, "
    "метр в секунду=м/с|m/s, килобайт=КБ|Кб|KB, мегабайт=МБ|Мб|MB, гигабайт=ГБ|Гб|GB, "
    "терабайт=ТБ|Тб|TB, мегабит=Мбит, герц=Гц|Hz, килогерц=кГц, мегагерц=МГц|MHz, "
    "гигагерц=ГГц|GHz, ватт=Вт|W, киловатт=кВт|kW, мегаватт=МВт, вольт=V, килокалория=ккал, "
    "штука=шт, человек=чел, копейка=коп"
)
_CURRENCIES = _by_symbol(
    "рубль=₽|руб|р|RUB, доллар=$|US$|USD|долл, евро=€|EUR, фунт=£|GBP, иена=¥|JPY, юань=CNY, "
    "рупия=₹, гривна=₴"
)
_SCALES = _by_symbol("тысяча=тыс, миллион=млн, миллиард=млрд, триллион=трлн")
_LARGE = {10**12: "триллион", 10**9: "миллиард", 10**6: "миллион", 10**3: "тысяча"}
_NAMES = _UNITS | _CURRENCIES
_HUNDREDTHS = {"рубль": "копейка", "доллар": "цент", "евро": "цент", "фунт": "пенс"}
_PER = table(
    "ч=в час, час=в час, с=в секунду, сек=в секунду, мин=в минуту, мес=в месяц, месяц=в месяц, "
    "год=в год, день=в день, сут=в сутки, сутки=в сутки, неделю=в неделю, чел=с человека"
)
_PLAIN = Agreement()
_LATER_DAY = re.compile(r" (?:по|до|и|или) \d\d?")
_SCALE_WORD = re.compile(" (?:тысяч|миллион|миллиард)[а-я]*")
_RULES = ("", "-genitive", "-dative", "-accusative", "-ablative", "-locative")
_PLACES = ("десятый", "сотый", "тысячный", "десятитысячный", "стотысячный", "миллионный")
_ROUND = {1: "", 10**3: "тысячный", 10**6: "миллионный", 10**9: "миллиардный"}
_END = "(?![а-яё])"
_SUFFIXED = re.compile(r"(\d{1,9})-([а-яё]+)")
_SUFFIXES = _by_symbol("ого=го|ого|его, ому=му|ому|ему, ая=я|ая|ья, ую=ю|ую|ью, ыми=ыми")
_SUFFIX_FORMS = {
    "ого": Agreement(Case.GENITIVE),
    "ому": Agreement(Case.DATIVE),
    "ая": Agreement(Case.NOMINATIVE, "feminine"),
    "ую": Agreement(Case.ACCUSATIVE, "feminine"),
    "ыми": Agreement(Case.INSTRUMENTAL, "plural"),
}
_YEAR_WORD = re.compile(rf" ?(?:(год(?:а|у|ом|ы|ов|ах|ам)?){_END}|(гг?){_END}{DOT})")
_YEAR_CASES = {"год": Case.NOMINATIVE, "годы": Case.NOMINATIVE, "годом": Case.INSTRUMENTAL}
_YEAR_CASES |= {"года": Case.GENITIVE, "годов": Case.GENITIVE, "годам": Case.DATIVE}
_YEAR_FORMS = ("год года году год годом году", "годы годов годам годы годами годах")
_CENTURY = re.compile(rf"(?:[-–—]([IVX]+))? (век(?:а|у|ом|е|ов|ах)?){_END}")
_CENTURY_CASES = {"век": 0, "века": 1, "веков": 1, "веку": 2, "веком": 4, "веке": 5, "веках": 5}
# Things that are numbered oftener than counted.
_NUMBERED = re.compile("(?:этаж|класс|век|курс|квартал|вагон|подъезд|сезон|мест)[ео]?$|ряду$")
_TODAY = cue(r"\b(?:сегодня|завтра|дата|число|было|будет)", "уже")
# With these minutes it is no date.
_DOTTED_TIME = re.compile(r"([01]?\d|2[0-3])\.(00|15|[2-5][05])(?!\.?\d)")
_UNTIL = re.compile(r"[\d:]+ ?[-—] ?\d\d?:\d\d")
_MONTH_FORMS = "январ|феврал|март|апрел|ма(?=[йяе]\\b)|июн|июл|август|сентябр|октябр|ноябр|декабр"
_AFTER_A_MONTH = cue(rf"\b(?:{_MONTH_FORMS})[ьйяаею]?")


class RussianSpeller(FigureSpeller):
    """Agreement is judged from endings and short lists of words, with no dictionary."""

    written_number = (
        rf"([1-9]\d{{0,2}}(?:(?: \d{{3}}){{1,4}}|(?:\.\d{{3}}){{2,4}}|(?:,\d{{3}}){{2,4}})(?!\d)"
        rf"|\d{{1,{MOST_DIGITS}}}+(?!\d))(?:(?<!\d,\d)[.,](\d++)(?!,\d))?"
    )
    day_first = True
    mobile = re.compile(r"[78][3489]\d{9}(?<!000)(?!\d)|8 800(?:[ -]\d{2,4}){2,3}(?!\d)")
    code_lead = cue(
        r"\b(?:код\w{0,2}(?: [а-яё]{2,14}){0,2}|пин|PIN|парол\w{1,2}|индекс|инн|снилс|"
        r"артикул|тел\.|"
        r"телефон\w{0,2}|номер (?:заказа|сч[её]та|карты|брони|рейса)|оканчива\w{2,7} на)"
    )
    score_lead = cue(r"\bсч[её]т(?:ом)?")
    counted = re.compile(r" (?:руб|долл|человек|тыс|млн|млрд|раз|лет\b|год|дн[яе]|час|минут|пункт)")

    scales = _SCALES
    signs = table(
        "+=плюс, −=минус, ×=умножить на, ÷=разделить на, &=и, ≈=примерно, ~=примерно, <=меньше, "
        ">=больше, ≤=не больше, ≥=не меньше, ±=плюс-минус, №=номер, §=параграф, .=точка"
    ) | {"=": "равно"}
    point, minus, to, per = "запятая", "минус", "до", "за"
    versus, power, halves_of_day = "{}, {}", "в степени {}", ("{} утра", "{} пополудни")
    digit_names = (
        "ноль",
        "один",
        "два",
        "три",
        "четыре",
        "пять",
        "шесть",
        "семь",
        "восемь",
        "девять",
    )

    def __init__(self) -> None:
        # By itself, and after a day.
        self._months = [dict(Locale("ru").months[use]["wide"]) for use in ("stand-alone", "format")]
        self._month = re.compile(f" (?:{'|'.join(self._months[True].values())}){_END}")
        signs = [sign for sign in _CURRENCIES if not re.match("[а-я]", sign)]
        super().__init__(
            "ru",
            _NAMES,
            signs,
            {Kind.FIGURE: (self._suffixed, self._dotted_time), Kind.WORD: (self._century,)},
        )

    def cardinal(self, value: int, form: Agreement = _PLAIN) -> str:
        """The rules are slow, so they spell three digits at a time, which can be kept."""
        for size, name in _LARGE.items():
            high, low = divmod(value, size)
            if high:
                said = self._so_many(high, name, form.case)
                return f"{said} {self.cardinal(low, form)}" if low else said
        return self.by_rule(value, f"cardinal-{form.gender}{_RULES[form.case]}")

    def ordinal(self, value: int, form: Agreement = _PLAIN) -> str:
        """Only the last word declines. CLDR's rules fail on 40 in some cases, and on 21,000."""
        size = max(size for size in _ROUND if not (value or 1) % size)
        name = _ROUND[size]
        high, low = divmod(value // size, 1000)
        last = (
            self._prefix(low) * (low > 1) + name if name else self.by_rule(low, "ordinal-masculine")
        )
        before = self.cardinal(high * 1000 * size).removeprefix("одна ") + " " if high else ""
        return before + adjective(last, form)

    def _prefix(self, value: int) -> str:
        """As it begins a compound, such as "двадцатипятилетний"."""
        parts = self.cardinal(value, Agreement(Case.GENITIVE)).split()
        whole = {
            "одного": "одно",
            "ста": "сто",
            "девяноста": "девяносто",
            "одной": "",
            "тысячи": "тысяче",
        }
        return "".join(whole.get(part, part) for part in parts)

    def group(self, written: str) -> str:
        if len(written) == 11:
            return ", ".join(self.group(written[a:b]) for a, b in pairwise((0, 1, 4, 7, 9, 11)))
        is_number = len(written) <= 3 and written[0] != "0"
        return self.cardinal(int(written)) if is_number else self.digits(written)

    def number(self, number: Number, form: Agreement = _PLAIN) -> str:
        if not number.decimals:
            return self.cardinal(number.value, form)
        if len(number.decimals) > len(_PLACES):
            return (
                f"{self.cardinal(number.value, form)} {self.point} {self.digits(number.decimals)}"
            )
        part = self._parts(int(number.decimals), _PLACES[len(number.decimals) - 1], form.case)
        return f"{self._parts(number.value, 'целый', form.case)} {part}"

    def _parts(self, count: int, name: str, case: Case) -> str:
        """Such as "одна десятая" and "пять десятых"."""
        form = named = Agreement(case, "feminine")
        if form_after(count) != "one":
            is_direct = case in (Case.NOMINATIVE, Case.ACCUSATIVE)
            named = Agreement(Case.GENITIVE if is_direct else case, "plural")
        return f"{self.cardinal(count, form)} {adjective(name, named)}"

    def fraction(self, token: Token, whole: int, top: int, bottom: int) -> str:
        case = governed(token)
        if top >= bottom:  # 24/7, or a blood pressure
            return f"{self.cardinal(top, Agreement(case))} на {self.cardinal(bottom)}"
        part = self._parts(top, self.ordinal(bottom), case)
        return f"{self._parts(whole, 'целый', case)} {part}" if whole else part

    def measure(self, said: str, unit: str) -> str:
        return f"{said} {counted(_NAMES[unit], None if said else 1, Case.ACCUSATIVE)}"

    def say_per(self, slash: Token) -> bool:
        if said := _PER.get(slash.right.lower):
            return slash.expand(said, Role.MEASURE, slash.right)
        return super().say_per(slash)

    def time(self, token: Token, hour: int, minute: int, second: int) -> str:
        case, opening = governed(token), ""
        if case is Case.NOMINATIVE and _UNTIL.match(token.source, token.start):
            case, opening = Case.GENITIVE, "с "
        if second:
            parts = zip((hour, minute, second), ("час", "минута", "секунда"), strict=True)
            return opening + " ".join(self._so_many(n, name, case) for n, name in parts)
        if not minute:
            has_hours = noun_at(token.source, token.next.next.end).startswith("час")
            said = self._so_many(hour, "час", case)
            return opening + (said.rpartition(" ")[0] if has_hours else said)
        minutes = "ноль " * (minute < 10) + self.cardinal(minute, Agreement(case, "feminine"))
        return f"{opening}{self.cardinal(hour, Agreement(case))} {minutes}"

    def _so_many(self, value: int, name: str, case: Case) -> str:
        form = Agreement(case, _gender(name))
        return f"{self.cardinal(value, form)} {counted(name, value, case)}"

    def date(self, year: str, month: int, day: int, case: Case = Case.NOMINATIVE) -> str:
        parts = []
        if day:
            parts.append(self.ordinal(day, Agreement(case, "neuter")))
        if month:
            parts.append(self._months[bool(day)][month])
        if year:
            form = Agreement(Case.GENITIVE if parts else case)
            parts += self.ordinal(int(year), form), "года" if parts else "год"
        return " ".join(parts)

    def say_date(self, token: Token, date: Date) -> bool:
        word = date.year and _YEAR_WORD.match(token.source, date.end)
        said = self.date(date.year, date.month, date.day, _case_of_day(token))
        return say_through(token, word.end() if word else date.end, said, Role.DATE)

    def say_amount(self, amount: Amount) -> bool:
        return self._day(amount) or self._year(amount) or self._rank(amount) or self._count(amount)

    def _day(self, amount: Amount) -> bool:
        """Before a month, or the first day of "с 5 по 10 мая"."""
        token, source = amount.token, amount.token.source
        later = _LATER_DAY.match(source, amount.end)
        if not (amount.is_bare and self._month.match(source, later.end() if later else amount.end)):
            return False
        form = Agreement(_case_of_day(token), "neuter")
        return amount.say(" — ".join(self.ordinal(n.value, form) for n in amount.numbers))

    def _year(self, amount: Amount) -> bool:
        token, first = amount.token, amount.numbers[0]
        if amount.scale or first.decimals or amount.unit not in ("", "г") or not token.is_figure:
            return False
        at = token.source.rindex("г", 0, amount.end) if amount.unit else amount.end
        word, before = _YEAR_WORD.match(token.source, at), word_before(token)
        is_likely = 1000 <= first.value <= 2100 and len(token.text) == 4
        after_month = is_likely and token.follows(_AFTER_A_MONTH)
        case = Case.GENITIVE if after_month else governed(token)
        if before in ("в", "во"):
            case = Case.PREPOSITIONAL
        if word and word[1]:
            if not (is_likely or word[1] == "году"):
                return False
            case = _YEAR_CASES.get(word[1], case if case is Case.DATIVE else Case.PREPOSITIONAL)
        elif word:  # "г." is also grams
            if not (
                is_likely
                and (first.value % 100 or first.value == 2000 or case is not Case.NOMINATIVE)
            ):
                return False
            if case is Case.NOMINATIVE and token.prev.is_word:  # "война 1812 г."
                case = Case.GENITIVE
        else:
            is_recent = is_likely and first.value > 1900 and not amount.precedes(self.counted)
            is_plural = re.search("(?:[ое]в|ей|[ая]х)$", noun_at(token.source, amount.end))
            is_led = before in ("в", "с", "до", "к", "по", "после", "между") and not is_plural
            if not (after_month or (is_recent and is_led)):
                return False
        said = " — ".join(self.ordinal(number.value, Agreement(case)) for number in amount.numbers)
        if word and word[2]:
            return amount.say(f"{said} {_YEAR_FORMS[word[2] == 'гг'].split()[case]}", word.end())
        return amount.say(said)

    def _rank(self, amount: Amount) -> bool:
        """A noun in the singular shows an ordinal: "на 5 этаже", "3 место"."""
        noun, value = noun_at(amount.token.source, amount.end), amount.numbers[0].value
        if not (amount.is_bare and noun and len(amount.numbers) == 1 and 0 < value < 1000):
            return False
        is_listed = _NUMBERED.match(noun) and noun != "мест"
        is_place = word_before(amount.token) in IN_OR_ON and re.search("[^иыоь]е$|ряду", noun)
        if is_place and (
            is_listed or (form_after(value) != "one" and not re.search("ее$|ше$|же$|ле$", noun))
        ):
            case = Case.PREPOSITIONAL
        elif is_listed and noun[-1] not in "еу" and value > 1:
            case = Case.NOMINATIVE
        else:
            return False
        return amount.say(self.ordinal(value, Agreement(case, gender_of(noun, case))))

    def _count(self, amount: Amount) -> bool:
        token, last = amount.token, amount.numbers[-1]
        unit, scale = _NAMES.get(amount.unit, ""), _SCALES.get(amount.scale, "")
        value = None if last.decimals else last.value
        noun = "" if unit or scale else noun_at(token.source, amount.end)
        form = agreement(token, last.value, noun)
        if unit or scale:
            form = form._replace(gender=_gender(scale or unit))
        if unit in _HUNDREDTHS and len(last.decimals) == 2 and not (scale or amount.numbers[1:]):
            sums = (last.value, unit), (int(last.decimals), _HUNDREDTHS[unit])
            parts = [self._so_many(n, name, form.case) for n, name in sums if n]
            return amount.say(" ".join(parts))
        # A noun that is written out must already be in the genitive plural to follow "от … до".
        opening, link = "", "-"
        fits = unit or scale or (noun and value and form_after(value) == "many")
        if amount.numbers[1:] and form.case is Case.NOMINATIVE and fits:
            opening, link, form = "от ", " до ", form._replace(case=Case.GENITIVE)
        words = [opening + link.join(self.number(number, form) for number in amount.numbers)]
        if scale:
            words.append(counted(scale, value, form.case))
        if unit and (scale or value == 0 or (value and value % 1000 == 0)):
            words.append(counted(unit, 5, Case.GENITIVE))  # "тысяча" is itself a noun
        elif unit:
            words.append(counted(unit, value, form.case))
        written = _SCALE_WORD.match(token.source, amount.end)
        if written and not token.is_figure and not scale:  # "$5 миллионов"
            words[1:] = written[0].strip(), counted(unit, 5, Case.GENITIVE)
            return amount.say(" ".join(words), written.end())
        return amount.say(" ".join(words))

    @begins(r"0+\|-")
    def _suffixed(self, token: Token) -> bool:
        """An ordinal such as "5-го", a declined "2-х", or a compound such as "5-летний"."""
        if not (found := _SUFFIXED.match(token.source, token.start)):
            return False
        value, suffix = int(found[1]), found[2]
        if len(suffix) > 3:
            said = self._prefix(value) + suffix
        elif form := _form_of_suffix(token, value, suffix, noun_at(token.source, found.end())):
            said = self.ordinal(value, form)
        elif suffix in ("х", "ух", "ех", "ёх", "ти", "ми", "и"):
            said = self.cardinal(value, Agreement(Case.GENITIVE))
        else:
            return False
        return say_through(token, found.end(), said, Role.NUMBER)

    @begins(r"00?\|\.")
    def _dotted_time(self, token: Token) -> bool:
        found = _DOTTED_TIME.match(token.source, token.start)
        if not found or word_before(token) not in ("в", "с", "до", "к"):
            return False
        said = self.time(token, int(found[1]), int(found[2]), 0)
        return not self._counts(token, found.end()) and say_through(
            token, found.end(), said, Role.TIME
        )

    @begins(r"[IVX]+\|")
    def _century(self, token: Token) -> bool:
        if not (found := _CENTURY.match(token.source, token.end)):
            return False
        values = [roman(numeral) for numeral in (token.text, found[1]) if numeral]
        form = Agreement(Case(_CENTURY_CASES[found[2]]))
        said = " — ".join(self.ordinal(value, form) for value in values)
        return all(values) and say_through(token, found.start(2) - 1, said, Role.NUMBER)


def _gender(name: str) -> str:
    return "feminine" if name.split()[0].endswith(("а", "я")) else "masculine"


def _case_of_day(token: Token) -> Case:
    """A date says when, in the genitive, unless it is named or a preposition governs it."""
    if (case := governed(token)) is not Case.NOMINATIVE:
        return case
    return case if token.follows(_TODAY) else Case.GENITIVE


def _form_of_suffix(token: Token, value: int, suffix: str, noun: str) -> Agreement | None:
    is_decade = value % 10 == 0 and value > 10
    if suffix in ("й", "ый", "ий", "ой", "ей"):
        is_feminine = noun.endswith(("е", "ы", "и", "ой", "ей"))
        return Agreement(Case.GENITIVE, "feminine") if is_feminine else Agreement()
    if suffix in ("м", "ом", "ем", "ым", "им"):
        is_place = suffix[0] in "ое" or (suffix == "м" and not noun.endswith("м"))
        return Agreement(Case.PREPOSITIONAL if is_place else Case.INSTRUMENTAL)
    if suffix in ("е", "ое", "ье", "ые"):
        is_plural = suffix == "ые" or (
            suffix == "е" and is_decade and not noun.endswith(("о", "е", "я"))
        )
        return Agreement(Case.NOMINATIVE, "plural" if is_plural else "neuter")
    if suffix == "ых" or (suffix == "х" and is_decade):
        return Agreement(Case.GENITIVE, "plural")
    return _SUFFIX_FORMS.get(_SUFFIXES.get(suffix, ""))
