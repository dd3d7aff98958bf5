"""Putting two sets of outputs to a judge, pair by pair and in both orders."""

from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

from steelyard.analysis.calibration import pairwise
from steelyard.analysis.calibration.agreement import provenance
from steelyard.analysis.calibration.pairwise import Choice, Evidence, JudgedPair, PairwiseResult, Side
from steelyard.calibration.judge import Judge, JudgeOptions
from steelyard.core.case import Case, as_text
from steelyard.core.errors import SampleError, SteelyardError, describe
from steelyard.core.messages import is_transcript, read_steps
from steelyard.core.output import Output
from steelyard.core.words import counted, some
from steelyard.datasets.table import plain_name
from steelyard.judges.pairwise import Pick, bind_pairwise
from steelyard.judges.question import material_for, only
from steelyard.reports.data import answer_of
from steelyard.runner.session import Progress, Session

_SAME = Choice(winner=None, reason="not asked: the two answers are the same in all that this judge reads")
_SIDES: dict[str, Side] = {"a": "a", "b": "b"}


@dataclass(frozen=True)
class OutputSet:
    """A run, or a file of recorded outputs."""

    name: str
    outputs: Callable[[str], Sequence[Output]]
    """The repeats of the case with that id."""
    absent: Collection[str] = ()
    """The cases that a run left out, or met in another form."""
    notes: Sequence[str] = ()

    def answer(self, case: Case) -> Output:
        """The first repeat that is no error: the case is the unit, so more of them would add little."""
        outputs = self.outputs(case.id) or [Output(error="no output was recorded for it")]
        return next((output for output in outputs if output.error is None), outputs[0])


async def compare_outputs(
    judge: Judge, cases: Sequence[Case], sides: dict[Side, OutputSet], options: JudgeOptions, progress: Progress | None
) -> PairwiseResult:
    a, b = sides["a"], sides["b"]
    shared = [case for case in cases if case.id not in a.absent and case.id not in b.absent]
    if not shared:
        raise SteelyardError(
            f"{a.name} and {b.name} have no case in common that is still in the suite and has '{judge.check.name}'."
        )
    pairs: dict[str, JudgedPair] = {}
    async with judge.session(options) as session:
        pick = bind_pairwise(judge.check, session.models)

        async def compare(case: Case) -> None:
            pairs[case.id] = await _judge_pair(judge, session, pick, case, a.answer(case), b.answer(case))

        await session.each(shared, compare, progress)
    notes = [*a.notes, *b.notes]
    if left_out := len(cases) - len(shared):
        notes.append(f"Left out: {counted(left_out)} that one of the runs lacks, or that changed since it ran.")
    if odd := [case.id for case in shared if _noted(case, "label") and not pairs[case.id].label]:
        notes.append(f"The accuracy leaves out {counted(len(odd))} whose `label` is neither a nor b ({some(odd)}).")
    return _result(judge, shared, [pairs[case.id] for case in shared], {"a": a.name, "b": b.name}, notes)


async def _judge_pair(
    judge: Judge,
    session: Session,
    pick: Callable[[Case, Output, Output], Awaitable[Pick]],
    case: Case,
    a: Output,
    b: Output,
) -> JudgedPair:
    outputs: dict[Side, Output] = {"a": a, "b": b}

    async def choose(first: Side, second: Side) -> Choice:
        said, calls = await session.ask(partial(pick, case, outputs[first], outputs[second]), case.id)
        judge.count(calls)
        if isinstance(said, Exception):
            return Choice(winner=None, reason=describe(said))
        return Choice(winner=first if said.winner == "first" else second, reason=said.reason)

    same = False
    if failed := [f"{side.upper()} has no answer: {one.error}" for side, one in outputs.items() if one.error]:
        a_first = b_first = Choice(winner=None, reason="; ".join(failed))
    elif same := _look_the_same(judge, case, a, b):
        a_first = b_first = _SAME
    else:
        a_first, b_first = await choose("a", "b"), await choose("b", "a")
    texts = answer_of(a), answer_of(b)
    evidence = {(side, name): found for side, one in outputs.items() for name, found in _evidence(case, one).items()}
    chat = read_steps(case.input) if is_transcript(case.input) else []
    (asked, expected, a_text, b_text, a_reason, b_reason), chat_lines, *lists = judge.shown(
        [as_text(case.input), as_text(case.expected), *texts, a_first.reason, b_first.reason],
        [*map(str, chat)],
        *evidence.values(),
    )
    evidence = dict(zip(evidence, lists, strict=True))
    return JudgedPair(
        id=case.id,
        tags=case.tags,
        input=asked,
        a=a_text,
        b=b_text,
        a_first=Choice(winner=a_first.winner, reason=a_reason),
        b_first=Choice(winner=b_first.winner, reason=b_reason),
        outcome="tie" if same else pairwise.outcome_of(a_first, b_first),
        label=_SIDES.get(_noted(case, "label").casefold()),
        longer=None if len(texts[0]) == len(texts[1]) else "a" if len(texts[0]) > len(texts[1]) else "b",
        expected=None if case.expected is None else expected,
        evidence={
            side: Evidence(**{name: found for (of, name), found in evidence.items() if of == side}) for side in outputs
        },
        chat=judge.shown_steps(chat, chat_lines),
        steps={
            side: judge.shown_steps(one.steps, evidence[side, "transcript"])
            for side, one in outputs.items()
            if one.steps
        },
        attachments=list(case.attachments),
    )


def _evidence(case: Case, output: Output) -> dict[str, list[str]]:
    found = {
        "context": case.context if output.context is None else output.context,
        "actions": None if output.actions is None else [*map(as_text, output.actions)],
        "transcript": [*map(str, output.steps)] or None,
    }
    return {name: texts for name, texts in found.items() if texts is not None}


def _look_the_same(judge: Judge, case: Case, a: Output, b: Output) -> bool:
    """Then any pick would be by position, and would only make the judge look inconsistent."""
    seen, every_turn = ("input", "output", *judge.check.shows), judge.check.needs != "context"
    try:
        first, second = (only(material_for(case, one, every_turn=every_turn), seen) for one in (a, b))
    except SampleError:  # asking reports it
        return False
    return first == second


def _noted(case: Case, field: str) -> str:
    found = (value for name, value in case.metadata.items() if plain_name(name) == field and value is not None)
    return as_text(next(found, "")).strip()


def _result(
    judge: Judge, cases: Sequence[Case], pairs: list[JudgedPair], names: dict[Side, str], notes: list[str]
) -> PairwiseResult:
    wins, picked = pairwise.count_wins(pairs), pairwise.picked_twice(pairs)
    labelled = {pair.id for pair in picked if pair.label}
    labellers = (_noted(case, "labelled_by") or _noted(case, "labeled_by") for case in cases if case.id in labelled)
    invalid = judge.too_many_errors(wins.errors, len(pairs), "pairs")
    if same := len(pairs) - len(picked) - wins.errors:
        notes = [*notes, f"Both answers are the same in {counted(same, 'pair')}: a tie, without asking the judge."]
    return PairwiseResult(
        **vars(wins),
        suite=judge.loaded.suite.name,
        check=judge.check.name,
        names=names,
        decision="invalid" if invalid else wins.better or "undecided",
        exit_code=3 if invalid else 0,
        summary=f"This comparison cannot be believed: {invalid}" if invalid else pairwise.headline(wins, names),
        consistency=pairwise.consistency(picked),
        first_preferred=pairwise.first_preferred(picked),
        longer_preferred=pairwise.longer_preferred(picked),
        accuracy=pairwise.accuracy(picked),
        labelled=len(labelled),
        provenance=judge.masker.text(provenance(Counter(filter(None, labellers)), len(labelled))) or None,
        tags=pairwise.wins_by_tag(pairs),
        pairs=pairs,
        models=dict(judge.answered),
        notes=[judge.masker.text(note) for note in notes],
    )
