"""Runs written by hand, for tests of whatever reads a `Run`.

    run(case("a", "PPF", tags=["pricing"]), case("b", "PPP"))      # one check, named "ok", three repeats
    run(case("a", polite="PP", cites="FE"), gate={"tolerance": 0})
    run(cases(20, "PPP"), cases(5, "FFF", start=20))               # c0 ... c24
    run(case("a", scores=[2, None], expected_score=2, max_score=4))

A letter is one repeat: Pass, Fail, Error of the check, Skipped, or X for an error of the system.
"""

from dataclasses import fields

from steelyard.core.run import CaseRecord, Run, Sample
from steelyard.core.settings import Gate
from steelyard.core.setup import CheckRecord, Setup

_STATUS = {"P": "pass", "F": "fail", "E": "error", "S": "skipped", "X": "error"}
_CASE_FIELDS = {field.name for field in fields(CaseRecord)}
_SETUP_FIELDS = {field.name for field in fields(Setup)}


def case(id, ok=None, *, scores=(), cost=None, latency=None, **more):
    """Keywords are fields of `CaseRecord`, or else the names of checks. With no verdicts or scores it was not run."""
    record = {key: value for key, value in more.items() if key in _CASE_FIELDS}
    letters = {key: value for key, value in (more | {"ok": ok}).items() if key not in _CASE_FIELDS and value}
    samples = tuple(
        Sample(
            verdicts={name: _STATUS[repeats[repeat]] for name, repeats in letters.items()},
            system_error=any(repeats[repeat] == "X" for repeats in letters.values()),
            score=scores[repeat] if scores else None,
            cost=cost,
            latency=latency,
        )
        for repeat in range(max(map(len, [scores, *letters.values()])))
    )
    defaults = {"content_hash": f"content of {id}", "samples": samples}
    return CaseRecord(id=id, **defaults | record | {"tags": tuple(record.get("tags", ()))})


def cases(count, ok=None, *, start=0, **more):
    """That many cases alike, named c0, c1, ... from `start`."""
    return [case(f"c{number}", ok, **more) for number in range(start, start + count)]


def check(**settings):
    return CheckRecord(**{"kind": "contains", "hash": "as first written"} | settings)


def run(*given, id="run", gate=None, checks=None, **more):
    """Takes cases and lists of them. Keywords are fields of `Setup` or `Run`; a check not in `checks` is plain."""
    records = tuple(record for item in given for record in (item if isinstance(item, list | tuple) else [item]))
    names = {name: check() for record in records for sample in record.samples for name in sample.verdicts}
    setup = {"suite": "test"} | {key: value for key, value in more.items() if key in _SETUP_FIELDS}
    return Run(
        id=id,
        setup=Setup(gate=Gate(**gate or {}), checks=names | (checks or {}), **setup),
        cases=records,
        **{key: value for key, value in more.items() if key not in _SETUP_FIELDS},
    )
