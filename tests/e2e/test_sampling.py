"""Blocks under the threshold are all recorded while the budget lasts, and estimated after that."""
import signal

import pytest

pytestmark = pytest.mark.no_snapshot
SMALL = "SMALL BLOCKS (ESTIMATED)"
THREADS = 64


def sample(tracer, function, *arguments):
    """The report's figures for that function, and the bytes that the program says it kept."""
    # With buffers that hold the whole run, a busy machine cannot make the uprobe engine widen.
    recording = tracer.collect("sampled", *arguments, threshold=None,
                               options=["--buffer-size", "32M"] * (tracer.engine == "uprobe"))
    report = recording.report()
    report.assert_complete()
    rows = [row for row in report.rows(SMALL) if row["FUNCTION"] == function]
    return ({name: sum(row[name] for row in rows) for name in ("BYTES", "COUNT", "SAMPLES")},
            recording.truth().facts["bytes"])


def test_a_process_within_the_budget_is_exact_with_any_threads_and_sizes(tracer):
    row, kept = sample(tracer, "keep_some", "threads", 1550)
    assert (row["BYTES"], row["COUNT"], row["SAMPLES"]) == (kept, THREADS * 1550, THREADS * 1550)


def test_beyond_the_budget_few_samples_give_the_total(tracer):
    each = 40000 if tracer.engine == "ptrace" else 6000
    row, kept = sample(tracer, "keep_some", "threads", each)
    assert row["BYTES"] == pytest.approx(kept, rel=0.01)
    assert row["SAMPLES"] < THREADS * each * 0.9


def test_a_forked_child_has_a_budget_of_its_own(tracer):
    row, kept = sample(tracer, "keep_some", "fork", 50000)
    assert (row["BYTES"], row["SAMPLES"]) == (kept, 50000)


def test_a_slow_leak_after_a_burst_is_exact_again(tracer):
    row, _ = sample(tracer, "drip", "drip", 1000)
    assert (row["BYTES"], row["SAMPLES"]) == (40000, 1000)


@pytest.mark.engine("uprobe")
def test_samples_give_way_before_events_are_lost(tracer):
    """Nobody empties the rings during the burst."""
    recording = tracer.launch("sampled", "paused", 99200, threshold=None,
                              options=["--buffer-size", "256k"])
    recording.collector.expect("ready").signal(signal.SIGSTOP).resume().expect("bytes")
    recording.collector.signal(signal.SIGCONT)
    report = recording.finish().report()
    report.assert_complete()
    row = report.row("keep_some", SMALL)
    assert row["SAMPLES"] < 5000
    assert row["BYTES"] == pytest.approx(recording.truth().facts["bytes"], rel=0.25)
