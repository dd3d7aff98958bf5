"""`view` tells a case's history whole, and says where it cannot."""

import pytest
from playwright.sync_api import expect

from steelyard.store import prune
from steelyard.store.database import Database
from support.browser import chromium, tab  # noqa: F401
from support.pages import run
from support.serving import fetch, viewing

pytestmark = pytest.mark.heavy


def test_a_history_with_errors_edits_and_gaps_and_its_older_runs(tab, project):  # noqa: F811
    def ask(answer, word="yes"):
        checks = [{"contains": {"name": "word", "text": word}}]
        project.suite(cases=[{"id": "a", "input": "q"}], checks=checks, gate={"max_error_rate": 1})
        return run(project, {"a": answer}).run_id

    oldest, *_ = (ask("yes") for _ in range(18))
    errored, worse, edited, unfinished = ask({"error": "503"}), ask("no"), ask("no", word="no"), ask("no", word="no")
    with Database(project.folder) as database:
        prune.remove(database, "test", [oldest])
        # As a command that was killed leaves it.
        undone = "finished = 0, hash = NULL, decision = NULL, rates = NULL, document = NULL"
        database.change(f"UPDATE runs SET {undone} WHERE id = ?", unfinished)

    page = tab.page
    with viewing(project.folder) as address:
        page.goto(f"{address}case?id=a#cases?case={worse}&case={unfinished}")
        rows = {id: page.locator(f".case[data-id='{id}']") for id in (errored, worse, edited, unfinished)}
        expect(rows[worse].locator(".badge")).to_have_text(["Worse: word"])
        expect(rows[worse].locator(".text")).to_have_text(["yes", "no"])
        expect(rows[errored].locator(".badge.bad")).to_have_count(0)
        expect(rows[edited].locator(".badge")).to_have_text(["Edited: word"])
        expect(page.locator("#pruned")).to_contain_text("has removed 1 run of this suite")
        expect(rows[unfinished]).to_contain_text("has not finished")
        assert [rows[id].locator(".onward a").count() for id in (worse, unfinished)] == [1, 0]
        status, text, _ = fetch(f"{address}run?id={unfinished}")
        assert (status, "has not finished" in text) == (404, True)

        page.set_viewport_size({"width": 1280, "height": 400})
        page.goto(address)
        for button in ("#next", "#previous"):
            page.click(button)
            expect(page.locator("#rows tr").first).to_be_in_viewport()
        page.click("#next")
        expect(page.locator("#rows a").first).to_be_focused()
    assert tab.errors == []
