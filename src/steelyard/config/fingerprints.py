"""Hashes of what a run depends on. They are the same in every checkout, and hold no secret."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from steelyard.checks.base import Check
from steelyard.config.judges import builtin_prompt
from steelyard.config.models import ModelOptions
from steelyard.config.plan import Plan
from steelyard.config.python_source import code_hashes, function_source
from steelyard.config.suite import Suite
from steelyard.core.credentials import named_secret
from steelyard.core.dependencies import VARIABLE
from steelyard.core.hashes import short_digest
from steelyard.core.secrets import is_credential, newly_secret_values, secret_values
from steelyard.core.setup import Fingerprints
from steelyard.files.states import content_hash
from steelyard.files.text import reading


def check_hash(check: Check, suite: Suite) -> str:
    """Covers all that decides the check's verdicts. A judge's is also what its calibration belongs to."""
    return short_digest(check.fingerprint(_Sources(suite)))


def user_hash(plan: Plan) -> str | None:
    """Covers all that decides what the simulated user says, if there is one."""
    if plan.user is None:
        return None
    return short_digest([builtin_prompt("user"), plan.user.max_turns, _Sources(plan.suite).model(plan.user.user)])


def former_check_hash(check: Check, suite: Suite) -> str | None:
    """As older releases took it: of a Python check from its source's text, and of others without written defaults."""
    if check.function is None:
        return short_digest([check.kind, check.definition()]) if check.written_defaults() else None
    return short_digest([check.kind, check.definition(), function_source(check.function, suite.folder)])


@dataclass(frozen=True)
class _Sources:
    suite: Suite

    def code(self, function: str | Callable[..., Any]) -> object:
        return code_hashes(function, self.suite.folder)

    def model(self, name: str) -> dict[str, Any]:
        model = self.suite.models[name]
        if not isinstance(model, ModelOptions):
            return {"provider": type(model).__qualname__, "version": str(getattr(model, "version", ""))}
        if model.provider == "local" and (weights := self.suite.folder / model.model).is_dir():
            return model.identity() | {"model": file_hashes(self.suite.files_matching(model.model), weights)}
        return model.identity()


def system_fingerprints(plan: Plan) -> Fingerprints:
    """The model, the prompts and the system."""
    suite, system = plan.suite, plan.suite.system
    files = [file for name in system.depends_on for file in suite.files_matching(name)]
    if form := system.form:
        files += form.files(suite.folder)
    pieces = _hashes(plan.masker.json(_settings(suite))) | file_hashes(files, suite.folder)
    return model_and_prompt_hashes(suite) | {"system": pieces}


def model_and_prompt_hashes(suite: Suite) -> Fingerprints:
    form = suite.system.form
    settings = _Sources(suite).model(form.model) if form and form.model is not None else None
    return {
        "model": _hashes({"expect_model": suite.system.expect_model, "settings": settings}),
        "prompts": _hashes(form.prompts() if form else {}),
    }


def _settings(suite: Suite) -> dict[str, Any]:
    system = suite.system
    return system.written() | (system.form.settings(suite.folder) if system.form else {})


def former_system_hashes(plan: Plan) -> dict[str, str]:
    """From revision 0's to today's, where a value is masked now that was not then."""
    settings, values = _settings(plan.suite), newly_secret_values(named_values(plan))
    now = _hashes(plan.masker.json(settings))
    # It knew fewer shapes too, such as no card numbers, so it may have found none.
    then = (_hashes(plan.masker.without(values, shapes=shapes).json(settings)) for shapes in (True, False))
    return {hashes[name]: now[name] for hashes in then for name in now if hashes[name] != now[name]}


def _hashes(pieces: dict[str, Any]) -> dict[str, str]:
    return {name: short_digest(piece) for name, piece in pieces.items() if piece is not None}


def is_local_file(folder: Path, word: str) -> bool:
    return not Path(word).is_absolute() and os.path.isfile(folder / word)  # noqa: PTH113 (never raises, whatever the word)


def file_hashes(files: Iterable[Path], folder: Path) -> dict[str, str]:
    return {Path(os.path.relpath(file, folder)).as_posix(): _content_hash(file) for file in sorted(set(files))}


def _content_hash(path: Path) -> str:
    with reading(path):
        return content_hash(path)


def named_variables(plan: Plan) -> dict[str, str | None]:
    """Those of `.env` and `requires.env`, without credentials. A system may read its model or prompt from any."""
    values = {
        name: plan.environment.values.get(name) for name in (*plan.environment.from_file, *plan.suite.requires.env)
    }
    return {name: value for name, value in values.items() if not is_credential(name, value or "")}


def required_variables(plan: Plan) -> dict[str, str]:
    """By `$NAME`, a hash of each variable under `requires.env` that is no credential."""
    required = {name: plan.environment.values.get(name, "") for name in plan.suite.requires.env}
    # A URL may hold a password, which can be rotated without changing the system.
    return {
        VARIABLE + name: _slow_hash(name, plan.masker.text(value) if "://" in value else value)
        for name, value in required.items()
        if plan.suite.system.forms and not is_credential(name, value)
    }


def masked_settings(plan: Plan) -> dict[str, str]:
    """By `$NAME`, a hash of each value in `system:` that is masked for its name alone: `PROMPT_KEY: support-v2`."""
    hidden: dict[str, list[str]] = {}
    for name, value in named_values(plan):
        is_masked = secret_values({name: value}) or named_secret(name, value)
        if is_masked and plan.masker.json({name: value}) != {name: value} and not is_credential(name, value):
            hidden.setdefault(name, []).append(value)
    return {VARIABLE + name: _slow_hash(name, "\n".join(dict.fromkeys(values))) for name, values in hidden.items()}


def named_values(plan: Plan) -> Iterator[tuple[str, str]]:
    """The texts in `system:` with their names, and the variables whose values stand in it."""
    system = plan.suite.system
    written = system.written()
    text = json.dumps(written, ensure_ascii=False)
    query = system.form.parameters() if system.form else {}
    return _entries([written, query, {name: value for name, value in plan.environment.values.items() if value in text}])


def _entries(value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        yield from ((name, item) for name, item in value.items() if isinstance(item, str))
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _entries(item)


@lru_cache(maxsize=256)
def _slow_hash(name: str, value: str) -> str:
    """As for a password, in case one hides under a plain name: baselines are committed."""
    data, salt = (text.encode("utf-8", "surrogatepass") for text in (value, f"steelyard {name}"))
    return hashlib.pbkdf2_hmac("sha256", data, salt, 100_000).hex()[:16]
