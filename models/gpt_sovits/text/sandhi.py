"""How Mandarin's tones change in speech, by the rules that the models were trained with.

The rules see one word at a time, so words that affect each other are joined first.
"""

from collections.abc import Callable, Sequence

from .mandarin_words import Syllable, TaggedWord, seam, syllables
from .sandhi_lists import ALWAYS_ERHUA, FULL_TONE, NEUTRAL_ENDING, NEVER_ERHUA

_NEUTRAL = 5
_PARTICLES = "吧呢哈啊呐噻嘛吖嗨哦哒额滴哩哟喽啰耶喔诶的地得"


def join_words(words: list[TaggedWord]) -> list[TaggedWord]:
    words = _join(words, lambda left, _: left == "不", as_last=True)
    words = _join_around_yi(words)
    words = _join(words, lambda left, _: left == "一")
    words = _join(words, lambda left, right: left == right)
    words = _join_thirds(words, lambda left, right: {*left, *right} == {3})
    words = _join_thirds(words, lambda left, right: left[-1] == right[0] == 3)
    return _join(words, lambda _, right: right == "儿")


def spoken_tones(word: TaggedWord, read: Sequence[Syllable]) -> list[int]:
    tones = [syllable.tone for syllable in read]
    for rule in _change_bu, _change_yi, _neutralise, _change_thirds:
        rule(word, tones)
    if read[-1].sound == "er":
        _blend_er(word, tones)
    return tones


def _tones(text: str) -> list[int]:
    return [syllable.tone for syllable in syllables(text)]


def _join(
    words: list[TaggedWord], belong: Callable[[str, str], bool], *, as_last: bool = False
) -> list[TaggedWord]:
    """A joined word has its first one's part of speech, or with ``as_last`` its last one's."""
    joined: list[TaggedWord] = []
    for word in words:
        if joined and belong(joined[-1].text, word.text):
            joined[-1] = TaggedWord(
                joined[-1].text + word.text, (word if as_last else joined[-1]).part
            )
        else:
            joined.append(word)
    return joined


def _join_around_yi(words: list[TaggedWord]) -> list[TaggedWord]:
    """As in 听一听."""
    joined: list[TaggedWord] = []
    for word in words:
        if word.part == "v" and len(joined) > 1 and (joined[-2], joined[-1].text) == (word, "一"):
            joined[-2:] = [TaggedWord(f"{word.text}一{word.text}", "v")]
        else:
            joined.append(word)
    return joined


def _join_thirds(
    words: list[TaggedWord], meet: Callable[[list[int], list[int]], bool]
) -> list[TaggedWord]:
    """In pairs, of three characters at most. A doubled one stays apart, to be made neutral."""
    joined: list[TaggedWord] = []
    left = ""
    for word in words:
        is_doubled = len(left) == 2 and left[0] == left[1]
        is_short = left and len(left + word.text) <= 3
        if is_short and not is_doubled and meet(_tones(left), _tones(word.text)):
            joined[-1], left = TaggedWord(left + word.text, joined[-1].part), ""
        else:
            joined.append(word)
            left = word.text
    return joined


def _change_bu(word: TaggedWord, tones: list[int]) -> None:
    text = word.text
    if len(text) == 3 and text[1] == "不":  # 看不懂
        tones[1] = _NEUTRAL
        return
    for n, character in enumerate(text[:-1]):
        if character == "不" and tones[n + 1] == 4:
            tones[n] = 2


def _change_yi(word: TaggedWord, tones: list[int]) -> None:
    text = word.text
    if text.isnumeric():
        return
    if text == f"{text[0]}一{text[0]}":
        tones[1] = _NEUTRAL
    elif text.startswith("第一"):
        tones[1] = 1
    else:
        for n, character in enumerate(text[:-1]):
            if character == "一" and text[n + 1] not in ",.?!":
                tones[n] = 2 if tones[n + 1] == 4 else 4


def _neutralise(word: TaggedWord, tones: list[int]) -> None:
    text, part = word
    if part[0] in "nva" and text not in FULL_TONE:
        for n in range(1, len(text)):
            if text[n] == text[n - 1]:  # 奶奶
                tones[n] = _NEUTRAL
    ge = text.find("个")
    if _has_light_ending(word):
        tones[-1] = _NEUTRAL
    elif text == "个" or (
        ge > 0 and (text[ge - 1].isnumeric() or text[ge - 1] in "几有两半多各整每做是")
    ):
        tones[ge] = _NEUTRAL
    elif text[-2:] in NEUTRAL_ENDING:
        tones[-1] = _NEUTRAL
    middle = seam(text)
    for start, end in (0, middle), (middle, len(text)):
        if text[start:end][-2:] in NEUTRAL_ENDING:
            tones[end - 1] = _NEUTRAL


def _has_light_ending(word: TaggedWord) -> bool:
    text, part = word
    last = text[-1]
    if last in _PARTICLES:
        return True
    if len(text) == 1:
        return last in "了着过" and part in ("ul", "uz", "ug")
    return (
        (last in "们子" and part in ("r", "n") and text not in FULL_TONE)
        or (last in "上下里" and part in ("s", "l", "f"))
        or (last in "来去" and text[-2] in "上下进出回过起开")
    )


def _change_thirds(word: TaggedWord, tones: list[int]) -> None:
    """A third tone before another becomes a second."""
    rising = []
    if len(tones) in (2, 4):
        rising = [n for n in range(0, len(tones), 2) if tones[n] == tones[n + 1] == 3]
    elif len(tones) == 3:
        match tuple(tone == 3 for tone in tones), seam(word.text):
            case (True, True, True), 2:  # 蒙古 包
                rising = [0, 1]
            case (_, True, True), 1:  # 纸 老虎
                rising = [1]
            case (True, True, False), 1 | 2:  # 好 喜欢, 所有 人
                rising = [0]
    for n in rising:
        tones[n] = 2


def _blend_er(word: TaggedWord, tones: list[int]) -> None:
    """Erhua: as a suffix, 儿 takes the tone of the syllable before."""
    text, part = word
    if text[-1] != "儿":
        return
    if tones[-1] == 1:
        tones[-1] = 2
    is_apart = text not in ALWAYS_ERHUA and (text in NEVER_ERHUA or part in ("a", "j", "nr"))
    if len(text) > 1 and not is_apart and text[-2:] not in NEVER_ERHUA and tones[-1] in (2, 5):
        tones[-1] = tones[-2] or tones[-1]
