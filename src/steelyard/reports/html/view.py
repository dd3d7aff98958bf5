"""The pages of `view` that are not a run's report: the suite's runs, and one case across them."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import NamedTuple

from steelyard.analysis.case_figures import Levels, faults_of
from steelyard.analysis.document import Document
from steelyard.analysis.scores.metrics import deltas_of
from steelyard.core.attachment import Attachment
from steelyard.core.run import CaseRecord, Run
from steelyard.core.transcript import Transcript
from steelyard.core.verdict import check_of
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


def case_page(suite: str, history: Iterable[tuple[Run, Transcript]], concluded: Container[str], pruned: int) -> str:
    """`history` is oldest first, and not empty. Each of its runs holds this case alone.

    `concluded` holds the ids of the runs that have a report, and `pruned` counts the suite's runs that were removed.
    """
    runs, entries, past = list[Run](), list[Entry](), _Past()
    attached: dict[tuple[Attachment, ...], Entry] = {}
    for run, transcript in history:
        entries.append(_entry(run, transcript, past, is_concluded=run.id in concluded))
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
        edited={entry["id"] for entry in entries if "edited" in entry["marks"]},
        pruned=pruned,
        columns=columns,
        checks=checks[:_MOST_CHECKS],
        hidden_checks=len(checks[_MOST_CHECKS:]),
    )
    return "".join(pieces)


class _Answered(NamedTuple):
    run: Run
    side: Side


@dataclass
class _Past:
    """What the next run of a case is compared with. A run that gave no result on a check is passed over."""

    last: _Answered | None = None
    applied: dict[str, Run] = field(default_factory=dict)
    """By check, the last run that applied it."""
    levels: dict[str, tuple[float, _Answered]] = field(default_factory=dict)
    """By check or part, its last result and where that came from."""

    def forget_edited(self, run: Run) -> list[str] | None:
        """Drop the results from before an edit. Gives the checks that were edited, or None if the case was."""
        [record] = run.cases
        if self.last and self.last.run.cases[0].content_hash != record.content_hash:
            self.applied, self.levels = {}, {}
            return None
        again = (name for name in record.samples[0].verdicts if name in run.setup.checks and name in self.applied)
        edited = [name for name in again if _is_edited(name, self.applied[name], run)]
        self.levels = {
            name: each for name, each in self.levels.items() if check_of(name, run.setup.checks) not in edited
        }
        return edited

    def add(self, now: _Answered) -> list[tuple[str, float, _Answered]]:
        """Gives the checks that moved, the largest fall first: each with its gain, and the run that it is held to."""
        [record] = now.run.cases
        names = list(dict.fromkeys(name for sample in record.samples for name in sample.verdicts))
        levels = _levels(now.run, names + ["score.exact"] * (record.expected_score is not None))
        moves = [(name, level - old[0], old[1]) for name, level in levels.items() if (old := self.levels.get(name))]
        self.last = now
        self.applied |= dict.fromkeys(names, now.run)
        self.levels |= {name: (level, now) for name, level in levels.items()}
        return sorted((move for move in moves if abs(move[1]) > 1e-9), key=lambda move: move[1])


def _is_edited(check: str, before: Run, now: Run) -> bool:
    old, new = (run.cases[0].own_checks.get(check) or run.checks[check].hash for run in (before, now))
    return old != new or check in before.setup.check_sources.edits(now.setup.check_sources)


def _entry(run: Run, transcript: Transcript, past: _Past, *, is_concluded: bool) -> Entry:
    """The run as an entry of the case browser, beside the earlier run that it is compared with."""
    [record], last = run.cases, past.last
    marks, notes = faults_of(record, run), []
    if (edited := past.forget_edited(run)) is None:
        marks["edited"] = []
        notes.append("The case was edited since the run before, so their results are not compared.")
    elif edited:
        marks["edited"] = edited
        notes.append(
            shown(f"A check was edited ({listing(edited, 5)}), so its results are not compared with earlier ones.")
        )
    sides: list[Side] = [{"title": "This run", "answers": shown_answers(run, record, transcript)}]
    moves = past.add(_Answered(run, sides[0]))
    for check, gain, _ in moves:
        marks.setdefault("broke" if gain < 0 else "fixed", []).append(check)
    if earlier := moves[0][2] if moves else last:
        title = "The run before" if earlier is last else f"The last run with a result, {earlier.run.id}"
        sides.insert(0, earlier.side | {"title": title})
    if not is_concluded:
        marks["unfinished"] = []
        notes.append("This run has not finished, so it has no report.")
    about = [run.label, preview(answer_of(transcript.attempts[0].output))]
    return {
        "id": run.id,
        "preview": shown(" · ".join(filter(None, about))),
        "note": " ".join(notes),
        "tags": [],
        "checks": [name for name, _ in _results(run)],
        "marks": marks,
        "blocks": case_blocks(transcript.case),
        "sides": sides,
    }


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
