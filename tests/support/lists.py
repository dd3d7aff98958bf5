"""What a page's links say, and the lists that they open. Each step is one call, since calls to a browser are slow."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qsl

from playwright.sync_api import expect

from support.processes import eventually

_FOLLOW = """async () => {
  const text = (id) => document.getElementById(id).textContent;
  const followed = [];
  for (const link of document.querySelectorAll("main section:not(#cases) a[href^='#cases?']")) {
    const shown = link.hash === location.hash || new Promise((done) => (onhashchange = done));
    link.click();
    await shown;
    const list = document.getElementById("list");
    const ids = [];
    for (let next = document.getElementById("next"); ; next.click()) {
      ids.push(...Array.from(list.querySelectorAll(".case"), (row) => row.dataset.id));
      if (next.disabled) break;
    }
    const around = (link.closest(".bars dt, #labels td") ?? link).textContent;
    const row = link.matches("tbody th > a") ? Array.from(link.closest("tr").cells, (cell) => cell.textContent) : [];
    followed.push([link.closest("section").id, link.hash, around, row, ids, text("count"), text("samples")]);
  }
  return followed;
}"""
_VIEW = """() => ({
  pressed: document.querySelector("#show [aria-pressed=true]").value,
  fields: Array.from(document.querySelectorAll(".filters :is(select, #search)"), (field) => field.value),
  rows: Array.from(document.querySelectorAll("#list .case, #rows tr"), (row) => row.dataset.id),
  marked: Array.from(document.querySelectorAll("#list .case[open], #rows tr:has(:checked)"), (row) => row.dataset.id),
  repeats: Array.from(document.querySelectorAll(".case[open] .choices [aria-pressed=true]"), (each) => each.ariaLabel),
})"""


@dataclass
class Followed:
    section: str
    address: str
    says: str
    row: list
    """The cells of the table's row that the link heads, if it heads one."""
    ids: list
    """Of the rows on all the list's pages."""
    tally: str
    note: str

    @property
    def filters(self):
        return dict(parse_qsl(self.address.partition("?")[2]))

    @property
    def listed(self):
        return len(self.ids)

    @property
    def cases(self):
        """Those that the figures count, going by what the list says of itself."""
        return self.listed - sum(map(int, re.findall(r"Without a result from this check: (\d+)", self.note)))

    @property
    def samples(self):
        return int(said[1]) if (said := re.search(r"(\d+) samples", self.note)) else self.cases


def follow_links(page):
    links = [Followed(*each) for each in page.evaluate(_FOLLOW)]
    for link in links:
        link.says = " ".join(link.says.split())
        assert link.tally.startswith(f"Showing {len(link.ids)} of"), link
    return links


def claim_of(link):
    """The count that a link in a run's report stands for, and whether of `cases` or `samples`. None if it has none."""
    show, says = link.filters.get("show"), link.says
    if link.row and link.section == "scores":
        return int(link.row[1]), "listed"
    if found := re.search(r"(\d+) (?:system )?errors?$", says) if show == "errors" else None:
        return int(found[1]), "samples"
    if found := re.search(r"([\d.]+) of (\d+) cases?", says):  # a case that passes half of its repeats counts half
        return (int(found[2]) - float(found[1]), "at least") if show == "failed" else (int(found[2]), "cases")
    if found := re.search(r"(\d+) of (\d+)", says):
        return int(found[2]) - int(found[1]) * (show == "failed"), "samples"
    if found := re.search(r"(\d+) (?:case|run|pair)s?", says) if "mean of" not in says or not show else None:
        return int(found[1]), "cases"
    if says.isdigit():
        return int(says), "samples" if "among" in link.filters else "cases"
    return None


def wrong_counts(links):
    claims = [(link, claim) for link in links if (claim := claim_of(link))]
    assert claims
    return [(link, claim) for link, claim in claims if not _holds(link, *claim)]


def _holds(link, count, unit):
    return link.listed >= count if unit == "at least" else getattr(link, unit) == count


def counts_on_buttons(page):
    """By filter, the count on its button, and the count of the list that it opens."""
    return page.evaluate("""() => Object.fromEntries(Array.from(document.querySelectorAll("#show button"), (button) => {
      const [said, next] = [Number(button.lastChild.textContent), document.getElementById("next")];
      let listed = 0;
      for (button.click(); ; next.click()) {
        listed += document.querySelectorAll("#list .case, #rows tr").length;
        if (next.disabled) return [button.value, [said, listed]];
      }
    }))""")


def view_of(page):
    return page.evaluate(_VIEW)


def go_by(page, action):
    """Does what leads to another page, and waits for that page's scripts: its text is there before they have run."""
    with page.expect_event("load"):
        action()


def assert_view_survives(page, leave):
    """A copy of the address, a reload and Back all give the view that the page has now. `leave` goes to another."""
    held, address = view_of(page), page.evaluate("location.href")
    page.reload()
    assert view_of(page) == held
    leave()
    expect(page).not_to_have_url(address)
    page.go_back()
    eventually(lambda: view_of(page) == held, seconds=30)  # a page hears of a new hash some time after it
    page.goto("about:blank")
    page.goto(address)
    assert view_of(page) == held
    return held
