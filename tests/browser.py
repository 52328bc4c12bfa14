"""A page in headless Chromium. To use it: `from browser import chromium, page  # noqa: F401`."""

import shutil

import pytest

_NAMES = ("chromium", "chromium-browser", "google-chrome")
# Left to itself, Chromium calls home as it starts.
_FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


@pytest.fixture(scope="module")
def chromium():
    executable = next(filter(None, map(shutil.which, _NAMES)), None)
    if executable is None:
        pytest.skip("there is no Chromium on PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=executable, args=_FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def page(chromium):
    """Its `errors` lists console errors and uncaught exceptions, and `urls` all that it fetched."""
    context = chromium.new_context(viewport={"width": 1100, "height": 800})
    context.set_default_timeout(15_000)
    opened = context.new_page()
    opened.errors, opened.urls = [], []
    opened.on("console", lambda line: line.type == "error" and opened.errors.append(line.text))
    opened.on("pageerror", lambda error: opened.errors.append(str(error)))
    opened.on("request", lambda request: opened.urls.append(request.url))
    yield opened
    context.close()
