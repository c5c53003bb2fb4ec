"""Real leaks in real PyTorch, and healthy loops, in a script that knows nothing of memtrace."""
import re
import shutil

import pytest

from harness import machine
from harness.events import as_text, read_rows
from harness.report import Report

SCRIPT = machine.CHECKOUT / "tests/programs/training/leaks.py"
KIB = 1 << 10


# The heap calls of `import torch` are too many for uprobes.
pytestmark = pytest.mark.engine("ptrace")


def line_of(tag):
    lines = SCRIPT.read_text().splitlines()
    return next(f"leaks.py:{i}" for i, text in enumerate(lines, 1) if text.endswith(f"# {tag}"))


def train(tracer, *cases):
    """The recording, and each case's PID."""
    recording = tracer.collect(machine.python_with_torch(), shutil.copy(SCRIPT, tracer.folder),
                               *cases, options=["--analysis", "leaks"], threshold=None)
    return recording, {case: recording.truth().facts[case] for case in cases}


def check(tracer, session, status):
    return tracer.run(tracer.memtrace, "check", "-i", session, "--max-step-leak", 0, status=status)


@pytest.mark.no_snapshot
def test_four_leaks_are_named(tracer):
    recording, pids = train(tracer, "tensor", "losses", "total", "batches")
    report = recording.report("--analysis", "leaks")
    report.assert_complete()
    times = {(row["PID"], row["WHEN"]): row["TIME (ns)"] / 1e9
             for row in report.rows("PROCESS MEMORY", None)}
    for case, layer, tag, rate in [("tensor", "pool", "tensor", 128 * KIB),
                                   ("losses", "heap", "graph", pytest.approx(7500, rel=0.35)),
                                   ("total", "heap", "graph", pytest.approx(8000, rel=0.35)),
                                   ("batches", "mapping", "batches",
                                    pytest.approx(64 * KIB, rel=0.1))]:
        rows = [row for row in report.rows("STEP LEAKS", layer, pid=pids[case])
                if row["VERDICT"] == "growing"]
        assert sum(row["BYTES PER STEP"] for row in rows) == rate, case
        assert rows[0]["SOURCE"].endswith(line_of(tag))

        alone = recording.report("--analysis", "leaks",
                                 "--from", f"{times[pids[case], 'start']:.6f}",
                                 "--to", f"{times[pids[case], 'end']:.6f}")
        assert re.search(rf"1. Step leak {layer} memory .*grows by .* KiB a step.* allocated at: "
                         rf"{line_of(tag)} ", " ".join(alone.screen.split()))
    assert line_of("tensor") in check(tracer, recording.session, status=1).stdout


@pytest.mark.parametrize("takes_snapshots", [False, machine.long_form(True)])
def test_healthy_loops_raise_no_alarm(tracer, takes_snapshots):
    tracer.takes_snapshots = takes_snapshots
    recording, pids = train(tracer, "mended_tensor", "mended_losses", "mended_total",
                            "mended_batches", "accumulation", "two_optimizers", "validation")
    report = recording.report("--analysis", "leaks")
    assert [row for row in report.rows("STEP LEAKS", None) if row["VERDICT"] == "growing"] == []
    assert "No step leak was seen in 40 steps" in report.screen
    assert "Growing" not in report.screen
    check(tracer, recording.session, status=0)

    assert any(row["SOURCE"].endswith(line_of("validation")) and row["VERDICT"] == "held"
               for row in report.rows("STEP LEAKS", "pool", pid=pids["validation"]))
    for pid in pids.values():
        steps = [row["STEP"] for row in report.rows("POOL FLUCTUATION", "pool", pid=pid)]
        assert steps == list(range(2, 41))


def test_the_command_line_of_msmemscope(tracer):
    flags = ("--events=alloc,free,access,launch --level=kernel,op --call-stack=c,python "
             "--analysis=leaks,inefficient,decompose --output=./output --data-format=csv").split()
    process = tracer.run(tracer.memtrace, "profile", *flags, machine.python_with_torch(),
                         shutil.copy(SCRIPT, tracer.folder), "tensor")
    session, = tracer.sessions("output")
    report = Report(session, process)
    report.assert_complete()
    row = report.rows("STEP LEAKS", "pool")[0]
    assert (row["VERDICT"], row["BYTES PER STEP"], row["STEP"]) == ("growing", 128 * KIB, 2)
    assert row["SOURCE"].endswith(line_of("tensor")) and "clone" in row["OPERATOR"]
    leak = report.rows("FINDINGS", None)[0]
    assert leak["OPERATOR"] == "aten::clone" and leak["TENSOR"].startswith("float32[")
    assert re.search(r"1. Step leak pool memory .*grows by 128.0 KiB a step", process.stderr)
    assert {"INEFFICIENT MEMORY", "DECOMPOSITION"} <= set(report.sections)
    rows = read_rows(session / "events.csv")
    kinds = {tuple(row[1:3]) for row in rows}
    assert not {kind for _, kind in kinds} & {"HOST", "MAPPING", "HELD"}
    # That is all of a script with one step, but for a few rows at its end.
    first_step = rows[:[row[2] for row in rows].index("STEP")]
    assert len(as_text(first_step)) < 20_000_000
    assert kinds >= {("MALLOC", "PTA"), ("FREE", "PTA"), ("ACCESS", "READ"), ("ACCESS", "WRITE"),
                     ("OP_LAUNCH", "ATEN_START"), ("SYSTEM", "STEP"), ("SYSTEM", "OWNER")}
    assert "without the heap and mapping layers" in process.stderr
