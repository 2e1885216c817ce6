import shutil
from contextlib import ExitStack
from functools import cache

import pytest
from playwright.sync_api import expect, sync_playwright

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--no-proxy-server",
    # "elsewhere" is this machine under a name that browsers do not trust. Nothing else resolves.
    "--host-resolver-rules=MAP elsewhere 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
]

expect.set_options(timeout=30_000)


# Playwright holds the thread's event loop while it runs, so it must not outlive a module.
@pytest.fixture(scope="module")
def profile():
    """Gives a browser profile. They are slow to make, and the page stores nothing in them."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("the page's tests need chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)

        @cache
        def profile(bypass_csp):
            context = browser.new_context(bypass_csp=bypass_csp)
            context.new_page()  # keeps the window open between tests
            return context

        yield profile


@pytest.fixture
def visit(profile):
    """Open the page. The test fails on any console error that holds none of ``tolerate``."""
    problems = []

    def visit(url, *, script=None, tolerate=(), bypass_csp=False):
        def note(text):
            if not any(words in text for words in tolerate):
                problems.append(text)

        page = pages.enter_context(profile(bypass_csp).new_page())
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda line: line.type in ("error", "warning") and note(line.text))
        if script:
            page.add_init_script(script)
        page.goto(url)
        return page

    with ExitStack() as pages:
        yield visit
    assert not problems
