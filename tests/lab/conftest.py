import pytest

import steelyard
from support.project import Project


class LabProject(Project):
    def prepare(self, checks=({"contains": "done"},), evidence=None, **keys):
        """A suite with a case for each entry of `evidence`."""
        evidence = evidence or {"a": {"output": "done"}}
        self.jsonl("cases.jsonl", [{"id": case_id, "input": "task"} for case_id in evidence])
        self.evidence(evidence)
        self.suite(checks=list(checks), **keys)
        return self

    def evidence(self, by_id):
        self.jsonl("evidence.jsonl", [{"id": case_id, **fields} for case_id, fields in by_id.items()])

    def judge(self, **options):
        return steelyard.run_lab(self.folder, outputs=self.folder / "evidence.jsonl", **options)

    def command(self, *arguments, env=None):
        return self.cli("lab", "run", "--outputs", "evidence.jsonl", *arguments, env=env)

    def approve(self):
        return steelyard.accept(self.judge(), by="tester", reason="looks right")

    def refusal(self, **options):
        """The message with which the lab refuses, having judged nothing."""
        with pytest.raises(steelyard.SteelyardError) as caught:
            self.judge(**options)
        assert not (self.folder / ".steelyard" / "store.sqlite").exists()
        return str(caught.value)


@pytest.fixture
def lab(tmp_path):
    """A suite's folder with room beside it for what lies outside."""
    (tmp_path / "suite").mkdir()
    return LabProject(tmp_path / "suite")
