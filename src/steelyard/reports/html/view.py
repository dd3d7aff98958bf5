"""The pages of `view` that are not a run's report: the suite's runs, and one case across them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

from steelyard.analysis.case_figures import Levels, faults_of
from steelyard.analysis.document import Document
from steelyard.analysis.scores.metrics import deltas_of
from steelyard.core.attachment import Attachment
from steelyard.core.run import CaseRecord, Run
from steelyard.core.transcript import Transcript
from steelyard.core.words import listing, number
from steelyard.reports.data import TREND_RUNS, answer_of
from steelyard.reports.html import figures
from steelyard.reports.html.entries import Entry, Side, case_blocks, preview, shown
from steelyard.reports.html.page import render
from steelyard.reports.html.pictures import Pictures
from steelyard.reports.html.run import shown_answers
from steelyard.reports.run_table import RunTable, cost_of, figure_of
from steelyard.store.runs import RunSummary

_TONES = {"pass": "good", "no_baseline": "neutral", "regression": "bad", "failed": "bad"}
_MOST_CHECKS = 12
_MOST_COLUMNS = 30


def runs_page(suite: str, table: RunTable, latest: Document | None, baseline: str | None, others: Counter[str]) -> str:
    """`baseline` is the id of the baseline's run, and `others` counts the runs of the folder's other suites."""
    own = [run for run in table.runs if not run.experiment]
    columns = _columns(table)
    pieces = render(
        "runs.html",
        served=True,
        suite=suite,
        table=table,
        latest=latest,
        baseline=baseline,
        others=others,
        trends=figures.trends(latest, own[:TREND_RUNS]) if latest else None,
        columns=[(column.name, column.is_figure) for column in columns],
        rows=[
            _row(run, table, baseline) | {"cells": [column.cells[place] for column in columns]}
            for place, run in enumerate(table.runs)
        ],
        tone_of=_tone_of,
    )
    return "".join(pieces)


class _Column(NamedTuple):
    name: str
    is_figure: bool
    cells: list[str]


def _columns(table: RunTable) -> list[_Column]:
    columns = [
        _Column("Model", False, [listing(run.models, 2) for run in table.runs]),
        *(_Column(check, True, [figure_of(run, check) for run in table.runs]) for check in table.checks),
        _Column("Cost", True, list(map(cost_of, table.runs))),
    ]
    return [column for column in columns if any(column.cells)]


def _row(run: RunSummary, table: RunTable, baseline: str | None) -> dict[str, object]:
    """What `assets/runs.js` draws, filters and searches."""
    notes, tone, commit = table.notes(run), _tone_of(run.decision), run.commit or ""
    kinds = {"red": tone == "bad", "accepted": run.id == baseline or "accepted" in notes, "variant": run.experiment}
    if run.id == baseline:
        notes = ["baseline", *(note for note in notes if note != "accepted")]
    # "No baseline" would only puzzle beside "baseline", and says nothing of a variant.
    is_moot = run.decision == "no_baseline" and notes != run.narrowed_by
    return {
        "id": run.id,
        "title": shown(run.label) if run.label else f"{run.started[:16].replace('T', ' ')} UTC",
        "commit": commit[:8] + "-dirty" * commit.endswith("-dirty"),
        "concluded": bool(run.hash),
        "decision": "" if is_moot else (run.decision or "unfinished").replace("_", " "),
        "tone": tone,
        "notes": notes,
        "kinds": [kind for kind, applies in kinds.items() if applies],
        "more": " ".join(filter(None, [run.hash, commit, run.experiment, *run.models])),
    }


def _tone_of(decision: str | None) -> str:
    return _TONES.get(decision or "", "unsure")


def fault_page(suite: str, message: str) -> str:
    return "".join(render("fault.html", served=True, suite=suite, message=message))


@dataclass(frozen=True)
class _Result:
    """Of one check on the case, in one run."""

    text: str
    tone: str


def case_page(suite: str, history: Iterable[tuple[Run, Transcript]]) -> str:
    """`history` is oldest first, and not empty. Each of its runs holds this case alone."""
    runs, entries = list[Run](), list[Entry]()
    attached: dict[tuple[Attachment, ...], Entry] = {}
    for run, transcript in history:
        entries.append(_entry(run, transcript, (runs[-1], entries[-1]["sides"][-1]) if runs else None))
        runs.append(run)
        attached[transcript.case.attachments] = entries[-1]
    pictures = Pictures(confined=any(run.setup.lab for run in runs))
    for attachments, newest in attached.items():  # once, not in each of hundreds of runs
        newest["pictures"] = [pictures.of(each, at_fault=True) for each in attachments]
    columns = [(run, dict(_results(run))) for run in runs[-_MOST_COLUMNS:]]
    checks = list(dict.fromkeys(name for _, results in reversed(columns) for name in results))
    checks.sort(key=lambda name: all(name not in results or results[name].tone == "good" for _, results in columns))
    pieces = render(
        "case.html",
        served=True,
        suite=suite,
        case_id=runs[-1].cases[0].id,
        question=preview(transcript.case.input),
        entries=entries[::-1],
        marked=Counter(mark for entry in entries for mark in entry["marks"]),
        columns=columns,
        checks=checks[:_MOST_CHECKS],
        hidden_checks=len(checks[_MOST_CHECKS:]),
    )
    return "".join(pieces)


def _entry(run: Run, transcript: Transcript, earlier: tuple[Run, Side] | None) -> Entry:
    """The run as an entry of the case browser, beside the run before it."""
    [record] = run.cases
    marks, note = faults_of(record, run), ""
    sides: list[Side] = [{"title": "This run", "answers": shown_answers(run, record, transcript)}]
    if earlier:
        before, side = earlier
        sides.insert(0, side | {"title": "The run before"})
        if before.cases[0].content_hash != record.content_hash:
            marks["edited"], note = [], "The case was edited since the run before, so their results are not compared."
        else:
            for check, change in _moves(before, run):
                marks.setdefault("broke" if change < 0 else "fixed", []).append(check)
    about = [run.label, preview(answer_of(transcript.attempts[0].output))]
    return {
        "id": run.id,
        "preview": shown(" · ".join(filter(None, about))),
        "note": note,
        "tags": [],
        "checks": [name for name, _ in _results(run)],
        "marks": marks,
        "blocks": case_blocks(transcript.case),
        "sides": sides,
    }


def _moves(before: Run, now: Run) -> Iterator[tuple[str, float]]:
    """On the checks that both runs applied in the same way. A gain is positive."""
    alike = [name for name in now.checks if _definition(before, name) == _definition(now, name)]
    names = [*alike, *["score.exact"] * (now.cases[0].expected_score is not None)]
    old, new = (_levels(run, names) for run in (before, now))
    yield from ((name, new[name] - old[name]) for name in new if name in old and abs(new[name] - old[name]) > 1e-9)


def _definition(run: Run, check: str) -> tuple[str, str | None] | None:
    return (run.checks[check].hash, run.cases[0].own_checks.get(check)) if check in run.checks else None


def _levels(run: Run, names: Sequence[str]) -> dict[str, float]:
    [record], levels = run.cases, Levels(run)
    samples = [levels.of(record, sample, names) for sample in record.samples]
    return {name: fmean(found) for name in names if (found := [each[name] for each in samples if name in each])}


def _results(run: Run) -> Iterator[tuple[str, _Result]]:
    [record] = run.cases
    for name in run.checks:
        said = Counter(sample.verdicts[name] for sample in record.samples if name in sample.verdicts)
        if said:
            numbers = record.numbers(name)
            found = _result(said["pass"], said["fail"], said["error"])
            yield name, replace(found, text=number(fmean(numbers))) if numbers else found
    if record.expected_score is not None:
        yield "score.exact", _score_result(record)


def _score_result(record: CaseRecord) -> _Result:
    deltas = deltas_of(record)
    return _result(deltas.count(0), len(deltas) - deltas.count(0), len(record.samples) - len(deltas))


def _result(passed: int, failed: int, errors: int) -> _Result:
    if not (total := passed + failed + errors):
        return _Result("–", "neutral")
    if errors == total:
        return _Result("!", "unsure")
    return _Result(f"{passed}/{total}", "good" if passed == total else "unsure" if passed else "bad")
