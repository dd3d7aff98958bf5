"""Real git, with nobody's own settings."""

import os
import shutil
import subprocess

import pytest

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")


def git(folder, *arguments):
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-c", "user.name=tester", "-c", "user.email=tester@example.com", *map(str, arguments)]
    return subprocess.run(
        command, cwd=folder, env=env, capture_output=True, encoding="utf-8", check=True
    ).stdout.strip()


def commit_all(folder, message="Change"):
    git(folder, "add", "--all")
    git(folder, "commit", f"--message={message}")
