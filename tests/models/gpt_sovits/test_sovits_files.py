"""Finding a voice's files, telling their version, and refusing what cannot be run."""

import hashlib
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import pytest
import seeded_gpt_sovits as seeded
import torch

from legato.errors import ModelError
from legato.models.gpt_sovits import checkpoint, files
from legato.models.gpt_sovits.checkpoint import open_checkpoint
from legato.models.gpt_sovits.files import locate


def gpt(phones=732, heads=2):
    weight = {"model.ar_text_embedding.word_embeddings.weight": torch.zeros(phones, 4)}
    return {"weight": weight, "config": {"model": {"head": heads}}}


def sovits(*names, phones=732, kernel=16):
    """Only the tensors that tell versions apart."""
    weight = {name: torch.ones(1) for name in names}
    weight["enc_p.text_embedding.weight"] = torch.zeros(phones, 1)
    weight["dec.ups.0.weight_g"] = torch.ones(2, 1, 1)
    weight["dec.ups.0.weight_v"] = torch.ones(2, 1, kernel)
    return {"weight": weight, "config": seeded.HParams(model={"upsample_rates": [5, 4]})}


SPEAKER, DIT, STEP_SIZE = "sv_emb.weight", "cfm.estimator.proj_out.bias", "cfm.estimator.d_embed.x"


@pytest.fixture(autouse=True)
def downloads(monkeypatch, tmp_path_factory):
    """What was asked of a stand-in hub, which has every file."""
    asked, cache = [], tmp_path_factory.mktemp("hub")

    def snapshot_download(repository, revision, allow_patterns):
        for name in allow_patterns:
            asked.append((repository, revision, name))
            parts = [DIT] if "v5" in name else [SPEAKER] if "Pro" in name else []
            seeded.save(gpt() if "s1" in name else sovits(*parts), cache / name)
        return cache

    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    return asked


def pair(folder, second, tag=b"PK", first=None, name="a.pth"):
    seeded.save(first or gpt(), folder / "a.ckpt")
    seeded.save(second, folder / name, tag)
    return folder


def opened(source):
    return open_checkpoint(locate(str(source)))


def touch(folder, *names):
    for name in names:
        (folder / name).touch()
    return str(folder)


@pytest.mark.parametrize(
    ("source", "name", "own"),
    [
        ("GPT-SoVITS-V2", "gpt-sovits-v2", {"s2G2333k.pth", Path(files._V2_GPT).name}),
        (
            "gpt-sovits-v2proplus",
            "gpt-sovits-v2ProPlus",
            {"s1v3.ckpt", "s2Gv2ProPlus.pth", "pretrained_eres2netv2w24s4ep4.ckpt"},
        ),
        ("gpt-sovits-v5dev@abc", "gpt-sovits-v5dev", {"s1v3.ckpt", "s2Gv5dev.pth", "vocoder.pth"}),
    ],
)
def test_a_base_model_downloads_only_what_it_needs(downloads, source, name, own):
    model = opened(source)
    assert model.name == name == f"gpt-sovits-{model.version}"
    shared = {"config.json", "pytorch_model.bin", "tokenizer.json"}
    assert {Path(file).name for *_, file in downloads} == own | shared | {"G2PWModel.zip"}
    revision = source.partition("@")[2] or None
    assert {asked[:2] for asked in downloads} == {
        ("lj1995/GPT-SoVITS", revision),
        ("XXXXRT/GPT-SoVITS-Pretrained", None),
    }


def test_base_files_are_where_the_reference_looks_for_them():
    from gpt_sovits_reference import reference

    listed = (Path(reference("AR").__file__).parents[1] / "configs/tts_infer.yaml").read_text()
    bases = [place for version, place in files.BASE_SOVITS.items() if not version.has_dit]
    for place in [*bases, files._V2_GPT, files._LATER_GPT, files.HUBERT, files.BERT]:
        assert f"pretrained_models/{place}\n" in listed


def test_a_folders_own_shared_files_are_not_downloaded(tmp_path, downloads):
    (pair(tmp_path, sovits(DIT), b"08") / files.HUBERT).mkdir()
    seeded.save({"conv_pre.bias": torch.ones(3)}, tmp_path / "vocoder.pth")
    model = opened(tmp_path)
    assert (model.hubert, list(model.vocoder)) == (tmp_path / files.HUBERT, ["conv_pre.bias"])
    assert {Path(file).parts[0] for *_, file in downloads} == {files.BERT, "G2PWModel.zip"}


def test_other_sources_are_left_to_other_families(tmp_path):
    assert locate("kokoro") is locate("owner/gpt-sovits-voice") is locate(str(tmp_path)) is None
    assert locate(touch(tmp_path, "config.json", "kokoro-v1_0.pth")) is None


def test_finding_imports_no_torch():
    code = f"import sys, {files.__name__}; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("source", ["gpt-sovits", "gpt_sovits-v4", "lj1995/GPT-SoVITS"])
def test_a_near_name_is_told_the_real_ones(source):
    with pytest.raises(ModelError, match=r"give one of gpt-sovits-v2, .*gpt-sovits-v5turbo"):
        locate(source)


@pytest.mark.parametrize(
    ("names", "problem"),
    [
        (["a.pth"], r"no \.ckpt file.*GPT_weights"),
        (["a.ckpt", "vocoder.pth"], r"no \.pth file.*SoVITS_weights"),
        (["a.ckpt", "e4.pth", "e8.pth"], r"2 \.pth files \(e4\.pth, e8\.pth\)"),
    ],
)
def test_a_folder_needs_one_file_of_each_kind(tmp_path, names, problem):
    with pytest.raises(ModelError, match=problem):
        locate(touch(tmp_path, *names))


def test_one_file_of_a_pair_is_told_to_be_a_folder(tmp_path):
    with pytest.raises(ModelError, match="give a folder"):
        locate(touch(tmp_path, "a.ckpt", "a.pth") + "/a.pth")


def test_a_folder_is_read_as_people_leave_it(tmp_path):
    names = ["A.CKPT", "._A.CKPT", "a.Pth", "s2Gv5dev.pth", "b.mp3", "b.WAV", "派蒙.flac", "c.txt"]
    (tmp_path / "b.TXT").write_bytes(b"Two\r\nlines.\r\n")
    found = locate(touch(tmp_path, *names, "派蒙.txt"))
    assert (found.name, found.gpt.name, found.sovits.name) == (tmp_path.name, "A.CKPT", "a.Pth")
    clips = [(clip.name, clip.path.name, clip.transcript) for clip in found.clips]
    assert clips == [("b", "b.WAV", "Two lines."), ("派蒙", "派蒙.flac", None)]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *(("今天天气不错，OK。", name) for name in ("utf-8", "utf-8-sig", "utf-16", "gbk")),
        ("歡迎使用語音合成", "big5"),
        ("こんにちは、元気ですか", "cp932"),
        ("안녕하세요 반갑습니다", "cp949"),
        ("It’s a café.", "cp1252"),
    ],
)
def test_a_transcript_is_read_in_any_usual_encoding(tmp_path, text, encoding):
    (tmp_path / "a.txt").write_text(text, encoding)
    assert locate(touch(tmp_path, "a.ckpt", "a.pth", "a.wav")).clips[0].transcript == text


def test_only_v5_needs_a_transcript(tmp_path):
    touch(tmp_path, "ann.wav")
    assert opened(pair(tmp_path, sovits())).clips[0].transcript is None
    with pytest.raises(ModelError, match=r"write its words in ann\.txt"):
        opened(pair(tmp_path, sovits(DIT), b"07"))


@pytest.mark.parametrize(
    ("tag", "content", "version"),
    [
        (b"PK", sovits(), "v2"),
        (b"01", sovits(), "v2"),
        (b"05", sovits(SPEAKER), "v2Pro"),
        (b"PK", sovits(SPEAKER), "v2Pro"),
        (b"06", sovits(SPEAKER, kernel=20), "v2ProPlus"),
        (b"PK", sovits(SPEAKER, kernel=20), "v2ProPlus"),
        (b"07", sovits(DIT), "v5dev"),
        (b"08", sovits(DIT), "v5turbo"),
    ],
)
def test_the_version_is_told_by_the_tag_or_the_tensors(tmp_path, tag, content, version):
    model = opened(pair(tmp_path, content, tag))
    assert (model.version, model.gpt_heads) == (version, 2)
    assert model.strides == ((10, 6, 2, 2, 2) if "v5" in version else (5, 4))
    assert (model.speaker is not None) == ("Pro" in version)


def test_an_untagged_v5_is_told_by_its_hash_or_its_name(tmp_path, monkeypatch):
    pair(tmp_path, sovits(DIT), name="My-V5Turbo.pth")
    assert opened(tmp_path).version == "v5turbo"
    start = (tmp_path / "My-V5Turbo.pth").read_bytes()[:8192]
    monkeypatch.setitem(checkpoint._HASHES, hashlib.md5(start).hexdigest(), files.Version.V5_DEV)
    assert opened(tmp_path).version == "v5dev"


@pytest.mark.parametrize(
    ("first", "second", "tag", "problem"),
    [
        (gpt(512), sovits(phones=322), b"PK", "is GPT-SoVITS v1, and Legato runs v2, "),
        (gpt(), sovits(), b"00", "is GPT-SoVITS v1"),
        (gpt(), sovits(DIT), b"02", "is GPT-SoVITS v3"),
        (gpt(), sovits(DIT), b"03", "is GPT-SoVITS v3"),
        (gpt(), sovits(DIT), b"04", "is GPT-SoVITS v4"),
        (gpt(), sovits(DIT, STEP_SIZE), b"PK", "is GPT-SoVITS v3 or v4"),
        (gpt(), sovits(DIT), b"09", "its tag is 09"),
        (gpt(), sovits(DIT), b"PK", "put v5turbo or v5dev in its name"),
        (gpt(), sovits(), b"05", "marked as v2Pro"),
        (gpt(512), sovits(), b"PK", r"a\.ckpt is v1 and .*a\.pth is v2"),
        (sovits(), gpt(), b"PK", "swap their extensions"),
        (sovits(), sovits(), b"PK", r"a\.ckpt is not a GPT model"),
        (gpt(), gpt(), b"PK", r"a\.pth is not a SoVITS model"),
        (gpt(heads=3), sovits(), b"PK", r"model\.head"),
        (gpt(), {"model": {}, "optimizer": {}}, b"PK", "a trainer's state"),
        (gpt(), {"conv.weight": torch.ones(1)}, b"PK", "not a GPT-SoVITS checkpoint"),
    ],
)
def test_a_bad_pair_is_refused_before_any_download(
    tmp_path, downloads, first, second, tag, problem
):
    with pytest.raises(ModelError, match=problem):
        opened(pair(tmp_path, second, tag, first))
    assert not downloads


def test_a_lora_is_added_to_its_base_and_its_other_tensors_replace(tmp_path, downloads):
    seeded.write(tmp_path, "v5dev", lora=True, bert_width=16)
    base = seeded.load(tmp_path / "gsv-v5-pretrained/s2Gv5dev.pth")["weight"]
    own, merged = seeded.load(tmp_path / seeded.SOVITS)["weight"], opened(tmp_path).sovits
    folded = {name.replace("weight_v", "weight") for name in base if "weight_g" not in name}
    assert set(merged) == folded and not downloads
    for layer in ("to_q", "to_k", "to_v", "to_out.0"):
        stem = f"estimator.transformer_blocks.1.attn.{layer}"
        a, b = (own[f"cfm.base_model.model.{stem}.lora_{x}.default.weight"].float() for x in "AB")
        torch.testing.assert_close(merged[f"cfm.{stem}.weight"], base[f"cfm.{stem}.weight"] + b @ a)
    assert merged["bridge.0.weight"].equal(own["bridge.0.weight"])
    assert merged["enc_p.proj.weight"].equal(base["enc_p.proj.weight"])
    v, g = (own[f"wns1.enc.cond_layer.weight_{part}"].float() for part in "vg")
    torch.testing.assert_close(merged["wns1.enc.cond_layer.weight"], torch._weight_norm(v, g))

    (tmp_path / "gsv-v5-pretrained/s2Gv5dev.pth").unlink()
    with pytest.raises(ModelError, match=r"does not fit .*hub.*s2Gv5dev\.pth"):
        opened(tmp_path)
