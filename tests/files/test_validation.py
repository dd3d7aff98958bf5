from typing import Literal

import pytest
from pydantic import Field, ValidationError

from steelyard.core.options import Options, Share, Texts
from steelyard.core.settings import Gate
from steelyard.files.validation import explain


class Model(Options):
    name: str
    json_: bool = Field(False, alias="json")


class Suite(Options):
    gate: Gate | None = None
    models: dict[str, Model] = {}
    judges: list[str | Model] = []
    tags: Texts = []
    size: int | list[int] | Literal["all"] = 1
    share: Share = 0
    api_key: int = 0


def explained(**fields):
    with pytest.raises(ValidationError) as raised:
        Suite.model_validate(fields)
    return explain(raised.value, Suite)


@pytest.mark.parametrize(
    ("fields", "place", "message"),
    [
        ({"gat": {}}, ("gat",), "unknown key `gat`. Did you mean 'gate'?"),
        ({"gate": {"rul": 1}}, ("gate", "rul"), "unknown key `rul` in `gate`. Did you mean 'rule'?"),
        ({"models": {"a": {"nme": "x"}}}, ("models", "a", "nme"), "unknown key `nme` in `a`. Did you mean 'name'?"),
        (
            {"judges": ["a", {"name": "x", "jsn": 1}]},
            ("judges", 1, "jsn"),
            "unknown key `jsn` in item 2 of `judges`. Did you mean 'json'?",
        ),
        ({"judges": [{}]}, ("judges", 0, "name"), "`name` is missing. Add it."),
        ({"size": "big"}, ("size",), "`size` must be a whole number or a list or 'all', not 'big'."),
        ({"size": [1, "x"]}, ("size", 1), "item 2 of `size` must be a whole number, not 'x'."),
        ({"tags": [1.5]}, ("tags", 0), "item 1 of `tags` must be text, not 1.5. Put it in quotes."),
        ({"share": 5}, ("share",), "`share` must be 1 or less, not 5."),
        ({"gate": []}, ("gate",), "`gate` must be a mapping of keys to values, not a list."),
    ],
)
def test_one_mistake_is_one_message_at_its_place(fields, place, message):
    assert explained(**fields) == [(place, message)]


def test_every_mistake_is_reported():
    assert [place for place, _ in explained(share=-1, size=None, zzz=1)] == [("size",), ("share",), ("zzz",)]


@pytest.mark.parametrize(
    "fields", [{"api_key": "hunter2"}, {"share": "sk-" + "ab-" * 8}, {"share": "word " * 20}, {"share": "f3" * 10}]
)
def test_a_long_or_secret_value_is_not_shown(fields):
    [(_, message)] = explained(**fields)
    assert message.endswith("not this text.")
