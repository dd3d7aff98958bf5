"""pydantic's findings in words for the person who typed the file."""

from pydantic import BaseModel, ValidationError

from steelyard.files.yaml import Place


def explain(error: ValidationError, model: type[BaseModel]) -> list[tuple[Place, str]]:
    """The place of each fault inside what `model` was given, and a message with its cause and fix."""
    return [(found["loc"], found["msg"]) for found in error.errors()]
