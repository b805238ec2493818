"""A real browser: the Chromium on PATH, driven by Playwright."""

import shutil
from contextlib import contextmanager
from importlib.util import find_spec

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
# Chromium would otherwise call home.
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def chromium():
    return next(filter(None, map(shutil.which, _NAMES)), None)


def why_no_browser():
    if not find_spec("playwright"):
        return "Playwright is not installed (pip install playwright)"
    return None if chromium() else "there is no Chromium on PATH (apt-get install chromium)"


@contextmanager
def launched():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium(), args=_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def watched_page(browser, **options):
    """Fails on any console error, uncaught exception or alert. `page.requested` lists what it fetched."""
    page, faults = browser.new_page(**options), []
    page.requested = []
    page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: page.requested.append(request.url))
    try:
        yield page
        assert faults == []
    finally:
        page.close()
