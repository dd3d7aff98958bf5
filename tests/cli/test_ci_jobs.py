"""The written jobs in full: they install a real project in a fresh clone, and the services' linters accept them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from steelyard.api.start import write_pipeline
from support.ci import run_job, shallow_clone, shell
from support.git import commit_all, git
from support.project import Project
from support.shared import ROOT

pytestmark = pytest.mark.heavy

STANDARD = f"""
[project]
name = "shop"
version = "1"
requires-python = ">=3.{sys.version_info.minor}"
dependencies = ["iniconfig"]

[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
"""
POETRY = f"""
[tool.poetry]
name = "shop"
version = "1"
packages = [{{include = "shop", from = "src"}}]

[tool.poetry.dependencies]
python = "^3.{sys.version_info.minor}"
iniconfig = "*"

[build-system]
requires = ["poetry-core"]
build-backend = "poetry.core.masonry.api"
"""
BOT = """
import iniconfig  # which Steelyard does not bring

KNOWN = {known}

def answer(case):
    return "good" if int(case.input) < KNOWN else "sorry"
"""
SUITE = """
cases: cases.jsonl
system: {python: "shop.bot:answer", depends_on: [../src/shop/bot.py], deterministic: true}
checks: [contains_expected]
"""


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    """The environment of a machine that has only Python, git and a way to its package registry."""
    home = tmp_path_factory.mktemp("runner")
    subprocess.run([sys.executable, "-m", "venv", home / "python"], check=True)
    registry = ("PIP_", "UV_", "SSL_CERT_", "REQUESTS_CA_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
    env = {name: value for name, value in os.environ.items() if name.upper().startswith(registry)}
    return env | {"HOME": str(home), "PATH": f"{home}/python/bin:/usr/bin:/bin", "PIP_COMPILE": "false"}


@pytest.mark.parametrize("service", ["github", "gitlab"])
@pytest.mark.parametrize("tool", ["pip", "uv", "poetry"])
def test_the_job_is_red_on_a_broken_branch_and_green_on_one_that_is_only_behind(tmp_path, runner, tool, service):
    origin = tmp_path / "origin"
    project = Project(origin)
    project.write("pyproject.toml", POETRY if tool == "poetry" else STANDARD)
    project.write(".gitignore", "__pycache__\n")
    project.write("src/shop/__init__.py", "")
    project.write("evals/steelyard.yaml", SUITE)
    project.jsonl("evals/cases.jsonl", [{"id": f"c{n}", "input": str(n), "expected": "good"} for n in range(20)])
    git(origin, "init", "--initial-branch=main")
    if tool != "pip":
        locked = shell(f"python -m pip install {tool} && {tool} lock", origin, runner)
        assert locked.returncode == 0, locked.stdout

    def commit(known, accept=False):
        project.write("src/shop/bot.py", BOT.format(known=known))
        if accept:
            run = project.run("evals", env={"PYTHONPATH": str(origin / "src")}).document
            approval = ("--hash", run["hash"], "--by", "tester", "--reason", "better")
            assert project.cli("baseline", "accept", "evals", *approval).code == 0
        write_pipeline(origin / "evals", service, renew=True)
        commit_all(origin)

    commit(10, accept=True)
    for branch, known in (("broken", "5"), ("innocent", "10  # the rest are still to do")):
        git(origin, "switch", "--create", branch, "main")
        commit(known)
    git(origin, "switch", "main")
    commit(20, accept=True)

    for branch, expected in (("broken", (1, "regression")), ("innocent", (0, "pass"))):
        clone = shallow_clone(origin, branch, tmp_path / branch)
        done = run_job(service, clone, runner, "main", {"STEELYARD_SOURCE": str(ROOT)})
        report = clone / "steelyard-report/result.json"
        assert report.exists(), done.stdout
        assert (done.returncode, json.loads(report.read_text())["decision"]) == expected, done.stdout
        shutil.rmtree(clone)


@pytest.mark.parametrize(
    ("service", "linter"),
    [("github", ["actionlint"]), ("gitlab", ["check-jsonschema", "--builtin-schema", "vendor.gitlab-ci"])],
)
def test_the_services_linter_accepts_the_recipes(project, monkeypatch, service, linter):
    if not shutil.which(linter[0]):
        pytest.skip(f"{linter[0]} is not on PATH")
    git(project.folder, "init")
    monkeypatch.chdir(project.folder)
    project.write("bare/nightly.yaml", "cases: [{input: hi}]")
    project.write("keys/steelyard.yaml", 'models: {main: {model: "${NAME:-small}"}}\nsystem: {prompt: {template: hi}}')
    recipes = [write_pipeline(Path("it's new"), service).path]
    project.write("pyproject.toml", '[project]\nname = "shop"\n')
    recipes.append(write_pipeline(Path("bare/nightly.yaml"), service).path)
    with Path(".gitlab-ci.yml").open("a") as main:
        main.write("stages: [build]\nbuild: {stage: build, script: make}\n")
    project.write("uv.lock", "")
    recipes.append(write_pipeline(Path("keys"), service, comment=service == "github", batch=True).path)
    done = subprocess.run([*linter, *recipes], capture_output=True, encoding="utf-8")
    assert (len(set(recipes)), done.returncode) == (3, 0), done.stdout
