"""A plan as a run records it: its setup, and its cases without their texts."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from steelyard.checks.base import Check
from steelyard.config.conversation import has_own_input
from steelyard.config.fingerprints import (
    check_hash,
    former_check_hash,
    former_system_hashes,
    masked_settings,
    required_variables,
    system_fingerprints,
    user_hash,
)
from steelyard.config.metadata import keys_read, metadata_hashes
from steelyard.config.models import ModelOptions
from steelyard.config.plan import Plan
from steelyard.core.case import Case
from steelyard.core.conversation import USER
from steelyard.core.hashes import short_digest
from steelyard.core.revisions import REVISION
from steelyard.core.run import CaseRecord, Planned
from steelyard.core.setup import CheckRecord, Fingerprints, Setup

_LONGEST_FACET = 80


def describe_plan(plan: Plan) -> Planned:
    suite = plan.suite
    hashes: dict[str, str] = {}
    former: dict[str, str] = {}
    keys = keys_read(plan)

    def hash_of(check: Check) -> str:  # thousands of cases may bring the same function, whose source is read once
        written = short_digest([check.kind, check.model_dump(mode="json", fallback=lambda value: id(value))])
        if written not in hashes:
            hashes[written] = check_hash(check, suite)
            if earlier := former_check_hash(check, suite):
                former[earlier] = hashes[written]
        return hashes[written]

    cases = [
        _case_record(case, {check.name: hash_of(check) for check in plan.checks.own.get(case.id, ())}, keys, plan)
        for case in plan.cases
    ]
    former |= {plan.reread[case.id]: case.content_hash for case in cases if case.id in plan.reread}
    shared = {check.name: _check_record(check, hash_of(check), plan) for check in plan.checks.shared}
    own = {
        name: replace(_check_record(check, "", plan), definition={}, tags=(), own=True)
        for name, check in plan.checks.by_name.items()
        if name not in shared
    }
    fingerprints = system_fingerprints(plan) | suite_fingerprints(shared, cases)
    if user := user_hash(plan):
        fingerprints["judges"] = fingerprints.get("judges", {}) | {USER: user}
    form = suite.system.form
    model = suite.models[form.model] if form and form.model is not None else None
    required = suite.baseline is not None if suite.gate.require_baseline is None else suite.gate.require_baseline
    setup = Setup(
        suite=suite.name,
        gate=suite.gate.model_copy(update={"require_baseline": required}),
        checks=shared | own,
        fingerprints={part: pieces for part, pieces in fingerprints.items() if pieces},
        deterministic=suite.system.deterministic and not user,
        # On Azure one asks for a deployment, whose name need not be that of any model.
        asked_model=model.model if isinstance(model, ModelOptions) and model.provider != "azure" else None,
        expect_model=suite.system.expect_model,
        warnings=suite.warnings,
        metadata_read=keys,
        revision=REVISION,
        former_hashes=former | former_system_hashes(plan),
        settings=plan.settings,
        masked_settings=masked_settings(plan),
        dependencies=required_variables(plan),
        prices=_prices([model] if model else suite.models.values()) if form else {},
    )
    return Planned(setup, cases)


def _prices(models: Iterable[object]) -> dict[str, tuple[float, float, float] | None]:
    prices: dict[str, tuple[float, float, float] | None] = {}
    for model in models:
        if isinstance(model, ModelOptions) and not prices.get(model.model):
            prices[model.model] = model.price.rates() if model.price else None
    return prices


def suite_fingerprints(checks: Mapping[str, CheckRecord], cases: Iterable[CaseRecord]) -> Fingerprints:
    """The checks, the judges and the dataset."""
    shared = {name: check for name, check in checks.items() if not check.own}
    fingerprints: Fingerprints = {
        "checks": {name: _placed_hash(check) for name, check in shared.items() if not check.judge},
        "judges": {name: _placed_hash(check) for name, check in shared.items() if check.judge},
        "dataset": {"cases": _dataset_hash(cases)},
    }
    return {part: pieces for part, pieces in fingerprints.items() if pieces}


def _check_record(check: Check, hash: str, plan: Plan) -> CheckRecord:
    return CheckRecord(
        kind=check.kind,
        definition=plan.masker.json(check.definition()),
        hash=hash,
        tags=tuple(sorted(check.tags)),
        min_rate=check.min_rate,
        mean_rules=check.mean_rules(),
        advisory=check.advisory,
        deterministic=check.is_deterministic,
        judge=check.is_judge,
    )


def _placed_hash(check: CheckRecord) -> str:
    return short_digest([check.hash, check.tags])


def _dataset_hash(cases: Iterable[CaseRecord]) -> str:
    asked = (short_digest([c.id, c.content_hash, c.own_checks, c.holdout, bool(c.skip)]) for c in cases)
    return short_digest(sorted(asked))


def _case_record(case: Case, own_checks: dict[str, str], keys_read: tuple[str, ...], plan: Plan) -> CaseRecord:
    return CaseRecord(
        id=case.id,
        content_hash=case.content_hash(),
        tags=tuple(sorted(set(case.tags))),
        own_checks=own_checks,
        critical=case.critical,
        holdout=case.split == "holdout",
        skip=plan.masker.text(case.skip) if case.skip else None,
        group=case.group,
        expected_score=case.expected_score,
        max_score=case.max_score,
        tolerance=case.tolerance,
        facets={name: tuple(map(plan.masker.text, values)) for name, values in _facets(case).items()},
        metadata=metadata_hashes(case, keys_read),
        continued=case.id in plan.scripts and has_own_input(case),
    )


def _facets(case: Case) -> dict[str, list[str]]:
    facets = {}
    for name, value in case.metadata.items() if case.expected_score is not None else ():
        items = value if isinstance(value, list) else [value]
        texts = [str(item) for item in items if isinstance(item, str | int | float) and item != ""]
        if texts and all(len(text) <= _LONGEST_FACET for text in texts):
            facets[name] = texts
    if case.expected is not None:
        short = isinstance(case.expected, str) and len(case.expected) <= _LONGEST_FACET and case.split != "holdout"
        facets["expected"] = [str(case.expected) if short else short_digest(case.expected)]
    return facets
