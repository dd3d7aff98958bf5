"""What a provider's faults do to a whole run."""

from support.llm import error, in_turn, verdict

KEY = "k3y"


def test_a_key_that_is_refused_midway_stops_the_run_unshown_and_finished_work_is_kept(project, server):
    project.jsonl("cases.jsonl", [{"input": word} for word in ("one", "two", "three", "four")])
    project.write(".env", f"MODEL_PASS={KEY}\n")
    project.suite(
        models={"main": server.options(api_key_env="MODEL_PASS", concurrency=1)},
        system={"prompt": {"model": "main"}},
        checks=["not_empty"],
        repeats=1,
    )
    server.respond = in_turn("ok", error(400, f"Bad request from {KEY}"), error(401, f"Incorrect key: {KEY}"))
    stopped = project.cli("run")
    assert (stopped.code, len(server.requests)) == (2, 3)
    assert "check MODEL_PASS" in stopped.text
    assert KEY not in stopped.text
    assert not [path for path in (project.folder / ".steelyard").iterdir() if KEY.encode() in path.read_bytes()]

    server.respond = "ok"
    document = project.run().document
    assert (document["checks"]["not_empty"]["passed"], document["replayed_samples"]) == (4, 1)
    assert len(server.requests) == 3 + 3 + 1  # the last tests the cached answer


def test_a_judges_dropped_temperature_is_reported(project, server):
    project.jsonl("cases.jsonl", [{"id": "a", "input": "Hello?"}])
    project.jsonl("outputs.jsonl", [{"id": "a", "output": "Hello!"}])
    project.suite(models={"judge": server.options()}, checks=[{"answers": {"model": "judge"}}])
    server.respond = lambda body: error(400, "temperature is deprecated") if "temperature" in body else verdict(True)
    done = project.cli("run", "--outputs", "outputs.jsonl")
    assert done.code == 0
    assert "the endpoint refused the temperature" in done.text
