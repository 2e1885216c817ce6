"""Chinese, Japanese, Korean, Russian and Hindi. The readings in figures.txt are model-labelled."""

import random
import re
from pathlib import Path

import pytest
from num2words import num2words
from texts import spoken

from legato.text.reading import Reader
from legato.text.segmenter import Segmenter

LISTING = Path(__file__).with_name("figures.txt").read_text(encoding="utf-8")
CASES = re.findall(r"(?m)^([\w-]+): (.+) => (.+)$", LISTING)
PARTS = (
    "0 1 2 05 12 21 40 100 1000 1999 2024 21000 1000000 13812345678 "
    "12345678901234567890 ３ ७ ٣ ½ ① "
    "² . , "
    ": / - ~ + = ( ) % $ ₽ ¥ kg km/h °C x pm XX 年 月 万 个 分 개 시 월 원 г. году мая млн -й -х "
    "века в до बजे वाँ करोड़"
)


@pytest.mark.parametrize(("language", "written", "said"), CASES)
def test_reading(language, written, said):
    assert spoken(written, language) == said


@pytest.mark.parametrize("language", ["ja", "ko", "ru"])
def test_numbers_agree_with_num2words(language):
    pick = random.Random(0).randrange
    for value in [*range(1, 25), *(pick(10**size) + 1 for size in range(2, 8) for _ in range(20))]:
        theirs = num2words(value, lang=language).replace(" ", "")
        assert spoken(str(value), language).replace(" ", "") == theirs


@pytest.mark.parametrize("language", ["zh", "yue", "ja", "ko", "ru", "hi"])
def test_no_digit_is_left(language):
    chance = random.Random(language)
    for _ in range(300):
        parts = chance.choices(PARTS.split(), k=chance.randint(1, 8))
        text = "".join(part + chance.choice(["", "", " "]) for part in parts)
        assert not re.search(r"\d", Reader(language=language).read(text).spoken), text


def typed(text):
    """With no language, and a character at a time."""
    segmenter, reader = Segmenter(language=None), Reader()
    segments = [segment for character in text for segment in segmenter.push(character)]
    return " ".join(reader.read(each.text).spoken for each in segments + segmenter.flush())


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("199元，打8.5折。", "一百九十九元，打八点五折。"),
        ("iPhone 15 Pro Max 售价5999", "iPhone 十五 Pro Max 售价五千九百九十九"),
        ("這個要20000元", "這個要兩萬元"),
        ("佢嘅電話係1234", "佢嘅電話係一二三四"),
        ("2人です。合計2人。", "二人です。 合計二人。"),
        ("合計2000円", "合計二千円"),
        ("3개 주세요.", "세개 주세요."),
        ("У меня 2 книги. Цена 5.", "У меня две книги. Цена пять."),
        ("Доставка займет 3 дня", "Доставка займет три дня"),
        ("मेरे पास २५ किताबें हैं।", "मेरे पास पच्चीस किताबें हैं।"),
        ("It is 2. 我有2个。", "It is two. 我有两个。"),
    ],
)
def test_the_script_chooses_the_language(written, said):
    assert typed(written) == said


@pytest.mark.parametrize(
    "text",
    [
        "У мене є 5 книг.",
        "Зараз 5 градусів.",
        "Доставка за 3 години.",
        "Имам 5 книги и 2 котки.",
        "У мяне ёсць 5 кніг і 2 каты.",
        "Имам 5 књига.",
        "Менде 5 кітап бар.",
        "Пазначце новы пароль 5.",
        "Бул баракта 5 жыйынтык жок.",
        "Хоёр тоо 5 оруулна уу.",
        "माझ्याकडे 25 पुस्तके आहेत.",
        "किंमत 500 रुपये",
        "मसँग 25 किताब छन्।",
        "The word Москва has 6 letters.",
    ],
)
def test_a_neighbouring_language_keeps_its_figures(text):
    assert typed(text) == text


@pytest.mark.parametrize(
    ("transcript", "said"), [("", "合計兩人"), ("こんにちは", "合計二人"), ("Hello", "合計兩人")]
)
def test_a_cloned_voice_settles_what_the_script_leaves_open(transcript, said):
    assert Reader(transcript=transcript).read("合計2人").spoken == said
