"""G2PW, judged by the reference's code on the same seeded network, and the rules for want of it."""

import random
import re
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import gpt_sovits_text_reference as reference
import pytest
import seeded_g2pw

from legato.errors import ModelError
from legato.models.gpt_sovits import files, g2pw_files
from legato.models.gpt_sovits.options import SovitsOptions
from legato.models.gpt_sovits.prompt import ClipVoice
from legato.models.gpt_sovits.prompter import SovitsPrompter
from legato.models.gpt_sovits.text import g2pw, mandarin, mandarin_words, polyphones
from legato.models.gpt_sovits.text.symbols import SYMBOLS

SENTENCES = """
这条路很长。 他开心地笑了，我得走了。 请重试！ 银行行长在长城旁边长大。
重庆的音乐让人快乐，重新开始。 一个人看一看，不是不行，差不多和他一样难。
湖泊旁的柏树，牦牛的骨头。 胡同儿里的小孩儿在玩儿花儿。 歡迎光臨，請問您需要幫助嗎？
头发干了以后再出发。 饕餮和魑魅魍魉。 2024年10月1日，增长了12.5%。
今天天气很冷今天天气很冷今天天气很冷今天天气很冷路很长今天天气很冷今天天气很冷今天天气很冷。
"""
# Model-labelled: a reading follows its character.
# Upstream's sandhi makes a last 地 or 得 neutral.
EVERYDAY = """
这条路很长chang2 要多长chang2时间 孩子长zhang3高了 他开心地de5笑了
那是一块地di5 我得dei5走了 他跑得de5快 请重chong2试 箱子很重zhong4
记得还huan2钱 我还hai2想去 有两只zhi1 第三行hang2 我教jiao1你
数shu3一数shu3 种zhong4了一棵树 这种zhong3花 他背bei1着书包
调tiao2一下音量 量liang2一下体温 睡不着zhao2 他睡着zhao2了
盛cheng2一碗饭 他中zhong4了奖 睡个好觉jiao4 系ji4好鞋带 以他为wei2榜样
他为wei4你做饭 湖泊po1
"""


def prepared(folder):
    return g2pw_files.prepare_g2pw(files.Files("ada", folder, folder, folder=folder))


def prompter(folder, transcript=None):
    voice = ClipVoice("clip", "Clip", transcript=transcript)
    return SovitsPrompter(reference.tokenizer_file(), voice, SovitsOptions(), g2pw=folder)


def spelled(phrase):
    return [SYMBOLS[phone] for phone in phrase.phones]


@pytest.fixture(scope="module", autouse=True)
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    with mock.patch.object(g2pw_files, "user_cache_path", lambda _: folder):
        yield folder


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """With the real tables."""
    tables = reference.folder() / "text" / files.G2PW
    return seeded_g2pw.write(tmp_path_factory.mktemp("ada") / files.G2PW, tables)


@pytest.fixture(scope="module")
def folder(published):
    return prepared(published.parent)


def test_phones_equal_the_references(published, folder):
    counts = mandarin_words._jieba().dt.tokenizer.FREQ
    words = [word for word, count in counts.items() if count > 5000 and word >= "一"]
    chance = random.Random(0)
    texts = SENTENCES.split() + ["".join(chance.sample(words, 8)) + "。" for _ in range(100)]
    (ours := prompter(folder)).prompt("It has begun.")
    (ruled := prompter(None)).prompt("It has begun.")
    changed = 0
    with reference.with_g2pw(reference.g2pw_converter(published)):
        for text in texts:
            phones = spelled(ours.prompt(text).segment)
            assert phones == reference.clean_text(text, "zh")[0], text
            changed += phones != spelled(ruled.prompt(text).segment)
        transcript = prompter(folder, texts[3]).prompt("Hello.").transcript
        assert spelled(transcript) == reference.clean_text(texts[3], "zh")[0]
    assert changed > len(texts) / 2


def test_the_corrections_are_the_references():
    assert list(map(" ".join, polyphones._corrections().items())) == reference.correction_entries()


@pytest.mark.parametrize(
    ("text", "passes"),
    [
        ("Hello.", 0),
        ("今天很冷。", 0),
        ("湖泊，曝光", 0),
        ("银行的行长", 1),
        ("很长，很冷，很重", 2),
    ],
)
def test_the_network_runs_once_for_each_clause_that_needs_it(folder, text, passes):
    network, ours = g2pw.shared_g2pw(folder), prompter(folder)
    with mock.patch.object(network, "_session", wraps=network._session) as session:
        assert ours.fits(text) and not session.run.called
        ours.prompt(text)
    assert session.run.call_count == passes


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_front_end_maps_the_weights_and_imports_no_torch(folder):
    program = (
        "import sys, pathlib; from legato.models.gpt_sovits.text.g2pw import G2pw\n"
        "(kept := G2pw(pathlib.Path(sys.argv[1]))).check()\n"
        "assert 'torch' not in sys.modules; print(open('/proc/self/maps').read())"
    )
    done = subprocess.run([sys.executable, "-c", program, folder], capture_output=True, text=True)
    assert not done.stderr and f"{folder}/weights" in done.stdout


def test_the_hubs_zip_is_prepared_once(tmp_path, monkeypatch):
    source = seeded_g2pw.write(tmp_path / "hub" / files.G2PW, seed=1)
    shutil.make_archive(source, "zip", source.parent, source.name)
    monkeypatch.setattr(files, "fetch_folder", fetch := mock.Mock(return_value=source.parent))
    first = prepared(tmp_path)
    fetch.assert_called_once_with("XXXXRT/GPT-SoVITS-Pretrained", ["G2PWModel.zip"])
    assert prompter(first).prompt("很长")
    other = prepared(seeded_g2pw.write(tmp_path / "other" / files.G2PW, seed=2).parent)
    monkeypatch.setattr(g2pw, "save_shareable", pytest.fail)
    assert prepared(tmp_path) == prepared(source.parent) == first != other


def test_a_cache_that_cannot_be_written_to_is_done_without(tmp_path, monkeypatch):
    (blocked := tmp_path / "a file").touch()
    monkeypatch.setattr(g2pw_files, "user_cache_path", lambda _: blocked)
    assert prompter(prepared(seeded_g2pw.write(tmp_path / files.G2PW).parent)).prompt("很长")


def test_without_the_hub_there_is_a_warning(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(files, "fetch_folder", mock.Mock(side_effect=ModelError("it is offline")))
    assert prepared(tmp_path) is None
    assert all(part in caplog.text for part in ("Mandarin", "it is offline", "G2PWModel.zip"))


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("g2pW.onnx", Path.unlink),
        ("g2pW.onnx", lambda path: path.write_bytes(path.read_bytes()[:999])),
        ("POLYPHONIC_CHARS.txt", lambda path: path.write_text("好\tㄏㄠ3", "utf-8")),
    ],
)
def test_a_damaged_copy_is_named(tmp_path, name, damage):
    damage(seeded_g2pw.write(tmp_path / files.G2PW) / name)
    with pytest.raises(ModelError, match=r"cannot use .*G2PWModel .*download it again"):
        prepared(tmp_path)


@pytest.mark.parametrize("labelled", EVERYDAY.split())
def test_without_g2pw_everyday_polyphones_are_read_by_rule(labelled):
    read = mandarin.read("".join(c for c in labelled if not c.isascii()))
    pieces = re.findall(r"(.)([a-z]+\d)?", labelled)
    for (_, label), (_, phones) in zip(pieces, read, strict=True):
        assert not label or phones == mandarin._phones("字", label[:-1], int(label[-1]))
