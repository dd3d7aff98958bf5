"""A plan: a suite with its cases and files read, and everything checked that can be without a call."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from steelyard.checks.base import Check
from steelyard.checks.holdout_names import HoldoutNames
from steelyard.config.check_list import CheckList
from steelyard.config.conversation import SCRIPT_FIELDS, ConversationOptions, Script, read_scripts
from steelyard.config.environment import Environment
from steelyard.config.home import Home
from steelyard.config.keys import system_settings
from steelyard.config.models import ModelOptions
from steelyard.config.suite import Suite
from steelyard.config.suite_file import LoadedSuite
from steelyard.config.system import endpoint_secrets
from steelyard.core.case import Case
from steelyard.core.errors import Fault, InputError, suggest
from steelyard.core.hashes import digest
from steelyard.core.secrets import Masker, secret_values
from steelyard.datasets.attachments import Attacher
from steelyard.datasets.cases import Dataset, load_cases, tag_notes
from steelyard.datasets.rows import find_files
from steelyard.datasets.source import CaseSource
from steelyard.datasets.table import plain_name


@dataclass(frozen=True)
class Plan:
    suite: Suite
    """With the system's files read in and its model named."""
    home: Home
    environment: Environment
    masker: Masker
    cases: list[Case]
    checks: CheckList
    notes: list[str]
    """What looks like a slip in the dataset."""
    reread: dict[str, str]
    """By id, the content hash that the first release took of each case that it read otherwise."""
    scripts: dict[str, Script] = field(default_factory=dict)
    """By id, those of the cases that are conversations."""
    user: ConversationOptions | None = None
    """With its model named, where one plays the user."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The system's, as a run keeps them to show what changed."""

    @cached_property
    def case_files(self) -> set[Path]:
        source = self.suite.cases
        files = find_files(source, self.suite.folder) if isinstance(source, CaseSource) else [self.home.file]
        return {file.resolve() for file in (*files, *self.attached_files) if file}

    @cached_property
    def attached_files(self) -> set[Path]:
        return {Path(attachment.path) for case in self.cases for attachment in case.attachments}

    @cached_property
    def answer_fields(self) -> set[str]:
        """The keys of the cases' metadata that hold right answers, for this suite's checks, or a user's next words."""
        fields = {key for check in self.checks for key in check.answer_fields}
        spellings = {key for case in self.cases for key in case.metadata if plain_name(key) in fields} if fields else ()
        return fields.union(spellings, SCRIPT_FIELDS if self.scripts else ())

    @cached_property
    def holdout_names(self) -> HoldoutNames:
        return HoldoutNames(self.cases)

    def model_names(self) -> set[str]:
        """The keys of the models that a run calls, beside the system's."""
        return self.checks.model_names() | ({self.user.user} if self.user else set())

    def is_paid_judge(self, check: Check) -> bool:
        models = (self.suite.models[name] for name in check.model_names())
        return check.is_judge and any(getattr(model, "provider", None) != "local" for model in models)

    def checks_for(self, case: Case) -> list[Check]:
        return [*(check for check in self.checks.shared if check.applies_to(case)), *self.checks.own.get(case.id, ())]


def make_plan(loaded: LoadedSuite, dataset: Dataset | None = None) -> Plan:
    """Raises InputError with every fault found. `dataset` is the suite's, where the caller has read it already."""
    faults: list[Fault] = []
    suite = with_system_loaded(loaded, faults)
    checks = CheckList(loaded)
    try:
        dataset = dataset or read_cases(loaded)
    except InputError as error:
        raise InputError(*faults, *checks.faults, *error.faults) from error
    scripts, dataset = read_scripts(dataset, faults, switched_on=suite.conversation is not None)
    user = _simulated_user(loaded, faults) if suite.system.form and any(one.goal for one in scripts.values()) else None
    checks.add_own(dataset)
    faults += [*checks.faults, *_unmet_requirements(loaded, dataset), *_unused_attachments(loaded, dataset)]
    if not faults and not checks.shared and not checks.own and all(c.expected_score is None for c in dataset.cases):
        message = "nothing would be checked. Add `checks:`, such as `- not_empty`, or give cases an `expected_score`."
        faults.append(loaded.fault(("checks",), message))
    if faults:
        raise InputError(*faults)
    cases = [_held_out(case, suite.holdout) for case in dataset.cases]
    if answers := {key for check in checks for key in check.answer_fields}:
        cases = [_with_answers_named(case, answers) for case in cases]
    notes = [*tag_notes(dataset, {name: check.tags for name, check in checks.by_name.items()}), *dataset.notes]
    masker = masker_for(loaded)
    settings = system_settings(suite, loaded.file, masker)
    return Plan(
        suite, loaded.home, loaded.environment, masker, cases, checks, notes, dataset.reread, scripts, user, settings
    )


def masker_for(loaded: LoadedSuite) -> Masker:
    return Masker(_credentials(loaded.suite, loaded.environment))


def read_cases(loaded: LoadedSuite, refusal: Callable[[str], str | None] = lambda file: None) -> Dataset:
    """`refusal` says why an attachment may not be opened."""
    source, folder = loaded.suite.cases, loaded.suite.folder
    if isinstance(source, CaseSource):
        return load_cases(source, folder, Attacher(source.attachments, folder, refusal))
    if "cases" not in loaded.suite.model_fields_set:
        raise InputError(loaded.fault((), "`cases` is missing. Name a file of cases, as in `cases: cases.jsonl`."))
    if loaded.file:
        return Dataset.from_yaml(loaded.file, ("cases",))
    return Dataset.from_rows(source, lambda _, message: loaded.fault((), message))


def with_system_loaded(loaded: LoadedSuite, faults: list[Fault]) -> Suite:
    suite = loaded.suite
    if (form := suite.system.form) is None:
        return suite
    try:
        options = form.load(loaded)
    except InputError as error:
        faults += error.faults
        return suite
    return suite.model_copy(update={"system": suite.system.model_copy(update={form.key: options})})


def _simulated_user(loaded: LoadedSuite, faults: list[Fault]) -> ConversationOptions | None:
    if (options := loaded.suite.conversation) is None:
        message = "a case has a `goal` and no `input`. Add `conversation: {user: MODEL}` for a model to play the user, "
        faults.append(loaded.fault(("cases",), message + "or give the case an `input`."))
        return None
    try:
        return options.model_copy(update={"user": loaded.choose_model(options.user, "user")})
    except ValueError as error:
        message = str(error).replace("`model:`", "`conversation: {user: NAME}`")
        faults.append(loaded.fault(("conversation", "user"), f"the user of a case with a `goal`: {message}"))
        return options


def _unmet_requirements(loaded: LoadedSuite, dataset: Dataset) -> Iterator[Fault]:
    suite, requires = loaded.suite, loaded.suite.requires
    for index, name in enumerate(requires.files):
        if not (suite.folder / name).exists():
            yield loaded.fault(("requires", "files", index), f"the suite requires the file {name}, which is missing.")
    for index, name in enumerate(requires.env):
        if not loaded.environment.values.get(name):
            message = f"the suite requires the variable {name}. Export it, or put it in a .env file beside the suite."
            yield loaded.fault(("requires", "env", index), message)
    for index, name in enumerate(suite.system.depends_on):
        if not suite.files_matching(name):
            message = f"depends_on names {name}, but there is no such file, so a change to it could not be seen."
            yield loaded.fault(("system", "depends_on", index), message)
    for case in dataset.cases if requires.fields else ():
        fields = case.metadata | (case.input if isinstance(case.input, dict) else {}) | case.to_json()
        if not case.skip and (missing := [name for name in requires.fields if fields.get(name) in (None, "")]):
            yield dataset.fault(case.id, f"case '{case.id}' has no {', '.join(missing)}, which the suite requires.")


def _unused_attachments(loaded: LoadedSuite, dataset: Dataset) -> Iterator[Fault]:
    """After a slip in a field's name, every case would be answered and judged without its files."""
    for field_name in loaded.suite.cases.attachments if isinstance(loaded.suite.cases, CaseSource) else ():
        names = {name for case in dataset.cases for name, value in case.named_fields().items() if value}
        if plain_name(field_name) not in map(plain_name, names):
            message = f"`attachments`: no case names a file in `{field_name}`. {suggest(field_name, names)}"
            yield loaded.fault(("cases", "attachments"), message)


def hashed_into_holdout(case_id: str, share: float) -> bool:
    """By the id alone, so that adding cases moves none, and a larger share keeps all those of a smaller one."""
    return share > 0 and int(digest(["holdout", case_id])[:8], 16) < share * 16**8


def _with_answers_named(case: Case, answers: set[str]) -> Case:
    """A column `Relevant` is read as `relevant`. Users' code may read it as it is spelled, so that stays too."""
    named = {name: value for key, value in case.metadata.items() if (name := plain_name(key)) in answers}
    if named.keys() <= case.metadata.keys():
        return case
    return case.model_copy(update={"metadata": named | case.metadata})


def _held_out(case: Case, share: float) -> Case:
    """A critical case must be in every run, so only its own `split` can hold it out."""
    if case.split is None and not case.critical and hashed_into_holdout(case.id, share):
        return case.model_copy(update={"split": "holdout"})
    return case


def _credentials(suite: Suite, environment: Environment) -> Iterator[str]:
    """Every value that the environment or the suite marks as secret."""
    models = [model for model in suite.models.values() if isinstance(model, ModelOptions)]
    yield from secret_values(environment.values)
    yield from secret_values(suite.system.env)
    yield from (environment.values.get(model.api_key_env or "", "") for model in models)
    for model in models:
        yield from endpoint_secrets(model.base_url or "", model.headers)
    if form := suite.system.form:
        yield from form.secrets()
