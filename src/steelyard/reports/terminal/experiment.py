"""An experiment in a terminal, and the sentences that its page shares."""

from collections.abc import Iterator

from steelyard.analysis.experiment import Experiment, Figure, Variant, brief_settings
from steelyard.core.words import counted, dollars, fixed_percent, number, one_line, seconds, some
from steelyard.reports.terminal.summary import Line, table_lines

_MOST_CHECKS = 30


def conclusion(found: Experiment) -> str:
    if found.unfinished:
        return f"Unfinished: {found.unfinished}."
    names = [variant.name for variant in found.contenders]
    if not names:
        if all(variant.fault for variant in found.variants):
            return "No choice: every variant is ruled out."
        return "No clear choice: no variant is among the best on every check."
    if not found.gating:
        return "No choice: no check that gates gave a result."
    if len(names) == 1:
        return f"Best: {names[0]}. Every other variant is clearly worse on some check, or is ruled out."
    tied = f"{len(names)} of {len(found.variants)} variants cannot be told from the best"
    if found.recommended:
        return f"Cheapest of the best: {found.recommended}. {tied}."
    return f"A tie: {tied}, and the cost of some is unknown: {some([f'[{name}]' for name in names], 6)}."


def shortfall(found: Experiment) -> str:
    """How far an unfinished experiment got."""
    finished = [variant for variant in found.variants if not variant.run.unfinished]
    planned = counted(len(found.variants) + len(found.not_started), "variant")
    told = [f"{len(finished)} of {planned} finished."]
    for variant in (variant for variant in found.variants if variant.run.unfinished):
        cases = counted(sum(case.skip is None for case in variant.run.cases))
        told.append(
            f"[{variant.name}] was stopped after {counted(variant.document.samples, 'sample')}, on "
            f"{len(variant.run.measured):,} of {cases}, so its figures cannot be compared."
        )
    if found.not_started:
        told.append(f"Not started: {some([f'[{name}]' for name in found.not_started], 6)}.")
    return " ".join([*told, "To carry on, give the same command with `--resume`."])


def standing(variant: Variant) -> str:
    """Why it has no stars, if it can have none."""
    return "Stopped" if variant.run.unfinished else "Ruled out" if variant.fault else ""


def shown(figure: Figure) -> str:
    return fixed_percent(figure.value) if figure.is_rate or figure.value is None else number(figure.value)


def cost_of_thousand(sample_cost: float | None) -> str:
    return "unknown" if sample_cost is None else dollars(1000 * sample_cost)


def experiment_lines(found: Experiment) -> Iterator[Line]:
    """Variants are columns, by number, since a suite may have many checks and a variant a long name."""
    variants = found.variants
    yield Line(conclusion(found), "bold yellow" if found.exit_code or not found.contenders else "bold green")
    if found.unfinished:
        yield Line(shortfall(found), "yellow")
    yield Line()
    for place, (v, settings) in enumerate(
        zip(variants, brief_settings([v.settings for v in variants]), strict=True), 1
    ):
        yield Line(f"{place:>2}  {v.name}  ({', '.join(filter(None, [standing(v).lower(), f'run {v.run.id}']))})")
        yield from (Line(f"      {key}: {text}", "dim") for key, text in settings.items() if f"={text}" not in v.name)
    yield Line()
    checks = sorted(found.best, key=lambda check: check not in found.gating)
    table = [["variant", *(f"{place}  " for place in range(1, len(variants) + 1))]]
    for check in checks[:_MOST_CHECKS]:
        cells = (shown(v.figure(check)) + (" *" if v.name in found.best[check] else "  ") for v in variants)
        table.append([one_line(check, 40), *cells])
    table.append(["cost of 1,000 samples", *(f"{cost_of_thousand(v.sample_cost)}  " for v in variants)])
    for key in ("p50", "p95"):
        times = (variant.latency[key] for variant in variants)
        table.append([f"latency {key}", *("-  " if time is None else f"{seconds(time)}  " for time in times)])
    yield from table_lines(table)
    if hidden := len(checks[_MOST_CHECKS:]):
        yield Line(f"({counted(hidden, 'more check')}: --html or --json has them all)", "dim")
    if rivals := [variant for variant in variants if not variant.fault]:
        cases, tried = counted(rivals[0].document.cases), counted(len(rivals), "variant")
        yield Line(f"* cannot be told from the best on these {cases}, allowing for {tried}", "dim")
    yield from (Line(note, "yellow") for note in found.notes)
