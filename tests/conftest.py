import gc
import os
import signal
import ssl
from functools import cache

import certifi
import pytest
import triton_interpreter  # before anything imports Triton
from hypothesis import HealthCheck, settings
from platformdirs import user_cache_path
from turn_taking import pytest_collection_modifyitems, pytest_runtest_protocol  # noqa: F401

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
# Or the tests' many models would push the user's own out.
os.environ.setdefault("LEGATO_WEIGHTS_CACHE", str(user_cache_path("legato-tests") / "weights"))

# A shell makes a background job ignore Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Every httpx client reads all the system's certificates, for 30 ms, even to speak plain HTTP.
_new_context, _shared_context = ssl.create_default_context, cache(ssl.create_default_context)
_BUNDLE = {"cafile": os.environ.get("SSL_CERT_FILE") or certifi.where()}
ssl.create_default_context = lambda *given, **named: (
    _shared_context if named == _BUNDLE else _new_context
)(*given, **named)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--needs-gpu", action="store_true", help="fail if there is no CUDA card")
    parser.addoption(
        "--cards",
        choices=["quick", "all"],
        help="also compile the kernels for consumer cards: all runs every one through ptxas",
    )


def pytest_configure(config):
    if config.getoption("needs_gpu") and triton_interpreter.DEVICE != "cuda":
        raise pytest.UsageError("torch finds no CUDA card on this machine")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and triton_interpreter.DEVICE != "cuda":
        pytest.skip("needs a CUDA card")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The references and clients are millions of objects, which each full collection would walk."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def piper_model():

    from legato.models.registry import DEFAULT_MODEL, load_model
    from legato.runtime.devices.placement import Placement

    return load_model(DEFAULT_MODEL, Placement("cpu"))


@pytest.fixture(scope="session")
def piper_service(piper_model, tmp_path_factory):
    from legato.session.config import ServiceConfig
    from legato.session.service import Service

    config = ServiceConfig(max_streams=64, voices_dir=tmp_path_factory.mktemp("voices"))
    service = Service([piper_model], config)
    yield service
    service.close()


@pytest.fixture(scope="session")
def piper_url(piper_service):
    from serving import running

    with running(piper_service) as url:
        yield url


@pytest.fixture(scope="session")
def whisper():
    from listener import Whisper

    return Whisper()


@pytest.fixture
def whisper_in_process(monkeypatch):
    """The product's Whisper, small and without the seconds that its process takes to start."""
    from listener import MODEL
    from seeded_codec import import_torchaudio

    from legato.session.whisper import transcribe, worker

    import_torchaudio()
    monkeypatch.setenv(transcribe.VARIABLE, MODEL)
    monkeypatch.setattr(transcribe, "_run_worker", worker.words_in)
