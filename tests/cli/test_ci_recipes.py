import json
import os
import shlex
import shutil
import signal
import sys
from pathlib import Path

import pytest

import steelyard
from steelyard.api.start import outdated_pipelines, write_pipeline
from steelyard.cli.commands.start import init
from steelyard.scaffold.recipe import installed_from
from support.batches import BatchServer
from support.ci import read, run_job, shallow_clone, shell
from support.git import commit_all, git, needs_git
from support.project import Project
from support.results import recorded

WORKFLOW = ".github/workflows/steelyard.yml"
TARGET = "release/$(>hacked)"
SUITE = """
cases: {path: data/*.jsonl}
system:
  prompt: {model: main, file: prompts/answer.txt}
  depends_on: [../app, "odd [1].txt"]
  expect_model: ${BOT_MODEL}
models:
  main: {model: "${MAIN_MODEL:-small}", api_key_env: MAIN_KEY, base_url: "https://llm.example.com/v1"}
  judge: {provider: anthropic, model: large}
  near: {model: tiny, base_url: "http://localhost:8080/v1"}
checks:
  - python: rules:polite
  - json_schema: {schema: shape.json}
"""


@pytest.fixture
def repository(project, monkeypatch):
    (project.folder / ".git").mkdir()
    monkeypatch.chdir(project.folder)
    return project


@pytest.fixture
def full_suite(repository):
    for name in ("prompts/answer.txt", "words.py", "own.py", "shape.json", "odd [1].txt", "notes.md", "../app/x.py"):
        repository.write(f"evals/{name}", "")
    repository.write("evals/rules.py", "import words")
    repository.write("requirements.txt", "")
    repository.jsonl("evals/data/a.jsonl", [{"input": "${NOT_A_VARIABLE}", "checks": [{"python": "own:check"}]}])
    return repository.write("evals/steelyard.yaml", SUITE)


def steps(path=WORKFLOW):
    return {step.get("name", step.get("uses")): step for step in read(path)["jobs"]["steelyard"]["steps"]}


def watched(path=WORKFLOW):
    listed = steps(path)["Look at the target branch"]["run"].partition(" -- \\\n")[2].partition("\nthen")[0]
    return set(shlex.split(listed.replace("\\\n", "")))


@pytest.fixture
def runner(tmp_path_factory):
    """Installing is left to test_ci_jobs.py: here `python` only makes an environment that holds this Steelyard."""
    tools = Project(tmp_path_factory.mktemp("tools"))
    activate = f"PATH={Path(sys.executable).parent}:$PATH; python() {{ echo python $*; }}"
    tools.write("python", f"#!/bin/sh\nmkdir -p .venv/bin; echo '{activate}' > .venv/bin/activate\n").chmod(0o755)
    return {"PATH": f"{tools.folder}{os.pathsep}{os.environ['PATH']}"}


def test_an_existing_suite_gets_only_a_recipe_with_its_own_files_and_variables(full_suite):
    init(Path("evals"), "github")
    assert not Path("evals/bot.py").exists()
    path = ".github/workflows/steelyard-evals.yml"
    own = ["baseline.json", "data", "prompts/answer.txt", "shape.json", "steelyard.yaml", "odd [1].txt"]
    own += ["own.py", "rules.py", "words.py"]
    assert watched(path) == {path, "app", "requirements.txt", *(f"evals/{name}" for name in own)}
    assert not any(read(path)["on"][event] for event in ("pull_request", "merge_group"))  # so that it can be required
    gating = [step for step in steps(path).values() if "steelyard run" in step.get("run", "")]
    assert [set(step["env"]) for step in gating] == [{"ANTHROPIC_API_KEY", "BOT_MODEL", "MAIN_KEY", "MAIN_MODEL"}] * 2
    assert not any("${{" in step.get("run", "") for step in steps(path).values())
    assert list(outdated_pipelines(full_suite)) == []


def test_a_pipeline_that_overrides_the_suites_repeats_is_outdated(repository):
    repository.suite(system={"python": "app:answer"}, repeats=5)
    init(Path(), "github")
    Path(WORKFLOW).write_text(Path(WORKFLOW).read_text().replace("--sample", "--repeats auto --sample"))
    assert "follow the suite's `repeats`" in next(outdated_pipelines(Path()))
    init(Path(), "github", renew=True)
    assert "--repeats" not in Path(WORKFLOW).read_text()


def test_a_system_that_does_not_name_its_files_runs_on_every_pull_request(repository, capsys):
    repository.suite(system={"python": "app:answer"})
    init(Path(), "github")
    assert not watched()
    assert "no `system.depends_on`" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("files", "command", "python"),
    [
        ({"pyproject.toml": "[tool.ruff]", "requirements.txt": "-r base.txt", "base.txt": ""}, "-r ./requirements", 0),
        ({"pyproject.toml": "[project]\nrequires-python = '<3.15,>=3.13'", "src/a.py": ""}, "--editable .\n", 13),
        ({"pyproject.toml": "[project]\nrequires-python = '>=3.8'"}, "-r /dev/stdin", 11),
        ({"pyproject.toml": "[project]", "uv.lock": "", ".python-version": "3.14.1\r\n"}, "uv sync --locked", 14),
        ({"pyproject.toml": "\ufeff[tool.poetry.dependencies]\npython = '^3.12'"}, "poetry install", 12),
        ({"pyproject.toml": "[project]", "poetry.lock": "", ".python-version": "3.9"}, "poetry install", 11),
    ],
)
def test_the_app_is_installed_as_the_repository_does_it(repository, files, command, python):
    for name, text in files.items():
        repository.write(name, text)
    init(Path(), "github")
    assert command in steps()["Install"]["run"]
    assert steps()["actions/setup-python@v6"]["with"]["python-version"] == f"3.{python or sys.version_info.minor}"
    assert {name.partition("/")[0] for name in files} <= watched()


@pytest.mark.parametrize(("service", "path"), [("github", WORKFLOW), ("gitlab", ".gitlab-ci.yml")])
def test_validate_sees_an_outgrown_pipeline_and_its_command_renews_it_without_loss(repository, service, path):
    init(Path(), service, comment=service == "github")
    assert "out of date" not in repository.cli("validate").text
    edited = Path(path).read_text().replace("--sample 100", "--sample 7") + "# my own\n"
    Path(path).write_text(edited)
    with pytest.raises(steelyard.SteelyardError, match="there already"):
        init(Path(), service)
    with Path("steelyard.yaml").open("a") as suite:
        suite.write("\nrequires: {env: [SHOP_KEY], files: [prices.csv]}\n")
    repository.write("prices.csv", "")
    repository.write("requirements.txt", "")
    repository.write(".python-version", "3.19")

    said = repository.cli("validate", env={"SHOP_KEY": "x"})
    assert said.code == 0
    assert all(part in said.text for part in ("SHOP_KEY", "prices.csv", "-r ./requirements.txt", "Python 3.19"))
    assert repository.cli(*said.text.partition("To renew it: steelyard")[2].split()).code == 0
    assert list(outdated_pipelines(Path())) == []
    assert Path(f"{path}.old").read_text() == edited
    assert Path(path).read_text().endswith("# my own\n")
    assert ("gh api" in Path(path).read_text()) == (service == "github")
    init(Path(), service, renew=True)
    assert not Path(f"{path}.old1").exists()


def test_renewing_spares_files_that_are_not_only_steelyards(repository):
    init(Path(), "gitlab")
    unmarked = Path(".gitlab-ci.yml").read_text().partition("# End of")[0] + "deploy: {script: make}\n"
    for service, path, text in (("gitlab", ".gitlab-ci.yml", unmarked), ("github", WORKFLOW, "name: mine\n")):
        repository.write(path, text)
        with pytest.raises(steelyard.SteelyardError, match=r"your own jobs|did not write it"):
            init(Path(), service, renew=True)
        assert Path(path).read_text() == text


ON_REQUESTS = """{if: '$CI_PIPELINE_SOURCE == "merge_request_event"'"""


@pytest.mark.parametrize(
    ("main", "stage", "merge_requests"),
    [
        ("build: {script: !reference [.a, b]}", "test", False),
        ("stages: [.pre, lint, ship]\nbuild: {script: make}", "lint", False),
        ("include: [{local: /ci/*.yml}]", "check", True),
        (f"workflow: {{rules: [{ON_REQUESTS}}}]}}\nbuild: {{script: make}}", "test", True),
        (f"workflow: {{rules: [{ON_REQUESTS}, when: never}}, when: always]}}", "test", False),
        ("include: [{template: Workflows/MergeRequest-Pipelines.gitlab-ci.yml}]", "test", True),
    ],
)
def test_the_gitlab_job_joins_the_pipelines_and_stages_that_the_project_has(repository, main, stage, merge_requests):
    repository.write(".gitlab-ci.yml", main)
    repository.write("ci/jobs.yml", "stages: [check]\nlint: {script: make, only: [merge_requests]}")
    left = write_pipeline(Path(), "gitlab").steps_left
    assert Path(".gitlab-ci.yml").read_text() == main
    assert "`- local: .gitlab/steelyard.yml`" in " ".join(left)
    jobs = read(".gitlab/steelyard.yml")
    [rule] = jobs["steelyard-merge-request"]["rules"]
    assert (jobs[".steelyard"]["stage"], "merge_request_event" in rule["if"]) == (stage, merge_requests)
    assert list(outdated_pipelines(Path())) == []


def test_gitlab_jobs_that_merge_checks_overlook_are_named(repository):
    repository.write(".gitlab-ci.yml", f"unit: {{script: make}}\nlint: {{script: make, rules: [{ON_REQUESTS}}}]}}")
    assert "Merge checks overlook unit, as" in " ".join(write_pipeline(Path(), "gitlab").steps_left)


@pytest.mark.parametrize(
    ("url", "source", "advice"),
    [
        ("https://user:token@git.example.com/s.git", "git+https://git.example.com/s.git@abc123", "is private"),
        ("ssh://git@git.example.com/s.git", "git+ssh://git@git.example.com/s.git@abc123", "no SSH key"),
        ("file:///home/user/steelyard", "", "Add STEELYARD_SOURCE"),
    ],
)
def test_steelyard_is_installed_from_the_commit_that_wrote_it(repository, monkeypatch, runner, url, source, advice):
    repository.write("site/steelyard-1.dist-info/METADATA", "Name: steelyard\nVersion: 1\n")
    origin = {"url": url, "vcs_info": {"vcs": "git", "commit_id": "abc123"}}
    repository.write("site/steelyard-1.dist-info/direct_url.json", json.dumps(origin))
    monkeypatch.syspath_prepend(repository.folder / "site")
    assert installed_from() == source
    assert advice in write_pipeline(Path(), "github").steps_left[0]
    done = shell(steps()["Install"]["run"], repository.folder, runner | {"STEELYARD_SOURCE": ""})
    assert (f"python -m pip install steelyard @ {source}\n" if source else "STEELYARD_SOURCE: Set it to") in done.stdout
    assert bool(done.returncode) != bool(source)


def test_the_job_installs_the_extras_that_the_suite_needs(repository, runner):
    repository.suite(system={"python": "app:answer"})
    init(Path(), "github")
    repository.write("data/a.parquet", "")
    models = {"nli": {"provider": "local", "model": "small"}}
    repository.suite(system={"python": "app:answer", "trace": "otel"}, cases="data/*", models=models)
    assert "install Steelyard with local, otel" in next(outdated_pipelines(Path()))
    init(Path(), "github", renew=True)
    assert list(outdated_pipelines(Path())) == []
    url, extras = "git+https://example.com/s.git@abc", "[local,otel,parquet]"
    named = f"steelyard{extras} @ {url}"
    # As a bare name, the folder would be looked up in a registry.
    for source, package in ((url, named), (f"steelyard[otel] @ {url}", named), ("steelyard", f"/steelyard{extras}")):
        done = shell(steps()["Install"]["run"], repository.folder, runner | {"STEELYARD_SOURCE": source})
        assert done.stdout.endswith(f"{package}\n")


@needs_git
def test_a_commands_imports_the_calibrations_and_a_committed_env_file_are_watched(repository):
    for name in ("words.py", "prompt.txt", "calibrations/kind.json", ".env", "notes.md"):
        repository.write(name, "")
    repository.write("bot.py", "import words")
    git(repository.folder, "init")
    git(repository.folder, "add", ".env")
    repository.suite(system={"command": ["python", "-m", "bot"], "depends_on": ["prompt.txt"]})
    init(Path(), "github")
    assert {"bot.py", "words.py", "calibrations", ".env"} <= watched()
    assert "notes.md" not in watched()


def test_an_optional_variable_stays_unset_and_a_missing_key_says_who_gets_none(repository, runner):
    repository.suite(system={"python": "app:answer"}, requires={"env": ["SHOP_KEY"]})
    repository.write(".env", "OPENAI_BASE_URL=http://localhost:8080/v1\nREGION=north\n")
    init(Path(), "github")
    repository.write("bin/steelyard", "#!/bin/sh\nenv\n").chmod(0o755)
    repository.write(".venv/bin/activate", "PATH=$PWD/bin:$PATH")
    script = steps()["Run every case afresh, so that a provider's drift shows"]["run"]
    env = runner | {"OPENAI_BASE_URL": "", "REGION": "south"}
    seen = shell(script, repository.folder, env | {"SHOP_KEY": "k"}).stdout
    assert ("REGION=south" in seen, "OPENAI_BASE_URL" in seen) == (True, False)
    done = shell(script, repository.folder, env | {"SHOP_KEY": ""})
    assert (done.returncode, "Dependabot" in done.stdout, "forks" in done.stdout) == (1, True, True)


@pytest.mark.parametrize(
    ("earlier", "summary", "request_made"),
    [("", "Pass.", "issues/5/comments"), ("77", "Pass.", "PATCH"), ("77", None, "PATCH"), ("", None, None)],
)
def test_the_comment_is_updated_in_place_and_never_left_stale(repository, runner, earlier, summary, request_made):
    init(Path(), "github", comment=True)
    if summary:
        repository.write("steelyard-report/summary.md", summary)
    step = steps()["Comment on the pull request"]
    gh = f'gh() {{ if [ "$2" = --paginate ]; then echo {earlier}; else echo "$@"; fi; }}\n'
    env = runner | {"GITHUB_REPOSITORY": "team/shop", "NUMBER": "5", "MARK": step["env"]["MARK"]}
    sent = shell(gh + step["run"], repository.folder, env).stdout
    parts = (request_made, earlier, "body=<!-- steelyard -->", summary or "was not run")
    assert all(part in sent for part in parts) if request_made else not sent


@needs_git
@pytest.mark.slow
@pytest.mark.parametrize(("service", "event"), [("github", "pull_request"), ("github", "merge_group"), ("gitlab", "")])
def test_the_recipes_commands_gate_a_fresh_clone(tmp_path, monkeypatch, runner, service, event):
    origin = tmp_path / "origin"
    origin.mkdir()
    monkeypatch.chdir(origin)
    git(origin, "init", f"--initial-branch={TARGET}")
    init(Path("my evals"), service)
    first = Project(origin).run("my evals").document
    steelyard.accept(steelyard.load_result(first["run_id"], suite="my evals"), by="tester", reason="first")
    commit_all(origin)
    git(origin, "switch", "--create", "docs")
    (origin / "notes.md").write_text("unrelated")
    commit_all(origin)
    git(origin, "switch", "--create", "change")
    bot = origin / "my evals/bot.py"
    bot.write_text(bot.read_text().replace("$20", "$25"))
    (origin / "my evals/baseline.json").unlink()
    commit_all(origin)

    def job(branch, target):
        clone = shallow_clone(origin, branch, tmp_path / f"clone-{branch[:4]}")
        done = run_job(service, clone, runner, target, {"STEELYARD_SOURCE": "x"}, event if target else "")
        assert not (clone / "hacked").exists()
        return done, clone / "steelyard-report"

    done, reports = job("docs", TARGET)
    assert (done.returncode, reports.exists(), "was not run" in done.stdout) == (0, False, True)
    done, reports = job("change", TARGET)
    assert done.returncode == 1, done.stdout
    result = json.loads((reports / "result.json").read_text())
    assert (result["decision"], result["scope"]["sample"]) == ("regression", 100)
    assert {path.suffix for path in reports.iterdir()} == {".html", ".md", ".xml", ".json"}
    if service == "gitlab":  # a fork that made the change on its own copy of the target branch
        fork = tmp_path / "fork"
        git(origin, "clone", "--branch=change", origin, fork)
        git(fork, "branch", "--move", TARGET)
        (tmp_path / "parent.git").symlink_to(origin)
        names = {"CI_PROJECT_ID": "2", "CI_MERGE_REQUEST_PROJECT_ID": "1", "STEELYARD_SOURCE": "x"}
        names["CI_MERGE_REQUEST_PROJECT_URL"] = (tmp_path / "parent").as_uri()
        done = run_job(service, shallow_clone(fork, TARGET, tmp_path / "of-fork"), runner, TARGET, names)
        assert done.returncode == 1, done.stdout
    elif event == "pull_request":  # a harmless change, after which the filter would miss a file
        git(origin, "switch", "--create", "grown", "docs")
        (origin / "my evals/prices.csv").write_text("")
        with (origin / "my evals/steelyard.yaml").open("a") as suite:
            suite.write("\nrequires: {files: [prices.csv]}\n")
        commit_all(origin)
        done, _ = job("grown", TARGET)
        assert (done.returncode, "my evals/prices.csv" in " ".join(done.stdout.split())) == (2, True), done.stdout
        init(Path("my evals"), service, renew=True)
        (origin / "poetry.lock").write_text("")  # as an install may leave
        init(Path("my evals"), service, check=True)
    done, reports = job(TARGET, None)
    result = json.loads((reports / "result.json").read_text())
    assert (done.returncode, result["scope"]["sample"], result["replayed_samples"]) == (0, None, 0)


@needs_git
@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("timeout"), reason="the job's shell uses GNU timeout")
@pytest.mark.parametrize("service", ["github", "gitlab"])
def test_a_later_nightly_job_collects_the_batch_that_outlasted_the_first(tmp_path, runner, service):
    origin, env = Project(tmp_path / "origin"), {"STEELYARD_SOURCE": "."}
    with BatchServer("Hello.") as server:
        origin.jsonl("cases.jsonl", [{"input": "Hi"}])
        origin.suite(system={"prompt": {}}, checks=["not_empty"], models={"main": server.options()})
        git(origin.folder, "init", "--initial-branch=main")
        steelyard.accept(steelyard.run(origin.folder), by="reviewer", reason="First")
        write_pipeline(origin.folder, service, batch=True)
        write_pipeline(origin.folder, service, renew=True)
        commit_all(origin.folder)
        first, second = (shallow_clone(origin.folder, "main", tmp_path / name) for name in ("first", "second"))

        # This `timeout` takes the real one's alarm as soon as the batch is being waited for.
        tools = Project(tmp_path / "tools")
        tools.write("timeout", f'#!/bin/sh\necho $$ > {tools.folder}/id\nexec {shutil.which("timeout")} "$@"\n').chmod(
            0o755
        )

        def time_is_up(method, path):
            if method == "GET":
                server.after = lambda method, path: None
                os.kill(int((tools.folder / "id").read_text()), signal.SIGALRM)

        server.ending, server.after = "in_progress", time_is_up
        done = run_job(service, first, {"PATH": f"{tools.folder}{os.pathsep}{runner['PATH']}"}, secrets=env)
        assert done.returncode == 124, done.stdout
        shutil.copytree(first / ".steelyard", second / ".steelyard")
        server.ending = "completed"
        done = run_job(service, second, runner, secrets=env)
        assert (done.returncode, server.sizes, server.is_tidy) == (0, [3], True), done.stdout
        assert (run_job(service, second, runner, secrets=env).returncode, server.sizes) == (0, [3, 3])


@needs_git
def test_a_baseline_is_asked_for_only_until_the_default_branch_has_one(project):
    def advice():
        pipeline = write_pipeline(project.folder, "github")
        (project.folder / WORKFLOW).unlink()
        return [step.partition(":")[0] for step in pipeline.steps_left if "both jobs are red" in step]

    git(project.folder, "init", "--initial-branch=main")
    project.suite(cases=[{"id": "a", "input": "q"}], checks=["not_empty"])
    assert advice() == ["Accept a baseline and merge it"]
    recorded(project, {"a": "yes"}, accept=True)
    assert advice() == ["Commit baseline.json and merge it into the default branch"]
    commit_all(project.folder)
    assert advice() == []
