"""The page of `mutate`: the gaps, a grid of faults against checks and tags, and the prompts line by line."""

from steelyard.analysis.mutations import FILE_EMPTIED, Mutations
from steelyard.reports.html.page import render
from steelyard.reports.terminal.mutations import headline

_MOST_COLUMNS = 24


def mutations_page(found: Mutations) -> str:
    rows = [each for each in (*found.mutations, *found.harmless) if each.cases]
    checks = list(dict.fromkeys(check for each in rows for check in each.checks))
    blind = {tag for each in found.caught if not each.is_of_the_system for tag in each.blind_tags}
    tags = sorted({tag for each in rows for tag in each.tags}, key=lambda tag: (tag not in blind, tag))
    return "".join(
        render(
            "mutations.html",
            found=found,
            said=headline(found),
            checks=checks[:_MOST_COLUMNS],
            tags=tags[:_MOST_COLUMNS],
            left_out=len(checks[_MOST_COLUMNS:]) + len(tags[_MOST_COLUMNS:]),
            by_target={each.target: each for each in found.mutations if each.is_of_the_system},
            documents=[each for each in found.mutations if each.kind == FILE_EMPTIED],
        )
    )
