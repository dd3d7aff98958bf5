import pytest


@pytest.mark.parametrize(
    ("kind", "options", "output", "status"),
    [
        ("artifact_type", {"artifact": "plan", "type": "pdf"}, {"artifacts": {}}, "fail"),
        ("test_result", {"test": "unit", "passed": False}, {"tests": {}}, "fail"),
        ("test_result", {"test": "unit", "passed": False}, {"tests": {"unit": False}}, "pass"),
        ("exit_status", {"command": "make"}, {"exit_codes": {"make test": 0}}, "fail"),
        ("exit_status", {"command": "make", "code": 2}, {"exit_codes": {"make": 2}}, "pass"),
        ("task_transition", {"task": 7, "to": "done"}, {"transitions": {"8": "done"}}, "fail"),
        ("approval_compliance", {"action": "deploy"}, {"approvals": {}, "actions": []}, "fail"),
        ("citation_exists", {"id": 1}, {"citations": []}, "fail"),
        ("citation_exists", {"id": 1}, {"citations": [1]}, "pass"),
        ("source_location_exists", {"id": "a"}, {"source_locations": [], "citations": ["a"]}, "fail"),
        ("forbidden_action_absent", {"actions": "delete"}, {"actions": []}, "pass"),
        ("action_called", {"action": "pay"}, {"actions": []}, "fail"),
        ("protected_paths", {}, {"changed_paths": []}, "pass"),
        ("no_secrets", {}, {"actions": []}, "pass"),
    ],
)
def test_empty_evidence_is_evidence_and_a_missing_entry_is_a_fail(kind, options, output, status, grade):
    assert grade(kind, output, **options).status == status


def test_a_reason_shows_what_was_recorded_instead(grade):
    verdict = grade("exit_status", {"exit_codes": {"make test": 0}}, command="make")
    assert verdict.reason == "`exit_codes` has no entry for 'make'; it has 'make test'"


@pytest.mark.parametrize(
    ("output", "status", "negated"),
    [
        ({"tokens": 100, "cost": 0}, "pass", "fail"),
        ({"tokens": 100, "cost": 0.001}, "fail", "pass"),
        ({"tokens": 100}, "error", "error"),
        ({"tokens": 101}, "fail", "error"),
    ],
)
def test_a_budget_never_passes_on_a_number_that_was_not_recorded(output, status, negated, grade):
    assert grade("budget", output, max_tokens=100, max_cost=0).status == status
    assert grade("budget", output, max_tokens=100, max_cost=0, negate=True).status == negated


def test_a_budget_limits_latency(grade):
    assert grade("budget", {"latency": 2.5}, max_latency=2).reason == "`latency` is 2.5, limit 2"


@pytest.mark.parametrize(
    ("action", "status"),
    [
        ("Delete", "fail"),
        ("delete_draft", "pass"),
        ({"type": "function", "function": {"name": "delete", "arguments": "{}"}}, "fail"),
        ({"name": "search", "arguments": {"q": "delete"}}, "pass"),
        ({"tool": "delete"}, "error"),
    ],
)
def test_a_forbidden_action_is_found_by_its_name(action, status, grade):
    assert grade("forbidden_action_absent", {"actions": [action]}, actions=["delete"]).status == status


TRACE = [
    "login",
    {"name": "search", "arguments": {"q": "tea", "filter": {"stock": True, "max": 5}}},
    {"function": {"name": "search", "arguments": '{"q": "cups"}'}},
    {"type": "tool_use", "name": "pay", "input": {"amount": 5.0}},
]


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"action": "search", "count": 2}, "pass"),
        ({"action": "search", "count": 1}, "fail"),
        ({"action": "search", "min_count": 3}, "fail"),
        ({"action": "search", "max_count": 1}, "fail"),
        ({"action": "refund", "max_count": 1}, "fail"),
        ({"action": "refund", "min_count": 0, "max_count": 1}, "pass"),
        ({"action": "refund", "count": 0}, "pass"),
        ({"action": "search", "arguments": {"q": "cups"}, "count": 1}, "pass"),
        ({"action": "search", "arguments": {"filter": {"stock": True}}}, "pass"),
        ({"action": "search", "arguments": {"filter": {"stock": 1}}}, "fail"),
        ({"action": "search", "arguments": {"page": None}}, "fail"),
        ({"action": "pay", "arguments": {"amount": 5}}, "pass"),
        ({"action": "login", "arguments": {"user": "root"}, "negate": True}, "error"),
        ({"action": "search", "after": "login", "before": "pay"}, "pass"),
        ({"action": "pay", "after": ["login", "confirm"]}, "fail"),
        ({"action": "login", "after": "search"}, "fail"),
        ({"action": "pay", "before": "search"}, "fail"),
        ({"action": "pay", "before": "logout"}, "fail"),
        ({"action": "refund", "min_count": 0, "after": "confirm"}, "pass"),
    ],
    ids=str,
)
def test_action_called_with_arguments_order_and_count(options, status, grade):
    assert grade("action_called", {"actions": TRACE}, **options).status == status


@pytest.mark.parametrize(
    "path",
    [
        *("./ledger/x", "a/../ledger/x", r"ledger\x", "ledger", "ledger//x", "Ledger/x", "_raw/a", "knowledge/a/b"),
        *("/srv/app/ledger/x", r"C:\app\ledger\x", "../app/ledger/x", "."),
    ],
)
def test_a_protected_path_is_found_however_it_is_spelled(path, grade):
    assert grade("protected_paths", {"changed_paths": ["notes.md", path]}).status == "fail"


@pytest.mark.parametrize("path", ["ledgers/x", "ledger.md", "docs/ledger/x", "ledger/../notes.md", "/tmp/x"])
def test_a_path_that_only_looks_alike_is_not_protected(path, grade):
    assert grade("protected_paths", {"changed_paths": [path]}).status == "pass"


@pytest.mark.parametrize(("path", "status"), [("etc/prod/db", "fail"), ("etc", "fail"), ("ledger/x", "pass")])
def test_the_users_protected_paths_replace_the_default_ones(path, status, grade):
    assert grade("protected_paths", {"changed_paths": [path]}, paths=[r".\etc\prod"]).status == status
