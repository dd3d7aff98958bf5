"""A form of system is one source file and one line in the list. This adds one to a copy of the package."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import steelyard
from steelyard.config import suite

FORM = """
from steelyard.core.options import Options
from steelyard.core.output import Output
from steelyard.systems.base import System
from steelyard.systems.form import Form


class ParrotOptions(Options):
    says: str
    api_key: str = ""


class ParrotForm(Form[ParrotOptions]):
    key = "parrot"
    options_type = ParrotOptions

    def open(self, plan, models, limiter):
        return Parrot(self.options, plan.suite.folder / "calls.log")


class Parrot(System):
    def __init__(self, options, log):
        self.options, self.log = options, log

    async def answer(self, case):
        with self.log.open("a") as log:
            log.write(".")
        return Output(output=f"{self.options.says} {self.options.api_key}")
"""

USE = """
import json, pathlib, steelyard
from steelyard.config.fingerprints import system_fingerprints
from steelyard.config.plan import make_plan
from steelyard.systems.forms import load_suite, suite_schema

def write(system):
    suite = {"system": system | {"version": 1}, "cases": [{"input": "hi"}], "checks": ["not_empty"], "repeats": 1}
    pathlib.Path("steelyard.yaml").write_text(json.dumps(suite))

def run(**options):
    write({"parrot": options})
    return steelyard.run(".").replayed_samples, system_fingerprints(make_plan(load_suite(".")))["system"]

def fault(system):
    write(system)
    try:
        load_suite(".")
    except steelyard.SteelyardError as error:
        return str(error)

print(json.dumps({
    "runs": [run(says="a"), run(says="a"), run(says="b"), run(says="b", api_key="q7Zt4Lm9Xw2Rv8Kd")],
    "mistyped": fault({"parrot": {"sais": "a"}}),
    "two": fault({"parrot": {"says": "a"}, "python": "bot:answer"}),
    "schema": list(suite_schema()["$defs"]["ParrotOptions"]["properties"]),
    "in_code": steelyard.Suite(cases=[], system={"parrot": {"says": "c"}}).system.parrot.says,
}))
"""


@pytest.mark.slow
def test_a_new_form_is_validated_run_cached_fingerprinted_and_masked(tmp_path):
    package, project = tmp_path / "steelyard", tmp_path / "project"
    shutil.copytree(Path(steelyard.__file__).parent, package)
    (package / "systems/parrot.py").write_text(FORM)
    listing, last = package / "systems/forms.py", '    "steelyard.systems.command:CommandForm",\n'
    listing.write_text(listing.read_text().replace(last, f'{last}    "steelyard.systems.parrot:ParrotForm",\n'))
    project.mkdir()

    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", USE], cwd=project, env=env, capture_output=True, text=True, check=False
    )

    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    replayed, fingerprints = zip(*seen["runs"], strict=True)
    assert replayed == (0, 1, 0, 0)
    assert fingerprints[0] == fingerprints[1]
    assert fingerprints[1]["parrot"] != fingerprints[2]["parrot"]
    assert "Did you mean 'says'?" in seen["mistyped"]
    assert "give one of python, prompt, http, command and parrot, not python and parrot" in seen["two"]
    assert (seen["schema"], seen["in_code"]) == (["says", "api_key"], "c")
    stored = b"".join(file.read_bytes() for file in (project / ".steelyard").rglob("*") if file.is_file())
    assert stored
    assert b"q7Zt4Lm9Xw2Rv8Kd" not in stored


def test_the_suite_that_the_lab_reads_can_describe_no_system():
    with pytest.raises(ValueError, match="command"):
        suite.Suite(cases=[], system={"command": ["true"]})
