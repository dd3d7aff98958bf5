"""The API inside a running event loop, as in a notebook, where a run takes its samples in another thread."""

import asyncio

import steelyard


def in_a_cell(function, *arguments, **keywords):
    async def cell():
        return function(*arguments, **keywords)

    return asyncio.run(cell())


def test_an_experiment_can_be_run(project):
    keys = {"models": {"main": {"provider": "echo", "model": "echo"}}, "system": {"prompt": {}}, "repeats": 1}
    project.suite(cases=[{"input": "Hi", "expected": "yes"}], checks=["contains_expected"], **keys)
    found = in_a_cell(steelyard.experiment, project.folder, {"system.prompt.template": ["no", "yes"]})
    assert [variant.figure("contains_expected").value for variant in found.variants] == [0, 1]


def test_a_run_that_needs_more_samples_can_be_accepted(tmp_path):
    async def answer(case):
        return "yes"

    keys = {"system": {"python": answer}, "checks": ["contains_expected"]}
    suite = steelyard.Suite(name="bot", folder=tmp_path, cases=[steelyard.Case(input="q", expected="yes")], **keys)
    steelyard.accept(steelyard.run(suite), by="tester", reason="first")
    brief = steelyard.run(suite)
    in_a_cell(steelyard.accept, brief, by="tester", reason="second")
    assert (brief.samples, steelyard.load_result(suite=suite).samples) == (1, 4)
