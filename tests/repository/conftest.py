import os
import shutil
import subprocess

import pytest


class Repository:
    """A real repository on the branch `main`, with the suite's folder one level down."""

    def __init__(self, top):
        self.top = top
        self.folder = top / "my évals"
        self.folder.mkdir(parents=True)
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        done = subprocess.run(["git", *arguments], cwd=self.top, capture_output=True, encoding="utf-8", check=True)
        return done.stdout.strip()

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return path

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message=Change")
        return self.git("rev-parse", "HEAD")


@pytest.fixture(autouse=True)
def nobodys_own_settings(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith(("GIT_", "SSH_")):
            monkeypatch.delenv(name)
    config = tmp_path / "gitconfig"
    config.write_text("[user]\nname = tester\nemail = tester@example.com\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))


@pytest.fixture
def repo(tmp_path):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    return Repository(tmp_path / "repository")


class Key:
    def __init__(self, folder, name):
        self.path = folder / name
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", self.path], check=True)
        self.principal = f"{name}@example.com"

    def allowed(self, options=""):
        """Its line in an allowed_signers file."""
        return f"{self.principal} {options} {self.path.with_suffix('.pub').read_text()}"


@pytest.fixture(scope="session")
def key_folder(tmp_path_factory):
    if not shutil.which("ssh-keygen"):
        pytest.skip("ssh-keygen is not installed")
    return tmp_path_factory.mktemp("keys")


@pytest.fixture(scope="session")
def reviewer(key_folder):
    return Key(key_folder, "reviewer")


@pytest.fixture(scope="session")
def outsider(key_folder):
    return Key(key_folder, "outsider")
