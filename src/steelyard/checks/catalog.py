"""Every built-in check that needs no model."""

from steelyard.checks.base import Check
from steelyard.checks.text import Contains, ContainsExpected, ExactMatch, MaxLength, NotEmpty, Regex

ASSERTIONS: tuple[type[Check], ...] = (ExactMatch, Contains, Regex)
"""The closed set that the lab accepts."""

CODE_CHECKS: tuple[type[Check], ...] = (NotEmpty, ContainsExpected, MaxLength, *ASSERTIONS)
