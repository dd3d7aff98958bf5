"""What differs between the baseline's system and the run's, or may, and cannot be put back in a temporary copy."""

import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from steelyard.analysis.changes import Changes
from steelyard.baselines import git
from steelyard.config.keys import by_key
from steelyard.core.dependencies import PACKAGE, VARIABLE
from steelyard.core.run import Run
from steelyard.core.secrets import is_credential
from steelyard.core.words import listing
from steelyard.rebuilding.versions import Trials, Versions


def not_undone(before: Run, now: Run, versions: Versions, trials: Trials) -> Iterator[str]:
    """What is known to have stayed as it is today while the baseline's version ran."""
    system = versions.plan.suite.system
    if system.form and system.form.remote:
        yield "the service that the suite calls, which answers as it is deployed now"
    for key, value in by_key(system.model_dump(exclude={"depends_on"}), "system"):
        if versions.checkout.leads_back(str(value)):
            yield f"the files that `{key}` names by their full path, which does not lead into the temporary copy"
    differing = Changes(before, now).parts.get("system", [])
    source = versions.checkout.source
    ignored = git.ignored(source, [name for name in differing if (source / name).exists()])
    watched_in_both = before.setup.dependencies.keys() & now.setup.dependencies.keys()
    for name in differing:
        if name.startswith(PACKAGE):
            yield f"{name}, which went from {before.setup.dependencies[name]} to {now.setup.dependencies[name]}"
        elif name.startswith(VARIABLE) and not any(key.endswith(f".{name[1:]}") for key in versions.changes):
            yield f"the variable {name[1:]}, whose earlier value was not kept"
        elif name in ignored:
            yield f"{name}, which git ignores"
        elif name.endswith(".py") and name in watched_in_both and name not in trials.files_used:
            yield f"{name}, which was not imported from the temporary copy (it may be an installed package)"


def not_recorded(before: Run, versions: Versions, trials: Trials) -> Iterator[str]:
    """What the system uses and the baseline has no record of. Any of it may be why its own version fails today."""
    form = versions.plan.suite.system.form
    is_described = before.setup.dependencies or (form and form.self_contained)
    if (before.commit or "-dirty").endswith("-dirty") and not is_described:
        yield "edits that were uncommitted when the baseline was made, in files that it has no fingerprint of"
    if variables := _unrecorded_variables(before, versions, trials):
        yield (
            f"the variables that the system reads ({listing(variables, 8)}), whose earlier values were not kept. "
            "List them under `requires.env`, and runs will say when one changes"
        )
    if form and not (form.remote or form.self_contained or trials.all_seen):
        yield "the variables and unversioned files that the system's process reads, which cannot be watched"
    source = versions.checkout.source
    if files := [name for name in sorted(trials.unversioned) if _changed_since(before, source / name)]:
        yield f"files that the system reads, that git does not keep, and that may have changed: {listing(files, 8)}"


def _unrecorded_variables(before: Run, versions: Versions, trials: Trials) -> list[str]:
    """Those that the system's code reads or that give a model's address. A credential only says who is calling."""
    written = {key: str(value) for key, value in by_key(versions.keys)}
    addresses = (value for key, value in written.items() if key.endswith(".base_url"))
    named = {name for address in addresses for name in re.findall(r"\$\{(\w+)", address)}
    read = {name for name in trials.variables if f"system.env.{name}" not in written}
    values = versions.plan.environment.values
    return sorted(
        name
        for name in named | read
        if VARIABLE + name not in before.setup.dependencies and not is_credential(name, values.get(name, ""))
    )


def _changed_since(run: Run, path: Path) -> bool:
    """By `ctime`, since a file that is moved in keeps its `mtime`. For a missing file, its folder tells."""
    nearest = next(each for each in (path, *path.parents) if each.exists())
    return nearest.stat().st_ctime >= datetime.fromisoformat(run.started).timestamp()
