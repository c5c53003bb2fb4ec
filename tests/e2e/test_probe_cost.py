"""What the uprobe engine says of its own cost."""
import re

import pytest

FASTER_WAY = "--engine ptrace is much faster"
pytestmark = pytest.mark.engine("uprobe")


def test_quiet_run_says_nothing_of_its_cost(tracer):
    assert FASTER_WAY not in tracer.collect("sleep", "0.2", threshold=None).collector.stderr


@pytest.mark.parametrize("threshold", [0, None])
def test_cost_is_said_while_the_program_runs_and_left_out_of_allocation_time(tracer, threshold):
    recording = tracer.launch("churn", threshold=threshold)
    recording.collector.expect(FASTER_WAY, on_stderr=True)
    recording.finish()
    (cost, period), = re.findall(r"the probes took (\d+) ms .* last (\d+) ms",
                                 recording.collector.stderr)
    # Not against the CPU time, as a probe that is preempted counts the wait.
    assert 0 < int(cost) < 2 * int(period)
    cpu_time = recording.truth().facts["cpu_ns"]
    # Nearly all of the CPU time is the probes', and a quarter of that falls inside malloc.
    assert recording.report().ledger()["ALLOCATION TIME (ns)"] < cpu_time / 8
