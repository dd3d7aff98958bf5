"""The first screen: whether the merge is blocked, what broke, one example, what changed and what to do next.

`FirstScreen` is plain text in named places, so any command can fill one in. The terminal, the Markdown and the top of
the HTML page each show it in their own way. `first_screen` fills one in for a run.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from steelyard.analysis.document import Difference, Document, Obstacle, seen_by_people
from steelyard.analysis.gate import explain
from steelyard.analysis.gate.harm import TRADE
from steelyard.analysis.warnings.codes import MAY_EXPLAIN_RED
from steelyard.core.change import Change
from steelyard.core.personal import mask_customer
from steelyard.core.run import RunWarning
from steelyard.core.words import counted, for_suite, listing, one_line, together
from steelyard.reports import sentences
from steelyard.reports.data import ReportData
from steelyard.reports.failures import Example, check_behind, example_of, suspects
from steelyard.reports.next_steps import NextStep, advice, next_steps
from steelyard.reports.rate_table import brief_rate_lines
from steelyard.reports.score_lines import brief_score_lines

Tone = Literal["good", "bad", "unsure", "neutral"]
_MOST_REASONS = 2
_MOST_WARNINGS = 3


@dataclass(frozen=True, kw_only=True)
class FirstScreen:
    """The fields are in the order in which they are shown. They quote users' text, which must stay text."""

    notice: str | None = None
    """What the verdict cannot be read without, such as a baseline that was moved."""
    tone: Tone
    verdict: str
    """Such as "REGRESSION, blocked"."""
    headline: str
    reasons: Sequence[str] = ()
    """Sentences that add to the headline."""
    figures: Sequence[str] = ()
    """Lines of a table, which must not be wrapped."""
    example: Example | None = None
    changed: str | None = None
    edits: Sequence[Change] = ()
    notes: Sequence[str] = ()
    advice: str | None = None
    steps: Sequence[NextStep] = ()
    warnings: Sequence[str] = ()

    def masked(self) -> "FirstScreen":
        """Without customers' details, for a report that is published. Mask before cutting a text, not after."""
        example = self.example and replace(
            self.example, texts=mask_customer(self.example.texts), others=mask_customer(self.example.others)
        )
        return replace(
            self,
            headline=mask_customer(self.headline),
            reasons=mask_customer(list(self.reasons)),
            example=example,
            warnings=mask_customer(list(self.warnings)),
        )


def first_screen(data: ReportData) -> FirstScreen:
    document = data.document
    cases = suspects(data)
    headline, *reasons = _findings(data, cases)

    def aimed(texts: Iterator[str] | Sequence[str]) -> list[str]:
        return [for_suite(text, data.suite_argument) for text in texts]

    steps = list(next_steps(data, cases))
    return FirstScreen(
        notice=document.comparison.moved if document.comparison else None,
        tone=_tone(document),
        verdict=_verdict(data),
        headline=aimed([headline])[0],
        reasons=aimed(
            [*reasons, *_new_cases(data), *_fixes(document), *sentences.lower_rates(document), *document.caveats]
        ),
        figures=[] if document.exit_code else [*brief_rate_lines(document), *brief_score_lines(document)],
        example=example_of(data, cases),
        changed=sentences.changed(document),
        edits=[*(document.comparison.details if document.comparison else ()), *_edited_checks(data)],
        notes=aimed([note for write in _NOTES for note in write(data)]),
        advice=advice(data, steps),
        steps=steps,
        warnings=aimed(_warnings(document)),
    )


def _tone(document: Document) -> Tone:
    tones: dict[str, Tone] = {"pass": "good", "no_baseline": "neutral"}
    return "bad" if document.exit_code == 1 else tones.get(document.decision, "unsure")


def _verdict(data: ReportData) -> str:
    document = data.document
    verdict = document.decision.replace("_", " ").upper()
    if data.stored:  # a comparison of two runs is no build
        verdict += ", blocked" if document.exit_code else ", not blocked"
    if not document.exit_code and (options := document.scope.narrowed_by()):
        verdict += f" (only part of the suite, with {together(options)})"
    if document.system_was_not_called:
        verdict += " (replayed from the cache; the system was not called)"
    return verdict


def _findings(data: ReportData, cases: Mapping[str, list[str]]) -> list[str]:
    """The headline, and then the other reasons for the decision. Each cause is told once."""
    document = data.document
    drops = document.regressions or document.inconclusive
    # The obstacles of the decision come first, and one that names only cases that are told already adds nothing.
    obstacles = sorted(document.obstacles, key=lambda each: each.decision != document.decision)
    if document.decision in ("regression", "inconclusive") and drops:
        found = _drops(data, drops)
        obstacles = [each for each in obstacles if not (each.is_harm and set(each.cases) <= cases.keys())]
        others = list(_obstacles(obstacles))
    elif obstacles and obstacles[0].decision == document.decision:
        first, *others = _obstacles(obstacles)
        found = [first]
        if document.regressions and document.decision != "invalid":
            others.append(_figures(document.regressions))
    else:
        new = document.comparison.new_cases.clearly_worse if document.comparison else False
        found, others = [explain.without_a_cause(document.decision, new_cases_worse=new)], list(_obstacles(obstacles))
        if document.comparison and (broke := sentences.with_verdict(document, "broke")):
            found.append(f"Even so, {counted(len(broke))} broke.")
    hidden = len(others[_MOST_REASONS:])
    return [*found, *others[:_MOST_REASONS], *[f"And {counted(hidden, 'more reason')}."] * bool(hidden)]


def _drops(data: ReportData, drops: Sequence[Difference]) -> list[str]:
    """Count the cases that broke where that is the news. For a mean or a doubt, lead with the figure that fell."""
    document = data.document
    if seen := seen_by_people(document):  # only some cases were labelled, so a count of them would mislead
        judges = together([one_line(name, 40) for name in seen])
        return [
            f"People's labels show a fall on {judges} that the judge missed.",
            *(each.explanation for each in drops),
        ]
    sure = document.decision == "regression"
    doubt = [] if sure else ["That may be noise: the samples are too few to tell."]
    broke = {id for each in drops for id in each.broke}
    held_out = max(each.broke_in_holdout for each in drops)
    if not (total := len(broke) + held_out):
        return [_figures(drops), *doubt]

    among = counted(max(document.comparison.shared_cases if document.comparison else 0, total))
    where = f" {sentences.in_the_holdout(held_out, total)}" * bool(held_out)
    figures = [_figures(drops)]
    if tag := _main_tag(drops, total, document):
        in_tag, name = _figures([each for each in drops if each.tag == tag.tag]), one_line(tag.tag or "", 40)
        if len(tag.broke) == total:  # the count and the figures are then both of the tag's cases
            among, figures = f"{counted(tag.cases)} tagged {name}", [in_tag]
        else:
            where += f" {len(tag.broke):,} of them are tagged {name}."
            figures += [in_tag] * (in_tag not in figures)
    if not (sure and any(each.is_rate for each in drops)):
        return [figures[0], " ".join([f"{total:,} of {among} got worse.{where}", *doubt]), *figures[1:]]
    checks = dict.fromkeys(check_behind(each.check, data.run) or each.check for each in drops if each.broke or held_out)
    verb = "broke" if document.sampling else "got worse"  # with fixed repeats, a case may only have wavered
    what = f"{verb}, on {together([one_line(name, 40) for name in checks])}"
    return [f"{total:,} of {among} {'now end in an error' if list(checks) == ['system'] else what}.{where}", *figures]


def _main_tag(drops: Sequence[Difference], broken: int, document: Document) -> Difference | None:
    """The tag that holds most of several broken cases, if one does. A tag that every case has says nothing."""
    shared = document.comparison.shared_cases if document.comparison else 0
    tags = [each for each in drops if each.tag and each.cases < shared and len(each.broke) >= max(2, 0.8 * broken)]
    return max(tags, key=lambda each: (len(each.broke), -each.cases), default=None)


def _figures(drops: Sequence[Difference]) -> str:
    """What fell, and how far. A tag is named only where its check is not among them as a whole."""
    whole = {each.check for each in drops if each.tag is None}
    alike: dict[str, list[str]] = {}
    for each in (each for each in drops if each.tag is None or each.check not in whole):
        subject = "the mean of " * each.of_mean + one_line(explain.subject(each.check, each.tag), 70)
        alike.setdefault(explain.move(each), []).append(subject)
    told = [f"{together(subjects)} {move}" for move, subjects in alike.items()]
    return "; ".join(told[:2]) + f"; and {counted(len(told) - 2, 'more drop')}" * (len(told) > 2) + "."


def _obstacles(obstacles: Sequence[Obstacle]) -> Iterator[str]:
    """A sentence for each. Those that say the same of the same cases, on other checks, are told as one."""
    alike: dict[object, list[Obstacle]] = {}
    for each in obstacles:
        same = (each.code, frozenset(each.cases)) if each.cases and each.check else each.message
        alike.setdefault(same, []).append(each)
    for first, *others in alike.values():
        checks = [one_line(each.check, 40) for each in others if each.check and each.check != first.check]
        yield first.message + f" The same holds for {together(checks)}." * bool(checks)


def _fixes(document: Document) -> Iterator[str]:
    """An invalid run proves no fix, and a trade has told of its own."""
    if document.decision != "invalid" and not any(each.code == TRADE for each in document.obstacles):
        yield from sentences.fixes(document)


def _cache_not_used(data: ReportData) -> Iterator[str]:
    if reason := data.document.replay_test.failed:
        yield f"The cache was not used: {one_line(reason, 90)}."


def _edited_checks(data: ReportData) -> Iterator[Change]:
    comparison = data.document.comparison
    for name in comparison.checks.edited if comparison and data.earlier else ():
        assert data.earlier
        old, new = (run.setup.checks[name].definition for run in (data.earlier.run, data.run))
        for key in old | new:
            if old.get(key) != new.get(key):
                yield Change.of_setting(f"{name}.{key}", old.get(key), new.get(key))


def _new_cases(data: ReportData) -> Iterator[str]:
    if (comparison := data.document.comparison) and (new := comparison.new_cases).failing:
        ids = f" ({listing(new.ids, 3)})" if new.ids else ""
        yield f"{new.failing:,} of {counted(new.cases, 'new case')} failed{ids}."


def _not_counted(data: ReportData) -> Iterator[str]:
    document, comparison = data.document, data.document.comparison
    counts = {"flaky": len(sentences.with_verdict(document, "flaky"))}
    if comparison:
        counts |= {"new": comparison.new_cases.cases - len(comparison.cases.edited)}
        counts |= {"edited": len(comparison.cases.edited)}
    counts["skipped"] = len(document.skipped_cases)
    if parts := [counted(count, f"{kind} case") for kind, count in counts.items() if count > 0]:
        yield f"Not counted: {together(parts, 4)}."


def _few_errors(data: ReportData) -> Iterator[str]:
    """Errors that are too few to stop the run must not go unseen."""
    document = data.document
    if not document.exit_code and document.system_errors:
        cases = sum(any(sample.system_error for sample in case.samples) for case in data.run.measured)
        errors = counted(document.system_errors, "error")
        yield f"The system ended in an error on {cases:,} of {counted(document.cases)} ({errors} in all)."


def _worth_of_a_pass(data: ReportData) -> Iterator[str]:
    if not data.document.exit_code:
        yield from sentences.calibrations(data.document, 2)


_NOTES = (_cache_not_used, _not_counted, _few_errors, _worth_of_a_pass)
"""Each gives the sentences that it has for this run, which is mostly none. Add to it for another line."""


def _warnings(document: Document) -> Iterator[str]:
    """The first few in full, one for each code, and the rest by their codes. A red result keeps its room for causes."""
    told = {each.message for each in document.obstacles}
    news = [each for each in document.warnings if not each.quiet]
    in_full: dict[str, RunWarning] = {}
    for each in news:
        bears = not document.exit_code or each.code in MAY_EXPLAIN_RED
        if bears and each.message not in told and len(in_full) < _MOST_WARNINGS:
            in_full.setdefault(each.code, each)
    yield from (f"warning {each.code}: {each.message}" for each in in_full.values())
    if rest := [each.code for each in news if each is not in_full.get(each.code)]:
        codes = listing(list(dict.fromkeys(rest)), 6)
        yield f"{counted(len(rest), 'more warning' if in_full else 'warning')}: {codes}"
