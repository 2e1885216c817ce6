"""The page's controls and messages, in Chromium."""

import io
import re

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect
from serving import running
from tone import ToneModel, tone_service

from legato.stream_server.config import ServerConfig

WATCH_HIGHLIGHTS = """() => {
  window.highlights = [];
  new MutationObserver((changes) => {
    for (const { target } of changes) if (target.ariaCurrent) highlights.push(target.textContent);
  }).observe(transcript, { subtree: true, attributeFilter: ["aria-current"] });
}"""


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    models = ToneModel(clones=True), ToneModel("untimed", word_times=False)
    with tone_service(*models, max_streams=8, voices_dir=tmp_path_factory.mktemp("v")) as service:
        yield service


@pytest.fixture(scope="module")
def url(service):
    with running(service) as url:
        yield url


def say(page, text):
    page.get_by_label("Text").fill(text)
    page.get_by_role("button", name="Speak").click()


def finished(page):
    expect(page.get_by_role("status")).to_have_text("Finished")


@pytest.mark.parametrize(
    ("voice", "highlights"),
    [
        ("tone", ["Everything", "harmonizes.", "Everything"]),
        ("untimed", ["Everything harmonizes. ", "Everything"]),
    ],
)
def test_paced_text_is_highlighted_as_it_is_heard(visit, url, voice, highlights):
    page, frames = visit(url), []
    page.on("websocket", lambda socket: socket.on("framesent", lambda data: frames.append(data)))
    page.get_by_role("combobox", name="Voice").select_option(voice)
    page.get_by_role("switch").check()
    page.evaluate(WATCH_HIGHLIGHTS)
    say(page, "Everything harmonizes. Everything")
    finished(page)
    assert page.evaluate("highlights") == highlights
    assert len(frames) == 8  # seven tokens and the end
    expect(page.locator("#timings")).to_contain_text("decode")
    expect(page.locator("#first-audio")).to_have_text(re.compile(r"\d ms"))


def test_it_works_by_keyboard_through_a_worklet_under_its_own_policy(visit, url):
    count = "window.AudioWorkletNode = class extends AudioWorkletNode { _ = (window.used = 1) }"
    page, sockets = visit(url, script=count), []
    page.on("websocket", lambda socket: sockets.append(socket.url))
    expect(page.get_by_role("combobox", name="Voice")).to_have_value("tone")
    for key in ("Tab", "Tab", "ArrowDown", "Tab", "ArrowRight", "Tab", "ArrowDown"):
        page.keyboard.press(key)
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("status")).to_have_text("Speaking")
    page.keyboard.press("Escape")
    expect(page.get_by_role("status")).to_have_text("Stopped")
    assert "voice=tone-2&speed=1.05&decoder=ring" in sockets[0]
    assert page.evaluate("window.used")


def test_typed_text_is_never_markup(visit, url):
    page, text = visit(url), "<img src=x onerror=alert(1)> <b>&amp;</b> 🙂"
    say(page, text)
    expect(page.locator("#transcript .segment").first).to_be_visible()
    assert page.text_content("#transcript") == text
    assert page.locator("#transcript :not(span)").count() == 0


def test_failures_are_put_in_words_and_the_page_recovers(visit, service):
    with running(service) as url:
        page = visit(url, tolerate=["ERR_CONNECTION_REFUSED"])
        say(page, " ")
        expect(page.locator("#notice")).to_have_text("Type something to say.")
        say(page, "explode")
        expect(page.locator("#notice")).to_contain_text("The server says:")
        say(page, "Hi.")
        finished(page)
        expect(page.locator("#notice")).to_be_empty()
    say(page, "Hi.")
    expect(page.locator("#notice")).to_contain_text("Cannot reach the server")


def test_a_lost_connection_is_put_in_words(visit, url):
    def drop(socket):
        socket.on_message(lambda _: socket.close(code=1001))
        socket.send('{"type": "ready"}')

    page = visit(url)
    page.route_web_socket(re.compile("v1/stream"), drop)
    page.reload()
    say(page, "Hi.")
    expect(page.locator("#notice")).to_have_text("The connection to the server was lost.")


def test_a_key_is_asked_for_only_when_the_server_wants_one(visit, service, url):
    page = visit(url)
    expect(page.get_by_role("combobox", name="Voice")).to_have_value("tone")
    expect(page.get_by_label("API key")).to_be_hidden()
    with running(service, ServerConfig(api_key="a&b c")) as guarded:
        page = visit(guarded, tolerate=["401"])
        page.get_by_label("API key").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.locator("#key-notice")).to_have_text("The server refused that API key.")
        page.get_by_label("API key").fill("a&b c")
        page.keyboard.press("Enter")
        expect(page.get_by_label("API key")).to_be_hidden()
        say(page, "Hi.")
        finished(page)


def test_a_voice_is_added_from_an_upload_and_from_a_recording(visit, url):
    page, clip = visit(url), io.BytesIO()
    soundfile.write(clip, 0.3 * np.sin(np.arange(48000) / 10), 16000, format="WAV")
    upload = {"name": "clip.wav", "mimeType": "audio/wav", "buffer": clip.getvalue()}

    def add(name):
        page.get_by_label("Name").fill(name)
        page.get_by_role("button", name="Add voice").click()
        expect(page.locator("#clone-notice")).to_contain_text(f"Added {name}")
        expect(page.locator("#voice :checked")).to_have_text(f"{name} · cloned")

    page.get_by_label("Clip", exact=True).set_input_files(upload)
    add("<b>Uploaded")
    page.get_by_role("button", name="Record").click()
    finish = page.get_by_role("button", name="Finish recording")
    expect(finish).to_be_visible()
    page.wait_for_timeout(2500)  # the length of the clip
    finish.click()
    expect(page.locator("#preview")).to_be_visible()
    add("Recorded")


def test_the_difference_is_shown_and_played_and_fits_a_phone(visit, piper_url):
    page = visit(piper_url)
    page.set_viewport_size({"width": 320, "height": 700})
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("#usual .verdict")).to_have_text(re.compile(r"up to \d\d+%"))
    expect(page.locator("#exact .verdict")).to_have_text(re.compile(r"none|up to 0\.000"))
    play = page.get_by_role("button", name="Play the usual way")
    play.click()
    expect(play).to_have_attribute("aria-pressed", "true")
    page.get_by_role("button", name="Stop").click()
    expect(play).to_have_attribute("aria-pressed", "false")
    expect(page.get_by_role("button", name="Add voice")).to_be_hidden()
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_every_url_stays_under_a_proxys_prefix(visit, url):
    page, asked = visit("about:blank"), []

    def strip_prefix(route):
        asked.append(route.request.url)
        route.continue_(url=route.request.url.replace("/tts/", "/"))

    page.route("**/*", strip_prefix)
    page.route_web_socket(re.compile(""), lambda socket: (asked.append(socket.url), socket.close()))
    page.goto(f"{url}/tts/")
    expect(page.get_by_role("combobox", name="Voice")).to_have_value("tone")
    say(page, "Hi.")
    expect(page.get_by_role("status")).to_have_text("Failed")
    base = url.removeprefix("http")
    assert asked[-1].startswith(f"ws{base}/tts/v1/stream?")
    assert all(re.match(rf"(http|ws){base}/tts/", each) for each in asked)
