"""A verifier tests one finding. Asking the same question twice would only repeat the same false belief."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from steelyard.config.judges import builtin_prompt
from steelyard.config.models import ModelOptions
from steelyard.core.case import Case
from steelyard.core.errors import SampleError, SteelyardError
from steelyard.core.output import Output
from steelyard.core.protocols import Provider
from steelyard.core.switch import refuse_if_disabled
from steelyard.core.verdict import Verdict
from steelyard.files.validation import explain
from steelyard.judges.question import Question, chat_model
from steelyard.judges.replies import VERDICT
from steelyard.judges.sections import Material, material_of
from steelyard.providers.model import Model, Models


class Verifier:
    def __init__(self, model: Model, question: str | None, criterion: str) -> None:
        self._model = model
        self._question = Question(
            builtin_prompt("verify"),
            "the verifier's prompt",
            system=builtin_prompt("system"),
            form=VERDICT,
            words={"criterion": criterion, "question": question or builtin_prompt("verify_question").strip()},
        )

    async def review(self, finding: str, case: Case, material: Material) -> Verdict:
        """A fail if the finding is confirmed, and otherwise a pass that says what was overturned."""
        try:
            # The finding is material too: it may quote the output.
            fine, reason = await self._question.put(self._model, case, material | {"finding": [finding]})
        except SampleError as error:
            raise SampleError(f"the verification failed: {error} (the finding was: {finding})", error.raw) from error
        if fine:
            return Verdict("pass", f"{reason} (overturned: {finding})", overturned=True)
        return Verdict("fail", f"{finding} (confirmed: {reason})")


async def averify(
    finding: str,
    case: Case,
    output: Output | str,
    *,
    model: Mapping[str, Any] | Provider,
    question: str | None = None,
    criterion: str = "",
) -> Verdict:
    """Test a fault that your own grader found: a fail if it is confirmed, a pass if not, an error if the call fails.

    `model` is what an entry of a suite's `models` holds, or a Provider. `question` replaces the built-in question
    about the finding, and `criterion` says what your grader was checking.
    """
    refuse_if_disabled()
    try:
        options = model if isinstance(model, Provider) else ModelOptions.model_validate(model)
    except ValidationError as error:
        faults = " ".join(message for _, message in explain(error, ModelOptions))
        raise SteelyardError(f"the verifier's `model`: {faults}") from error
    models = Models({"verifier": options}, env=os.environ, folder=Path.cwd(), cache=None)
    verifier = Verifier(chat_model(models, "verifier", "verify a finding"), question, criterion)
    try:
        material = material_of(case, Output(output=output) if isinstance(output, str) else output)
        return await verifier.review(finding, case, material)
    except SampleError as error:
        return Verdict("error", str(error), raw=error.raw)
    finally:
        if options is not model:  # a Provider is its owner's to close
            await models.aclose()
