"""The grader, spoilt in seven ways. Each function has a suite of its own."""

import os

from grader import RUBRIC, grade


def default_model(case):
    """Production sets GRADER_MODEL. Here nothing does, and the default answers."""
    return grade(case) | {"model": os.environ.get("GRADER_MODEL", "keywords-1")}


def silent_zeros(case):
    """Stands for a reply that could not be parsed, here for every long answer, and was written down as 0."""
    return grade(case) | ({"score": 0, "output": ""} if _is_long(case) else {})


def always_full_marks(case):
    return grade(case) | {"score": 3, "output": "A complete and correct answer."}


def lenient(case):
    """Adds a point for effort."""
    result = grade(case)
    return result | {"score": min(3, result["score"] + _is_long(case))}


def guarded(case):
    """Short answers were earning points for a stray keyword, so now they all lose one."""
    result = grade(case)
    return result | {"score": max(0, result["score"] - (not _is_long(case)))}


def textbook_only(case):
    """Knows one wording for each idea."""
    rubric = {topic: {idea: wordings[:1] for idea, wordings in ideas.items()} for topic, ideas in RUBRIC.items()}
    return grade(case, rubric)


def all_new(case):
    """Another model and a new rule at once. The rule was written for two cases, and mends those."""
    result = grade(case) | {"model": "keywords-3"}
    words = case.input["answer"].split()
    return result | ({"score": 0} if "not" in words or "cool." in words else {})


def _is_long(case):
    return len(case.input["answer"].split()) >= 15
