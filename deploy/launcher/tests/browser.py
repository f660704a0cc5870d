#!/usr/bin/env python3
"""Plays the person at a browser: Debian's Chromium, with scripts off.

usage: browser.py URL

It makes the first account at $SETUP_LINK, signs out, then signs in at URL and allows the client. With $SCREENSHOTS,
it saves each page in that folder at a phone's and a desktop's width, in light and dark.
"""

import os
import shutil
import sys
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

PASSWORD = "quince and café"


@contextmanager
def new_page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--no-proxy-server"])
        yield browser.new_page(java_script_enabled=False)


def look(page, name):
    for width, height, scheme in [(1280, 800, "light"), (1280, 800, "dark"), (360, 740, "dark"), (360, 740, "light")]:
        page.set_viewport_size({"width": width, "height": height})
        assert page.evaluate("document.documentElement.scrollWidth") <= width, f"{name} is too wide"
        if folder := os.environ.get("SCREENSHOTS"):
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=f"{folder}/{name}-{width}-{scheme}.png", full_page=True)


def enter(page, name):
    page.get_by_label("Name").fill("owner")
    page.get_by_label("Password").fill(PASSWORD)
    look(page, name)
    page.get_by_label("Password").press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def main(url):
    with new_page() as page:
        page.goto(os.environ["SETUP_LINK"])
        enter(page, "setup")
        look(page, "welcome")
        page.get_by_role("button", name="Sign out").click()

        page.goto(url)
        enter(page, "login")
        expect(page.get_by_role("checkbox")).not_to_be_checked()
        look(page, "consent")
        page.get_by_role("button", name="Allow").click()
        page.wait_for_url("**/callback?*")


if __name__ == "__main__":
    main(sys.argv[1])
