"""Under --keep the collector forgets stacks, libraries and Python code that nothing refers to."""
import re
from pathlib import Path

from harness.report import frames

KEEP = ["--keep", "256K"]


def segment_count(session):
    return max(int(path.name.partition("-")[2]) for path in session.glob("events-*"))


def test_stacks_are_right_that_last_or_come_back(tracer):
    # On ptrace, enough libraries for the first to be evicted.
    ticks, blocks = (80, 100) if tracer.engine == "ptrace" else (20, 50)
    recording = tracer.collect("turnover", ticks, 3, 0, blocks,
                               tracer.programs / "plugins/libturnover.so",
                               options=KEEP, threshold=None)
    assert segment_count(recording.session) > 3
    report = recording.report()
    leaks = re.findall(r"^leaked (\w+) (\d+) (\d+) (\S+)$", recording.target.stdout, re.MULTILINE)
    assert len(leaks) == 3
    for function, count, size, line in leaks:
        row = report.row(function, "LIVE AT END")
        assert (row["COUNT"], row["BYTES"], Path(row["SOURCE"]).name) == (
            int(count), int(size), line)
        assert "work <- main" in " <- ".join(frames(row))
    # A stale pointer may hide any one block from the snapshot.
    lost = {Path(row["SOURCE"]).name for row in report.rows("LOST")}
    assert lost and lost <= {line for *_, line in leaks}


PYTHON = """\
import glob, random, time
kept = []
def keep(size):
    kept.append(bytearray(size))
keep(1 << 20)
end = time.monotonic() + 1.2
while time.monotonic() < end or max(
        int(name.rpartition("-")[2]) for name in glob.glob("memtrace-*/events-*")) <= 3:
    for _ in range(100):
        exec(compile("bytearray(5000)", f"generated-{random.random()}", "exec"))
    time.sleep(0.01)
keep(2 << 20)
"""


def test_python_code_is_named_when_it_comes_back(tracer):
    tracer.write("app.py", PYTHON)
    tracer.takes_snapshots = False
    recording = tracer.collect("/usr/bin/python3", "-S", "app.py", options=KEEP, threshold=1024)
    assert segment_count(recording.session) > 3
    report = recording.report()
    rows = report.rows("LIVE AT END", function="keep")
    assert {Path(row["SOURCE"]).name for row in rows} == {"app.py:4"}
    assert sum(row["BYTES"] for row in rows) == (3 << 20) + 2
    assert "[Python code]" not in report.path.read_text()
