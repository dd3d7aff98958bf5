import pytest

from steelyard.core.errors import InputError
from steelyard.datasets.cases import load_cases
from steelyard.datasets.source import CaseSource


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads the named source, first writing it if there is a text."""
    monkeypatch.chdir(tmp_path)

    def load(name, text=None, **options):
        if text is not None:
            (tmp_path / name).write_bytes(text.encode())
        return load_cases(CaseSource(path=name, **options), tmp_path)

    return load


@pytest.fixture
def refusal(load):
    def refusal(*arguments, **options):
        with pytest.raises(InputError) as raised:
            load(*arguments, **options)
        return str(raised.value)

    return refusal
