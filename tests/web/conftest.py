import json
import shutil
import subprocess
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[2]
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
    """Gives a browser profile. They are slow to make, and the page keeps nothing beyond its tab."""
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


@pytest.fixture(scope="session")
def node_project(tmp_path_factory):
    """A folder in which the packed JavaScript client is installed, beside TypeScript."""
    if not (npm := shutil.which("npm")):
        pytest.skip("the JavaScript package's tests need npm on the PATH")
    folder = tmp_path_factory.mktemp("node")

    def run(*arguments):
        command = [npm, *arguments, "--loglevel=error"]
        return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True)

    (folder / "package.json").write_text('{"type": "module"}')
    tools = json.loads((ROOT / "package.json").read_text())["devDependencies"]
    packed = run("pack", ROOT).stdout.strip()
    run("install", "--prefer-offline", "--no-audit", packed, *map("@".join, tools.items()))
    return folder
