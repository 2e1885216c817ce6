"""Mandarin and Cantonese, judged by the reference's own front end."""

import random
from unittest import mock

import gpt_sovits_text_reference as reference
import pytest

from legato.models.gpt_sovits.text import cantonese, chinese, mandarin, mandarin_words, polyphones
from legato.models.gpt_sovits.text.symbols import IDS, SYMBOLS

MANDARIN = """
你好，欢迎使用语音合成系统。 今天天气很好，我们一起去公园散步吧！ 你吃饭了吗？
我想买五把雨伞。 展览馆里有纸老虎和蒙古包。 所有人都好喜欢这首老歌。 岂有此理，永远友好。
不要怕，看不懂就问，不是不行。 对不起，我不不不知道。 去还是不？ 一天一夜，一个人看一看第一名。
一心一意，万一不一样呢？ 统一，一二三。 奶奶和姐姐试试新衣服。 孩子们把桌子上的东西拿下来。
电子和原子，男子和女子。 这个多少钱？两个，半个，每个。 他慢慢地走着，跑得很快，去过了。
胡同儿里的小孩儿在玩儿花儿。 女儿和婴儿，一点儿也不范儿。 银行行长在长城旁边长大。
重庆的音乐让人快乐，重新开始。 嗯，哎哟，好啊！ 绿色的女裙，略有鱼味，月圆云远。
知识、日子、词语、四十；眼睛：爷爷。 他说：“《红楼梦》（上册）真好看”——是吧…… 真的吗？！太好了～
等等...约翰·史密斯来了。 歡迎光臨，請問您需要幫助嗎？ 饕餮和魑魅魍魉。 角α加β。
今天是2024年10月1日。 2023-05-12发布。 98年5月。 会议在14:30开始，8:05:09结束。 8:30-12:30营业。
增长了12.5%，又跌到-3%。 10%~20%的人。 气温-5℃，明天25°C。 需要3~5天。 有2个人，22本书，30多岁。
1/3的学生。 电话13812345678，或者拨打110。 房间302。 一共12345元，100001个，10010人，110000吨。
圆周率是3.14159，版本1.2.3。 1+1=2，5-3=2，3×4=12，2³。 重5kg，长10km，占地100m²。 3.5万人，100+个。
第①步。 每斤５元。 5元/斤。
"""
CANTONESE = """
今日天氣真係好好，我哋去河邊散步啦。 佢個鋤頭太短啦！ 你食咗飯未呀？ 唔該，我想要五個蛋撻。
廣東話好難學，不過好有趣。 屋企隔籬有間銀行。 阿媽愛飲鴨湯，歐洲安唔安全？ 牛肉麵同埋雲吞，啱唔啱？
2024年10月1日，升咗12.5%。 「香港」嘅夜景好靚…… 嘩！！
"""


def read_plainly(text):
    """As the reference does with G2PW off: by the dictionary alone, with no corrections."""
    with mock.patch.object(polyphones, "_corrections", dict):
        return mandarin.read(
            text, lambda words: [s for word in words for s in mandarin_words.syllables(word.text)]
        )


def phones(text):
    return [phone for character in read_plainly(text) for phone in character.phones]


def test_the_symbols_are_the_references():
    assert list(SYMBOLS) == reference.module("symbols2").symbols


@pytest.mark.parametrize("text", MANDARIN.split())
def test_mandarin_equals_the_reference(text):
    characters = read_plainly(text)
    repeats = [len(character.phones) for character in characters]
    read = "".join(character.written for character in characters)
    assert (phones(text), repeats, read) == reference.clean_text(text, "zh")


def test_random_words_equal_the_reference():
    """Those that sandhi turns on are made common, so that its rules meet each other."""
    counts = mandarin_words._jieba().dt.tokenizer.FREQ
    common = [word for word, count in counts.items() if count > 2000 and word.isalpha()]
    words = [word for word in common if not word.isascii() and chinese.tidy(word) == word]
    words += list("一不儿个好很我你了看子们，！…") * 60
    chance = random.Random(0)
    for _ in range(300):
        text = "".join(chance.sample(words, 8))
        assert phones(text) == reference.clean_text(text, "zh")[0], text


def test_every_syllable_has_the_references_phones():
    table = reference.front_end("zh").pinyin_to_symbol_map
    for sound, expected in table.items():
        if sound != "yo":  # which the reference never looks up
            assert " ".join(mandarin._phones("字", sound, 1)) == f"{expected}1"


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("二〇二四年", "二零二四年"),
        ("2023/5/2", "二零二三年五月二日"),
        ("2月2日下午2点，第2名", "二月二日下午两点,第二名"),
        ("工作了10年，5000年历史", "工作了十年,五千年历史"),
        ("2019-2023年", "二零一九到二零二三年"),
        ("12：30：15", "十二点三十分十五秒"),
        ("5-10个，10-20%，10万-20万", "五到十个,百分之十到二十,十万到二十万"),
        ("1500公里，101次，价格是100", "一千五百公里,一百零一次,价格是一百"),
        ("1,234,567元", "一百二十三万四千五百六十七元"),
        ("￥99.5和$5", "九十九点五元和五美元"),
        ("010-12345678", "零幺零,幺二三四五六七八"),
        ("比分3:2，½", "比分三比二,二分之一"),
        ("是/否，好-坏", "是,否,好-坏"),
        ("什麼乾淨", "什么干净"),
    ],
)
def test_what_the_reference_misreads_is_read_properly(written, read):
    assert chinese.tidy(written) == read


def test_rare_characters_are_not_dropped():
    assert phones("㐀") == ["q", "iu1"]
    assert phones("好\U0003134a") == ["h", "ao3", "UNK"]


@pytest.mark.parametrize("text", CANTONESE.split())
def test_cantonese_equals_the_reference(text):
    pytest.importorskip("ToJyutping")
    known = [phone if phone in IDS else "UNK" for phone in cantonese.read(text)]
    assert known == reference.clean_text(text, "yue")[0]
