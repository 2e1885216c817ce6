"""Mandarin's characters with several readings: listed words, and rules for want of G2PW."""

import lzma
import re
from collections.abc import Sequence
from pathlib import Path

from .mandarin_words import Syllable, TaggedWord, syllables
from .supplies import once

# Lines of a word and its syllables, after a header with their source and licence.
CORRECTIONS = Path(__file__).with_name("mandarin_corrections.txt.xz")

_DEGREE = "[很太更最挺较真越多好么样不够]|非常|特别|比较|十分|有点儿?"
_PERSON = "[我你您他她咱谁]们?|大家"
_COUNT = "[一二两三四五六七八九十百千几半每这那哪]"
_TRIED = "了|着|过|一下|一?{0}|起来|出来"
# A character, its reading, and what must come before it and after it. They see a clause's words
# with a space around each, and the first that fits counts.
_RULES = [
    ("长", "zhang3", "", " ?(?:得|大|高|胖|成|出|满|着|相|辈|官)"),
    ("长", "chang2", f"(?:{_DEGREE}|[变拉加延]) ?", ""),
    ("长", "chang2", " ", ""),
    ("地", "de5", r"(?<![块片亩])(?<=\w\w) ", r" (?=\w)(?![是的上下里])"),
    (
        "得",
        "dei3",
        f" (?:{_PERSON}|[还也都就总可这那]|必须|[今明]天|现在) ",
        r" (?=\w)(?![了过到])",
    ),
    ("得", "de5", " [^ 获取赢所不心难求必自彼]", r"\w"),
    ("重", "chong2", " ", " ?[试发拨启装置写做来播读建连设开新复命录算传]"),
    ("还", "huan2", " ", " ?(?:钱|款|债|书|贷|车|给|清|回|了)"),
    ("只", "zhi1", f"{_COUNT} ?", "(?![是有要能会好不想])"),
    ("行", "hang2", f"(?:第{_COUNT}+|[两几每]|[上下]一) ?", "(?![为动业人程政])"),
    ("行", "hang2", f"{_COUNT} ?", " ?(?:字|代码|诗|文字)"),
    ("干", "gan1", "(?:很|太|[晒擦烘吹烤晾]) ?", "(?![净涉扰部])"),
    ("为", "wei2", r"(?:[以称视列选评定作成改变分]|命名)\w* (?:\w+ ){0,3}", " (?!了)"),
    ("教", "jiao1", " ", f" ?(?:{_PERSON}|书|课|给|孩子|学生|了|过|得)"),
    ("数", "shu3", "(?: |数一)", f" ?(?:{_TRIED.format('数')}|到|不清)"),
    ("数", "shu3", "数一", ""),
    ("种", "zhong4", f"(?<!{_COUNT}) ", " ?(?:了|着|过|树|花|菜|田|下|在)"),
    ("背", "bei1", " ", " ?(?:着 ?(?!手)|包|起)"),
    ("调", "tiao2", " ", " ?(?:一下|[高低大小亮暗快慢好成])"),
    ("量", "liang2", " ", f" ?(?:{_TRIED.format('量')}|体温|血压|身高)"),
    ("着", "zhao2", "(?:睡|[找猜够用买见][不得]|睡[不得]) ?", " ?(?![觉的])"),
    ("盛", "cheng2", " ", f" ?(?:饭|汤|满|了|{_COUNT})"),
    ("中", "zhong4", "", " ?了 ?(?:大?奖|毒|彩|计)"),
    ("觉", "jiao4", r"睡[\w ]{0,8}", " "),
    ("系", "ji4", " ", " ?(?:好|上|紧|鞋带|领带|安全带)"),
    ("倒", "dao3", "(?:[摔跌推撞吹病晕绊滑] ?)", ""),
    ("倒", "dao3", " ", " ?(?:下|在|了 [^一两半])"),
    ("弹", "tan2", " ", " "),
]
_COMPILED = [
    (character, Syllable(said[:-1], int(said[-1])), re.compile(f"(?:{before})$"), re.compile(after))
    for character, said, before, after in _RULES
]
# Characters that a rule may look back over.
_REACH = 24


def correct(word: str, read: Sequence[Syllable]) -> Sequence[Syllable]:
    """Upstream's list has the last word. A character that is listed alone counts in any word."""
    return listed(word) or [(listed(c) or [said])[0] for c, said in zip(word, read, strict=True)]


def listed(word: str) -> list[Syllable]:
    return [Syllable(each[:-1], int(each[-1])) for each in _corrections().get(word, "").split()]


def by_rule(words: Sequence[TaggedWord]) -> list[Syllable]:
    """The dictionary's syllables, but where a character's neighbours show that it is wrong."""
    spaced = f" {' '.join(word.text for word in words)} "
    places = (at for at, character in enumerate(spaced) if character != " ")
    usual = (said for word in words for said in syllables(word.text))
    return [_ruled(spaced, at) or said for at, said in zip(places, usual, strict=True)]


def _ruled(spaced: str, at: int) -> Syllable | None:
    for character, said, before, after in _COMPILED:
        if (
            character == spaced[at]
            and after.match(spaced, at + 1)
            and before.search(spaced, max(at - _REACH, 0), at)
        ):
            return said
    return None


@once
def _corrections() -> dict[str, str]:
    lines = lzma.decompress(CORRECTIONS.read_bytes()).decode().splitlines()
    return dict(line.split(" ", 1) for line in lines if not line.startswith("#"))
