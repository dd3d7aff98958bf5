"""A judge as the suite describes it, and the verifier that may overturn its fails."""

import json
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from steelyard.config.judges import Example, JudgeCheck, builtin_prompt
from steelyard.core.case import Case
from steelyard.core.errors import SampleError, SteelyardError
from steelyard.core.messages import refuse_unread
from steelyard.core.output import Output
from steelyard.core.verdict import Verdict
from steelyard.judges.media import OPT_OUT, Shown, media_for
from steelyard.judges.question import Material, Question, chat_model, enclose, gather, material_for, only, require
from steelyard.judges.replies import VERDICT
from steelyard.providers.model import Model, Models


class Verifier:
    """Tests one finding. Asking the judge's own question twice would only repeat the same false belief."""

    def __init__(self, model: Model, question: str | None, criterion: str) -> None:
        self._model = model
        self._question = Question(
            builtin_prompt("verify"),
            "the verifier's prompt",
            system=builtin_prompt("system"),
            form=VERDICT,
            words={"criterion": criterion, "question": question or builtin_prompt("verify_question").strip()},
        )

    async def review(self, finding: str, case: Case, material: Material, media: Sequence[Shown]) -> Verdict:
        """A fail if the finding is confirmed, and otherwise a pass that says what was overturned."""
        try:
            # The finding is material too: it may quote the output.
            fine, reason = await self._question.put(self._model, case, material | {"finding": [finding]}, media)
        except SampleError as error:
            raise SampleError(f"the verification failed: {error} (the finding was: {finding})", error.raw) from error
        if fine:
            return Verdict("pass", f"{reason} (overturned: {finding})", overturned=True)
        return Verdict("fail", f"{finding} (confirmed: {reason})")


def bind_judge(check: JudgeCheck, models: Models) -> Callable[[Case, Output], Awaitable[Verdict]]:
    """The check's grader. It raises SampleError where there is no verdict, and leaves `negate` to the caller."""
    name = check.name or check.kind
    judge: Callable[[Case, Material, Sequence[Shown]], Awaitable[Verdict]]
    is_local = models.options(check.model).provider == "local"
    every_turn = sees_every_turn(check) and not is_local
    if is_local:
        from steelyard.judges.local import bind_local

        judge, seen = partial(_ask_local, bind_local(check, models)), frozenset({"input", "context", "output"})
    else:
        question = question_of(check, name)
        judge, seen = partial(_ask, question, models.get(check.model)), question.variables
    verifier = _verifier(check, name, models)

    async def grade(case: Case, output: Output) -> Verdict:
        if check.needs == "expected" and case.expected is None:
            return Verdict("skipped", "the case has no `expected`")
        part = check.part_of(output)
        if "actions" in seen:
            refuse_unread(*part.actions or ())
        material = only(material_for(case, part, every_turn=every_turn, files=check.attachments), seen)
        require(material, check.needs)
        media = media_for(case, [output], material) if check.attachments else []
        verdict = await judge(case, material, media)
        if verifier and verdict.status == "fail":
            return await verifier.review(verdict.reason, case, material, media)
        return verdict

    return grade


def sees_every_turn(check: JudgeCheck) -> bool:
    return check.reads_every_turn and check.extract is None and check.turn in (None, "all")


async def _ask(question: Question, model: Model, case: Case, material: Material, media: Sequence[Shown]) -> Verdict:
    return Verdict.of(*await question.put(model, case, material, media))


async def _ask_local(
    judge: Callable[[Case, Material], Awaitable[Verdict]], case: Case, material: Material, media: Sequence[Shown]
) -> Verdict:
    if media:
        raise SampleError(f"a local model reads only text, and this case has images or files. {OPT_OUT}")
    return await judge(case, material)


def question_of(check: JudgeCheck, name: str) -> Question:
    if isinstance(check.examples, str):
        raise SteelyardError(f"{check.examples} has not been read: load the check before using it.")
    question = Question(
        check.template(),
        check.prompt or f"the prompt of '{name}'",
        system="\n".join([builtin_prompt("system"), *_guidance(check), *map(_example, check.examples)]),
        form=VERDICT,
        words={"criterion": check.criterion_text() or None},
    )
    for part in ("output", check.needs):
        if part and part not in question.variables:
            raise SteelyardError(
                f"{check.prompt}: the prompt of '{name}' never shows the judge the {part}. Add {{{{ {part} }}}} to it."
            )
    return question


def _guidance(check: JudgeCheck) -> list[str]:
    return [f"How to apply the criterion:\n{check.guidance}\n"] if check.guidance else []


def _example(example: Example) -> str:
    sections = enclose(gather(example.input, example.output, example.context, example.expected))
    reason = example.reason or f"The output {'meets' if example.label else 'does not meet'} the criterion."
    reply = json.dumps({"reason": reason, "pass": example.label}, ensure_ascii=False)
    return "\n".join(["An example of material:", *map(str, sections.values()), "The right reply to it:", reply, ""])


def _verifier(check: JudgeCheck, name: str, models: Models) -> Verifier | None:
    if check.verify is None:
        return None
    model = chat_model(models, check.model_names()[-1], f"verify the findings of '{name}'")
    # A prompt of the user's own may be the only place that says what is being checked.
    criterion = [check.criterion_text(), check.template() if check.prompt else "", *_guidance(check)]
    return Verifier(model, check.verify.question, "\n\n".join(filter(None, criterion)))
