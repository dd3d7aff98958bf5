"""What mypy says of the programs that users write."""

import re
import subprocess
import sys

import pytest

from steelyard import Suite
from support.shared import ROOT

MISTAKES = [
    "steelyard.run(repeets=2)",
    "steelyard.run(repeats='many')",
    "steelyard.arun(tag=['a'])",
    "steelyard.rn()",
    "steelyard.Suite(cases=[], cheks=[])",
]


@pytest.mark.slow
def test_mistakes_fail_mypy_and_the_manuals_examples_pass_it(tmp_path):
    keys = ", ".join(f"{key}=anything" for key in Suite.model_fields)
    (tmp_path / "every_key.py").write_text(f"import steelyard\nsteelyard.Suite({keys})", encoding="utf-8")
    (tmp_path / "mistakes.py").write_text("\n".join(["import steelyard", *MISTAKES]), encoding="utf-8")
    for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md")):
        examples = re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
        # The Python page is one program. Elsewhere, each example stands alone.
        for place, text in enumerate(["\n".join(examples)] if page.stem == "python" else examples):
            name = f"{page.parent.name}_{page.stem}_{place}".replace("-", "_")
            (tmp_path / f"{name}.py").write_text(f"import steelyard\n{text}", encoding="utf-8")
    # Examples use the reader's own modules and functions, which do not exist here.
    options = [
        "--check-untyped-defs",
        "--ignore-missing-imports",
        "--disable-error-code=name-defined",
        "--follow-imports=silent",
    ]
    done = subprocess.run([sys.executable, "-m", "mypy", *options, "."], cwd=tmp_path, capture_output=True, text=True)
    errors = [line for line in done.stdout.splitlines() if ": error:" in line]
    assert [line for line in errors if not line.startswith("mistakes.py")] == []
    assert {int(line.split(":")[1]) for line in errors} == set(range(2, 2 + len(MISTAKES))), done.stderr
