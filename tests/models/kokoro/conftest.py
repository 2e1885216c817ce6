import shutil

import pytest
from kokoro_files import real_kokoro
from seeded_kokoro import write_kokoro

from legato.models.registry import load_model
from legato.runtime.devices.placement import Placement
from legato.session.config import ServiceConfig
from legato.session.service import Service


@pytest.fixture(scope="session")
def small_folder(tmp_path_factory):
    return write_kokoro(tmp_path_factory.mktemp("kokoro") / "small")


@pytest.fixture(scope="session")
def small(small_folder):
    return load_model(str(small_folder), Placement("cpu"))


@pytest.fixture(scope="module")
def service(small, tmp_path_factory):
    config = ServiceConfig(max_streams=16, voices_dir=tmp_path_factory.mktemp("voices"))
    service = Service([small], config)
    yield service
    service.close()


@pytest.fixture(scope="module")
def real_folder():
    if not shutil.which("npm"):
        pytest.skip("Kokoro's voices are fetched with npm")
    return real_kokoro()
