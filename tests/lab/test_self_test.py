import shutil
from pathlib import Path

import pytest

import steelyard
from steelyard.checks.catalog import ASSERTIONS


@pytest.mark.slow
def test_every_assertion_is_tried_both_ways_and_nothing_is_left_behind(project):
    done = project.cli("self-test", "--json", env={"TMPDIR": str(project.folder)})
    trials = {trial["name"]: trial for trial in done.document["trials"]}
    both_ways = {f"{assertion.kind}.{status}" for assertion in ASSERTIONS for status in ("pass", "fail")}
    assert (done.code, done.document["ok"], done.document["passed"]) == (0, True, len(trials))
    assert set(trials) == both_ways | {"store", "regression", "tampered_baseline"}
    assert trials["budget.fail"]["detail"].startswith("fail, exit 1: ")
    assert not list(project.folder.iterdir())


FAULTS = {
    "checks/paths.py": "def _touches(*_): return False",
    "baselines/integrity.py": "def find_edit(*_): return None",
    "analysis/gate/drops.py": "Drops.differences = []",
    "store/rows.py": "_decode = decode_attempt\n"
    "def decode_attempt(*row): return replace(_decode(*row), output=Output(output='lost'))",
}


def test_a_broken_installation_fails_in_just_the_broken_places(project):
    copy = shutil.copytree(Path(steelyard.__file__).parent, project.folder / "site" / "steelyard")
    for name, fault in FAULTS.items():
        (copy / name).write_text(f"{(copy / name).read_text('utf-8')}\n{fault}\n", "utf-8")
    done = project.cli("self-test", "--json", env={"PYTHONPATH": str(copy.parent)})
    wrong = {trial["name"] for trial in done.document["trials"] if not trial["ok"]}
    assert (done.code, done.document["ok"]) == (1, False)
    assert wrong == {"protected_paths.fail", "store", "regression", "tampered_baseline"}
