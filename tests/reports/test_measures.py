from steelyard.analysis.spreads import Spread
from support.suites import numbered


def test_every_case_is_in_one_bin():
    bins = Spread("m", {"a": 0, "b": 0.3, "c": 1}, {"a": 0.5, "b": 0.5, "c": 0.5}, None).bins()
    assert [place for place, bin in enumerate(bins) if bin.before] == [0, 3, 9]
    assert [bin.now for bin in bins] == [0] * 5 + [3] + [0] * 4
    assert [bin.now for bin in Spread("m", {}, {"a": 2}, None).bins()] == [1]


def test_reports_show_the_spread_and_the_cases_that_moved_most_but_not_the_holdout(project):
    project.write("own.py", "def size(case, output): return len(output.text)")
    cases = [*numbered(12), {"id": "unseen", "input": "x", "split": "holdout"}]
    checks = [{"python": {"name": "size", "call": "own:size"}}]
    project.suite(cases=cases, checks=checks, baseline="b.json", gate={"require_baseline": False})

    def run(sizes, *more):
        project.jsonl("out.jsonl", [{"id": c["id"], "output": "x" * n} for c, n in zip(cases, sizes, strict=True)])
        return project.cli("run", "--outputs", "out.jsonl", "--split", "all", *more)

    project.accept(run([20] * 13, "--json", "-").document["hash"])
    done = run(range(13, 0, -1), "--html", "r.html", "--markdown", "r.md")
    assert done.code == 1
    assert "the mean of size fell from 20 to 7. 13 of 13 cases got worse. 1 of them is in the holdout" in done.text
    assert "unseen" not in done.text
    done = project.cli("show")
    assert "check mean 95% range" in done.text
    assert "quartiles of size were 20, 20, 20 and are 4, 7, 10. Worst moves: c11 (20 to 2), c10 (20 to 3)" in done.text
    assert "c11 - size: the value is 2; before, it was 20" in done.text
    page, comment = ((project.folder / name).read_text(encoding="utf-8") for name in ("r.html", "r.md"))
    assert "Worst moves" in comment
    assert "Worse in 12 cases" in page
    assert 'aria-label="From 20 to 7;' in page  # the trend
    assert "<b>−13</b>" in page  # among the differences
    assert "unseen" not in done.text + page + comment


def test_many_new_cases_with_far_worse_numbers_are_no_pass(project):
    def run(*found):
        cases = [{"id": f"c{n}", "input": n, "relevant": ["a"]} for n in range(len(found))]
        project.suite(cases=cases, checks=["recall"], baseline="b.json", gate={"require_baseline": False})
        project.jsonl("out.jsonl", [{"id": f"c{n}", "retrieved": [id]} for n, id in enumerate(found)])
        return project.run("--outputs", "out.jsonl").document

    project.accept(run(*"a" * 20)["hash"])
    assert run(*"a" * 30)["decision"] == "pass"
    worse = run(*"a" * 20, *"b" * 10)
    assert worse["decision"] == "inconclusive"


def test_only_a_failed_answer_is_told_which_half_to_mend(project):
    cases = [{"id": id, "input": id, "expected": "yes", "relevant": ["a"]} for id in ("late", "lost")]
    project.suite(cases=cases, checks=["contains_expected", {"mrr": {"threshold": 1}}])
    outputs = [{"id": "late", "output": "yes", "retrieved": ["b", "a"]}, {"id": "lost", "output": "no", "context": []}]
    project.jsonl("out.jsonl", outputs)
    project.cli("run", "--outputs", "out.jsonl", "--html", "r.html")
    printed = project.cli("show").text
    for report in (printed, (project.folder / "r.html").read_text(encoding="utf-8")):
        assert "No relevant passage was retrieved" in report
        assert "mend the answer" not in report
