import numpy as np
import pytest
from seeded_omnivoice import load_package, write_omnivoice

from legato.models.registry import load_model
from legato.runtime.devices.placement import Placement

CORPUS = ["Hello there, how are you today? [laughter] The rain stays on the plain. [sigh]."]


@pytest.fixture(scope="session")
def omni_folder(tmp_path_factory):
    return write_omnivoice(tmp_path_factory.mktemp("omni", numbered=False), CORPUS)


@pytest.fixture(scope="session")
def omni(omni_folder):
    model = load_model(str(omni_folder), Placement("cpu"))
    model.warm_up()
    return model


@pytest.fixture(scope="session")
def package(omni_folder):
    return load_package(omni_folder)


@pytest.fixture(scope="session")
def bursts():
    """Builds 24 kHz audio from (seconds, RMS) stretches of noise."""

    def build(*stretches):
        rng = np.random.default_rng(0)
        parts = [rng.normal(0, rms, round(seconds * 24_000)) for seconds, rms in stretches]
        return np.concatenate(parts).astype(np.float32)

    return build
