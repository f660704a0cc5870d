"""Signs in at the account page, undoes the newest change, and revokes the one app.

usage: account_page.py URL
"""

import sys

from browser import enter, look, new_page
from playwright.sync_api import expect

with new_page() as page:
    page.goto(sys.argv[1])
    enter(page, "login")
    look(page, "account")

    page.get_by_role("link", name="Recent changes").click()
    expect(page.get_by_text("+<h1>Pave it</h1>")).to_be_visible()
    look(page, "changes")
    page.get_by_role("button", name="Undo").first.click()
    expect(page.get_by_text("-<h1>Pave it</h1>")).to_be_visible()

    page.get_by_role("link", name="Account", exact=True).click()
    page.get_by_role("button", name="Revoke").click()
    expect(page.get_by_text("Nothing is connected.")).to_be_visible()
