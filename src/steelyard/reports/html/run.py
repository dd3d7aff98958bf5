"""The HTML report of a run, with each case beside the baseline's answer."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import TextIO

from steelyard.analysis.case_figures import SCORE_CHECKS, Levels, faults_of
from steelyard.analysis.document import Obstacle
from steelyard.analysis.labels import classifiers, label_parts, labels_given
from steelyard.analysis.scores.metrics import METRICS, plain_score, scores_of
from steelyard.analysis.spreads import quartiles, spreads
from steelyard.core.output import first_token, untimed
from steelyard.core.run import CaseRecord, Run, RunWarning, Sample
from steelyard.core.transcript import Attempt, Transcript
from steelyard.core.verdict import Verdict
from steelyard.core.words import counted, dollars, number, seconds
from steelyard.reports.data import ReportData, answer_of, search_note
from steelyard.reports.failures import suspects
from steelyard.reports.first_screen import first_screen
from steelyard.reports.html import figures
from steelyard.reports.html.entries import (
    Entry,
    ShownOutput,
    ShownVerdict,
    Side,
    answer,
    block,
    case_blocks,
    passages,
    preview,
    shown,
    shown_steps,
)
from steelyard.reports.html.page import render
from steelyard.reports.html.pictures import Pictures
from steelyard.reports.labels import label_cell, label_tables
from steelyard.reports.sentences import spending

_NOT_EVIDENCE = ("output", "score", "error", "model", "context", "tokens", "cost", "latency")
_SHOWN_AS_STEPS = ("messages", "conversation")
_VERDICT_LISTS = {
    "broke": "confirmed as broke",
    "fixed": "confirmed as fixed",
    "unconfirmed": "not confirmed",
    "flaky": "only flaky",
}
_BEHIND_THE_DECISION = "behind the decision"


def write_html(
    data: ReportData, file: TextIO, *, served: bool = False, compared: tuple[Run, Run] | None = None
) -> None:
    """The page declares UTF-8, so `file` must write that. Cases go to it one at a time.

    A page that is `served` by `view` links to its other pages. `compared` is the two runs that the reader chose there.
    """
    document, cases = data.document, Cases(data)
    pieces = render(
        "run.html",
        served=served,
        compared=compared,
        document=document,
        run=data.run,
        screen=first_screen(data),
        heat=figures.heat_map(document),
        changes=figures.changes(document),
        spreads=spreads(document, data.run, data.earlier.run if data.earlier else None),
        quartiles=quartiles,
        trends=figures.trends(document, [] if data.run.experiment else data.history()),
        matrix=figures.matrix(document.score.confusion) if document.score else None,
        label_tables=label_tables(document),
        label_cell=label_cell,
        calls=list(spending(document)),
        browsable=cases.records,
        entries=cases.entries(),
        metrics=METRICS,
        cell_name=cell_name,
        list_name=cases.list_name,
        verdict_lists=_VERDICT_LISTS,
        varying_list=_varying_list,
        behind=(_BEHIND_THE_DECISION, len(cases.behind)),
    )
    file.writelines(pieces)


def cell_name(expected: float, score: float) -> str:
    """What the browser calls the cases in a cell of the confusion matrix."""
    return f"expected {expected:.12g}, given {score:.12g}"


def _varying_list(check: str) -> str:
    return f"{check} varies between repeats"


class Cases:
    """A run's cases as entries of the case browser."""

    def __init__(self, data: ReportData) -> None:
        self._data = data
        self._pictures = Pictures(confined=data.run.setup.lab)
        document, comparison = data.document, data.document.comparison
        self.records = {case.id: case for case in data.run.measured if not case.holdout}
        self._earlier = {case.id: case for case in data.earlier.run.measured} if data.earlier else {}
        self._earlier_title = "Baseline" if comparison and comparison.baseline_id else "Earlier run"
        self._moves: dict[str, dict[str, dict[str, None]]] = {"broke": defaultdict(dict), "fixed": defaultdict(dict)}
        differences = comparison.differences if comparison else ()
        for difference in (*document.regressions, *document.inconclusive, *differences):
            for mark, ids in (("broke", difference.broke), ("fixed", difference.fixed)):
                for case_id in ids:
                    self._moves[mark][case_id][difference.check] = None
        self._lists: dict[str, list[str]] = defaultdict(list)
        self._levels, self._counted = Levels(data.run), {case.id: case for case in data.run.even.measured}
        self._classifiers, self._label_parts = classifiers(data.run), label_parts(data.run)
        listed: list[Obstacle | RunWarning] = [*document.obstacles, *document.warnings]
        self._list_names: dict[str, str] = {}
        seen: Counter[str] = Counter()
        for found in listed:
            name = f"{found.code} ({found.check})" if isinstance(found, Obstacle) and found.check else found.code
            seen[name] += 1
            self._list_names[found.message] = name if seen[name] == 1 else f"{name} {seen[name]}"
            for case_id in found.cases:
                self._lists[case_id].append(self.list_name(found))
        for each in document.sampling.cases if document.sampling else ():
            if not each.advisory:
                self._lists[each.id].append(_VERDICT_LISTS[each.verdict])
        for name, check in document.checks.items():
            for case_id in check.flaky:
                self._lists[case_id].append(_varying_list(name))
        self.behind = suspects(data).keys() & self.records.keys()
        for case_id in self.behind:
            self._lists[case_id].append(_BEHIND_THE_DECISION)

    def list_name(self, found: Obstacle | RunWarning) -> str:
        """What the browser calls the cases behind an obstacle or a warning."""
        return self._list_names[found.message]

    def entries(self) -> Iterator[Entry]:
        for transcript in self._data.transcripts(None):
            if record := self.records.get(transcript.case.id):
                yield self._entry(record, transcript)

    def _entry(self, record: CaseRecord, transcript: Transcript) -> Entry:
        moves = {mark: list(by_case.get(record.id, ())) for mark, by_case in self._moves.items()}
        checks = dict.fromkeys(name for s in record.samples for name, said in s.verdicts.items() if said != "skipped")
        expected = record.expected_score
        moved = dict.fromkeys(name for names in moves.values() for name in names)
        answers = shown_answers(self._data.run, record, transcript)
        for repeat, (said, sample) in enumerate(zip(answers, record.samples, strict=False)):
            if moved:
                said["levels"] = self._levels.of(record, sample, moved)
            is_counted = repeat < len(self._counted[record.id].samples)  # further samples are in no matrix
            if is_counted and (cells := self._cells(replace(record, samples=(sample,)))):
                said["among"] = cells
        earlier = self._earlier.get(record.id)
        sides = [self._earlier_side(earlier, _is_wordless(record, transcript), moved)] if earlier else []
        entry: Entry = {
            "id": record.id,
            "preview": preview(transcript.case.input),
            "note": self._note(record, earlier, transcript),
            "tags": list(record.slices),
            "checks": [*checks, *(() if expected is None else SCORE_CHECKS)],
            "marks": self._marks(record, moves),
            "among": [*self._lists.get(record.id, ()), *dict.fromkeys(self._cells(self._counted[record.id]))],
            "moves": {name: self._levels.move(earlier, record, name) for name in moved if earlier},
            "blocks": case_blocks(transcript.case),
            "sides": [*sides, {"title": "This run", "answers": answers}],
        }
        if attached := transcript.case.attachments:
            entry["pictures"] = [self._pictures.of(each, at_fault=bool(entry["marks"])) for each in attached]
            entry["preview"] = entry["preview"] or preview(", ".join(each.file for each in attached))
        return entry

    def _marks(self, record: CaseRecord, moves: dict[str, list[str]]) -> dict[str, list[str]]:
        marks = moves | faults_of(record, self._data.run)
        if self._data.document.sampling:  # further samples confirmed the moves, so a stray result is not flakiness
            flaky = [] if moves["broke"] else marks.get("flaky", [])
            marks["flaky"] = [name for name in flaky if name not in moves["fixed"]]
        return {mark: names for mark, names in marks.items() if names}

    def _cells(self, record: CaseRecord) -> list[str]:
        """The cells of the confusion matrices that its samples are in."""
        parts, expected = self._label_parts, record.expected_score
        labels = [label_cell(name, *cell) for name in self._classifiers for cell in labels_given(record, name, parts)]
        return labels + ([] if expected is None else [cell_name(plain_score(expected), s) for s in scores_of(record)])

    def _earlier_side(self, record: CaseRecord, wordless: bool, moved: Collection[str]) -> Side:
        assert self._data.earlier
        texts = iter([] if wordless else self._data.earlier.outputs(record.id))
        steps = iter(self._data.earlier.steps(record.id))
        answers = []
        for sample in record.samples:
            text = next(texts, None)
            said: ShownOutput = {} if text is None else answer(text)
            if sample.system_error:
                said = {"error": said.get("text", "")}
            if moved:
                said["levels"] = self._levels.of(record, sample, moved)
            answers.append(said | shown_steps(next(steps, [])) | _outcome(record, sample, {}))
        return {"title": self._earlier_title, "answers": answers}

    def _note(self, record: CaseRecord, earlier: CaseRecord | None, transcript: Transcript) -> str:
        notes = ["A critical case."] * record.critical
        if self._data.earlier and not earlier:
            notes.append(f"The {self._earlier_title.lower()} has no result for this case.")
        elif earlier and earlier.content_hash != record.content_hash:
            notes.append(f"Edited since the {self._earlier_title.lower()}, which answered another version of it.")
        searches = (search_note(self._data.run, transcript.case, attempt) for attempt in transcript.attempts)
        if search := next(filter(None, searches), None):
            notes.append(shown(search))
        return " ".join(notes)


def shown_answers(run: Run, record: CaseRecord, transcript: Transcript) -> list[ShownOutput]:
    """One a repeat."""
    answers, wordless = [], _is_wordless(record, transcript)
    for attempt, sample in zip(transcript.attempts, record.samples, strict=False):
        answers.append(_answer(attempt, wordless) | _outcome(record, sample, attempt.verdicts))
        if marks := faults_of(replace(record, samples=(sample,)), run):
            answers[-1]["marks"] = marks
    return answers


def _is_wordless(record: CaseRecord, transcript: Transcript) -> bool:
    """A grader that gives only a number has no text to compare."""
    outputs = (attempt.output for attempt in transcript.attempts)
    return record.expected_score is not None and all(each.output is None and each.json is None for each in outputs)


def _answer(attempt: Attempt, wordless: bool) -> ShownOutput:
    output = attempt.output
    said: ShownOutput = {} if wordless else answer(answer_of(output))
    if output.error is not None:
        said = {"error": shown(output.error)}
    said |= shown_steps(output.steps)
    facts = [
        output.model,
        output.tokens is not None and counted(round(output.tokens), "token"),
        output.cost is not None and dollars(output.cost),
        output.latency is not None and seconds(output.latency),
        (first := first_token(output)) is not None and f"first token after {seconds(first)}",
        attempt.replayed and "replayed from the cache",
    ]
    said["facts"] = shown(" · ".join(fact for fact in facts if isinstance(fact, str)))
    said["blocks"] = [] if output.context is None else [passages("Retrieved", output.context)]
    evidence = {name: value for name, value in untimed(output).items() if name not in _NOT_EVIDENCE}
    if output.messages:
        rest = {key: value for key, value in evidence.pop("metadata").items() if key not in _SHOWN_AS_STEPS}
        evidence |= {"metadata": rest} if rest else {}
    if output.output is None:
        evidence.pop("json", None)  # shown as the answer
    if evidence:
        said["blocks"].append(block("Evidence", evidence))
    return said


def _outcome(record: CaseRecord, sample: Sample, verdicts: dict[str, Verdict]) -> ShownOutput:
    """A sample's verdicts and score. A baseline keeps no reasons, and then `verdicts` is empty."""
    findings = [
        _shown_verdict(name, verdicts.get(name) or Verdict(status, value=sample.values.get(name)))
        for name, status in sample.verdicts.items()
    ]
    if record.expected_score is None:
        return {"findings": findings}
    if sample.score is None:
        return {"findings": [_shown_verdict("score", Verdict("error", "no score that can be used")), *findings]}
    delta = plain_score(sample.score - record.expected_score)
    reason = f"{sample.score:g}, where {record.expected_score:g} was expected" if delta else "as expected"
    out_of = "" if record.max_score is None else f" of {record.max_score:g}"
    return {
        "score": f"{sample.score:g}{out_of}",
        "findings": [_shown_verdict("score", Verdict.of(not delta, reason)), *findings],
    }


def _shown_verdict(check: str, verdict: Verdict) -> ShownVerdict:
    found: ShownVerdict = {"check": check, "status": verdict.status}
    if verdict.value is not None:
        found["value"] = number(verdict.value)
    overturned = " (The judge found a fault that its verifier did not confirm.)" * verdict.overturned
    if verdict.reason or overturned:
        found["reason"] = shown(verdict.reason) + overturned
    if verdict.raw is not None:
        found["raw"] = shown(verdict.raw)
    if verdict.status == "fail" and (verdict.calls or verdict.missing_calls):
        found["calls"], found["missing"] = list(verdict.calls), list(map(shown, verdict.missing_calls))
    return found
