"""The variants of an experiment, from `--vary KEY=A,B`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from steelyard.core.case import as_text
from steelyard.core.errors import InputError, SteelyardError
from steelyard.files.yaml import parse_yaml


def combinations(varied: Sequence[str] | Mapping[str, Sequence[Any]]) -> list[tuple[str, dict[str, Any]]]:
    """One variant for each combination of the values: its name, and the keys that it sets.

    `varied` holds texts such as `KEY=A,B`, or else each key's values.
    """
    choices: dict[str, Sequence[Any]] = dict(varied) if isinstance(varied, Mapping) else dict(map(_choices, varied))
    for key, values in choices.items():
        if isinstance(values, str) or not isinstance(values, Sequence) or any(values.count(v) > 1 for v in values):
            raise SteelyardError(f"`vary` needs a list of different values for {key}, such as [0, 0.7].")
    if len(choices) < len(varied):
        raise SteelyardError("--vary names a key twice. Give all its values at once, as in KEY=A,B,C.")
    last_parts = Counter(key.rpartition(".")[2] for key in choices)
    short = {key: key if last_parts[last := key.rpartition(".")[2]] > 1 else last for key in choices}
    variants = (dict(zip(choices, values, strict=True)) for values in product(*choices.values()))
    return [(", ".join(f"{short[key]}={as_text(value)}" for key, value in each.items()), each) for each in variants]


def _choices(text: str) -> tuple[str, list[Any]]:
    key, _, written = (part.strip() for part in text.partition("="))
    if not key or not written:
        raise SteelyardError(f"--vary {text}: write it as KEY=A,B, such as models.main.params.temperature=0,0.7.")
    # Templates and variables have braces and colons, which YAML would read as its own.
    is_yaml = any(part.lstrip().startswith(("'", '"', "[", "{")) for part in written.split(",") if "{{" not in part[:3])
    try:
        values = _yaml(f"[{written}]") if is_yaml else [_plain(part.strip(), key) for part in written.split(",")]
    except InputError:
        raise SteelyardError(
            f"--vary {key}: cannot read the values. Put each one in quotes, as in \"'a, b','c'\"."
        ) from None
    if "" in values and not is_yaml:
        raise SteelyardError(f"--vary {key}: one of the values is empty. Write '' for an empty text.")
    if any(values.count(value) > 1 for value in values):
        raise SteelyardError(f"--vary {key}: a value is given twice.")
    return key, values


def _plain(text: str, key: str) -> Any:
    """A number, a boolean or null where a suite file would take it for one; otherwise text, as a variable always is."""
    is_variable = key.startswith("system.env.") and text != "null"
    if is_variable or not text.replace(".", "", 1).removeprefix("-").isalnum():
        return text
    return parse_yaml(text, Path("--vary")).data


def _yaml(text: str) -> list[Any]:
    values: list[Any] = parse_yaml(text, Path("--vary")).data
    return values
