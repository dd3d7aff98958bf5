"""What a CI job must know of a suite: which files decide its result, and which variables it reads.

The suite is read as it is written, so that none of its keys need be at hand.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from steelyard.baselines.file import read_baseline
from steelyard.baselines.git import tracked
from steelyard.config.environment import expand, read_environment
from steelyard.config.home import Home
from steelyard.config.named_files import files_named_in, texts_in
from steelyard.config.suite_file import load_home, read_suite_file
from steelyard.core.dependencies import LISTED, PACKAGE, VARIABLE, Dependencies, listings_with, merged
from steelyard.core.errors import SteelyardError
from steelyard.core.secrets import secret_values
from steelyard.datasets.cases import load_cases
from steelyard.datasets.rows import find_files
from steelyard.datasets.source import CaseSource
from steelyard.providers.endpoints import PROVIDERS
from steelyard.store.database import FOLDER, Database
from steelyard.store.runs import Runs
from steelyard.systems.forms import FORMS, SystemOptions

_SET_BY_THE_RUNNER = re.compile(r"HOME|PATH|PWD|USER|CI|(?:CI|RUNNER|GITHUB)_(?!TOKEN$)\w+")


@dataclass(frozen=True)
class Needs:
    suite_file: Path
    baseline: Path
    has_system: bool
    files: list[Path] | None
    """Files, folders and globs. None where the suite does not say what its system is made of."""
    variables: dict[str, bool]
    """For each name, whether the run cannot do without it."""
    names_repeats: bool
    extras: list[str]
    """Steelyard's own."""


def needs_of(location: Path) -> Needs:
    file = read_suite_file(location)
    folder, environment = file.path.parent, read_environment(file.path.parent)
    written = {key: value for key, value in file.data.items() if key != "cases" or not isinstance(value, list)}
    suite = file.data | expand(written, environment.values, [])
    system = _section(suite, "system")
    forms = [form for key, form in FORMS.items() if key in system]
    home = load_home(file.path)
    named = [file.path, home.baseline, *_files(suite, folder), *_watched(merged(_records(home)), folder)]
    if (folder / home.calibrations).exists():
        named.append(folder / home.calibrations)
    if (folder / ".env").is_file() and Path(".env") in tracked(folder):
        named.append(folder / ".env")
    with suppress(ValidationError):  # a run will report it
        if "command" in system and (form := SystemOptions.model_validate({"command": system["command"]}).form):
            named += form.likely_files(folder)
    variables = dict.fromkeys((*environment.from_file, *dict(_mentioned(written))), False)
    variables |= dict.fromkeys(_required(written, suite, environment.values), True)
    return Needs(
        file.path,
        home.baseline,
        has_system=bool(forms),
        files=named if any(form.self_contained for form in forms) or system.get("depends_on") else None,
        variables={
            name: required
            for name, required in sorted(variables.items())
            if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and not _SET_BY_THE_RUNNER.fullmatch(name)
        },
        names_repeats="repeats" in suite,
        extras=list(_extras(suite, folder)),
    )


def _extras(suite: dict[str, Any], folder: Path) -> Iterator[str]:
    models = _section(suite, "models")
    if any(_section(models, name).get("provider") == "local" for name in models):
        yield "local"
    if _section(suite, "system").get("trace") is not None:
        yield "otel"
    with suppress(SteelyardError, ValidationError):
        files = find_files(CaseSource.model_validate(suite.get("cases")), folder)
        if any(file.suffix.lower() == ".parquet" for file in files):
            yield "parquet"


def _files(suite: dict[str, Any], folder: Path) -> Iterator[Path]:
    places = [_section(suite, "system").get("depends_on"), _section(suite, "requires").get("files")]
    own_checks = []
    with suppress(SteelyardError, ValidationError):  # cases written in the suite, or faults that a run will report
        source = CaseSource.model_validate(suite.get("cases"))
        places.append(source.path)
        cases = load_cases(source, folder).cases
        own_checks = [case.checks for case in cases]
        # By their kind, so that the job also runs for those that are added later.
        attached = (Path(attachment.file) for case in cases for attachment in case.attachments)
        places.append(sorted({str(file.with_name(f"*{file.suffix}")) for file in attached}))
    yield from (folder / name for name in texts_in([places, suite.get("workspace")]))
    yield from files_named_in([suite, own_checks], folder)


def _records(home: Home) -> Iterator[Dependencies]:
    """What the system was seen to use in the baseline and in the latest run, where there are any."""
    with suppress(SteelyardError):
        yield read_baseline(home.baseline).run.setup.dependencies
    if (home.folder / FOLDER).is_dir():
        with suppress(SteelyardError), Database(home.folder) as database:
            runs = Runs(database)
            yield runs.header(runs.find("latest", home.name))[1].setup.dependencies


def _watched(record: Dependencies, folder: Path) -> Iterator[Path]:
    """A listed folder stands for its members."""
    for name, state in record.items():
        in_a_listed_folder = any(listing in record for listing in listings_with(name))
        if state == LISTED:
            yield (folder / name).parent
        elif not (in_a_listed_folder or name.startswith((PACKAGE, VARIABLE)) or (folder / name).is_dir()):
            yield folder / name


def _mentioned(written: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Each `${NAME}`, and the sign of its default if it has one."""
    for text in texts_in(written):
        yield from re.findall(r"(?<!\$)\$\{(\w+)(?:(:-)|\})", text)


def _required(written: dict[str, Any], suite: dict[str, Any], values: Mapping[str, str]) -> Iterator[str]:
    yield from (name for name, has_default in _mentioned(written) if not has_default)
    yield from texts_in(_section(suite, "requires").get("env"))
    models = _section(suite, "models")
    for model in (_section(models, name) for name in models):
        yield from texts_in(model.get("api_key_env"))
        if (provider := str(model.get("provider", "openai"))) not in PROVIDERS:
            continue
        own_url, url_variable, key_variable = PROVIDERS[provider]
        url = str(model.get("base_url") or "")
        if not url and (values.get(url_variable) or not own_url):
            yield url_variable
        hosted = not url or url.startswith(own_url.removesuffix("/v1"))
        headers = {str(name): str(value) for name, value in _section(model, "headers").items()}
        if hosted and not (model.get("api_key_env") or model.get("api_key_command")) and not secret_values(headers):
            yield key_variable


def _section(keys: dict[str, Any], name: str) -> dict[str, Any]:
    return section if isinstance(section := keys.get(name), dict) else {}
