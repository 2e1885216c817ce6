"""From the page to a program: options, voices, code and links, in Chromium."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect
from serving import running
from tone import ToneModel, tone_service

from legato.models.description import Voice
from legato.stream_server.config import ServerConfig

KEY = "s3cret-key"
# Each of the languages that the page writes has something here to trip on.
TEXT = 'It\'s "$(x)" `y` \\n\n${z} é🙂\u202e <b>SQL</b>!'
WATCH = """() => {
  Object.assign(window, { lit: [], visemes: new Set() });
  const isSeen = (node) => {
    const [{ top, bottom }, view] = [node, transcript].map((each) => each.getBoundingClientRect());
    return top >= Math.max(view.top, 0) && bottom <= Math.min(view.bottom, innerHeight);
  };
  new MutationObserver((changes) => {
    visemes.add(mouth.dataset.viseme);
    for (const { target } of changes) {
      if (target.ariaCurrent) lit.push([target.textContent, isSeen(target)]);
    }
  }).observe(reading, { subtree: true, attributeFilter: ["aria-current", "data-viseme"] });
}"""


@pytest.fixture(scope="module")
def url():
    choir = ToneModel("choir")
    tags = {"Uta": "de-DE", "Zoé": "fr", "Anke": "de-DE", "Odd": "en-gb-x-rp-x", "Pan": None}
    voices = [Voice(f"v{n}", name, tag) for n, (name, tag) in enumerate(tags.items())]
    choir.description = replace(choir.description, voices=voices)
    with (
        tone_service(ToneModel(), choir, max_streams=8, decoder="ring") as service,
        running(service, ServerConfig(api_key=KEY)) as url,
    ):
        yield url


def unlock(page):
    page.get_by_label("API key").fill(KEY)
    page.keyboard.press("Enter")
    expect(page.get_by_label("API key")).to_be_hidden()
    return page


def speak(page):
    page.get_by_role("button", name="Speak").click()
    expect(page.get_by_role("status")).to_have_text("Finished")


def heard(page):
    speak(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download WAV").click()
    return soundfile.read(download.value.path(), dtype="int16")[0]


def shown(page, form):
    page.get_by_role("radio", name=form).check()
    code = page.text_content("#snippet")
    assert KEY not in code and "\u202e" not in code
    return code


def test_the_code_and_the_link_give_what_was_heard(visit, url, node_project):
    page = unlock(visit(url, tolerate=["401"]))
    page.get_by_label("Text").fill(TEXT)
    page.get_by_role("combobox", name="Voice").select_option("v1")
    page.get_by_label("Speed").fill("2")
    page.get_by_label("Eager").check()
    page.get_by_label("Level").fill("0.3")
    page.get_by_label("Normalize").uncheck()
    page.get_by_text("More options").click()
    page.get_by_label("Pronunciations").fill("{SQL")
    page.keyboard.press("Enter")
    expect(page.locator("#notice")).to_contain_text("Pronunciations: Write it as JSON")
    page.get_by_label("Pronunciations").fill('{"SQL": "it\'s"}')
    samples = heard(page)
    assert 0.2 < np.abs(samples).max() / 32768 < 0.4

    runners = {
        "curl": ["sh"],
        "Python": [sys.executable, "-"],
        "JavaScript": ["node", "--input-type=module"],
    }
    saved, variables = node_project / "speech.wav", os.environ | {"LEGATO_API_KEY": KEY}
    for form, command in runners.items():
        code = shown(page, form).encode()
        subprocess.run(command, input=code, cwd=node_project, env=variables, check=True, timeout=60)
        np.testing.assert_array_equal(soundfile.read(saved, dtype="int16")[0], samples, form)
        saved.unlink()

    other = unlock(visit(shown(page, "Link"), tolerate=["401"]))
    np.testing.assert_array_equal(heard(other), samples)
    other.get_by_label("Text").fill("Changed.")
    other.reload()
    expect(unlock(other).get_by_label("Text")).to_have_value("Changed.")
    expect(other.get_by_role("combobox", name="Voice")).to_have_value("v1")
    expect(other.locator("#speed-value")).to_have_text("2.00×")
    expect(other.get_by_label("Pronunciations")).to_be_visible()
    expect(other.get_by_label("Level")).to_have_value("0.3")
    assert KEY not in other.evaluate("JSON.stringify([sessionStorage, localStorage])")
    other.get_by_role("button", name="Reset").click()
    expect(other.get_by_label("Seed")).to_be_empty()
    expect(other.get_by_label("Normalize")).to_be_checked()


def test_voices_are_grouped_and_filtered_and_the_fields_follow_the_server(visit, url):
    page = unlock(visit(f"{url}/#voice=gone", tolerate=["401"]))
    expect(page.locator("#notice")).to_have_text("gone is no longer here, so Tone is picked.")
    expect(page.get_by_label("Decoder")).to_have_value("ring")
    assert page.locator("optgroup").evaluate_all("(all) => all.map((each) => each.label)") == [
        "tone · English (United States)",
        "tone · English (United Kingdom)",
        "choir · German (Germany)",
        "choir · French",
        "choir · en-gb-x-rp-x",
        "choir · Any language",
    ]
    for words, names in {"choir GERMAN": ["Uta", "Anke"], "zoe": ["Zoé"], "?": ["Zoé"]}.items():
        page.get_by_label("Filter").fill(words)
        expect(page.locator("#voice option")).to_have_text(names)
    expect(page.locator("#matches")).to_have_text("0 of 7 voices match.")
    expect(page.get_by_role("heading", name="Options")).to_contain_text("choir")

    page.get_by_label("Level").fill("5")
    page.keyboard.press("Enter")
    expect(page.locator("#notice")).to_contain_text("Level: Value must be less than or equal to 4")
    page.goto(f"{url}/#text=Hi.&voice=tone-2&seed={2**63 - 1}")
    expect(page.get_by_role("combobox", name="Voice")).to_have_value("tone-2")
    speak(page)
    assert str(2**63 - 1) in shown(page, "Python")
    expect(page.locator("#warning-notice")).to_be_empty()
    expect(page.locator("#mouth")).to_be_hidden()


def test_on_a_phone_words_light_in_view_the_mouth_moves_and_warnings_show(visit, piper_url):
    page = visit(piper_url)
    page.set_viewport_size({"width": 320, "height": 560})
    expect(page.get_by_label("Noise scale")).to_be_visible()
    page.evaluate(WATCH)
    digits = '<say-as interpret-as="digits">4821</say-as>'
    page.get_by_label("Text").fill(f'<speak>speak 🙂 <break time="2 seconds"/> plainly {digits}')
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("status")).to_have_text("Finished")
    assert page.evaluate("lit") == [["speak", True], ["plainly", True], ["4821", True]]
    assert page.evaluate("transcript.querySelector('span span').previousSibling.data") == "<speak>"
    assert len(page.evaluate("[...visemes]")) > 4
    expect(page.locator("#warning-notice")).to_contain_text("break")
    expect(page.locator("#warning-notice")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 320
