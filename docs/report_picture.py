"""Retakes docs/report.png from the top of an HTML report: `python docs/report_picture.py report.html`."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

WIDTH = 1200

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-lcd-text"])
    page = browser.new_page(viewport={"width": WIDTH, "height": 2000}, color_scheme="light")
    page.goto(Path(sys.argv[1]).absolute().as_uri())
    height = page.locator("section").first.evaluate("section => section.getBoundingClientRect().bottom") + 24
    page.screenshot(
        path=Path(__file__).with_name("report.png"), clip={"x": 0, "y": 0, "width": WIDTH, "height": height}
    )
