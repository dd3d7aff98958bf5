"""A suite's whole life in a git repository, through the command line."""

import re

from support.git import commit_all, git, needs_git


@needs_git
def test_from_init_to_a_red_branch_and_back_to_green(project):
    folder, bot = project.folder, project.folder / "bot.py"
    git(folder, "init", "--initial-branch=main")
    assert project.cli("init").code == 0

    first = project.cli("run")
    assert (first.code, first.out.split(":")[0]) == (0, "NO BASELINE, not blocked")
    project.accept(re.search(r"baseline accept --hash (\w+)", first.out)[1])
    commit_all(folder, "Add the suite and its baseline")
    assert set(git(folder, "ls-files").split()) == {"baseline.json", "bot.py", "cases.jsonl", "steelyard.yaml"}

    git(folder, "switch", "--create", "new-prices")
    bot.write_text(bot.read_text().replace("$20", "$25"))
    commit_all(folder, "Break the price")
    red = project.cli("run", "--baseline-ref", "main")
    assert (red.code, red.out.split(":")[0]) == (1, "REGRESSION, blocked")
    assert "before The Team plan costs $20 a month. now The Team plan costs $25 a month." in red.text
    assert "Changed since the baseline: system (bot.py)" in red.text

    assert project.cli("reject", "latest", "--by", "reviewer", "--reason", "The price is $20").code == 0
    inbox = project.cli("inbox", "--json", "-").document
    assert [finding["reason"] for finding in inbox["findings"]] == ["The price is $20"]
    assert [notice["type"] for notice in inbox["notices"]] == ["eval_regression"]

    bot.write_text(bot.read_text().replace("$25 a month", "$20 each month"))
    commit_all(folder, "Mend the price")
    green = project.run("--baseline-ref", "main")
    assert (green.code, green.document["decision"]) == (0, "pass")
    assert green.document["commit"] == git(folder, "rev-parse", "HEAD")
    assert git(folder, "diff", "--name-only", "main") == "bot.py"  # the baseline never moved
