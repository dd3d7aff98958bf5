"""`mutate --system`, and the command with its reports."""

import pytest

import steelyard
from steelyard import SteelyardError
from support.llm import LlmServer

BOT = '''
from pathlib import Path

RULES_PROMPT = """
Sign as Ada.
Never gossip.
"""


def answer(case):
    prompt = Path("prompt.txt").read_text()
    pages = [text for page in sorted(Path("docs").glob("*.md")) if (text := page.read_text())]
    found = [text for text in pages if text.startswith(case.input + " ")]
    1 / len(pages)  # an empty index crashes, as real ones do
    if not found:
        return {"output": "I can't help." if "Decline" in prompt else "It is free.", "context": []}
    return {"output": "Hi! " * ("Greet" in prompt) + found[0] + " Ada" * ("Sign" in RULES_PROMPT), "context": found}
'''


@pytest.fixture
def bot(project):
    project.write("bot.py", BOT)
    project.write("prompt.txt", "Decline what the docs lack.\n\nGreet the <b>customer</b>.\nEscalate threats.\n")
    for number in range(6):
        project.write(f"docs/d{number}.md", f"topic{number} takes {number + 10} days.")
    cases = [{"id": f"c{n}", "input": f"topic{n}", "expected": f"{n + 10} days"} for n in (1, 4)]
    project.jsonl("cases.jsonl", [*cases, {"id": "other", "input": "weather", "expected": "can't help"}])
    project.suite(system={"python": "bot:answer", "deterministic": True}, checks=["contains_expected"], repeats=1)
    steelyard.accept(steelyard.run(project.folder), by="Ada", reason="Good.")
    return project


def of_the_system(found):
    return {each["target"]: each for each in found["mutations"] if each["kind"] in ("line_removed", "file_emptied")}


@pytest.mark.slow
def test_lines_and_documents_are_sorted_into_guarded_and_not(bot):
    def files():
        return {path: path.read_bytes() for path in bot.folder.rglob("*.*") if path.suffix in (".py", ".md", ".txt")}

    before = files()
    done = bot.cli("mutate", "--system", "--json", "-")
    found = of_the_system(done.document)
    assert done.code == 0 and "Removing 5 lines and 6 documents" in done.err and files() == before
    assert {target for target in found if found[target]["outcome"] == "caught"} == {
        "prompt.txt:1",
        "docs/d1.md",
        "docs/d4.md",
    }
    assert {target for target in found if found[target]["outcome"] == "missed"} == {"prompt.txt:3", "bot.py:4"}
    assert found["prompt.txt:3"]["example"]["after"] == "topic1 takes 11 days. Ada"
    assert "cases add" in found["prompt.txt:4"]["suggestion"]
    assert done.document["unretrieved_documents"] == [f"docs/d{number}.md" for number in (0, 2, 3, 5)]

    again = bot.cli("mutate", "--system", "--html", "page.html", "--min-caught", "0.9")
    assert again.code == 1 and again.out.startswith("TOO FEW CAUGHT")
    assert 'prompt.txt:4 "Escalate threats."' in again.out and "No case guards 4 documents" in again.out
    page = (bot.folder / "page.html").read_text()
    assert "guarded by 1 case" in page and "&lt;b&gt;customer" in page and "<b>customer" not in page


def test_the_command_leads_with_the_gaps(bot):
    done = bot.cli("mutate")
    assert done.code == 0 and done.out.startswith("GAPS: ") and "neither the system nor a judge" in done.err
    assert "Missed: every answer says the opposite" in done.out and "No case retrieves: docs/d0.md" in done.out


def test_a_system_that_changed_since_the_run_is_refused(bot):
    bot.write("prompt.txt", "Another prompt.\n")
    with pytest.raises(SteelyardError, match=r"the system changed after run .*prompt\.txt"):
        steelyard.mutate(bot.folder, system=True)


def test_a_prompt_in_the_suite_loses_each_line_and_a_stopped_search_carries_on(project):
    with LlmServer(lambda body: "Oui." if "French" in body.text else "Yes.") as server:
        project.jsonl("cases.jsonl", [{"id": f"c{n}", "input": f"Is {n} fine?", "expected": "Oui"} for n in range(4)])
        project.write(
            "steelyard.yaml",
            f"""
            cases: cases.jsonl
            system:
              prompt:
                system: |
                  Be kind.
                  Answer in French.
                template: "Question: {{{{ input }}}}"
            checks: [contains_expected]
            models:
              main: {server.options(price={"input": 1000, "output": 1000})}
            """,
        )
        steelyard.run(project.folder)
        server.requests.clear()
        stopped = steelyard.mutate(project.folder, system=True, max_cost=0.01, concurrency=1)
        assert stopped.exit_code == 3 and stopped.system_calls == len(server.requests) == 1
        found = steelyard.mutate(project.folder, system=True)
        assert found.system_calls == len(server.requests) - 1
        assert steelyard.mutate(project.folder, system=True).system_calls == 0
    said = {target: each["outcome"] for target, each in of_the_system(found.to_json()).items()}
    assert said == {"steelyard.yaml:5": "untested", "steelyard.yaml:6": "caught"}
