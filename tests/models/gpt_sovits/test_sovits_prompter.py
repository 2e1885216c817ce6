"""Whole prompts: mixed languages, BERT's runs, transcripts, limits and errors."""

import pickle
import random
import subprocess
import sys
from functools import partial

import gpt_sovits_text_reference as reference
import numpy as np
import pytest
from pydantic import ValidationError
from tokenizers import Tokenizer

from legato.errors import BadInputError, ModelError, TooLargeError
from legato.models.description import Reference, Voice
from legato.models.gpt_sovits.options import SovitsOptions
from legato.models.gpt_sovits.prompt import ClipVoice
from legato.models.gpt_sovits.prompter import SEGMENT_PHONES, SovitsPrompter
from legato.models.gpt_sovits.text import supplies
from legato.models.gpt_sovits.text.runs import guess_spoken_language, split_runs
from legato.models.gpt_sovits.text.symbols import SYMBOLS


def prompter(transcript=None, **options):
    voice = ClipVoice("clip", "Clip", transcript=transcript)
    return SovitsPrompter(reference.tokenizer_file(), voice, SovitsOptions(**options))


def spelled(phrase):
    return " ".join(SYMBOLS[phone] for phone in phrase.phones)


def said(text, **settings):
    return spelled(prompter(**settings).prompt(text).segment)


@pytest.fixture(scope="module")
def tokenizer():
    return Tokenizer.from_file(str(reference.tokenizer_file()))


@pytest.fixture
def uninstall(monkeypatch):
    return lambda *names: monkeypatch.setattr(supplies, "_is_installed", lambda m: m not in names)


# Each is cut where upstream's language detector cuts it.
@pytest.mark.parametrize(
    "marked",
    [
        "你好，欢迎使用语音合成系统。",
        "饕餮…真的是吗？",
        "我喜欢用|Python|写代码。",
        "这个|AI|模型很强。",
        "我用|iPhone |15拍了3张照片，|OK？",
        "他说“|good morning”|就走了。",
        "How are you? |我很好。",
        "请打开|Wi-Fi, |然后登录。",
        "你好 |world.",
    ],
)
def test_phones_and_bert_runs_equal_the_references(marked, tokenizer):
    phones, runs = [], []
    for run in marked.split("|"):
        sounds, repeats, read = reference.clean_text(
            run, "en" if run[0].isascii() and run[0].isalpha() else "zh"
        )
        if repeats:
            runs.append((len(phones), tokenizer.encode(read).ids, repeats))
        phones += sounds
    (under_way := prompter()).prompt("It has begun.")
    phrase = under_way.prompt(marked.replace("|", "")).segment
    assert spelled(phrase).split() == phones
    assert [(r.first_phone, r.tokens.tolist(), r.repeats.tolist()) for r in phrase.mandarin] == runs


@pytest.mark.parametrize(
    ("text", "language", "runs"),
    [
        ("東京へ行くbus", None, "ja:東京へ行く|en:bus"),
        ("東京", "ja", "ja:東京"),
        ("東京", "en", "zh:東京"),
        ("你好hi", "yue", "yue:你好|en:hi"),
        ("这是の的", None, "zh:这是|ja:の|zh:的"),
        ("TV 3대", None, "en:TV |ko:3대"),
        ("跑了5km，-3°C，角α", None, "zh:跑了5km，-3°C，角α"),
        ("I have 3 cats，对", None, "en:I have 3 cats，|zh:对"),
        ("I have 3.", "zh", "en:I have 3."),
        ("3", "zh", "zh:3"),
    ],
)
def test_runs_follow_script_and_language(text, language, runs):
    assert "|".join(map(":".join, split_runs(text, language))) == runs


@pytest.mark.parametrize(
    ("text", "voice", "runs"),
    [
        ("了解。", "ja", "ja:了解。"),
        ("大丈夫？OK 3", "ja", "ja:大丈夫？|en:OK |ja:3"),
        ("你们好。", "ja", "zh:你们好。"),
        ("多謝，3位。", "yue", "yue:多謝，3位。"),
        ("大韓民國", "ko", "ko:大韓民國"),
        ("这是汉语", "ko", "zh:这是汉语"),
        ("大韓民國 만세", "zh", "ko:大韓民國 만세"),
        ("東京へ", "yue", "ja:東京へ"),
        ("了解。", "en", "zh:了解。"),
    ],
)
def test_the_voices_language_wins_over_a_guess(text, voice, runs):
    assert "|".join(map(":".join, split_runs(text, None, voice))) == runs


def test_a_cantonese_voice_speaks_cantonese_unless_the_request_says_otherwise():
    pytest.importorskip("ToJyutping")
    assert said("多謝大家。", transcript="我哋去食飯") == said("多謝大家。", language="yue")
    assert said("多謝大家。", transcript="我哋去食飯", language="zh") == said("多謝大家。")


@pytest.mark.parametrize(
    ("text", "has_stop"),
    [
        ("反正，你们也不需要。", True),
        ("没关系。你们也不需要。", True),
        ("No, thank you.", True),
        ("Well, thank you.", False),
        ("小苏你好，请问。", False),
    ],
)
def test_a_stop_comes_before_a_very_short_first_clause(text, has_stop):
    (one := prompter()).prompt("……")
    first, later = (spelled(one.prompt(text).segment) for _ in range(2))
    assert first == ". " * has_stop + later and not later.startswith(".")


def test_a_phrase_ends_in_a_mark_and_a_short_one_starts_with_one():
    assert said("Good morning") == said("Good morning.") == "G UH1 D M AO1 R N IH0 NG ."
    assert said("好") == ". h ao3 ."
    assert said("Hi") == ". HH AY1 ."


def test_wide_letters_and_other_digits_are_read_as_plain_ones():
    assert said("ＡＩ占５０％，٣个") == said("AI占50%，3个")


def test_bare_figures_are_in_the_voices_language():
    assert said("42") == said(". forty-two")
    assert said("42", transcript="你好。") == said("四十二")


def test_a_transcript_is_read_like_a_segment_and_only_once():
    words = "我有3个 apple"
    clone = Reference("key", np.zeros((1, 1), np.int64), words, 0.1)
    cloned = SovitsPrompter(reference.tokenizer_file(), clone, SovitsOptions(language="en"))
    transcript = cloned.prompt("Hello.").transcript
    assert spelled(transcript) == said("我有三个 apple。")
    assert prompter(words).prompt("再见").transcript is transcript


def test_a_transcripts_words_tell_cantonese_from_mandarin():
    assert guess_spoken_language("我哋去食飯") == "yue"
    assert guess_spoken_language("我們去吃飯") == "zh"


@pytest.mark.parametrize(
    ("transcript", "told", "language"),
    [
        ("今日天氣好", "yue", "yue"),
        ("東京大学", "ja", "ja"),
        ("", "ja", "ja"),
        ("東京へ行く", "zh", "ja"),
        ("Good day.", "zh", "en"),
        ("你好", "en", "zh"),
    ],
)
def test_a_told_language_settles_what_the_script_leaves_open(transcript, told, language):
    assert guess_spoken_language(transcript, told) == language


def test_a_voice_may_have_no_transcript():
    plain = SovitsPrompter(reference.tokenizer_file(), Voice("v", "V"), SovitsOptions())
    for each in plain, prompter(), prompter("…"):
        assert each.prompt("Hello.").transcript is None


@pytest.mark.parametrize("count", [250, 2000])
def test_an_overlong_transcript_is_refused(count):
    with pytest.raises(TooLargeError, match="only the words of its clip"):
        prompter("天" * count).prompt("Hello.")


def test_what_fits_is_counted_in_phones():
    longest = "天气" * 49 + "好，。"
    assert len(prompter().prompt(longest).segment.phones) == SEGMENT_PHONES - 1
    assert prompter().fits(longest)
    assert not prompter().fits("天" + longest)


def test_segments_are_numbered_across_a_change_of_options_and_a_pickle():
    first, second = prompter("你好。"), prompter("你好。", speed=2)
    assert first.prompt("One.").number == 1
    second.succeed(pickle.loads(pickle.dumps(first)))
    assert pickle.loads(pickle.dumps(second.prompt("Two."))).number == 2


def test_given_phonemes_are_spoken():
    word = prompter().pronounce("təmˈɑtoʊ")
    assert said(f"A {word}, 好") == "EY1 T AH0 M AA1 T OW0 , h ao3 ."
    assert prompter().pronounce("ʁy") is None


@pytest.mark.parametrize("text", ["😀🎉", "……", "- * -", "\ud800", "⟦⟧"])
def test_text_with_no_sound_has_no_prompt(text):
    assert prompter().fits(text)
    assert prompter().prompt(text) is None


def test_odd_text_gives_a_consistent_prompt_or_none():
    pieces = [*"好一不儿龘㐀々〇aZ'éßЖαع0129²½①٣ .,-~/:%$￥℃…—⟦⟧_😀\u0301\0", "⟦AA1⟧", "km", "年"]
    chance = random.Random(0)
    for _ in range(400):
        text = "".join(chance.choices(pieces, k=chance.randint(1, 12)))
        if prompt := prompter(language=chance.choice([None, "zh", "en"])).prompt(text):
            assert SYMBOLS[prompt.segment.phones[-1]] in "!,-.?…", text
            for run in prompt.segment.mandarin:
                assert len(run.tokens) == len(run.repeats) + 2
                assert run.first_phone + run.repeats.sum() <= len(prompt.segment.phones)
        else:
            assert not any(letter in text for letter in "好aZЖ19"), text


@pytest.mark.parametrize(
    "text",
    ["龘靐齉爩" * 75, "qzjxkvwpy" * 66, "1" * 600, "好" + "1," * 290, "a好" * 300, "ab" * 50_000],
    ids=["rare", "letters", "digits", "commas", "mixed", "endless"],
)
def test_text_with_too_many_phones_does_not_fit(text):
    assert not prompter().fits(text)


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("ZH_Hans_CN", "zh-Hans-CN"),
        ("cmn", "zh"),
        ("en-GB", "en-GB"),
        ("zh-HK", "yue"),
        ("zh-yue", "yue"),
        ("auto", None),
    ],
)
def test_languages_are_bcp_47_tags(given, kept):
    assert SovitsOptions(language=given).language == kept


def test_another_language_is_refused():
    with pytest.raises(ValidationError, match="zh, en, ja, ko or yue"):
        SovitsOptions(language="de")


def test_a_missing_extra_is_named_as_soon_as_it_is_known(uninstall):
    uninstall("pyopenjtalk", "mecab_ko", "ToJyutping")
    for attempt, package in [
        (partial(prompter, language="yue"), "ToJyutping"),
        (partial(prompter, "안녕"), "mecab-ko"),
        (partial(prompter().fits, "こんにちは"), "pyopenjtalk-plus"),
    ]:
        with pytest.raises(BadInputError, match=f"pip install {package}$"):
            attempt()


def test_a_broken_tokenizer_is_named(tmp_path):
    (path := tmp_path / "tokenizer.json").write_text("{}")
    with pytest.raises(ModelError, match=r"tokenizer\.json"):
        SovitsPrompter(path, Voice("v", "V"), SovitsOptions()).prompt("你好")


def test_loading_is_silent_offline_and_leaves_no_file(tmp_path):
    program = (
        "import sys; from legato.models.gpt_sovits import prompter\n"
        "assert not {'jieba', 'pypinyin', 'wordsegment'} & set(sys.modules)\n"
        "def refuse(event, _): assert not event.startswith(('socket.', 'subprocess.')), event\n"
        "sys.addaudithook(refuse); import tempfile; tempfile.tempdir = sys.argv[1]\n"
        "from legato.models.gpt_sovits.text import english, mandarin\n"
        "mandarin.read('\\u597d'); english.read('1 zorblax')\n"
        "assert not {'torch', 'nltk', 'g2p_en'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program, tmp_path], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert not list(tmp_path.iterdir())
