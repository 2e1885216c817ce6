"""Tells a text's language from its script, and from the letters and words that neighbours lack."""

import regex

from .lexicon import words

# Hangul and the alphabets are counted in words, and the scripts without spaces in characters.
_UNITS = {
    "han": regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]"),
    "hangul": regex.compile(r"\p{Hangul}+"),
    "cyrillic": regex.compile(r"\p{Cyrillic}+"),
    "devanagari": regex.compile(r"[\u0900-\u0963]+"),
}
# Names and acronyms are in Latin letters in any language, and so are units.
_LATIN_WORD = regex.compile(r"(?<![\w/@.<:|-]|\d )[a-z]{2,}\b(?![@/>|]|\.\w)")
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
ONLY_CANTONESE = frozenset("嘅咗喺佢哋嚟啲咁嘢嗰㗎喎睇冇乜")
# Letters, spellings and words of Ukrainian, Bulgarian, Belarusian, Kyrgyz and Mongolian.
_NOT_RUSSIAN = regex.compile(
    r"(?V1)[\p{Cyrillic}--[а-яё]]|ъ(?![еёюя])|[а-я]['’ʼi][а-я]|[цс]ьк|"
    r"[гкхжчшщ]ы|[гхжцчшщ]э|аа|уу|ээ|ыы|ийг|ць\b|чц|цц[ае]|дз[еь]|"
    r"\b(?:що|це|з|й|або|але|дуже|буде|було|мене|року|ще|са|съм|това|като|които|лева|е|се|од|нь|утга|бул|жок|эмес|жана)\b"
)
# Russian has both: something that Ukrainian lacks, and something that Bulgarian and Serbian lack.
_UNLIKE_UKRAINIAN = regex.compile(
    r"[ыэё]|и[еию]|(?:[ео]е|ия|ая|ой|[аяу]ет|тся|ость|ите)\b|\b(?:и|с|к|из)\b"
)
_UNLIKE_BULGARIAN = regex.compile(
    r"[ыэё]|ь(?!о)|(?:ся|ого|[ое]й|[ую]ю|[ое]в|ое|[ая]х|ами)\b|\b[уко]\b"
)
_RUSSIAN = words(
    "что как это мне меня тебя его она они мы нет есть всего если только сейчас сегодня "
    "вчера здесь год года году лет часа часов минут минуты дней неделю рубль рубля "
    "рублей руб человек человека января февраля марта апреля мая июня июля августа "
    "сентября октября "
    "ноября декабря стоит скидка заказ заказа осталось привет спасибо пожалуйста "
    "встреча время итого "
    "будет может займет идет нужно очень после еще где когда почему тоже также чем больше "
    "меньше месяц месяца недели секунды раза тысяч тысячи миллиона доллара нужен"
)
_HINDI = words(
    "है हैं में की के को से और था थे थी ने पर नहीं लिए बजे यह वह मैं हम आप आपका आपकी आपके मेरा मेरी मेरे "
    "हुआ हुई हुए गया गई गए करें होगा होगी कुल लोग रुपए करोड़ हज़ार कीमत तक हूँ हूं बहुत"
)
_HINDI_ENDING = regex.compile(r"(?:ें|ों|िए|एँ|एं)\b")
_MARATHI_OR_NEPALI = regex.compile(
    r"ळ|(?:च्या|[ेए]को|होस्|मध्ये|साठी|हरू|लाई|न्छ)\b|\b(?:आहे|आहेत|आणि|नाही|मी|आम्ही|वाजता|रोजी|छ|छन्|छु|थियो|र|पनि|लागि|बिहान|बेलुक[ाी])\b"
)


def main_script(text: str) -> str | None:
    """The script of most of a text, if it is one of those that are known here."""
    if text.isascii():
        return None
    counts = {script: len(pattern.findall(text)) for script, pattern in _UNITS.items()}
    script = max(counts, key=counts.__getitem__)
    return script if counts[script] >= max(1, len(_LATIN_WORD.findall(text))) else None


def language_in(script: str, text: str, so_far: str | None) -> str | None:
    """None unless it is shown. ``so_far``, that of the text before, settles what is left open."""
    if script == "cyrillic":
        return "ru" if _is_russian(text.lower(), so_far) else None
    if script == "devanagari":
        has_word = not _HINDI.isdisjoint(_UNITS[script].findall(text))
        is_shown = so_far == "hi" or has_word or _HINDI_ENDING.search(text)
        return "hi" if is_shown and not _MARATHI_OR_NEPALI.search(text) else None
    return "ko" if _UNITS["hangul"].search(text) and not _KANA.search(text) else _han(text, so_far)


def _is_russian(text: str, so_far: str | None) -> bool:
    if _NOT_RUSSIAN.search(text):
        return False
    is_plain = _UNLIKE_UKRAINIAN.search(text) and _UNLIKE_BULGARIAN.search(text)
    has_word = _RUSSIAN.intersection(_UNITS["cyrillic"].findall(text))
    return so_far == "ru" or bool(is_plain or has_word)


def _han(text: str, so_far: str | None) -> str:
    """Each national character set shows which characters a language writes."""
    written = "".join(_UNITS["han"].findall(text))
    japanese, simplified, traditional = (
        len(written.encode(charset, "ignore")) for charset in ("cp932", "gb2312", "big5hkscs")
    )
    if _KANA.search(text):  # Chinese borrows a kana now and then, for a name or a smiley
        return "ja" if japanese >= simplified else "zh"
    if ONLY_CANTONESE.intersection(written):
        return "yue"
    chinese = max(simplified, traditional)
    if japanese > chinese or (japanese == chinese and (so_far == "ja" or "円" in text)):
        return "ja"
    if so_far in ("yue", "zh-Hant") and traditional >= simplified:
        return so_far
    return "zh-Hant" if traditional > simplified else "zh"
