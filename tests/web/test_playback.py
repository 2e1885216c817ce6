"""What reaches the loudspeaker, in Chromium, from a real server with a real voice."""

import base64
import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

pytestmark = pytest.mark.real_time

PROBE = Path(__file__).with_name("probe.js").read_text()
# The worst case: the chunk that starts the clock is on time and the next is as late as any.
JITTER = [0, 100, 20, 100, 100, 0, 60]
BOTH_OUTPUTS = pytest.mark.parametrize("worklet", [True, False], ids=["worklet", "fallback"])


@pytest.fixture
def speak(visit, piper_url):
    def speak(text, *, rate=48000, worklet=True, **settings):
        settings = json.dumps({"rate": rate, "worklet": worklet} | settings)
        page = visit(piper_url, script=f"const settings = {settings};{PROBE}", bypass_csp=True)
        page.get_by_label("Text").fill(text)
        page.get_by_role("button", name="Speak").click()
        return page

    return speak


def recorded(page, name, dtype):
    return np.frombuffer(base64.b64decode(page.evaluate(f"probe.base64('{name}')")), dtype)


def let_play(page, blocks):
    """Wait for that many more blocks of 128 samples to reach the output."""
    page.wait_for_function(f"probe.output.length > {page.evaluate('probe.output.length') + blocks}")


def sent_and_output(page):
    expect(page.get_by_role("status")).to_have_text("Finished")
    let_play(page, 16)
    sent, output = recorded(page, "sent", "<i2"), recorded(page, "output", "<f4")
    return np.trim_zeros(sent), np.trim_zeros(np.rint(output * 32768))


@BOTH_OUTPUTS
@pytest.mark.parametrize("rate", [44100, 48000])
def test_the_output_is_what_the_server_sent_despite_jitter(speak, rate, worklet):
    settings = {"rate": rate, "worklet": worklet, "delays": JITTER, "query": "&chunk_frames=8"}
    for _ in range(3):
        page = speak("Smooth and even.", **settings)
        sent, output = sent_and_output(page)
        # A gap says nothing about the page if a busy machine made a chunk later than was asked.
        if np.array_equal(output, sent) or page.evaluate("probe.lateness") < 125:
            break
    else:
        pytest.skip("this machine is too busy to keep the jitter near 100 ms")
    assert len(sent) > rate / 2
    np.testing.assert_array_equal(output, sent)
    assert page.evaluate("probe.soundedBeforeEnd && probe.resumedInClick")
    expect(page.locator("#underruns")).to_have_text("0")


@BOTH_OUTPUTS
def test_a_stall_is_counted_and_loses_no_sample(speak, worklet):
    delays = [0, 0] + [1000] * 100
    page = speak("Wait.", worklet=worklet, delays=delays, query="&chunk_frames=8")
    sent, output = sent_and_output(page)
    np.testing.assert_array_equal(output[output != 0], sent[sent != 0])
    assert int(page.locator("#underruns").inner_text()) >= 1


def test_a_reply_in_one_chunk_plays_and_downloads_on_a_96_khz_device(speak):
    page = speak("A.", rate=96000, delays=[0], query="&chunk_frames=4096")
    sent, output = sent_and_output(page)
    np.testing.assert_array_equal(output, sent)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download WAV").click()
    saved, rate = soundfile.read(download.value.path(), dtype="int16")
    assert rate == 48000
    np.testing.assert_array_equal(saved, recorded(page, "sent", "<i2"))


@BOTH_OUTPUTS
def test_stop_is_silent_at_once_and_ends_the_servers_work(speak, piper_service, worklet):
    page = speak("We were away all year long, and then we were home again. " * 60, worklet=worklet)
    page.wait_for_function("probe.hasSounded()")
    stopped_at = page.evaluate(
        "document.getElementById('stop').click(), probe.context.currentTime * 48000"
    )
    let_play(page, 150)
    # The tap started no sooner than the context, so its samples are no later than their index.
    assert np.flatnonzero(recorded(page, "output", "<f4"))[-1] < stopped_at + 2048
    expect(page.get_by_role("status")).to_have_text("Stopped")
    for _ in range(100):
        if piper_service.active:
            let_play(page, 50)
    assert piper_service.active == 0


def test_suspended_audio_is_shown_and_can_be_resumed(speak):
    page = speak("We were away all year long. " * 4)
    page.wait_for_function("probe.hasSounded()")
    page.evaluate("probe.context.suspend()")
    page.get_by_role("button", name="Resume audio").click()
    expect(page.get_by_text("The browser has paused audio")).to_be_hidden()
    assert page.evaluate("probe.context.state") == "running"


def test_it_plays_over_plain_http_from_another_machine(visit, piper_url):
    page = visit(piper_url.replace("127.0.0.1", "elsewhere"))
    assert page.evaluate("!('audioWorklet' in AudioContext.prototype)")
    page.get_by_label("Text").fill("Hello.")
    page.get_by_role("button", name="Speak").click()
    expect(page.get_by_role("status")).to_have_text("Finished")
    assert page.inner_text("#played") == page.inner_text("#received") != "0.0 s"
