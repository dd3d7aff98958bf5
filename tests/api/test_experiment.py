"""`experiment`, against a model on loopback."""

import pytest

import steelyard
from steelyard.config.variants import combinations
from support.llm import LlmServer, verdict

CASES = [{"id": f"c{n}", "input": f"question {n}", "expected": "yes"} for n in range(20)]
MODELS = "system.prompt.model=large,small,tiny"


@pytest.fixture
def shop(project):
    def respond(body):
        if "response_format" in body:
            return verdict(True)
        return "no" if body["model"] == "tiny" and "question 1" in body.text else "yes"

    with LlmServer(respond) as server:
        prices = {"large": 10, "small": 2, "tiny": 1}
        models = {name: server.options(model=name, price={"input": usd, "output": usd}) for name, usd in prices.items()}
        keys = {"cases": CASES, "models": models, "system": {"prompt": {"model": "large"}}, "repeats": 1}
        project.server = server
        project.set = lambda **more: project.suite(**keys | {"checks": ["contains_expected"]} | more)
        project.set()
        yield project


def experiment(project, *options):
    done = project.cli("experiment", "--json", "-", *options)
    assert done.code == 0, done.text
    return done.document


def test_the_cheapest_of_the_best_is_recommended(shop):
    found = experiment(shop, "--vary", MODELS)
    assert [variant["checks"]["contains_expected"]["rate"] for variant in found["variants"]] == [1, 1, 0.45]
    assert found["best"] == {"contains_expected": ["model=large", "model=small"]}
    assert found["recommended"] == "model=small"
    large, small, _ = found["variants"]
    assert large["cost"] == pytest.approx(5 * small["cost"])
    assert 0 < large["latency"]["p50"] <= large["latency"]["p95"]


def test_it_can_be_run_from_python(shop):
    found = steelyard.experiment(shop.folder, {"system.prompt.model": ["large", "small"]})
    assert (found.recommended, found.exit_code) == ("model=small", 0)
    with pytest.raises(steelyard.SteelyardError, match="needs a list"):
        steelyard.experiment(shop.folder, {"system.prompt.model": "large"})


def test_a_variant_that_run_would_block_is_ruled_out_even_if_none_is_better(shop):
    shop.accept(shop.run().document["hash"])
    found = experiment(shop, "--vary", "system.prompt.model=tiny", "--vary", "concurrency=2,3")
    assert [variant["decision"] for variant in found["variants"]] == ["regression", "regression"]
    assert (found["recommended"], found["best"]) == (None, {"contains_expected": []})
    assert "is ruled out" in found["notes"][0]
    assert shop.cli("inbox", "--json", "-").document["notices"] == []
    assert experiment(shop, "--vary", MODELS)["recommended"] == "model=small"

    (shop.folder / "baseline.json").unlink()
    assert "is now missing" in shop.cli("experiment", "--vary", MODELS).text


@pytest.mark.parametrize("part", ["0.9 if output.text == 'yes' else 0.1", "output.text == 'yes'"])
def test_a_part_counts_where_its_check_tells_no_variant_from_another(shop, part):
    shop.write("checks.py", f"def rag(case, output): return {{'faithful': {part}, 'short': case.id == 'none'}}")
    shop.set(checks=[{"python": {"name": "rag", "call": "checks:rag"}}])
    assert experiment(shop, "--vary", MODELS)["recommended"] == "model=small"


def test_variants_share_the_cache_and_are_never_the_latest_run(shop):
    run = shop.run().document
    done = shop.cli("experiment", "--vary", MODELS, "--html", "page.html")
    assert done.out.startswith("Cheapest of the best: model=small")
    assert len(shop.server.requests) == 3 * len(CASES) + 3  # the cached variant is only tested
    assert shop.cli("show", "--json", "-").document["run_id"] == run["run_id"]
    assert (shop.folder / "page.html").read_text().count('"differ":["contains_expected"]') == 11


def test_every_combination_is_run_with_typed_values(shop):
    varied = [
        "--vary",
        "models.large.params.temperature=0,0.7",
        "--vary",
        "system.prompt.template={{ input }},Q: {{ input }}",
    ]
    assert len(experiment(shop, *varied)["variants"]) == 4
    sent = {(body["temperature"], body.text.startswith("Q: ")) for body in shop.server.requests}
    assert sent == {(0, False), (0, True), (0.7, False), (0.7, True)}


def test_named_variants_change_no_ordinary_run(shop):
    plain = shop.run().document["hash"]
    shop.set(variants={"today": None, "cheap": {"system.prompt.model": "${CHEAP}"}})
    assert shop.run().document["hash"] == plain
    assert shop.cli("experiment", "--json", "-", env={"CHEAP": "tiny"}).document["best"]["contains_expected"] == [
        "today"
    ]


def test_the_cost_cap_covers_all_variants_and_leaves_no_recommendation(shop):
    done = shop.cli("experiment", "--json", "-", "--vary", MODELS, "--max-cost", "0.000001", "--concurrency", "1")
    assert (done.code, done.document["recommended"], len(shop.server.requests)) == (3, None, 1)
    assert done.document["not_started"] == ["model=small", "model=tiny"]


@pytest.mark.parametrize(
    ("vary", "said"),
    [
        ("system.prompt.model", "write it as KEY=A,B"),
        ("system.prompt.model=large", "two variants or more"),
        ("system.prompt.modle=large,small", "Did you mean 'model'?"),
        ("models.lrage.model=a,b", "Did you mean"),
        ("cases=a.jsonl,b.jsonl", "must share their cases"),
        ("system.prompt.file=here.txt,gone.txt", "gone.txt"),
        ("models.large.model=a,b", "graded by another judge"),
    ],
)
def test_mistakes_are_refused_before_any_call(shop, vary, said):
    shop.write("here.txt", "{{ input }}")
    shop.set(checks=[{"judge": {"name": "kind", "criterion": "It is kind.", "model": "large"}}])
    done = shop.cli("experiment", "--vary", vary)
    assert (done.code, shop.server.requests) == (2, [])
    assert said in done.text


def test_the_cases_own_checks_count_together(shop):
    shop.set(
        cases=[case | {"checks": [{"contains": {"name": case["id"], "text": "yes"}}]} for case in CASES], checks=[]
    )
    found = experiment(shop, "--vary", MODELS)
    assert (found["best"]["cases.checks"], found["recommended"]) == (["model=large", "model=small"], "model=small")


def test_a_recommendation_far_behind_on_few_cases_says_so(shop):
    shop.set(cases=CASES[:3])
    found = experiment(shop, "--vary", "system.prompt.model=large,tiny", "--vary", "models.small.params.seed=1,2")
    assert found["notes"][0].startswith("model=tiny, seed=1 is 33 points behind on contains_expected")
    assert found["notes"][1].startswith("[model=large, seed=1] and [model=large, seed=2] gave the very same answers")


def test_a_variable_is_text_as_it_was_typed():
    variants = combinations(["system.env.LIMIT=0.10,true,null"])
    assert [keys["system.env.LIMIT"] for _, keys in variants] == ["0.10", "true", None]


def test_variants_must_share_the_simulated_user(shop):
    shop.set(cases=[{"goal": "Get a refund."}], checks=["goal_met"], conversation={"user": "large"})
    done = shop.cli("experiment", "--vary", "models.large.model=a,b")
    assert (done.code, shop.server.requests) == (2, [])
    assert "simulated user" in done.text


def test_a_variant_never_becomes_the_baseline(shop):
    shop.set(cases=CASES[:3])
    own = shop.run().document
    variants = experiment(shop, "--vary", "system.prompt.model=large,tiny")["variants"]
    same, worse = (shop.cli("show", each["run_id"], "--json", "-").document["hash"] for each in variants)
    refused = shop.cli("baseline", "accept", "--hash", worse, "--by", "Ada", "--reason", "Cheap.")
    assert (refused.code, "variant" in refused.text) == (2, True)
    assert same == own["hash"]
    shop.accept(same)
    assert shop.run().document["comparison"]["run_id"] == own["run_id"]
