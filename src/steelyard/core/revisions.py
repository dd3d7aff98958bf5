"""Revisions of Steelyard's own rules, so that a correction of ours is never taken for a change of the user's.

A run keeps the revision that it was measured under, and `upgrade/` restates an older one before it gates.
To correct a check's verdicts in a later release, raise REVISION and give the check's kind that number below. To take
a hash in another way, raise it too, and add the old value to `Setup.former_hashes` in `config/records.py`.
"""

REVISION = 2
"""Runs of the first release hold none, and count as 0."""

CORRECTED = {
    "no_secrets": 1,
    **dict.fromkeys(("contains_expected", "contains", "exact_match", "regex", "not_empty", "blocklist", "refusal"), 2),
    **dict.fromkeys(("similarity", "fields", "classification", "protected_paths"), 2),
    **dict.fromkeys(("trajectory", "action_called", "forbidden_action_absent"), 2),
}
"""For each kind of check, the last revision in which the same output could get another verdict."""

CORRECTED_IN_CONVERSATIONS = {"citations_valid": 2, "approval_compliance": 2}
"""The same, for corrections that change no verdict on a single answer."""

READING = 2
"""The last revision in which the same spans, stream or reply could be read as another output."""

QUOTED_REFUSALS = 1
"""From this revision on, a score counts although its explanation quotes or marks a refusal."""

PARSED_JSON = 1
"""From this revision on, a Python check gets `output.json` for any answer that is JSON."""
