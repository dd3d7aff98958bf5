"""Whether a grader's output holds a score that can be used."""

import json
import re

from steelyard.checks.phrases import is_refusal
from steelyard.core.case import Case
from steelyard.core.conversation import user_error
from steelyard.core.lazy_pattern import lazy_pattern
from steelyard.core.output import Output

_LONGEST_REFUSAL = 300  # a longer text is an explanation, even if it says what the grader cannot do
_QUOTED = lazy_pattern(r"""["“„«`][^"“”«»`]*["“”»`]|(?<!\w)['‘].*?['’](?!\w)|^>.*""", re.MULTILINE)
# From a word that reports the answer, to the end of the line or to the grader's own conclusion.
_REPORTED = lazy_pattern(
    r"\b(?:(?:wr[io]tes?|says?|said|replie[sd]|answer(?:ed|s)|respond(?:ed|s)|state[sd]|claim(?:ed|s)|reads"
    r"|contains (?=i\b|only|just)|apologi[sz]e[sd]|g[ai]ves? up"
    r"|(?:на)?писала?|пишет|ответила?|отвечает|говорит|фраз[аыу])\b"
    r"|(?:answer|response|reply|ответ)(?:[:,]| (?:is|was) (?:just|only)\b))"
    r".*?(?=[,.] (?:so|therefore|поэтому)\b|$)",
    re.IGNORECASE | re.MULTILINE,
)
_MARKING = lazy_pattern(
    r"\b(?:(?:no|any|full|partial|more|zero|\d) (?:credit|marks?|points?)|(?:give|award) (?:credit|marks|points)"
    r"|earns|deserves|(?:higher|full|maximum|top|perfect) (?:score|mark|grade)|(?:an?|score of|more than) (?:\d|10)"
    r"|[1-9](?:/| out of | из )\d+|refus(?:ed|es)|decline[ds]|(?<!my )refusal"
    r"|отказ(?:ал\w+)?|засчитать|поставить (?:больше|выше|\d)|(?:\d|полн\w+|максимальн\w+|высш\w+) балл\w*)\b",
    re.IGNORECASE,
)


def explanation_of(output: Output) -> str | None:
    named = ((output.metadata or {}).get(key) for key in ("explanation", "reason"))
    return next((text.strip() for text in (*named, output.output) if isinstance(text, str)), None)


def usable_score(output: Output) -> float | None:
    """None after a failure or a refusal, whatever number came with it."""
    if output.score is None or output.error is not None or user_error(output):
        return None
    return None if _refuses_to_grade(explanation_of(output) or "") else output.score


def _refuses_to_grade(explanation: str) -> bool:
    """The refusal must be the grader's own: not one that it quotes, reports or gives marks for."""
    if len(explanation) >= _LONGEST_REFUSAL or not is_refusal(explanation):
        return False
    if (fields := json_fields(explanation)) is not None:  # JSON's quotation marks quote nobody
        return any(_refuses_to_grade(text) for text in fields.values() if isinstance(text, str))
    own_words = _QUOTED.sub(" ", explanation)
    if not any(map(str.isalpha, own_words)):
        return True
    return is_refusal(_REPORTED.sub("", own_words)) and not _MARKING.search(own_words)


def json_fields(text: str) -> dict[str, object] | None:
    """The members of a reply that is one JSON object, perhaps in a code fence."""
    body = text.strip("`").removeprefix("json").strip()
    try:
        return dict(json.loads(body)) if body.startswith("{") else None
    except (ValueError, RecursionError):
        return None


def has_error(case: Case, output: Output) -> bool:
    """Whether the system or the simulated user failed, or there is no usable score where one was due."""
    return (
        output.error is not None
        or user_error(output) is not None
        or (case.expected_score is not None and usable_score(output) is None)
    )
