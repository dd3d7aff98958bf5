"""A user's folder, and the real command run in it."""

import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import yaml

from support.warm import SECONDS, Forked, can_fork

COMMAND = [sys.executable, "-m", "steelyard"]


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def document(self):
        return json.loads(self.out)

    @property
    def text(self):
        """All that was printed, on one line, so that wrapping does not matter."""
        return " ".join((self.out + self.err).split())


class Project:
    def __init__(self, folder: Path):
        self.folder = folder

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    def jsonl(self, name, rows):
        return self.write(name, "".join(json.dumps(row) + "\n" for row in rows))

    def suite(self, **keys):
        suite = {"name": "test", "cases": "cases.jsonl", "repeats": 3, **keys}
        return self.write("steelyard.yaml", yaml.safe_dump(suite, sort_keys=False))

    def cli(self, *arguments, env=None, stdin="", fresh=False):
        """`fresh` starts Python anew, for a test about what is imported. The lab guards its imports, so always does."""
        arguments, env = [*map(str, arguments)], os.environ | (env or {})
        if fresh or "lab" in arguments[:1] or not can_fork(env):
            options = {"capture_output": True, "encoding": "utf-8", "timeout": SECONDS}
            process = subprocess.run([*COMMAND, *arguments], cwd=self.folder, env=env, input=stdin, **options)
            done = Finished(process.returncode, process.stdout, process.stderr)
        else:
            process = Forked(arguments, self.folder, env)
            out, err = process.communicate(stdin)
            done = Finished(process.returncode, out, err)
        assert "Traceback" not in done.err, done.err
        return done

    def run(self, *arguments, env=None):
        """`steelyard run`, with the result document on standard output."""
        return self.cli("run", "--json", "-", *arguments, env=env)

    def accept(self, run_hash):
        done = self.cli("baseline", "accept", "--hash", run_hash, "--by", "tester", "--reason", "looks right")
        assert done.code == 0, done.text
        return done
