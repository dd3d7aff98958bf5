"""A run as the baseline file holds it. A case's repeats stand side by side, so that it fits on one line."""

from dataclasses import fields, replace
from typing import Any

from steelyard.core.options import adapter
from steelyard.core.run import CaseRecord, Run, Sample
from steelyard.core.setup import MeanRules

Json = dict[str, Any]

_TIMINGS = ("cost", "latency")
"""Kept apart: they differ on every run, and would hide in a diff the cases whose results changed."""
_BY_CHECK = ("verdicts", "values")
_COLUMNS = {field.name: field.default for field in fields(Sample) if field.name not in (*_BY_CHECK, "faults")}


def encode_run(run: Run) -> Json:
    """The file's `run`, `cases` and `timings`. Settings are written in full; a case leaves out its defaults."""
    # An older release's hash may be of a secret that it did not mask.
    header = adapter(Run).dump_python(
        run, mode="json", exclude={"cases": True, "warnings": True, "setup": {"former_hashes"}}
    )
    del header["held_to"], header["replay_test"]
    del header["experiment"], header["scope"]["cases"]  # a baseline is the whole suite's
    if not run.setup.check_sources.used:
        del header["setup"]["check_sources"]
    for section, key in ((header, "label"), *((header["setup"], key) for key in ("settings", "max_repeats", "prices"))):
        if not section[key]:
            del section[key]
    for name, check in run.setup.checks.items():
        if check.mean_rules == MeanRules():
            del header["setup"]["checks"][name]["mean_rules"]
    left_out = {"cases": {"__all__": {"samples", "facets"}}}
    run_by_id = replace(run, cases=tuple(sorted(run.cases, key=lambda case: case.id)))
    described = adapter(Run).dump_python(run_by_id, mode="json", exclude_defaults=True, exclude=left_out)["cases"]
    cases, timings = [], {}
    for case, description in zip(run_by_id.cases, described, strict=True):
        columns = _columns(case)
        if timing := {name: columns.pop(name) for name in _TIMINGS if name in columns}:
            timings[case.id] = timing
        cases.append({"id": case.id, "samples": columns} | description | {"hash": case.hash()})
    return {"run": {"hash": run.hash} | header, "cases": cases, "timings": timings}


def decode_run(document: Json) -> Run:
    """Fields that a later release added are passed over; if they decide anything, the run's hash shows it."""
    cases = [
        case | {"samples": _samples(case["samples"] | document["timings"].get(case["id"], {}))}
        for case in document["cases"]
    ]
    run: Run = adapter(Run).validate_python(document["run"] | {"cases": cases}, extra="ignore")
    return run


def _columns(case: CaseRecord) -> Json:
    columns: Json = {
        "verdicts": _side_by_side([sample.verdicts for sample in case.samples]),
        "system_error": [sample.system_error for sample in case.samples],
    }
    if numbers := _side_by_side([sample.values for sample in case.samples]):
        columns["values"] = numbers
    if columns["verdicts"] and not any(columns["system_error"]):  # with no verdicts, it tells the number of repeats
        del columns["system_error"]
    for name, default in _COLUMNS.items():
        values = [getattr(sample, name) for sample in case.samples]
        if any(value != default for value in values):
            columns[name] = values
    return columns


def _side_by_side(samples: list[dict[str, Any]]) -> dict[str, list[Any]]:
    checks = dict.fromkeys(check for sample in samples for check in sample)
    return {check: [sample.get(check) for sample in samples] for check in checks}


def _samples(columns: Json) -> list[Json]:
    verdicts = columns["verdicts"]
    others = {name: values for name, values in columns.items() if name in _COLUMNS}
    repeats = max(map(len, [*verdicts.values(), *others.values()]))
    return [
        {name: values[repeat] for name, values in others.items()}
        | {
            name: {check: said[repeat] for check, said in columns.get(name, {}).items() if said[repeat] is not None}
            for name in _BY_CHECK
        }
        for repeat in range(repeats)
    ]
