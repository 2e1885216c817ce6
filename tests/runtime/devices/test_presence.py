import ctypes
import sys
from types import SimpleNamespace

import pytest

from legato.runtime.devices.presence import may_have_gpu

NO_DRIVER, NO_CARD, CARD = None, 100, 0


@pytest.mark.parametrize(
    ("build", "driver", "expected"),
    [
        ("cuda = None; hip = None", CARD, False),
        ("cuda = '13.0'; hip = None", NO_DRIVER, False),
        ("cuda = '13.0'; hip = None", NO_CARD, False),
        ("cuda = '13.0'; hip = None", CARD, True),
        ("cuda = None; hip = '7.0'", NO_DRIVER, True),
        (None, NO_DRIVER, True),
    ],
)
def test_a_gpu_is_ruled_out_only_if_torch_would_find_none(
    build, driver, expected, tmp_path, monkeypatch
):
    def load(name):
        if driver is NO_DRIVER:
            raise OSError(f"{name}: cannot open shared object file")
        return SimpleNamespace(cuInit=lambda flags: driver)

    (tmp_path / "torch").mkdir()
    (tmp_path / "torch" / "__init__.py").write_text("raise AssertionError('imported')")
    if build:
        (tmp_path / "torch" / "version.py").write_text(build)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    monkeypatch.setattr(ctypes, "CDLL", load)
    assert may_have_gpu() is expected
