"""On the ptrace engine, ALLOCATION TIME leaves out the hook's own cost."""
import pytest

pytestmark = [pytest.mark.engine("ptrace"), pytest.mark.parametrize("threshold", [0, None])]


def measure(tracer, spin_ns, threshold):
    """The least time of a call in any child, and of a reading of the clock."""
    recording = tracer.collect("timed-calls", spin_ns, threshold=threshold)
    times = [row["ALLOCATION TIME (ns)"] / row["ALLOCATION COUNT"]
             for row in recording.report().rows("MEMORY SUMMARY") if row["ALLOCATION COUNT"]]
    return min(times), min(map(float, recording.target.stdout.split()))


def test_empty_allocator_takes_less_than_a_reading_of_the_clock(tracer, threshold):
    """An uncorrected duration never does. A machine's speed can change after the calibration."""
    runs = (measure(tracer, 0, threshold) for _ in range(5))
    assert any(call < reading for call, reading in runs)


def test_slow_allocator_keeps_its_time(tracer, threshold):
    call, _ = measure(tracer, 20000, threshold)
    assert call > 19000
