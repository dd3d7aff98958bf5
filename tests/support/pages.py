"""Runs of recorded outputs, their HTML reports, and results for the judges' pages."""

import io
import json
import re
from dataclasses import replace

import steelyard
from steelyard.analysis.calibration.note import Confusion
from steelyard.analysis.calibration.pairwise import Choice, JudgedPair, PairwiseResult, Wins
from steelyard.analysis.calibration.result import Agreement, CalibrationResult, Disagreement
from steelyard.api.result import report_data
from steelyard.reports.html import write_html


def run(project, outputs, **options):
    """`outputs` holds by id a text, an output's fields, or a list of those: its repeats."""
    rows = [
        {"id": case_id} | (one if isinstance(one, dict) else {"output": one})
        for case_id, given in outputs.items()
        for one in (given if isinstance(given, list) else [given])
    ]
    return steelyard.run(project.folder, outputs=project.jsonl("outputs.jsonl", rows), **options)


def changed(project, cases, before, after, **suite):
    """The second run, with the first as its baseline."""
    project.jsonl("cases.jsonl", cases)
    project.suite(**{"checks": ["contains_expected"], "gate": {"rule": "tolerance", "max_error_rate": 0.5}} | suite)
    steelyard.accept(run(project, before), by="tester", reason="looks right")
    return run(project, after)


def calling(tool, returns="ok", **arguments):
    """The messages of one tool call and its result."""
    call = {"id": "call", "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "call", "content": returns}]


def html_of(result, **document):
    """Keywords replace fields of the result document."""
    data, file = report_data(result), io.StringIO()
    write_html(replace(data, document=replace(data.document, **document)), file)
    return file.getvalue()


def entries_of(html):
    entries = map(json.loads, re.findall(r'<script type="application/json">(.*?)</script>', html))
    return {entry["id"]: entry for entry in entries}


def calibration(text="The shop opens at nine."):
    intervals = {"agreement": (0.7, 0.86), "kappa": (0.44, 0.75), "tpr": (0.8, 0.96), "tnr": (0.56, 0.81)}
    agreement = Agreement(
        **{"n": 100, "errors": 1, "agreement": 0.8, "kappa": 0.6, "tpr": 0.9, "tnr": 0.7, "best_constant": 0.5},
        intervals=intervals,
        confusion=Confusion(true_pass=45, false_fail=5, false_pass=15, true_fail=35),
    )
    said = {"input": text, "output": text, "context": [text], "tags": [text], "reason": text, "labelled_by": text}
    return CalibrationResult(
        **vars(agreement),
        **{"suite": text, "check": text, "summary": text, "provenance": text, "notes": [text], "models": {text: 101}},
        **{"decision": "failed", "exit_code": 1, "labelled_by": {}, "model_labelled": 0, "floors": {"tnr": 0.8}},
        tags={text: agreement},
        disagreements=[
            Disagreement(id="alarm", label=True, verdict=False, **said),
            Disagreement(id="miss", label=False, verdict=True, **said),
        ],
        unjudged=[Disagreement(id="mute", label=True, verdict=None, **said)],
    )


def pairwise(text="The shop opens at"):
    def pair(outcome, first, second):
        choices = {"a_first": Choice(winner=first, reason=text), "b_first": Choice(winner=second, reason=text)}
        return JudgedPair(
            id=outcome, input=text, a=f"{text} nine", b=f"{text} ten", outcome=outcome, label="a", **choices
        )

    wins = Wins(a=1, b=1, tie=1, errors=1, b_share=0.5, interval=(0.09, 0.91), p=1, better=None)
    return PairwiseResult(
        **vars(wins),
        **{"suite": text, "check": text, "summary": text, "names": {"a": text, "b": text}, "tags": {text: wins}},
        **{"decision": "undecided", "exit_code": 0, "labelled": 3, "accuracy": 0.5},
        **{"consistency": 2 / 3, "first_preferred": 2 / 3, "longer_preferred": None},
        pairs=[pair("a", "a", "a"), pair("b", "b", "b"), pair("tie", "a", "b"), pair("error", None, "a")],
    )
