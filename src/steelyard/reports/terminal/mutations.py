"""What `mutate` found, in a terminal: the worst gaps first, each with its mend."""

from collections.abc import Iterator, Sequence

from steelyard.analysis.mutations import Mutation, Mutations
from steelyard.core.words import counted, dollars, listing, one_line, percent
from steelyard.reports.terminal.summary import Line

_IN_FULL, _NAMED = 5, 12


def headline(found: Mutations) -> str:
    tried = counted(len(found.caught) + len(found.gaps), "fault")
    if found.unfinished:
        return f"UNFINISHED: {found.unfinished}. Give the command again to carry on: finished calls are cached."
    if found.exit_code:
        caught = f"{len(found.caught)} of {tried} ({percent(found.caught_share)})"
        return f"TOO FEW CAUGHT: the gate stops {caught}, and --min-caught asks for {percent(found.min_caught or 0)}."
    if found.gaps:
        return f"GAPS: {len(found.gaps)} of {tried} would get a green build."
    return f"NO GAPS: the gate stops all {tried}."


def mutation_lines(found: Mutations, width: int) -> Iterator[Line]:
    yield Line(headline(found), "bold red" if found.exit_code else "bold yellow" if found.gaps else "bold green")
    yield from (Line(note, "yellow") for note in found.notes)
    missed = [each for each in found.gaps if each.outcome == "missed" and not _is_unguarded(each)]
    damage = [each for each in missed if not each.is_of_the_system]
    removals = [each for each in missed if each.is_of_the_system]
    for gap in (*damage[:_IN_FULL], *removals[:_IN_FULL]):
        yield from _in_full("Missed", gap, width)
    if rest := [each.name for each in (*damage[_IN_FULL:], *removals[_IN_FULL:])]:
        yield Line()
        yield Line(f"Also missed: {listing(rest, _NAMED)}. --html shows them all.", "yellow")
    yield from _unguarded([each for each in found.gaps if _is_unguarded(each)], width)
    for edit in found.brittle:
        yield from _in_full("Needless red build", edit, width)
    yield Line()
    for each in [each for each in found.caught if each.blind_tags and not each.is_of_the_system][:_IN_FULL]:
        yield Line(f"{each.name} is caught, but no check sees it in: {listing(each.blind_tags, 5)}", "yellow")
        if (each.suggestion or "").startswith("# Tried"):  # other advice is left to the page
            yield from _suggestion(each)
    untested = [each.name for each in found.mutations if each.outcome == "untested" and not each.is_gap]
    for title, names, style in (
        ("No case retrieves", found.unretrieved_documents, "yellow"),
        ("No check names the tools", found.unchecked_tools, "yellow"),
        ("Caught", [each.target or "" if each.is_of_the_system else each.name for each in found.caught], ""),
        ("Harmless, and let through", [each.name for each in found.harmless if each.outcome == "missed"], ""),
        ("Nothing to change", untested, "dim"),
    ):
        if names:
            yield Line(f"{title}: {listing(names, _NAMED)}", style)
    paid = f", {dollars(found.spent)}" if found.spent else ""
    yield Line(f"from run {found.run_id}: {counted(found.system_calls, 'call')} of the system{paid}", "dim")


def _is_unguarded(gap: Mutation) -> bool:
    """Whether no case was seen to depend on the line or document."""
    return gap.is_of_the_system and not gap.cases


def _in_full(title: str, mutation: Mutation, width: int) -> Iterator[Line]:
    noticed = f"checks noticed {percent(mutation.share)}" if mutation.share else "no check noticed"
    yield Line()
    yield Line(f"{title}: {mutation.description} ({mutation.name}; {counted(mutation.cases)}, {noticed})", "bold")
    yield from _example(mutation, width)
    yield from _suggestion(mutation)


def _example(mutation: Mutation, width: int) -> Iterator[Line]:
    if example := mutation.example:
        rows = {
            "case": f"{example.case}: {example.input}",
            "before": example.before,
            "after": example.after or "(empty)",
        }
        for label, text in (rows | ({"note": example.note} if example.note else {})).items():
            yield Line(f"  {label:<7}{one_line(text, width - 9)}", wrap=False)


def _suggestion(mutation: Mutation) -> Iterator[Line]:
    for line in (mutation.suggestion or "").splitlines():
        if line.startswith("#"):
            yield Line(f"  {line.removeprefix('# ')}", "cyan")
        else:
            yield Line("  Add under `checks:`", "cyan")
            yield Line(f"  {line}", "green", wrap=False)


def _unguarded(gaps: Sequence[Mutation], width: int) -> Iterator[Line]:
    for kind in dict.fromkeys(gap.kind for gap in gaps):
        some = [gap for gap in gaps if gap.kind == kind]
        yield Line()
        yield Line(f"No case guards {counted(len(some), 'line' if kind == 'line_removed' else 'document')}:", "bold")
        for gap in some[:_NAMED]:
            words = gap.description.removeprefix("the prompt loses") if kind == "line_removed" else ""
            yield Line(f"  {one_line(f'{gap.target}{words}', width - 2)}", wrap=False)
        if some[_NAMED:]:
            yield Line(f"  and {len(some) - _NAMED} more", "dim")
        yield from _example(some[0], width)
        yield from _suggestion(some[0])
