"""Russian agreement: the case and gender that a number's neighbours call for, and word endings."""

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from ..lexicon import words
from ..tokens import Token


class Case(IntEnum):
    """In the order of every table of endings here."""

    NOMINATIVE = 0
    GENITIVE = 1
    DATIVE = 2
    ACCUSATIVE = 3
    INSTRUMENTAL = 4
    PREPOSITIONAL = 5


_GOVERNED = {
    Case.GENITIVE: "от до из без для около более менее свыше больше меньше после кроме среди у с "
    "со "
    "вместо порядка течение старше младше выше ниже дороже дешевле против позднее "
    "ранее позже раньше "
    "начала конца начале конце достиг достигла достигло достигает",
    Case.DATIVE: "к ко благодаря согласно равен равна",
    Case.ACCUSATIVE: "в во на за через про по спустя под",
    Case.INSTRUMENTAL: "между над перед",
    Case.PREPOSITIONAL: "о об при",
}
_CASES = {word: case for case, listing in _GOVERNED.items() for word in listing.split()}
IN_OR_ON = words("в во на о об при")
# Words that follow a number without being counted by it.
_NO_NOUN = frozenset(_CASES) | words(
    "и или а но же ли бы не это уже еще ещё либо если когда плюс минус равно было будет"
)
_NEXT_WORDS = re.compile(r" ([а-яё]+)(?: ([а-яё]+))?")
_ADJECTIVE = re.compile(
    r".{2,}(?:[ыи]х|ые|[кгхнщшч]ие|ый|[кгхщшч]ий|ая|ую|ое|[ое]го|[ое]му|ыми|ими)"
)
_PLURAL_CASES = {"ми": Case.INSTRUMENTAL, "х": Case.PREPOSITIONAL, "м": Case.DATIVE}
_PLURAL_ENDING = re.compile(r".{2,}[аяь](ми|х|м)")
_MASCULINE = re.compile("мужчин|юнош|дедушк|пап[аыуе]|дяд|коллег|судь[ияе]|пут[ьи]|кофе|евро")
_ANIMATE = re.compile("(?:человек|реб[её]нк|кот|клиент|сотрудник|пассажир|гост|.+тел)[ая]$")
_NEUTER = re.compile("врем|им(?:я|ени)$|очк[оа]")
# Feminine nouns whose endings do not show it: in a soft sign, or in the prepositional case.
_FEMININE = re.compile(
    "ноч|двер|част[ьи]|площад|тетрад|модел|вещ|цел[ьи]$|рол[ьи]|стать|запис|медал|кроват|жизн|сет[ьи]|"
    "четверт|трет[ьи]|степен|ступен|очеред|детал|.{2,}ост[ьи]$|минут|секунд|недел|стран|книг|тысяч|"
    "комнат|школ|строк|глав|групп|квартир|улиц|част"
)
_FEMININE_ENDINGS = ("ая", "ыи", "еи", "ую", "йю", "и")

_ORDINAL_ENDINGS = {
    "masculine": "ый ого ому ый ым ом",
    "neuter": "ое ого ому ое ым ом",
    "feminine": "ая ой ой ую ой ой",
    "plural": "ые ых ым ые ыми ых",
}
# The singular and the plural of a noun, by how its nominative ends.
_DECLENSIONS = {
    "йка": "йка йки йке йку йкой йке йки ек йкам йки йками йках",
    "ча": "ча чи че чу чей че чи ч чам чи чами чах",
    "ука": "ука уки уке уку укой уке уки ук укам уки уками уках",
    "нна": "нна нны нне нну нной нне нны нн ннам нны ннами ннах",
    "ия": "ия ии ии ию ией ии ии ий иям ии иями иях",
    "а": "а ы е у ой е ы - ам ы ами ах",
    "ь": "ь я ю ь ем е и ей ям и ями ях",
    "о": "о о о о о о о о о о о о",
    "": "- а у - ом е ы ов ам ы ами ах",
}
# After a numeral these have no ending in the genitive plural.
_BARE_PLURAL = re.compile(".*(?:ватт|вольт|герц|байт|бит|ампер|человек)")


class Agreement(NamedTuple):
    case: Case = Case.NOMINATIVE
    gender: str = "masculine"


def word_before(token: Token) -> str:
    """In lower case, or as it is said if it is a sign. A minus or a "№" is looked past."""
    before = token.prev
    if before.said in ("минус", "плюс") and not before.prev.is_figure:
        before = before.prev
    return before.said or before.lower


def governed(token: Token) -> Case:
    """The case that the word before calls for. "между 5 и 10" governs both numbers."""
    before = word_before(token)
    if before in ("и", "или") and token.prev.prev.is_figure:
        before = word_before(token.prev.prev)
    return _CASES.get(before, Case.NOMINATIVE)


def noun_at(source: str, at: int) -> str:
    """The word that a number ending there may count, past one adjective."""
    found = _NEXT_WORDS.match(source, at)
    if not found or found[1] in _NO_NOUN:
        return ""
    is_described = found[2] and found[2] not in _NO_NOUN and _ADJECTIVE.fullmatch(found[1])
    return found[2] if is_described else found[1]


def agreement(token: Token, value: int, noun: str) -> Agreement:
    """The noun's ending decides where a preposition takes two cases, or where there is none."""
    case, before, is_one = governed(token), word_before(token), form_after(value) == "one"
    if (plural := _PLURAL_ENDING.fullmatch(noun)) and not re.match("реклам|телеграм", noun):
        case = _PLURAL_CASES[plural[1]]
    elif is_one and before in ("с", "со", "за", "под") and re.search("[оеё][мй]$|ью$", noun):
        case = Case.INSTRUMENTAL
    elif is_one and before in IN_OR_ON and re.search("[^и]е$|и$", noun):
        case = Case.PREPOSITIONAL
    elif is_one and before == "по" and noun.endswith(("у", "ю", "е")):
        case = Case.DATIVE
    elif is_one and case is Case.NOMINATIVE and noun.endswith(("у", "ю")):
        case = Case.ACCUSATIVE
    elif is_one and noun.endswith(("а", "я")) and (case is Case.ACCUSATIVE or _ANIMATE.match(noun)):
        return Agreement(Case.GENITIVE)  # which is also the accusative of a man or an animal
    return Agreement(case, gender_of(noun, case if is_one else Case.GENITIVE))


def gender_of(noun: str, case: Case) -> str:
    """Of a noun in the singular."""
    if not noun or _MASCULINE.match(noun):
        return "masculine"
    is_direct = case in (Case.NOMINATIVE, Case.ACCUSATIVE)
    if _NEUTER.match(noun) or (is_direct and noun[-1] in "оеё"):
        return "neuter"
    is_open = noun[-1] in "ье" and _FEMININE.match(noun)
    return "feminine" if is_open or noun[-1] in _FEMININE_ENDINGS[case] else "masculine"


def form_after(value: int) -> str:
    """CLDR's name for the form of a counted noun: 21 рубль, 22 рубля, 25 рублей."""
    if value % 100 // 10 == 1:
        return "many"
    return "one" if value % 10 == 1 else "few" if 2 <= value % 10 <= 4 else "many"


def adjective(nominative: str, form: Agreement) -> str:
    """Decline the last word, which is masculine."""
    ending = _ORDINAL_ENDINGS[form.gender].split()[form.case]
    if ending == "ый":
        return nominative
    if nominative.endswith("третий"):
        soft = {"ая": "я", "ую": "ю", "ое": "е"}.get(ending)
        return f"{nominative[:-2]}ь{soft or {'о': 'е', 'ы': 'и'}[ending[0]] + ending[1:]}"
    return nominative[:-2] + ending


@lru_cache(maxsize=4096)
def counted(name: str, value: int | None, case: Case) -> str:
    """A unit, such as "квадратный метр", after a whole number or, for None, a fraction."""
    form = "part" if value is None else form_after(value)
    plural = form in ("few", "many")
    noun_form = case, plural
    if form == "part" or (plural and case in (Case.NOMINATIVE, Case.ACCUSATIVE)):
        case = Case.GENITIVE
        noun_form = case, form == "many"
    first, *rest = name.split()
    if first.endswith(("ый", "ий")):
        described = adjective(first, Agreement(case, "plural" if plural else "masculine"))
        return " ".join([described.replace("кы", "ки"), _noun(rest[0], *noun_form), *rest[1:]])
    return " ".join([_noun(first, *noun_form), *rest])


def _noun(nominative: str, case: Case, plural: bool) -> str:
    if plural and case is Case.GENITIVE and _BARE_PLURAL.fullmatch(nominative):
        return nominative
    last = next(ending for ending in _DECLENSIONS if nominative.endswith(ending))
    ending = _DECLENSIONS[last].split()[case + len(Case) * plural]
    return nominative.removesuffix(last) + ending.strip("-")
