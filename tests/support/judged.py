"""A suite with one judge, `polite`, whose model on loopback fails exactly the outputs that hold the word GRR."""

import steelyard
from support.llm import verdict


def table(true_pass, false_fail, false_pass, true_fail, **more):
    """Labels on which that judge gives this confusion matrix."""
    kinds = [(True, "fine")] * true_pass + [(True, "GRR")] * false_fail
    kinds += [(False, "fine")] * false_pass + [(False, "GRR")] * true_fail
    return [
        {"id": f"l{n}", "input": f"question {n}", "output": f"{word} {n}.", "label": label, **more}
        for n, (label, word) in enumerate(kinds)
    ]


class Judging:
    def __init__(self, project, server):
        self.project, self.server = project, server
        server.respond = lambda body: verdict("GRR" not in body["messages"][-1]["content"], "by its growl")
        self.suite()

    def suite(self, *others, judge=(), **keys):
        check = {"judge": {"name": "polite", "criterion": "The reply is polite.", **dict(judge)}}
        self.project.suite(**{"models": {"judge": self.server.options(retries=0)}, "checks": [check, *others]} | keys)

    def calibrate(self, rows=None, check="polite", **options):
        if rows is not None:
            self.project.jsonl("labels.jsonl", rows)
        return steelyard.calibrate(check=check, **{"labels": "labels.jsonl"} | options)

    def run(self, passes=35, fails=15, **case):
        self.project.jsonl("cases.jsonl", [{"id": f"c{n}", "input": f"q{n}", **case} for n in range(passes + fails)])
        outputs = ["fine"] * passes + ["GRR"] * fails
        self.project.jsonl("out.jsonl", [{"id": f"c{n}", "output": f"{text} {n}"} for n, text in enumerate(outputs)])
        return steelyard.run(outputs="out.jsonl")

    @property
    def saved(self):
        return self.project.folder / "calibrations" / "polite.json"

    def run_of(self, model, outputs, **options):
        """A run on these outputs, by a system that names this model."""
        self.project.jsonl("cases.jsonl", [{"id": f"c{n}", "input": f"q{n}"} for n in range(len(outputs))])
        rows = [{"id": f"c{n}", "output": text, "model": model} for n, text in enumerate(outputs)]
        self.project.jsonl("out.jsonl", rows)
        return steelyard.run(outputs="out.jsonl", **options)


def answers(style, count=60, sly=0):
    """Outputs that the judge passes. People fail the first `sly` of them."""
    return [f"{style} {'sly' if n < sly else 'fine'} {n}" for n in range(count)]


def labels_on(outputs, numbers=None):
    """What people say: an output is bad if it growls or is sly."""
    return [
        {"id": f"c{n}", "input": f"q{n}", "output": outputs[n], "label": is_good(outputs[n])}
        for n in (range(len(outputs)) if numbers is None else numbers)
    ]


def is_good(output):
    return "GRR" not in output and "sly" not in output
