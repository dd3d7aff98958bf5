import pytest

from support.judged import Judging
from support.llm import LlmServer


@pytest.fixture
def judging(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    with LlmServer() as server:
        yield Judging(project, server)
