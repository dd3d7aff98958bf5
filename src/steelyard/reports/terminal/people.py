"""What people's labels say, in a terminal."""

import shlex
from collections.abc import Iterator

from steelyard.analysis.calibration.people import Estimate
from steelyard.core.words import counted, fixed_percent, signed, span
from steelyard.reports.terminal.summary import Line

_OUTCOMES = {
    "regression": Line("That is a clear fall, and makes the run a regression.", "bold red"),
    "inconclusive": Line("These outputs are worse, but an equally good system could differ by as much.", "yellow"),
    "within_tolerance": Line("That is a fall, but within the tolerance."),
    "better": Line("That is a clear gain.", "green"),
    "same": Line("Nothing changed."),
    "within_noise": Line("The labels show no clear change."),
}


def estimate_lines(found: Estimate, suite_argument: str, width: int) -> Iterator[Line]:
    low, high = found.interval
    extent = f" ({span(found.interval)})" if high - low > 1e-9 else ""
    yield Line(f"People would pass {fixed_percent(found.rate)}{extent} of this run on {found.check}.", "bold")
    yield Line(
        f"The judge passed {fixed_percent(found.judge_rate)}. "
        f"Run {found.run_id} has {counted(found.labels, 'labelled output')} ({found.provenance})."
    )
    if found.against is None:
        return
    yield Line()
    if found.change is None or found.change_interval is None:
        yield Line(f"The change since run {found.against} is unknown: too few of its outputs have a label.", "bold")
        yield Line(f"Label both: `steelyard label{suite_argument} --check {shlex.quote(found.check)} --against RUN`.")
        return
    pairs = counted(found.pairs or 0, "pair")
    ends = " to ".join(map(signed, found.change_interval))
    yield Line(f"Since run {found.against}, people see a change of {signed(found.change)} points ({ends}).", "bold")
    yield Line(f"The judge saw {signed(found.judge_change or 0)}. {pairs} of different outputs had labels.")
    yield _OUTCOMES[found.outcome or "within_noise"]
