"""Japanese and Korean, judged by the reference. They are skipped without their extras."""

import importlib.util

import gpt_sovits_text_reference as reference
import pytest

from legato.models.gpt_sovits.text import japanese, korean
from legato.models.gpt_sovits.text.symbols import IDS
from legato.text.phonemizer.client import end_workers

JAPANESE = [
    "こんにちは！今日もいい天気ですね。",
    "東京都に住んでいます。",
    "「本当ですか？」と彼は聞いた…",
    "コーヒーを3杯ください。",
    "2024年10月1日に会いましょう",
    "人々は、ヴァイオリンを弾きながら歌った。",
    "橋の端で箸を使う。",
    "えっ！？ちょっと待って〜",
    "ジョン・スミスさんは学校へ行きました。",
    "音声合成システムへようこそ、 ゆっくりしてね!!",
]
KOREAN = [
    "안녕하세요, 만나서 반갑습니다.",
    "오늘은 날씨가 아주 좋아서 산책을 갈 거예요!",
    "사과 3개를 샀어요",
    "밥을 라면과 같이 먹었다.",
    '"괜찮아?" 그가 물었다…',
    "2024년 10월 1일에 12000원을 냈다.",
    "희망의 꽃잎, 닭볶음탕, 값어치",
    "국물이 끓는 동안 신라의 역사를 읽고 있었다.",
    "왜 의자 위에 앉지 않았니?",
    "ㅋㅋㅋ ㅠㅠ",
]


def needs(*modules):
    absent = [name for name in modules if not importlib.util.find_spec(name)]
    return pytest.mark.skipif(bool(absent), reason=f"needs {', '.join(absent)}")


@pytest.fixture(scope="module", autouse=True)
def workers():
    yield
    end_workers()


def known(phones):
    return [phone if phone in IDS else "UNK" for phone in phones]


@needs("pyopenjtalk")
@pytest.mark.parametrize(
    ("written", "read"),
    [(text, text) for text in JAPANESE]
    + [("10:30に¥1,200", "10時30分に1200円"), ("50%です", "50パーセントです")],
)
def test_japanese_equals_the_reference(written, read):
    assert known(japanese.read(written)) == reference.clean_text(read, "ja")[0]


@needs("g2pk2", "mecab_ko")
@pytest.mark.parametrize(
    ("written", "read"),
    [(text, text) for text in KOREAN]
    + [("3:30에 $5, 2.5%", "3시 30분에 5달러, 2 점 오퍼센트"), ("12,000원", "12000원")]
    + [("大韓民國의 學生", "대한민국의 학생"), ("李舜臣 將軍", "이순신 장군")],
)
def test_korean_equals_the_reference(written, read):
    assert korean.read(written) == reference.clean_text(read, "ko")[0]
