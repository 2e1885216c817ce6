import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from seeded_kokoro import write_kokoro
from stepping import begin, finish

from legato.models.kokoro import model as kokoro
from legato.models.piper import model as piper
from legato.models.registry import DEFAULT_MODEL, load_model
from legato.runtime.devices.placement import Placement
from legato.runtime.kernels.cpu import _kernel, cache

builds = []


def build(path, scale=1):
    builds.append(path)
    return {
        "odd": np.arange(3, dtype=np.uint8),
        "weights": np.full(999, scale * int(path.read_text())),
    }


def weight(*arguments):
    found = cache.cached(build, *arguments)
    assert found["odd"].tolist() == [0, 1, 2] and len(set(found["weights"])) == 1
    return found["weights"][0]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    builds.clear()
    monkeypatch.setenv(cache.VARIABLE, str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source").write_text("7")
    return tmp_path / "source"


def test_an_entry_is_built_once_and_comes_back_aligned(source):
    assert weight(source) == weight(source) == 7 and len(builds) == 1
    assert cache.cached(build, source)["weights"].ctypes.data % 64 == 0


def test_a_file_swapped_for_one_of_its_size_and_date_is_read_again(source, folder):
    assert weight(source) == 7
    (other := source.with_name("other")).write_text("8")
    shutil.copystat(source, other)
    other.replace(source)
    assert weight(source) == 8 and weight(source, 2) == 16
    assert len(list(folder.iterdir())) == 1


def test_changed_packing_code_packs_again(source, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_PACKING_CODE", [tmp_path])
    for code in ("a = 1", "a = 1", "a = 2"):
        (tmp_path / "packing.py").write_text(code)
        monkeypatch.setattr(cache, "IMPORTED_AT", time.time() + 1)
        assert weight(source) == 7
    assert len(builds) == 2


def test_a_process_that_outlives_an_upgrade_leaves_the_cache_alone(source, folder, monkeypatch):
    monkeypatch.setattr(cache, "_PACKING_CODE", [source.parent])
    source.with_name("packing.py").write_text("a = 1")
    monkeypatch.setattr(cache, "IMPORTED_AT", time.time() - 60)
    assert weight(source) == 7 and not folder.exists()


def test_each_instruction_set_has_its_own_entry(source, monkeypatch):
    names = [name for name, _ in _kernel.instruction_sets()]
    for name in names * 2:
        monkeypatch.setenv("LEGATO_CPU_ISA", name)
        weight(source)
    assert len(builds) == len(names)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:34],
        lambda data: data[:-1],
        lambda data: data + b"\0",
        lambda data: bytes(len(data)),
        *(lambda d, at=at: d[:at] + bytes([d[at] ^ 1]) + d[at + 1 :] for at in (33, 36, 120, -500)),
    ],
)
def test_a_damaged_entry_is_made_again(source, folder, damage):
    weight(source)
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert weight(source) == weight(source) == 7 and len(builds) == 2


def test_another_users_entry_is_not_opened(source, folder, monkeypatch):
    weight(source)
    if os.geteuid():
        monkeypatch.setattr(os, "geteuid", lambda: 0)
    else:
        os.chown(*folder.iterdir(), 1, 1)
    assert weight(source) == 7 and len(builds) == 2


def test_a_folder_that_cannot_be_written_is_no_error(source, monkeypatch, caplog):
    monkeypatch.setenv(cache.VARIABLE, str(source / "inside a file"))
    assert weight(source) == weight(source) == 7 and not caplog.messages


def test_the_entry_used_longest_ago_goes_first_and_other_files_stay(tmp_path, folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 20_000)  # two entries
    first, second, third = sources = [tmp_path / name for name in "123"]
    for source in sources:
        source.write_text(source.name)
    weight(first), weight(second)
    (folder / "notes").write_bytes(bytes(30_000))
    for entry in folder.iterdir():
        os.utime(entry, (1, 1))
    weight(first), weight(third), weight(first), weight(third)
    assert builds == sources and len(list(folder.glob("*.packed"))) == 2
    assert (folder / "notes").exists()


def test_many_may_start_at_once(source, folder):
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(weight, [source] * 12)) == {7}
    assert len(list(folder.iterdir())) == 1


@pytest.mark.parametrize(
    ("write", "module", "reader"),
    [
        (lambda _: DEFAULT_MODEL, piper, "read_vits"),
        (lambda f: write_kokoro(f / "small"), kokoro, "Export"),
    ],
)
def test_a_model_from_the_cache_gives_the_same_bits(write, module, reader, tmp_path, monkeypatch):
    def speak():
        model = load_model(source, Placement("cpu"))
        generation = begin(model, "Hello there.", model.description.voices[0], 1)
        finish(model, generation)
        stream = model.decoder.stream("ring")
        return np.concatenate([stream.push(np.concatenate(generation.frames)), stream.finish()])

    source = str(write(tmp_path))
    packed_now = speak()
    monkeypatch.delattr(module, reader)
    assert packed_now.any() and np.array_equal(speak(), packed_now)
