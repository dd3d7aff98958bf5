"""Headless Chromium. A test module takes it with `from support.browser import chromium, tab  # noqa: F401`."""

import shutil
from dataclasses import dataclass, field

import pytest

_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--no-pings", "--no-proxy-server"]


@dataclass
class Tab:
    """A page, with all that it complained of and every address that it asked for."""

    page: object
    errors: list = field(default_factory=list)
    requests: list = field(default_factory=list)


@pytest.fixture(scope="module")  # playwright holds the thread's event loop while it runs, and other modules need that
def chromium():
    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_OFFLINE)
        yield browser
        browser.close()


@pytest.fixture
def tab(chromium):
    context = chromium.new_context(viewport={"width": 1280, "height": 900})
    tab = Tab(context.new_page())
    tab.page.on("console", lambda message: tab.errors.append(message.text) if message.type == "error" else None)
    tab.page.on("pageerror", lambda error: tab.errors.append(str(error)))
    tab.page.on("request", lambda request: tab.requests.append(request.url))
    yield tab
    context.close()
