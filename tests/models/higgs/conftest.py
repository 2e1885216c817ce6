import pytest
import torch
from seeded_higgs import write_v3
from stacks import threads

from legato.models.description import Reference
from legato.models.registry import load_model
from legato.runtime.devices.placement import Placement


@pytest.fixture(autouse=True)
def one_thread():
    """These models are so small that threads would spend their time waiting for each other."""
    with threads(1):
        yield


@pytest.fixture(scope="session")
def load():
    return lambda folder: load_model(str(folder), Placement("cpu"))


@pytest.fixture(scope="session")
def endless_folder(tmp_path_factory):
    return write_v3(tmp_path_factory.mktemp("endless"))


@pytest.fixture(scope="session")
def endless(load, endless_folder):
    return load(endless_folder)


@pytest.fixture(scope="session")
def clone():
    """Long enough to fill two pages of the cache."""
    codes = torch.randint(1024, (120, 8), generator=torch.Generator().manual_seed(0))
    return Reference("clone", codes.numpy(), "A voice.", 0.1)


@pytest.fixture(scope="module")
def no_unheard_reference():
    """So that a short text is generated from just the prompt that a test can see."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("legato.models.higgs.prompter._SHORTEST_REFERENCE", 0)
        yield
