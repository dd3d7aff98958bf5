"""Every way to a decision agrees with a plain full run, on drawn suites with a break planted in them.

A draw is a suite and two versions of its system, `approved` and `today`. Each version is a table of answers, and each
form of system looks its answer up in the table that its settings name.
"""

import json
import os
import random
import shutil
from dataclasses import dataclass

import pytest

import steelyard
from steelyard.api.experiment import run_variants
from steelyard.api.merge import merge
from steelyard.api.update import Request, update_baseline
from steelyard.config.keys import with_keys
from support.llm import LlmServer, Status
from support.project import Project

CASES = 24
LABELS = ("refund", "billing", "login")
FORMS = ("python", "prompt", "http", "command")
KINDS = ("text", "number", "parts", "part_numbers", "fields", "labels", "own")
BREAKS = {
    "most": dict.fromkeys(range(2, 20), "wrong"),
    "none": {},
    "a_tag": dict.fromkeys(range(2, CASES, len(LABELS)), "wrong"),
    "a_few": dict.fromkeys((5, 9, 13), "wrong"),
    "one": {5: "wrong"},
    "a_trade": {0: "right", 1: "right", 5: "wrong", 9: "wrong"},
    "a_crash": {5: "error"},
    "dead": dict.fromkeys(range(CASES), "error"),
}
"""What today's version does differently, by case. The approved one is right on all but the first two."""

BOT = """
import os
from pathlib import Path

def answer(case):
    assert case.input != os.environ.get("OUTAGE")
    return Path(os.environ["VERSION"], case.input).read_text()
"""
COMMAND = """question=$(grep -o 'q[0-9][0-9]*') && [ "$question" != "$OUTAGE" ] && exec cat $VERSION/$question"""
CHECKS = """
def number(case, output):
    return 0.2 if "wrong" in output.text else 0.9

def parts(case, output):
    return {"polite": True, "true": "wrong" not in output.text}

def part_numbers(case, output):
    return {"relevant": 0.8, "faithful": number(case, output)}
"""


@dataclass(frozen=True)
class Draw:
    form: str
    kind: str
    planted: str
    repeats: int | str
    tagged: bool
    critical: bool
    on_error: str

    @classmethod
    def of(cls, seed):
        """Form, kind and break go round, so that a few draws already differ in all three."""
        pick = random.Random(seed).choice
        form = FORMS[(seed + seed // len(BREAKS)) % len(FORMS)]
        kind, planted = KINDS[seed % len(KINDS)], [*BREAKS][seed % len(BREAKS)]
        flags = pick([True, False]), pick([True, False, False]), pick(["error", "error", "fail"])
        return cls(form, kind, planted, pick([1, 3, "auto"]), *flags)

    def __str__(self):
        return f"{self.planted}-{self.kind}-{self.form}-{self.repeats}"

    def case(self, number):
        label = LABELS[number % len(LABELS)]
        by_kind = {
            "fields": {"expected": {"topic": label, "verdict": "right"}},
            "labels": {"expected": label},
            "own": {"checks": [{"contains": {"text": "right"}}]},
        }
        case = {"id": f"c{number}", "input": f"q{number}", "tags": [label] * self.tagged}
        return case | {"critical": self.critical and number == 5} | by_kind.get(self.kind, {})

    def answer(self, number, verdict):
        if self.kind == "labels":
            return LABELS[(number + (verdict == "wrong")) % len(LABELS)]
        topic = LABELS[number % len(LABELS)]
        return json.dumps({"topic": topic, "verdict": verdict}) if self.kind == "fields" else f"{topic}: {verdict}"

    def checks(self):
        built_in = {"text": [{"contains": {"text": "right"}}], "fields": ["fields"], "labels": ["classification"]}
        python = [{"python": {"name": "graded", "call": f"checks:{self.kind}"}}] * (self.kind != "own")
        return ["not_empty", *built_in.get(self.kind, python)]


class Drawn(Project):
    """A draw's files. It starts at the approved version."""

    def __init__(self, folder, draw, server):
        super().__init__(folder)
        self.draw, self.server = draw, server

    def lay_out(self):
        self.write("bot.py", BOT)
        self.write("checks.py", CHECKS)
        self.write("pytest.ini", "[pytest]\n")
        self.jsonl("cases.jsonl", map(self.draw.case, range(CASES)))
        approved = {number: "wrong" if number < 2 else "right" for number in range(CASES)}
        for version, verdicts in {"approved": approved, "today": approved | BREAKS[self.draw.planted]}.items():
            (self.folder / version).mkdir()
            for number, verdict in verdicts.items():
                if verdict != "error":
                    self.write(f"{version}/q{number}", self.draw.answer(number, verdict))
        self.switch_to("approved")

    def setting(self, version):
        """The suite key that chooses the version, and its value."""
        elsewhere = {"prompt": ("models.main.model", version), "http": ("system.http.body.model", version)}
        return elsewhere.get(self.draw.form, ("system.env.VERSION", version))

    def switch_to(self, version):
        draw, model = self.draw, self.server.options()
        forms = {
            "python": {"system": {"python": "bot:answer"}},
            "command": {"system": {"command": ["sh", "-c", COMMAND]}},
            "prompt": {"system": {"prompt": {"system": "Answer."}}, "models": {"main": model}},
            "http": {"system": {"http": {"url": f"{model['base_url']}/bot", "body": {"question": "{{ input }}"}}}},
        }
        keys = with_keys(forms[draw.form], dict([self.setting(version)]))
        self.suite(checks=draw.checks(), repeats=draw.repeats, gate={"on_error": draw.on_error}, **keys)

    def copy(self, name):
        return Drawn(shutil.copytree(self.folder, self.folder.with_name(name)), self.draw, self.server)

    def run(self, **options):
        return steelyard.run(self.folder, **options)


def serving(folder):
    """The model of the form `prompt`, and the endpoint of the form `http`."""

    def respond(body):
        question = body.get("question") or body["messages"][-1]["content"]
        path = folder / body["model"] / question
        if question == os.environ.get("OUTAGE") or not path.exists():
            return Status(400)
        return Status(200, {"output": path.read_text()}) if "question" in body else path.read_text()

    return LlmServer(respond)


def by_shards(project):
    for shard in ("1/2", "2/2"):
        project.run(shard=shard)
    return not merge(suite=project.folder).exit_code


def by_resuming(project):
    def interrupt(done, *_):
        if done >= CASES // 2:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        project.run(progress=interrupt)
    return not project.run(resume=True).exit_code


def by_retrying(project):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OUTAGE", "q9")
        assert project.run().system_errors
    return not project.run(retry_errors=True).exit_code


def by_settling(project):
    project.run()
    return not project.run(settle=True).exit_code


def by_comparing(project):
    return not steelyard.compare("baseline", project.run()).exit_code


def by_experiment(project):
    """Both variants are today's version, so only the baseline can speak against them."""
    found, _ = run_variants(project.folder / "steelyard.yaml", ["concurrency=3,4"])
    assert found.contenders or found.recommended is None
    return bool(found.contenders)


def by_updating(project):
    project.jsonl("cases.jsonl", [*map(project.draw.case, range(CASES)), project.draw.case(3) | {"id": "new"}])
    before = (project.folder / "baseline.json").read_bytes()
    updated = update_baseline(project.folder, Request("tester", "one more case"))
    assert ((project.folder / "baseline.json").read_bytes() == before) == bool(updated.exit_code)
    return not updated.exit_code


def by_pytest(project):
    plugin = ["--disable-plugin-autoload", "-p", "steelyard.pytest_plugin", "-p", "no:cacheprovider"]
    code = pytest.main([*plugin, "-q", "-k", "not decision", str(project.folder / "steelyard.yaml")])
    assert code in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
    return code == pytest.ExitCode.OK


WAYS = (by_shards, by_resuming, by_retrying, by_settling, by_comparing, by_experiment, by_updating, by_pytest)
"""Each says whether it is green."""
QUICK, ALL = 1, 32
DRAWS = [pytest.param(Draw.of(seed), marks=[pytest.mark.slow] * (seed >= QUICK)) for seed in range(ALL)]


@pytest.mark.parametrize("draw", DRAWS, ids=str)
def test_no_way_to_a_decision_is_greener_than_a_plain_run(tmp_path, draw):
    with serving(tmp_path / "start") as server:
        project = Drawn(tmp_path / "start", draw, server)
        project.lay_out()
        steelyard.accept(project.run(), by="tester", reason="looks right")
        project.switch_to("today")
        plain = project.copy("plain").run()
        green = {way.__name__ for way in WAYS if way(project.copy(way.__name__))}
    if draw.planted == "none":
        assert (plain.decision, green) == ("pass", {way.__name__ for way in WAYS})
    elif plain.exit_code:
        assert not green, plain.summary
    else:  # a small break may pass for noise, but never for nothing, and never enters the baseline unapproved
        assert draw.planted not in ("most", "a_tag", "dead"), plain.summary
        assert "by_updating" not in green
