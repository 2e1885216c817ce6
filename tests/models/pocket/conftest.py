from functools import cache

import pytest
import torch
from seeded_pocket import tiny_config, write_pocket
from stacks import threads

from legato.models.registry import load_model
from legato.runtime.devices.placement import Placement


@pytest.fixture(autouse=True)
def one_thread():
    """As the makers' package has. At these sizes, more only wait for each other."""
    with threads(1):
        yield


@pytest.fixture(scope="session")
def pocket_yaml(tmp_path_factory):
    """Gives the path of a narrow model in the layout of a published one."""

    @cache
    def write(name="english", dtype=torch.bfloat16, **options):
        config = tiny_config(name)
        return write_pocket(tmp_path_factory.mktemp("pocket"), config, dtype=dtype, **options)

    return write


@pytest.fixture(scope="session")
def pocket(pocket_yaml):
    return load_model(str(pocket_yaml()), Placement())
