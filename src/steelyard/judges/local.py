"""The judge that needs no key: `grounded`, by natural-language inference on this machine."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import lru_cache
from queue import SimpleQueue

from pydantic import ValidationError

from steelyard.config.judges import Grounded, JudgeCheck
from steelyard.core.calls import Call, current_ledger
from steelyard.core.case import Case
from steelyard.core.errors import SampleError, SteelyardError
from steelyard.core.hashes import digest
from steelyard.core.options import Options, Share, Text
from steelyard.core.verdict import Verdict
from steelyard.files.validation import explain
from steelyard.judges.question import Material
from steelyard.providers.model import Models
from steelyard.providers.nli import NliModel, Weights, find_weights

_METHOD = 1  # in the cache key: raise it when a change in `plan_reading` or `Reading` could change a result

Count = Callable[[str], int]
"""The number of tokens in a text."""
Pair = tuple[str, str]
"""A premise, and a claim that may follow from it."""

_WINDOW = 96  # tokens; these models are trained on a few sentences, and miss a fact that is buried in many

# Not after a number at the start of a line, which marks an item of a list.
_SENTENCE_END = re.compile(r"(?<=[.!?…])(?<!^\d\.)(?<!^\d\d\.)\s+|(?<=[。！？])|\n", re.MULTILINE)


class _Params(Options):
    threshold: Share = 0.5
    revision: Text | None = None


def bind_local(check: JudgeCheck, models: Models) -> Callable[[Case, Material], Awaitable[Verdict]]:
    options = models.options(check.model)
    if not isinstance(check, Grounded) or check.prompt or check.guidance or check.examples:
        raise SteelyardError(
            f"'{check.name or check.kind}' cannot use the local model '{check.model}', which judges only `grounded` "
            "and reads no `prompt` or `examples`, nor `guidance`. Give the check a language model."
        )
    try:
        params = _Params.model_validate(options.params)
    except ValidationError as error:
        faults = " ".join(message for _, message in explain(error, _Params))
        raise SteelyardError(f"the `params` of the local model '{check.model}': {faults}") from error
    weights = find_weights(options.model, params.revision, models.folder)
    cache = models.cache

    async def judge(case: Case, material: Material) -> Verdict:
        context, output = "\n".join(material["context"]), material["output"][0]
        if not context.strip() or not output.strip():
            return Verdict("fail", f"the {'context' if output.strip() else 'output'} is empty, so nothing is supported")
        ledger = current_ledger()
        key = digest(["local", _METHOD, weights.identity(), context, output, ledger.case_id, ledger.repeat])
        kept = None if cache is None else cache.get(key)
        support, claim, latency = found = kept or await _worker(weights).support(context, output)
        if cache is not None and not kept:
            cache.put(key, list(found))
        ledger.calls.append(Call(model=options.model, cost=0.0, latency=latency, replayed=bool(kept)))
        figures = f"support {support:.2f}, threshold {params.threshold:g}"
        if support >= params.threshold:
            return Verdict("pass", f"the context supports the output ({figures})")
        return Verdict("fail", f'the context does not support "{claim}" ({figures})')

    return judge


def support_in(verdict: Verdict) -> float | None:
    """The support that a verdict of this judge states, which is all that a store or a labels file keeps of it."""
    if verdict.status not in ("pass", "fail"):
        return None
    if verdict.reason.endswith("so nothing is supported"):
        return 0.0
    found = re.search(r"\(support (\d\.\d+), threshold [^()]+\)$", verdict.reason)
    return float(found[1]) if found else None


@dataclass(frozen=True)
class Reading:
    """What to ask the model about one output, and how its answers add up."""

    windows: list[str]
    ways: list[list[str]]
    """The ways of taking the output apart into claims: whole, by sentences, or both."""

    def pairs(self) -> list[Pair]:
        return [(window, claim) for claims in self.ways for claim in claims for window in self.windows]

    def support(self, entailed: Mapping[Pair, float]) -> tuple[float, str]:
        """The least supported claim, and its support. Any window can support a claim; every claim needs one."""
        return max(
            min((max(entailed[window, claim] for window in self.windows), claim) for claim in claims)
            for claims in self.ways
        )


def plan_reading(context: str, output: str, count: Count, room: int) -> Reading:
    """Fit a context and an output into a model that reads a few hundred tokens at a time, with nothing left out.

    `room` is the tokens that the model takes: half are for a window of the context and half for a claim.
    """
    windows = [context] if count(context) <= room // 2 else []
    if count(context) > (size := min(_WINDOW, room // 2)):
        windows += _windows(context, count, size)
    short = count(output) <= room // 4  # in a longer one, the model overlooks a single false sentence
    if short and len(windows) == 1:
        return Reading(windows, [[output]])
    sentences = [sentence for sentence in _sentences(output) if any(map(str.isalnum, sentence))] or [output]
    if (longest := max(map(count, sentences))) > room // 2:
        raise SampleError(
            f"the output has a sentence of {longest} tokens, and the local model can judge {room // 2} at most. "
            "Use a language model as the judge for such outputs"
        )
    # A short output may draw on several windows, or have sentences that mean nothing alone.
    return Reading(windows, [[output], sentences] if short else [sentences])


def _sentences(text: str) -> list[str]:
    return [sentence for part in _SENTENCE_END.split(text) if (sentence := part.strip())]


def _windows(context: str, count: Count, size: int) -> list[str]:
    """Runs of sentences. Each window begins with the end of the last, so neighbours are always read together."""
    windows: list[str] = []
    held: list[tuple[str, int]] = []
    for sentence in _sentences(context):
        for piece, tokens in _pieces(sentence, count, size // 2):
            if sum(length for _, length in held) + tokens > size:
                windows.append(" ".join(text for text, _ in held))
                while sum(length for _, length in held) > size // 2:
                    del held[0]
            held.append((piece, tokens))
    return [*windows, " ".join(text for text, _ in held)]


def _pieces(text: str, count: Count, size: int) -> Iterator[tuple[str, int]]:
    """The text, halved until each piece fits: between words where there are any."""
    tokens = count(text) + 1  # joining pieces can cost a token
    if tokens <= size or len(text) < 2:
        yield text, tokens
        return
    middle = len(text) // 2
    space = text.rfind(" ", middle // 2 + 1, middle + 1)
    cut = space if space > 0 else middle
    for half in (text[:cut], text[cut:]):
        yield from _pieces(half.strip(), count, size)


@dataclass(frozen=True, eq=False)
class _Job:
    context: str
    output: str
    result: Future[tuple[float, str, float]] = field(default_factory=Future)


class _Worker:
    """Runs one model in a thread of its own. The samples that arrive while it is busy make up its next batch."""

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._model: NliModel | None = None
        self._waiting: SimpleQueue[_Job] = SimpleQueue()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="steelyard-local")

    async def support(self, context: str, output: str) -> tuple[float, str, float]:
        """The support for the output's weakest claim, that claim, and the seconds that its batch took."""
        job = _Job(context, output)
        self._waiting.put(job)
        self._thread.submit(self._serve)
        return await asyncio.wrap_future(job.result)

    def _serve(self) -> None:
        arrived = [self._waiting.get() for _ in range(self._waiting.qsize())]
        jobs = [job for job in arrived if job.result.set_running_or_notify_cancel()]
        try:
            if jobs:
                self._model = self._model or NliModel(self._weights)
                _run_batch(self._model, jobs)
        except Exception as error:  # whatever it is, it belongs to those who are waiting
            for job in jobs:
                if not job.result.done():
                    job.result.set_exception(error)


def _run_batch(model: NliModel, jobs: list[_Job]) -> None:
    started = time.perf_counter()
    readings: dict[_Job, Reading] = {}
    for job in jobs:
        try:
            readings[job] = plan_reading(job.context, job.output, model.count, model.room)
        except SampleError as error:
            job.result.set_exception(error)
    entailed = model.entailment([pair for reading in readings.values() for pair in reading.pairs()])
    for job, reading in readings.items():
        job.result.set_result((*reading.support(entailed), time.perf_counter() - started))


_worker = lru_cache(maxsize=2)(_Worker)  # checks that use the same weights share one copy of them
