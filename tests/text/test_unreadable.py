import pytest

from legato.text.controls.inserts import Place
from legato.text.reading import Reader
from legato.text.unreadable import advice, in_own_script, skip_unreadable


def skip(text, language="en-US", placed=()):
    reading = Reader(language=language).read(text, placed)
    return skip_unreadable(reading, lambda word: in_own_script(word, language))


@pytest.mark.parametrize(
    ("language", "text", "said"),
    [
        ("en-US", "Say 你好 now.", "Say now."),
        ("en-US", "It means ありがとう.", "It means."),
        ("en-US", "Try iPhoneケース、Pro版 today", "Try iPhone Pro today"),
        ("en-US", "Hi, Привет, مرحبا, שלום, नमस्ते, สวัสดี, 안녕, Καλημέρα!", "Hi,"),
        ("en-US", "今日は3時に会いましょう。", ""),
        ("es", "Dice 谢谢, y se va.", "Dice, y se va."),
        ("hi", "नमस्ते hello 你好", "नमस्ते hello"),
        ("ru-RU", "Это 東京 Wi-Fi", "Это Wi-Fi"),
    ],
)
def test_other_scripts_are_left_out(language, text, said):
    reading, skipped = skip(text, language)
    assert reading.spoken == said and skipped


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("en-US", "Zoë's café has β waves and ⟦θˈɪn⟧ walls."),
        ("ja-JP", "コーヒーを飲む"),
        ("zh-CN", "你好"),
        ("el-GR", "Καλημέρα"),
        ("ko", "안녕"),
    ],
)
def test_a_voice_keeps_its_own(language, text):
    assert skip(text, language)[1] == ""


def test_words_and_marks_keep_their_places():
    reading, _ = skip("One 你好 two", placed=[(7, Place("here"))])
    assert [(w.text, w.first, w.stop, w.start) for w in reading.words] == [
        ("One", 0, 1, 0),
        ("two", 1, 2, 7),
    ]
    assert reading.marks == (("here", 1),)


@pytest.mark.parametrize(
    ("text", "model"),
    [("東京へ", "ja_JP-"), ("东京", "zh_CN-"), ("да", "ru_RU-"), ("ሰላም", "omnivoice")],
)
def test_the_advice_names_a_voice(text, model):
    assert f"--model {model}" in advice("amy", text)
