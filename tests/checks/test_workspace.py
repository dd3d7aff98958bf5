import hashlib
import os

import pytest

from steelyard.core.errors import SampleError
from steelyard.files.workspace import Workspace

DIGEST = hashlib.sha256(b"inside").hexdigest()


@pytest.fixture
def root(project):
    project.write("work-other/private.txt", "outside")
    return project.write("work/out/report.txt", "inside").parents[1]


def test_a_missing_file_fails_both_file_checks(grade):
    assert grade("file_exists", "Done.", path="absent.txt").status == "fail"
    assert grade("file_hash", "Done.", path="absent.txt", sha256=DIGEST).status == "fail"


def test_a_digest_may_be_in_capitals(root, grade):
    assert grade("file_hash", "Done.", path="work/out/report.txt", sha256=DIGEST.upper()).status == "pass"


@pytest.mark.parametrize("path", ["out/report.txt", r"out\report.txt", "./out/../out/report.txt", "link/report.txt"])
def test_a_file_inside_is_read_however_it_is_reached(path, root):
    (root / "link").symlink_to(root / "out")
    (root.parent / "alias").symlink_to(root)
    assert Workspace(root.parent / "alias").sha256(path) == DIGEST


@pytest.mark.parametrize(
    "path",
    [
        *("../work-other/private.txt", "../work/out/report.txt", "{root}/out/report.txt"),
        *("file", "folder/private.txt", "folder/absent", "dangling", "loop/../file"),
    ],
)
def test_nothing_outside_is_read(path, root):
    (root / "file").symlink_to("../work-other/private.txt")
    (root / "folder").symlink_to(root.parent / "work-other")
    (root / "dangling").symlink_to("../absent")
    (root / "loop").symlink_to("loop")
    workspace = Workspace(root)
    with pytest.raises(SampleError, match="outside the workspace"):
        workspace.sha256(path.format(root=root))
    assert workspace.read == {}


@pytest.mark.parametrize("path", ["out", "pipe", "loop", "out/report.txt/more"])
def test_what_is_not_a_regular_file_is_missing(path, root):
    os.mkfifo(root / "pipe")
    (root / "loop").symlink_to("loop")
    assert Workspace(root).sha256(path) is None


def test_a_path_that_the_system_refuses_is_an_error(root):
    with pytest.raises(SampleError, match="cannot be read"):
        Workspace(root).sha256("a\0b")


def test_a_run_sees_one_state_of_a_file_and_the_next_run_sees_it_deleted(root):
    first, second = Workspace(root), Workspace(root)
    first.sha256("out/report.txt")
    (root / "out/report.txt").unlink()
    assert (first.sha256("out/report.txt"), second.sha256("out/report.txt")) == (DIGEST, None)
    assert (first.read, second.read) == ({"out/report.txt": DIGEST}, {"out/report.txt": None})
