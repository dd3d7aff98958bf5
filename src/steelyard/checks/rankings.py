"""Retrieval: how good a ranking is, by trec_eval's definitions, and whether an answer cites what was retrieved."""

import math
import re
from abc import abstractmethod
from contextlib import suppress
from typing import Annotated, Any

from pydantic import Field

from steelyard.checks.base import CodeCheck, MeasureCheck
from steelyard.checks.values import parse_json, plain_number
from steelyard.core.case import Case
from steelyard.core.conversation import each_turn
from steelyard.core.errors import SampleError
from steelyard.core.output import Output
from steelyard.core.passages import passage_id, read_context
from steelyard.core.secrets import shortened
from steelyard.core.verdict import Verdict
from steelyard.core.words import counted, number, some

Grades = dict[str, float]
"""By id, how relevant each relevant passage is. All are above 0."""

_ITEM = r"'[^']*'|\d+"
_ARRAY = re.compile(rf"\[\s*(?:{_ITEM})(?:\s+(?:{_ITEM}))+\s*\]")
"""As a data frame writes a numpy array: with no commas."""


def relevant_to(case: Case) -> Grades:
    given = case.metadata.get("relevant")
    if isinstance(given, str):
        given = _read_cell(given.strip())
    if isinstance(given, dict):
        graded = [(plain_number(str(id)), grade) for id, grade in given.items()]
    else:
        listed = _listed([] if given is None else given)
        graded = list(zip(_ids(listed, "the case's `relevant`"), map(_grade_in, listed), strict=True))
    return {id: value for id, grade in graded if (value := _grade(id, grade)) > 0}


def _grade_in(passage: object) -> object:
    named = (passage[key] for key in ("grade", "relevance", "score") if isinstance(passage, dict) and key in passage)
    return next(named, 1)


def _grade(id: str, given: Any) -> float:
    """Parquet gives each case the other cases' ids too, with null for a grade."""
    with suppress(TypeError, ValueError, OverflowError):
        if math.isfinite(grade := 0.0 if given is None else float(given)):
            return grade
    raise SampleError(f"the case's `relevant` must map ids to numbers, and has {given!r} for '{id}'")


def retrieved_by(output: Output) -> list[str] | None:
    """Best first; None if that was not recorded."""
    given = output.retrieved
    if given is None and output.output is not None and '"retrieved"' in output.output:
        with suppress(ValueError, SampleError, AttributeError):  # a reply of the system's own shape is kept as text
            given = parse_json(output.output).get("retrieved")
    if given is not None:
        return _ids(given, "the output's `retrieved`")
    if not output.context:
        return None if output.context is None else []
    with suppress(ValueError, SampleError):  # `system.http.context` keeps each object as its JSON text
        ids = read_context([*map(parse_json, output.context)])[1]
        return ids and list(map(plain_number, ids))
    return None


def where_retrieved(case: Case, output: Output) -> str | None:
    """For a failed answer: which half to mend. None where the case or the output does not tell."""
    try:
        relevant, retrieved = relevant_to(case), retrieved_by(output)
    except SampleError:
        return None
    if not relevant or retrieved is None:
        return None
    missed = [id for id in relevant if id not in retrieved]
    if len(missed) == len(relevant):
        return f"No relevant passage was retrieved, so mend retrieval first. Missed: {some(missed)}."
    ranks = some([f"{id} at rank {retrieved.index(id) + 1}" for id in relevant if id in retrieved])
    if missed:
        return f"Only some relevant passages were retrieved. Missed: {some(missed)}. Found: {ranks}."
    return f"Every relevant passage was retrieved, so mend the answer. Found: {ranks}."


def _read_cell(text: str) -> Any:
    """A table's cell holds JSON, or ids with commas, semicolons, bars or line breaks between them."""
    if _ARRAY.fullmatch(text):
        return [id.strip("'") for id in re.findall(_ITEM, text)]
    if text.startswith(("[", "{")):
        import ast

        for parse in (parse_json, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, SampleError):
                return parse(text)
        if text.startswith("{") or not text.endswith("]"):
            raise SampleError(f"the case's `relevant` starts like JSON and is not: {shortened(text, 60)}")
        text = text[1:-1]
    return [id for part in re.split(r"[,;|\n]", text) if (id := part.strip())]


def _listed(given: object) -> list[object]:
    return list(given) if isinstance(given, list | tuple | set) else [given]


def _ids(given: object, what: str) -> list[str]:
    ids = list(map(passage_id, _listed(given)))
    if None in ids:
        raise SampleError(
            f"{what} must be a list of ids, each a text or a whole number, not {shortened(repr(given), 60)}"
        )
    return [plain_number(id) for id in ids if id is not None]


def _required(retrieved: list[str] | None) -> list[str]:
    if retrieved is None:
        raise SampleError("no `retrieved` was recorded; return a list of ids, or a `context` of {id, text} objects")
    return retrieved


class Ranking(MeasureCheck):
    """A figure for the first `k` ids that were retrieved, or for all of them."""

    shorthand = "k"
    answer_fields = ("relevant",)
    at_most_one = True

    k: Annotated[int, Field(ge=1, strict=True)] | None = None

    @abstractmethod
    def figure(self, gains: list[float], relevant: Grades) -> float:
        """`gains` has the grade of the passage at each rank."""

    def measure(self, case: Case, output: Output) -> Verdict:
        if not (relevant := relevant_to(case)):
            return Verdict("skipped", "the case has no `relevant` passage")
        missed, retrieved = dict(relevant), _required(retrieved_by(output))
        # A passage that comes twice takes up two ranks and counts once.
        gains = [missed.pop(id, 0.0) for id in retrieved[: self.k]]
        value = self.figure(gains, relevant)
        found = f"{len(relevant) - len(missed)} of {len(relevant)} relevant were among the {len(gains)} retrieved"
        reason = f"{found}, which gives {number(value)}" + (f"; missed {some(list(missed))}" if missed else "")
        if gains and not any(gains):  # which shows it if the two sides spell their ids differently
            reason += f"; retrieved {some([shortened(id, 40) for id in retrieved[: self.k]])}"
        return Verdict("measured", reason, value=value)


class Recall(Ranking):
    kind = "recall"

    def figure(self, gains: list[float], relevant: Grades) -> float:
        return sum(map(bool, gains)) / len(relevant)


class Precision(Ranking):
    kind = "precision"

    def figure(self, gains: list[float], relevant: Grades) -> float:
        return sum(map(bool, gains)) / (self.k or len(gains) or 1)  # ranks left empty count as misses


class Mrr(Ranking):
    kind = "mrr"

    def figure(self, gains: list[float], relevant: Grades) -> float:
        return next((1 / rank for rank, gain in enumerate(gains, 1) if gain), 0.0)


class Ndcg(Ranking):
    kind = "ndcg"

    def figure(self, gains: list[float], relevant: Grades) -> float:
        return _discounted(gains) / _discounted(sorted(relevant.values(), reverse=True)[: self.k])


RANKINGS = frozenset(check.kind for check in (Recall, Precision, Mrr, Ndcg))


def _discounted(gains: list[float]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, 1))


class CitationsValid(CodeCheck):
    """Each of the output's `citations` was retrieved, in a conversation at the same turn.

    The part `cites` is 1 for an answer that cites and 0 for one that does not. Some answers rightly cite nothing, so
    it is a number and not a fail: only a fall in it makes a run red.
    """

    kind = "citations_valid"

    required: bool = False
    """Whether an answer that cites nothing fails."""

    def grade(self, case: Case, output: Output) -> Verdict:
        if output.citations is None:
            raise SampleError("no list of `citations` was recorded; if the answer cites nothing, record []")
        turns = each_turn(output) if self.turn in (None, "all") else []
        cites = Verdict("measured", counted(len(output.citations), "citation"), value=float(bool(output.citations)))
        parts = {} if self.required or self.negate else {"cites": cites}
        if not output.citations:
            return Verdict("fail" if self.required else "pass", "nothing is cited", parts=parts)
        retrieved = None
        for place, turn in enumerate(turns or [output], 1):
            if turn.retrieved is not None or turn.context is not None or retrieved is None:  # else it did not search
                retrieved = _available(case, turn)
            if invented := [id for id in turn.citations or () if plain_number(id) not in _required(retrieved)]:
                where = f"at turn {place}, " if turns else ""
                return Verdict("fail", f"{where}cites {some(invented)}, which was not retrieved", parts=parts)
        return Verdict("pass", "all that is cited was retrieved", parts=parts)


def _available(case: Case, output: Output) -> list[str] | None:
    """The ids that an answer may cite: those that it retrieved, or else those of the case's own context."""
    retrieved = retrieved_by(output)
    if retrieved is None and output.context is None and (ids := case.metadata.get("context_ids")) is not None:
        return _ids(ids, "the case's `context_ids`")
    return retrieved
