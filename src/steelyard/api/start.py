"""Starting a suite: the starter, a CI pipeline, and the schema for editors."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import get_args

from steelyard.config.home import SUITE_FILE, find_suite_file
from steelyard.core.errors import SteelyardError
from steelyard.core.words import some
from steelyard.files.text import write_text
from steelyard.scaffold.monitor import MonitorRecipe
from steelyard.scaffold.recipe import Recipe, Service
from steelyard.store.database import FOLDER, Database
from steelyard.systems.forms import suite_schema

__all__ = [
    "Pipeline",
    "check_pipeline",
    "outdated_pipelines",
    "suite_schema",
    "write_monitor_job",
    "write_pipeline",
    "write_starter",
]

_STARTER = ("steelyard.yaml", "cases.jsonl", "bot.py")


def write_starter(folder: Path) -> list[Path]:
    if _names_a_file(folder):
        raise SteelyardError(f"{folder} names a file, and a starter suite needs a folder: `steelyard init evals`.")
    if taken := [name for name in _STARTER if (folder / name).exists()]:
        advice = "Name a new folder: `steelyard init evals`."
        raise SteelyardError(f"{', '.join(taken)} would be overwritten, so nothing was written. {advice}")
    for name in _STARTER:
        write_text(folder / name, (files("steelyard.scaffold") / "starter" / name).read_text(encoding="utf-8"))
    Database(folder).close()
    write_text(folder / FOLDER / "suite.schema.json", json.dumps(suite_schema(), indent=2, ensure_ascii=False) + "\n")
    return [folder / name for name in _STARTER]


@dataclass(frozen=True)
class Pipeline:
    path: Path
    steps_left: list[str]
    """What the user still has to do for it to work."""
    starter: list[Path]
    """The files of the starter suite, if there was no suite yet."""


def write_pipeline(
    location: Path, service: Service, *, renew: bool = False, comment: bool = False, batch: bool = False
) -> Pipeline:
    if comment and service != "github":
        raise SteelyardError("--comment is for GitHub. GitLab shows the results on the merge request by itself.")
    is_new = not (renew or _names_a_file(location) or any(location.glob("steelyard.y*ml")))
    recipe = Recipe.of(service, location / SUITE_FILE if is_new else find_suite_file(location))
    recipe.refuse_if_unwritable(renew=renew)
    starter = write_starter(location) if is_new else []
    return Pipeline(recipe.path, recipe.write(comment=comment, batch=batch), starter)


def write_monitor_job(location: Path, service: Service, *, renew: bool = False) -> Pipeline:
    recipe = MonitorRecipe.of(service, find_suite_file(location))
    recipe.refuse_if_unwritable(renew=renew)
    return Pipeline(recipe.path, recipe.write(comment=False, batch=False), [])


def check_pipeline(suite: Path, service: Service) -> None:
    """Refuses a pipeline that would end green, without a run, on a change to one of the suite's files."""
    recipe = Recipe.of(service, find_suite_file(suite))
    if unwatched := recipe.blind_spots():
        raise SteelyardError(
            f"{os.path.relpath(recipe.path)} does not watch {some(unwatched)}, so a later pull request could break the "
            f"suite without running it. Run the suite on your machine, then this, and commit the file: {recipe.renewal}"
        )


def outdated_pipelines(suite: Path) -> Iterator[str]:
    """A sentence for each pipeline that `init` wrote and that the suite has outgrown."""
    for service in get_args(Service):
        recipe = Recipe.of(service, find_suite_file(suite))
        try:
            if lacks := recipe.lacks():
                stale = f"{os.path.relpath(recipe.path)} is out of date: it does not {', or '.join(lacks)}."
                yield f"{stale} To renew it: {recipe.renewal}"
        except SteelyardError as error:  # a fault in the repository's other files is not the suite's
            yield f"The pipeline could not be checked: {error}"


def _names_a_file(location: Path) -> bool:
    return location.is_file() or location.suffix in (".yaml", ".yml")
