"""Commands that add cases at the same time lose none of them."""

from concurrent.futures import ThreadPoolExecutor

from steelyard import Case
from steelyard.case_tools.target import Target
from steelyard.systems.forms import load_suite


def test_cases_that_are_added_at_once_are_all_kept_and_none_twice(project):
    def named(name):
        return [Case(id=f"{name}{number}", input=f"{name} {number}", expected="yes") for number in range(100)]

    targets = [Target(load_suite(project.folder), None) for _ in range(4)]
    with ThreadPoolExecutor(4) as threads:
        added = list(threads.map(Target.add, targets, map(named, "abca")))
    assert sorted(map(len, added)) == [0, 100, 100, 100]
    assert {case.id for case in project.cases()} == {"old", *(case.id for name in "abc" for case in named(name))}
