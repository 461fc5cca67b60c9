"""A real browser, which can reach nothing but loopback."""

import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def new_page(**options):
    """Yields the page, and fails if any script in it raised."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        no_lookups = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=chromium, args=[no_lookups])
        page, errors = browser.new_page(**options), []
        page.on("pageerror", errors.append)
        yield page
        browser.close()
    assert not errors
