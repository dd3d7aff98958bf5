"""Checks on the text of an output."""

import math
import unicodedata
from typing import Literal, Self

from pydantic import JsonValue, field_validator, model_validator

from steelyard.checks.base import TextCheck, WordCheck
from steelyard.checks.mentions import mentions
from steelyard.checks.mismatches import Comparer, described
from steelyard.checks.numbers import amounts_in, number_in
from steelyard.checks.patterns import compile_pattern, search
from steelyard.checks.sources import Parted
from steelyard.checks.typography import as_typed, folded
from steelyard.checks.values import Count, Phrase, Phrases, comparable, identity, listed, parse_json, shown
from steelyard.core.case import Case, as_text
from steelyard.core.errors import SampleError
from steelyard.core.options import Text
from steelyard.core.output import Output
from steelyard.core.secrets import excerpt
from steelyard.core.verdict import Verdict

_BLANK = ("Zs", "Zl", "Zp", "Cc", "Cf")  # spaces, line breaks, and characters with no shape
_BYTES_PER_TOKEN = 4


class NotEmpty(WordCheck):
    """The output has something to read: more than spaces, invisible characters or empty JSON."""

    kind = "not_empty"

    def grade(self, case: Case, output: Output) -> Verdict:
        text = output.text
        if all(unicodedata.category(character) in _BLANK for character in text):
            return Verdict("fail", "the output is only white space" if text else "the output is empty")
        if text.strip() in ("[]", "{}", "null"):
            return Verdict("fail", f"the output is JSON with nothing in it: {text.strip()}")
        return Verdict("pass", f"the output has {len(text)} characters")

    @property
    def forbids(self) -> bool:
        return False

    def passes_alone(self, case: Case, parted: Parted) -> bool:
        return self.negate or parted.said is None or self.grade(case, Output(output=parted.said)).status == "pass"


class ContainsExpected(WordCheck):
    """The output holds the case's `expected`, in any letter case."""

    kind = "contains_expected"

    match: Literal["all", "any"] = "all"
    """How much of an `expected` that is a list must be there."""
    whole_words: bool | None = None
    """By default it starts where a word starts, and only a short word must also end where one ends."""

    def grade(self, case: Case, output: Output) -> Verdict:
        if not (wanted := _expected_texts(case)):
            return Verdict("skipped", "the case has no `expected`")
        found = [item for item in wanted if mentions(output.text, item, whole_words=self.whole_words)]
        verdict = _presence(wanted, found, self.match, output)
        missing = [item for item in wanted if item not in found]
        if verdict.status == "fail" and any(folded(item) in folded(output.text) for item in missing):
            return Verdict("fail", f"{verdict.reason}, except as a part of another word or number")
        return verdict

    def verdict(self, case: Case, output: Output) -> Verdict:
        if case.expected in (None, "", []):  # skipped, whether or not there is anything to extract
            return self.grade(case, output)
        return super().verdict(case, output)

    def finds(self, case: Case, text: str) -> bool:
        """Whether the text would pass, without the cost of a reason."""
        found = (mentions(text, item, whole_words=self.whole_words) for item in _expected_texts(case))
        return all(found) if self.match == "all" else any(found)


class Contains(WordCheck):
    """The output holds a text, all of several, or any of several."""

    kind = "contains"
    shorthand = "text"

    text: Phrase | None = None
    all: Phrases | None = None
    any: Phrases | None = None
    ignore_case: bool = False
    whole_words: bool = False
    """Read words, numbers and typography as `contains_expected` does, in place of character by character."""

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        if [self.text, self.all, self.any].count(None) != 2:
            raise ValueError("give one of `text`, `all` and `any`")
        return self

    def grade(self, case: Case, output: Output) -> Verdict:
        wanted = [self.text] if self.text else self.all or self.any or []
        if self.whole_words:
            text = output.text
            found = [item for item in wanted if mentions(text, item, whole_words=True, ignore_case=self.ignore_case)]
        else:
            text = comparable(output.text, self.ignore_case)
            found = [item for item in wanted if comparable(item, self.ignore_case) in text]
        return _presence(wanted, found, "any" if self.any else "all", output)


class ExactMatch(TextCheck):
    """The output is exactly a text, by default the case's `expected`."""

    kind = "exact_match"
    shorthand = "text"

    text: Text | None = None
    ignore_case: bool = False
    trim: bool = False
    """Ignore white space at both ends."""

    def grade(self, case: Case, output: Output) -> Verdict:
        wanted = case.expected if self.text is None else self.text
        if wanted is None:
            raise SampleError("nothing to match: give the case an `expected`, or the check a `text` or `tags`")
        if self._matches(wanted, output.text):
            return Verdict("pass", f"the output is {shown(wanted)}")
        reason = _fields_that_differ(wanted, output.text) or f"expected {shown(wanted)}, found {excerpt(output.text)}"
        if isinstance(wanted, str) and wanted.strip() == output.text.strip():
            reason += "; only white space at the ends differs, which `trim: true` would ignore"
        return Verdict("fail", reason)

    def _matches(self, wanted: JsonValue, text: str) -> bool:
        if self.extract and (number := number_in(text)) and not isinstance(wanted, dict | list):
            # `last_number` has dropped the output's unit, so that of "$18" or "5 days" is dropped too.
            stated = amounts_in(as_text(wanted)) if self.extract == "last_number" else [number_in(as_text(wanted))]
            if stated == [number]:
                return True
        if isinstance(wanted, str):
            if self.text is None:
                wanted, text = as_typed(wanted), as_typed(text)
            if self.trim:
                wanted, text = wanted.strip(), text.strip()
            return comparable(wanted, self.ignore_case) == comparable(text, self.ignore_case)
        try:
            return identity(wanted) == identity(parse_json(text))
        except ValueError:
            return False


def _fields_that_differ(wanted: JsonValue, text: str) -> str:
    """Empty unless both are JSON objects, or both lists."""
    try:
        expected, found = parse_json(wanted) if isinstance(wanted, str) else wanted, parse_json(text)
        alike = isinstance(expected, dict | list) and type(expected) is type(found)
        return described(list(Comparer(exact=True).mismatches(expected, found))) if alike else ""
    except (ValueError, SampleError, RecursionError):
        return ""


class Regex(WordCheck):
    """A pattern matches somewhere in the output."""

    kind = "regex"
    shorthand = "pattern"

    pattern: Phrase
    ignore_case: bool = False

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        compile_pattern(pattern)
        return pattern

    def grade(self, case: Case, output: Output) -> Verdict:
        span = search("(?i)" * self.ignore_case + self.pattern, output.text)
        if span is None:
            return Verdict("fail", f"/{self.pattern}/ matches nowhere in {excerpt(output.text)}")
        # The place and not the match, which may be a part of a secret and so escape masking.
        return Verdict("pass", f"/{self.pattern}/ matches at character {span[0] + 1} of {excerpt(output.text)}")


class MaxLength(TextCheck):
    """The output is no longer than so many characters, words or estimated tokens."""

    kind = "max_length"
    shorthand = "characters"

    characters: Count | None = None
    words: Count | None = None
    tokens: Count | None = None

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if self.characters is None and self.words is None and self.tokens is None:
            raise ValueError("give a limit: `characters`, `words` or `tokens`")
        return self

    def grade(self, case: Case, output: Output) -> Verdict:
        text = output.text
        sizes = []
        if self.characters is not None:
            sizes.append((len(text), self.characters, "characters"))
        if self.words is not None:
            sizes.append((len(text.split()), self.words, "words"))
        if self.tokens is not None:
            estimate = math.ceil(len(text.encode(errors="replace")) / _BYTES_PER_TOKEN)
            sizes.append((estimate, self.tokens, "estimated tokens"))
        over = [(size, limit, unit) for size, limit, unit in sizes if size > limit]
        return Verdict.of(not over, "; ".join(f"{size} {unit}, limit {limit}" for size, limit, unit in over or sizes))


def _expected_texts(case: Case) -> list[str]:
    items = case.expected if isinstance(case.expected, list) else [case.expected]
    return [text for item in items if item is not None and (text := _expected_text(item))]


def _expected_text(item: JsonValue) -> str:
    if isinstance(item, dict | list):
        raise SampleError("`expected` is structured, so it cannot be looked for in text; `exact_match` compares JSON")
    return as_text(item).strip()


def _presence(wanted: list[str], found: list[str], match: str, output: Output) -> Verdict:
    if len(found) == len(wanted) or (found and match == "any"):
        return Verdict("pass", f"the output contains {listed(found)}")
    missing = [item for item in wanted if item not in found]
    return Verdict("fail", f"{listed(missing)} not found in {excerpt(output.text)}")
