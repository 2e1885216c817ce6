"""The page's controls and messages, in Chromium."""

import io
import re

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect
from recordings import hum, wav
from serving import running
from sites import another_site
from tone import ToneModel, tone_service

from legato.stream_server.config import ServerConfig

WATCH_HIGHLIGHTS = """() => {
  window.highlights = [];
  new MutationObserver((changes) => {
    for (const { target } of changes) if (target.ariaCurrent) highlights.push(target.textContent);
  }).observe(transcript, { subtree: true, attributeFilter: ["aria-current"] });
}"""
WATCH_MICROPHONE = """window.MediaRecorder = class extends MediaRecorder {
  _ = (window.microphone = this.stream);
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
    assert len(frames) == 9  # an empty text, seven tokens and the end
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


def test_a_lost_connection_is_put_in_words_and_what_had_arrived_is_kept(visit, url):
    def drop(socket):
        socket.on_message(lambda _: socket.close(code=1001))
        socket.send('{"type": "ready"}')
        socket.send(bytes(36_000))

    page = visit("about:blank")
    page.route_web_socket(re.compile("v1/stream"), drop)
    page.goto(url)
    say(page, "Hi.")
    expect(page.locator("#notice")).to_have_text("The connection to the server was lost.")
    expect(page.get_by_role("status")).to_have_text("Failed")
    expect(page.locator("#played")).to_have_text("0.4 s")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download WAV").click()
    assert download.value.suggested_filename == "legato-incomplete.wav"
    assert soundfile.info(download.value.path()).frames == 18_000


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


def test_a_voice_is_added_from_an_upload_and_from_a_recording(visit, url, service):
    page, clip = visit(url, script=WATCH_MICROPHONE), io.BytesIO()
    soundfile.write(clip, 0.3 * np.sin(np.arange(48000) / 10), 16000, format="WAV")
    upload = {"name": "clip.wav", "mimeType": "audio/wav", "buffer": clip.getvalue()}

    def add(name):
        page.get_by_label("Name").fill(name)
        page.get_by_role("button", name="Add voice").click()
        expect(page.locator("#clone-notice")).to_contain_text(f"Added {name}")
        expect(page.locator("#voice :checked")).to_have_text(f"{name} · cloned")

    page.get_by_label("Clip", exact=True).set_input_files(upload)
    add("<b>Uploaded")
    finish = page.get_by_role("button", name="Finish recording")
    stop = page.get_by_role("button", name="Stop")
    for end in (finish.click, stop.click, lambda: page.keyboard.press("Escape")):
        page.get_by_role("button", name="Record").click()
        expect(finish).to_be_visible()
        assert page.evaluate("microphone.active")
        end()
        expect(finish).to_be_hidden()
        expect(page.locator("#preview")).to_be_visible()
        assert not page.evaluate("microphone.active")

    # Adding during a recording takes that recording, and not the clip that was there before.
    page.get_by_label("Clip", exact=True).set_input_files(upload)
    page.get_by_role("button", name="Record").click()
    expect(finish).to_be_visible()
    page.wait_for_timeout(2500)  # the length of the clip
    add("Recorded")
    assert not page.evaluate("microphone.active")
    assert service.store.find("recorded").seconds != service.store.find("b-uploaded").seconds


def test_the_difference_is_shown_and_played_and_fits_a_phone(visit, piper_url):
    page = visit(piper_url)
    page.set_viewport_size({"width": 320, "height": 700})
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("#usual .verdict")).to_have_text(re.compile(r"up to \d\d+%"))
    expect(page.locator("#exact .verdict")).to_have_text(re.compile(r"none|up to 0\.000"))
    expect(page.locator("#compared")).to_contain_text("en_US-ljspeech-medium")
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


def test_only_the_whole_of_the_latest_speech_can_be_downloaded(visit, url):
    page = visit(url)
    download = page.get_by_role("button", name="Download WAV")
    say(page, "Hi.")
    expect(download).to_be_enabled()
    say(page, "explode")
    expect(page.get_by_role("status")).to_have_text("Failed")
    expect(download).to_be_disabled()
    page.get_by_role("switch").check()
    say(page, "Hello there. " * 100)
    expect(page.get_by_role("status")).to_have_text("Speaking")
    expect(download).to_be_disabled()
    page.get_by_role("button", name="Stop").click()
    expect(download).to_be_disabled()


def test_a_connection_that_dies_in_silence_is_noticed(visit, url):
    def go_quiet(socket):
        socket.send('{"type": "ready"}')
        socket.send(bytes(4800))

    page = visit("about:blank")
    page.route_web_socket(re.compile("v1/stream"), go_quiet)
    page.clock.install()
    page.goto(url)
    say(page, "Hi.")
    expect(page.get_by_role("status")).to_have_text("Speaking")
    page.clock.fast_forward(3000)
    page.clock.fast_forward(5000)
    expect(page.locator("#notice")).to_have_text("The connection to the server was lost.")
    expect(page.get_by_role("status")).to_have_text("Failed")


def test_nothing_waits_for_ever_on_a_server_that_does_not_answer(visit, url):
    page, held = visit("about:blank"), []
    page.route_web_socket(re.compile("v1/stream"), held.append)
    page.clock.install()
    page.goto(url)

    def gives_up(notice, *waits):
        for seconds in waits:
            page.clock.fast_forward(1000 * seconds)
        expect(page.locator(notice)).to_have_text("The server did not answer in time. Try again.")

    say(page, "Hi.")
    while not held:
        page.wait_for_timeout(10)
    gives_up("#notice", 30)

    # While the server answers /health, a slow request is given until the longest wait.
    page.route(re.compile("v1/"), lambda route: held.append(route))
    page.get_by_role("button", name="Compare").click()
    with page.expect_request_finished(lambda request: request.url.endswith("/health")):
        page.clock.fast_forward(3000)
    page.clock.fast_forward(5000)
    assert not page.text_content("#compare-notice")
    gives_up("#compare-notice", 120)

    page.route(re.compile("health"), lambda route: held.append(route))
    page.get_by_role("button", name="Compare").click()
    gives_up("#compare-notice", 3, 5)
    clip = {"name": "clip.wav", "mimeType": "audio/wav", "buffer": wav(hum())}
    page.get_by_label("Clip", exact=True).set_input_files(clip)
    page.get_by_label("Name").fill("Late")
    page.get_by_role("button", name="Add voice").click()
    gives_up("#clone-notice", 3, 5)


def test_a_slow_model_is_not_taken_for_a_dead_connection(visit, url, service):
    page, model = visit("about:blank"), service.engine.models[0]
    page.clock.install()
    page.goto(url)
    model.running.clear()
    try:
        with page.expect_websocket() as opened:
            say(page, "Hi.")
        expect(page.locator("#transcript")).to_have_text("Hi.")
        for _ in range(3):
            with opened.value.expect_event("framereceived", lambda data: "configured" in data):
                page.clock.fast_forward(5000)
    finally:
        model.running.set()
    finished(page)


def test_the_picker_follows_the_server_and_keeps_its_voice(visit, service):
    def add(name):
        return service.store.add(name, wav(hum()))

    add("Ada"), add("Bo")
    with running(service, ServerConfig(api_key="key")) as guarded:
        page = visit(guarded, tolerate=["401"])
        picker = page.get_by_role("combobox", name="Voice")

        def enter_key():
            page.get_by_label("API key").fill("key")
            page.keyboard.press("Enter")
            expect(page.get_by_label("API key")).to_be_hidden()

        enter_key()
        picker.select_option("ada")
        page.evaluate("import('./static/api.js').then((api) => api.useKey('an old key'))")
        say(page, "Hi.")
        expect(page.get_by_role("status")).to_have_text("Failed")
        enter_key()
        expect(picker).to_have_value("ada")
        expect(page.locator("#notice")).to_be_empty()

        service.store.delete("ada")
        say(page, "Hi.")
        finished(page)
        expect(page.locator("#notice")).to_have_text("Ada is no longer here, so Tone is picked.")
        add("Cy")
        picker.focus()
        expect(picker).to_contain_text("Cy")

        delete = page.get_by_role("button", name="Delete voice")
        expect(delete).to_be_hidden()
        picker.select_option("bo")
        delete.click()  # The question is dismissed.
        assert service.store.find("bo")
        page.on("dialog", lambda dialog: dialog.accept())
        delete.click()
        expect(page.locator("#notice")).to_have_text("Deleted Bo.")
        expect(picker).to_have_value("tone")
        assert not service.store.find("bo")


def test_on_a_phone_news_is_in_view_one_thing_sounds_and_old_news_goes(visit, url):
    page, sockets = visit(url, tolerate=["413"]), []
    page.on("websocket", lambda socket: sockets.append(socket.url))
    page.set_viewport_size({"width": 320, "height": 560})
    page.get_by_label("Text").fill("explode")
    page.keyboard.press("Control+Enter")
    for shown in (page.locator("#notice"), page.get_by_role("status")):
        expect(shown).to_contain_text(re.compile("server says|Failed"))
        expect(shown).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("#notice")).to_be_empty()

    page.get_by_label("Eager").check()
    say(page, "Onward " * 50)
    expect(page.get_by_role("status")).to_have_text("Speaking")
    assert "eager=true" in sockets[-1]
    page.get_by_role("button", name="Play the usual way").click()
    expect(page.get_by_role("status")).to_have_text("Stopped")

    page.get_by_label("Sentence").fill("Too long. " * 30)
    page.keyboard.press("Enter")
    expect(page.locator("#compare-notice")).to_contain_text("server says")
    expect(page.locator("#compare-notice")).to_be_in_viewport(ratio=1)
    expect(page.locator("#comparison")).to_be_hidden()
    say(page, "Hi.")
    expect(page.locator("#compare-notice")).to_be_empty()


def test_another_site_imports_the_player_and_speaks_with_a_token(visit, service):
    with another_site(service) as site:
        page = visit(site)
        page.wait_for_function("'player' in window")
        page.get_by_role("button").click()
        assert page.wait_for_function("window.outcome").json_value()["type"] == "done"
        assert page.evaluate("words") == ["Hello", "there,", "you."]
        assert page.evaluate("probe.hasSounded()")
        code = "new Player({ token: 'stale' }).speak('Hi.').catch((error) => error.code)"
        assert page.evaluate(code) == "unauthorized"
        both = "Promise.all([player.speak('Onward '.repeat(99)), player.speak('A.')])"
        interrupted, spoken = page.evaluate(both)
        assert (interrupted, spoken["type"]) == (None, "done")
