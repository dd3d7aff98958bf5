import pytest

import steelyard
from steelyard import SteelyardError
from steelyard.baselines.file import read_baseline
from support.suites import numbered, suite_in


@pytest.fixture
def run(tmp_path):
    """Runs 100 cases of a deterministic system, of which the first `broken` fail."""

    def run(broken=0, keys=None, **options):
        failing = {f"c{number}" for number in range(broken)}
        system = {"python": lambda case: "" if case.id in failing else "an answer", "deterministic": True}
        return steelyard.run(
            suite_in(tmp_path, **{"cases": numbered(100), "system": system, **(keys or {})}), **options
        )

    return run


def accept(result):
    return steelyard.accept(result, by="tester", reason="looks right")


def test_small_drops_cannot_add_up_under_an_advancing_baseline(run):
    path = accept(run())
    first = read_baseline(path)
    assert run(2, advance_baseline=True).decision == "pass"
    advanced = read_baseline(path)
    assert (advanced.predecessor, advanced.approval) == (first.id, None)
    assert run(4, advance_baseline=True).decision == "regression"
    assert read_baseline(path).id == advanced.id


@pytest.mark.slow
@pytest.mark.parametrize("first", [{"cases": numbered(100)[50:]}, {"checks": ["no_secrets"]}], ids=["cases", "check"])
def test_nor_can_they_on_what_an_advance_added(run, first):
    whole = {"checks": ["no_secrets", "not_empty"]}
    path = accept(run(keys=whole | first))
    assert run(keys=whole, advance_baseline=True).decision == "pass"
    assert run(2, keys=whole, advance_baseline=True).decision == "pass"
    assert run(2, keys=whole, advance_baseline=True).decision == "pass"
    advanced = read_baseline(path)
    slid = run(4, keys=whole, advance_baseline=True)
    assert slid.decision == "regression"
    assert "100% in the first results since the last approval" in slid.regressions[0].explanation
    assert read_baseline(path).id == advanced.id
    assert read_baseline(accept(slid)).first_results is None


def test_a_sampled_run_does_not_advance_the_baseline_and_says_so(run):
    before = (path := accept(run())).read_bytes()
    result = run(sample=10, advance_baseline=True)
    assert "baseline_not_advanced" in [warning.code for warning in result.warnings]
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "how",
    [
        {"keys": {"baseline": "baseline.json"}},
        {"keys": {"gate": {"require_baseline": True}}},
        {"require_baseline": True},
        {"baseline": "no-such-file.json"},
    ],
)
def test_a_required_baseline_that_is_absent_is_an_error_and_the_run_is_kept(run, tmp_path, how):
    with pytest.raises(SteelyardError, match="a baseline is required") as raised:
        run(**how)
    stored = steelyard.load_result(suite=suite_in(tmp_path))
    assert stored.hash in str(raised.value)
    assert accept(stored).exists()


@pytest.mark.parametrize("keys", [{"gate": {"tolerance": 0.5}}, {"cases": numbered(99)}, {"checks": ["no_secrets"]}])
def test_asking_less_needs_approval_until_it_is_accepted(run, keys):
    accept(run())
    loosened = run(keys=keys)
    assert (loosened.decision, loosened.exit_code) == ("needs_approval", 3)
    accept(loosened)
    assert run(keys=keys).decision == "pass"


def test_an_edited_baseline_stops_the_run_before_any_call(run, tmp_path):
    path = accept(run())
    path.write_text(path.read_text().replace("looks right", "looks wrong"))
    called = []
    with pytest.raises(SteelyardError, match=r"baseline\.json"):
        run(keys={"system": called.append})
    assert called == []


def test_baseline_outputs_false_keeps_all_text_out(run):
    assert "an answer" in accept(run()).read_text()
    assert "an answer" not in accept(run(keys={"baseline_outputs": False})).read_text()
