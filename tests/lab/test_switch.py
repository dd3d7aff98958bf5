"""Both switches against all commands and public functions, found by walking, so that a new one is covered too."""

import asyncio
import inspect
import json
import subprocess
import sys

import pytest
import typer

import steelyard
from steelyard.cli.app import app

COMMANDS_WITH_NO_SUITE = {"init", "schema", "import promptfoo"}
FUNCTIONS_WITH_NO_SUITE = {"verify", "averify"}
ALSO_NEEDED = {"--by", "--reason", "--hash", "--input"}

EACH_IN_TURN = """if True:
    import contextlib, io, json, sys
    from steelyard.cli import main
    ends = {}
    for name, arguments in json.loads(sys.argv[1]).items():
        sys.argv[1:], said = arguments, io.StringIO()
        with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
            try: main()
            except SystemExit as end: ends[name] = [end.code, said.getvalue()]
    print(json.dumps(ends))
"""


def calls(command, words=()):
    """Each command's name, with arguments that get it past the parser."""
    for name, inner in getattr(command, "commands", {}).items():
        yield from calls(inner, (*words, name))
    if not hasattr(command, "commands"):
        arguments = list(words)
        for parameter in (one for one in command.params if one.required or one.opts[0] in ALSO_NEEDED):
            value = "." if parameter.name == "suite" else "evidence.jsonl"
            values = [value] * (parameter.nargs if parameter.nargs > 0 else 2)
            arguments += [parameter.opts[0], *values] if parameter.param_type_name == "option" else values
        yield " ".join(words), arguments


@pytest.fixture(params=["variable", "suite"])
def switch_off(request, lab, monkeypatch):
    def switch_off():
        if request.param == "variable":
            monkeypatch.setenv("STEELYARD_ENABLED", "false")
        else:
            lab.prepare(enabled=False)
        return request.param

    lab.prepare()
    monkeypatch.chdir(lab.folder)
    return switch_off


def test_every_command_exits_2(lab, switch_off):
    lab.approve()
    exempt = COMMANDS_WITH_NO_SUITE if switch_off() == "suite" else ()
    walked = {name: arguments for name, arguments in calls(typer.main.get_command(app)) if name not in exempt}
    assert {"run", "lab run", "baseline accept", "self-test"} <= set(walked)
    command = [sys.executable, "-c", EACH_IN_TURN, json.dumps(walked)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)
    ends = json.loads(done.stdout)
    assert ends.keys() == walked.keys()
    assert {name: end for name, end in ends.items() if end[0] != 2 or "is disabled by" not in end[1]} == {}


@pytest.mark.parametrize("name", [name for name in steelyard.__all__ if name.islower() and name != "record_call"])
def test_every_function_raises(lab, switch_off, name):
    result = lab.judge()
    if switch_off() == "suite" and name in FUNCTIONS_WITH_NO_SUITE:
        assert "suite" not in inspect.signature(getattr(steelyard, name)).parameters
        return
    function, known = getattr(steelyard, name), {"result": result, "before": result, "after": result, "suite": "."}
    parameters = inspect.signature(function).parameters.values()
    needed = [one.name for one in parameters if one.default is one.empty and one.kind is not one.VAR_KEYWORD]
    with pytest.raises(steelyard.SteelyardError, match="is disabled by"):
        returned = function(**{name: known.get(name, "evidence.jsonl") for name in needed})
        if inspect.iscoroutine(returned):
            asyncio.run(returned)


def test_the_users_own_system_keeps_working_when_steelyard_is_off(monkeypatch):
    monkeypatch.setenv("STEELYARD_ENABLED", "false")
    assert steelyard.record_call({"model": "m"}) == {"model": "m"}


def test_a_disabled_suite_says_so_even_if_the_lab_would_refuse_it(lab):
    assert "is disabled by" in lab.prepare(enabled=False, system={"python": "bot:answer"}).refusal()
