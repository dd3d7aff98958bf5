"""The job that `init --ci --monitor` writes."""

import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from support.ci import read, shell

FILES = {"github": ".github/workflows/steelyard-evals-monitor.yml", "gitlab": ".gitlab/steelyard-evals-monitor.yml"}


def written(project, service):
    project.write("evals/steelyard.yaml", "checks: [{contains: good}]")
    done = project.cli("init", "evals", "--ci", service, "--monitor")
    assert done.code == 0 and "Write evals/fetch-logs.sh" in done.text, done.text
    return project.folder / FILES[service]


@pytest.mark.slow
@pytest.mark.parametrize("service", FILES)
def test_the_job_fetches_the_logs_and_is_red_after_a_bad_week(project, service):
    job = read(written(project, service))
    if service == "github":
        script = [step["run"] for step in job["jobs"]["monitor"]["steps"] if "run" in step][-1]
    else:
        script = job["steelyard-evals-monitor-nightly"]["script"][-1]
    rows = [
        {"id": at, "input": "Hello", "output": output, "time": str(datetime.now(UTC) - timedelta(weeks=ago))}
        for ago, output in ((2, "good"), (1, "bad"), (0, "good"))
        for at in range(20)
    ]
    project.jsonl("source.jsonl", rows)
    project.write("evals/fetch-logs.sh", 'cp source.jsonl "$1"')
    project.write(".venv/bin/activate", "")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = shell(script, project.folder, os.environ | {"PATH": path, "TMPDIR": str(project.folder)})
    assert done.returncode == 1 and "REGRESSION" in done.stdout, done.stdout
    assert (project.folder / "steelyard-report/monitor.html").exists()


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("service", "linter"),
    [("github", ["actionlint"]), ("gitlab", ["check-jsonschema", "--builtin-schema", "vendor.gitlab-ci"])],
)
def test_the_services_linter_accepts_the_job(project, service, linter):
    if not shutil.which(linter[0]):
        pytest.skip(f"{linter[0]} is not on PATH")
    done = subprocess.run([*linter, written(project, service)], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout
