"""The page and the published player, in Firefox."""

import base64
import time

import httpx
import numpy as np
import pytest
import soundfile
from firefox import FIREFOX, firefox
from peers import wait_for
from serving import running
from sites import another_site
from tone import ToneModel, tone_service

pytestmark = pytest.mark.skipif(not FIREFOX, reason="these tests need firefox on the PATH")

SPEAK = "#compose .primary"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("voices")
    with tone_service(ToneModel(clones=True), max_streams=8, voices_dir=folder) as service:
        yield service


@pytest.fixture(scope="module")
def url(service):
    with running(service) as url:
        yield url


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("firefox")


@pytest.fixture(scope="module")
def _tab(folder):
    with firefox(folder) as tab:
        yield tab


@pytest.fixture
def tab(_tab):
    yield _tab
    errors, _tab.errors = _tab.errors, []
    assert not errors


def say(tab, text, status):
    tab.evaluate(f"$('#text').value = {text!r}")
    tab.click(SPEAK)
    tab.wait_for(f"$('#status').textContent === {status!r}")


def test_it_speaks_saves_compares_and_shows_a_failure_on_a_phone(tab, url, folder):
    tab.visit(url, 360, 640)
    say(tab, "Hello there.", "Finished")
    assert tab.evaluate("$('#played').textContent") == "0.5 s"
    tab.click("#download")
    wait_for(lambda: [file for file in folder.glob("legato.wav") if file.stat().st_size])
    assert soundfile.info(folder / "legato.wav").duration == pytest.approx(0.5, abs=0.01)

    say(tab, "Onward " * 50, "Speaking")
    tab.wait_for("$('#timings').textContent")  # They move what is below them.
    tab.click("#compare button")
    tab.wait_for("$('#exact .verdict').textContent")
    tab.click("#exact button")
    assert tab.evaluate("$('#status').textContent") == "Stopped"

    say(tab, "explode", "Failed")
    assert tab.evaluate("$('#download').disabled")
    for selector in ("#status", "#notice"):
        box = tab.evaluate(f"(scrollTo(0, 0), $('{selector}').getBoundingClientRect())")
        assert 0 <= box["top"] < box["bottom"] <= 640 and box["right"] <= 360


def test_a_voice_is_recorded_and_deleted(tab, url):
    tab.visit(url)
    tab.wait_for("!$('#clone').hidden")
    tab.click("#record")
    tab.wait_for("$('#record').textContent === 'Finish recording'")
    time.sleep(2)  # the length of the clip
    tab.click("#record")
    tab.wait_for("!$('#preview').hidden")
    tab.evaluate("$('#clone-name').value = 'Fox'")
    tab.click("#clone .primary")
    assert tab.wait_for("$('#clone-notice').textContent").startswith("Added Fox")
    tab.click("#delete-voice")
    tab.wait_for("$('#notice').textContent === 'Deleted Fox.'")
    assert httpx.get(f"{url}/v1/voices/fox").status_code == 404


def test_another_site_plays_every_sample_with_a_token(tab, service):
    with another_site(service) as site:
        tab.visit(site)
        tab.wait_for("'player' in window")
        tab.click("button")
        assert tab.wait_for("window.outcome")["type"] == "done"
        blocks = tab.evaluate("probe.output.length")
        tab.wait_for(f"probe.output.length > {blocks + 16}")
        sent, output = (
            np.frombuffer(base64.b64decode(tab.evaluate(f"probe.base64('{name}')")), kind)
            for name, kind in (("sent", "<i2"), ("output", "<f4"))
        )
    assert len(sent) > 20_000
    np.testing.assert_array_equal(np.rint(output[output != 0] * 32768), sent[sent != 0])
