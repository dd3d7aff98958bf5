"""Trying each model and the system once, before a run is paid for."""

from collections.abc import Sequence
from dataclasses import dataclass

from steelyard.checks.similarity import Similarity
from steelyard.config.plan import Plan
from steelyard.config.records import describe_plan
from steelyard.core.calls import Call, keeping_ledger
from steelyard.core.case import Case, as_text
from steelyard.core.errors import SampleError, SteelyardError, describe
from steelyard.core.protocols import Request
from steelyard.formats.parts import Tokens
from steelyard.providers.embeddings import Cosines
from steelyard.providers.model import Model
from steelyard.runner.attempts import LiveAttempts
from steelyard.runner.depth import first_repeats
from steelyard.runner.session import Session
from steelyard.runner.tasks import wait_for

_QUESTION = [{"role": "user", "content": 'Reply with this JSON: {"ok": true}'}]
_SCHEMA = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
_AS_A_JUDGE = Request(messages=_QUESTION, temperature=0, schema=_SCHEMA | {"additionalProperties": False})
# A judge's call, roughly: its instructions and its verdict in tokens, and the characters of the material in a token.
_INSTRUCTIONS, _VERDICT, _CHARACTERS = 400, 150, 4


@dataclass(frozen=True)
class Contact:
    """How one call went."""

    name: str
    facts: list[str]
    fault: str | None
    notes: list[str]


@dataclass(frozen=True)
class Connection:
    contacts: list[Contact]
    samples: int
    cost: float | None
    """The likely cost of a first run, with no baseline and an empty cache; None if a part of it is unknown."""


def connect(plan: Plan) -> Connection:
    return wait_for(_connect(plan))


async def _connect(plan: Plan) -> Connection:
    cases, repeats = [case for case in plan.cases if not case.skip], first_repeats(plan, describe_plan(plan).setup)
    form = plan.suite.system.form
    contacts, output = [], ""
    costs: list[float | None] = []
    async with Session.of(plan) as session:
        models = session.models
        hosted = {name: models.get(name) for name in plan.suite.models if models.options(name).provider != "local"}
        unasked = dict(hosted)
        if form and cases:
            case = min(cases, key=lambda case: (case.split == "holdout", case.id in plan.scripts))
            calls: Sequence[Call] = ()
            try:
                attempt = await LiveAttempts(session, plan).attempt(case, 0)
                calls, fault, output = attempt.system_calls, attempt.output.error, attempt.output.text
                cost = attempt.output.cost
            except SteelyardError as error:
                fault, cost = str(error), None
            costs.append(None if cost is None else cost * len(cases))
            name = "the system" + (f" (model '{form.model}')" if form.model else "")
            contacts.append(_contact(plan, name, hosted.get(form.model or ""), calls, fault))
            if form.model not in plan.model_names():
                unasked.pop(form.model or "", None)
        for name, model in unasked.items():
            contacts.append(await _try_model(plan, name, model))
        for case in cases:
            names = [name for check in plan.checks_for(case) for name in check.model_names() if name in hosted]
            costs += [hosted[name].cost_of(_judge_tokens(case, output)) for name in names]
    known = [cost for cost in costs if cost is not None]
    return Connection(contacts, len(cases) * repeats, sum(known) * repeats if known == costs else None)


async def _try_model(plan: Plan, name: str, model: Model) -> Contact:
    users = [check for check in plan.checks if name in check.model_names()]
    request: Request | Cosines = _AS_A_JUDGE if users else Request(messages=_QUESTION)
    if any(isinstance(check, Similarity) for check in users):
        request = Cosines(["yes", "no"])
    fault = None
    with keeping_ledger() as ledger:
        try:
            await model.complete(request)
        except (SampleError, SteelyardError) as error:
            fault = str(error)
        except Exception as error:  # a user's own provider
            fault = describe(error)
    return _contact(plan, f"model '{name}'", model, ledger.calls, fault)


def _contact(plan: Plan, name: str, model: Model | None, calls: Sequence[Call], fault: str | None) -> Contact:
    answered = sorted({call.model for call in calls if call.model})
    facts = [f"answered by {', '.join(answered)}" if answered else "answered, and named no model"]
    if model:
        facts.append(f"key from {model.key_source}" if model.key_source else "no key")
        if prices := model.prices(next(iter(answered), None)):
            # A thousand tokens stay in the lowest tier.
            given, written = (1000 * (prices.cost(tokens) or 0) for tokens in (Tokens(1000, 0), Tokens(0, 1000)))
            facts.append(f"${given:g} in and ${written:g} out for a million tokens")
        else:
            facts.append("price unknown: set `price`")
    notes = sorted({note for call in calls for note in call.notes})
    mask = plan.masker.text
    return Contact(name, list(map(mask, facts)), fault and mask(fault), list(map(mask, notes)))


def _judge_tokens(case: Case, output: str) -> Tokens:
    material = [as_text(case.input), as_text(case.expected), *(case.context or ()), output]
    return Tokens(_INSTRUCTIONS + sum(map(len, material)) // _CHARACTERS, _VERDICT)
