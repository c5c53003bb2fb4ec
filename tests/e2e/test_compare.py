"""memtrace compare, on a rebuilt program and on real PyTorch."""
import json
import re
import shutil

import pytest

from harness import machine
from harness.report import Report

SECTIONS = "TOP ALLOCATORS", "AT PEAK", "LIVE AT END"
REVISION = [("churn", "both", 20, 40000), ("fill_tables", "both", 0, 30000),
            ("keep_log", "other", 1, 7000)]


def compare(tracer, *arguments):
    process = tracer.run(tracer.memtrace, "compare", "--cutoff=0", *arguments)
    path = re.search(r"^Generated report file: (.+)$", process.stdout, re.MULTILINE)[1]
    assert len(process.stdout.splitlines()) <= 30
    return Report(tracer.folder, process, path, "COMPARISON")


def changes(result, section="TOP ALLOCATORS"):
    return [(row["FUNCTION"], row["IN"], row["COUNT CHANGE"], row["BYTES CHANGE"])
            for row in result.rows(section)]


def record(tracer, program, folder, threshold=None):
    options = ["-o", folder, "--layers", "heap"]
    return tracer.collect(program, options=options, threshold=threshold).session


def line_of(path, text):
    (number,) = [n for n, line in enumerate(path.read_text().splitlines(), 1) if text in line]
    return f"{path.name}:{number}"


def test_rebuilt_program(tracer):
    record(tracer, "revised-first", "old")
    other = record(tracer, "revised-second", "new")
    result = compare(tracer, "old", "new")
    assert result.path == other / "compare.csv"
    assert changes(result) == REVISION
    assert changes(result, "AT PEAK") == changes(result, "LIVE AT END") == REVISION[1:]
    row = result.row("fill_tables")
    assert (row["BASE BYTES"], row["OTHER BYTES"]) == (20000, 50000)
    source = machine.CHECKOUT / "tests/programs/revised.c"
    assert row["BASE SOURCE"].endswith(line_of(source, "malloc(CACHE_BYTES)"))
    assert row["SOURCE"] != row["BASE SOURCE"]
    assert result.ledger()["PEAK BYTES CHANGE"] == 37000
    assert re.search(r"\+29.3 KiB.*fill_tables.*\n.*\+6.8 KiB.*new +keep_log", result.screen)

    backward = json.loads(tracer.run(tracer.memtrace, "compare", "new", "old", "--json",
                                     "--cutoff", 2).stdout)
    assert [row["BYTES CHANGE"] for row in backward["TOP ALLOCATORS"]] == [-40000, -30000]
    assert [row["IN"] for row in backward["LIVE AT END"]] == ["both", "base"]


@pytest.mark.engine("ptrace")
def test_stripped_program_twice(tracer):
    tracer.run("strip", "-o", "stripped", tracer.programs / "revised-first")
    result = compare(tracer, *(record(tracer, "./stripped", "out") for _ in range(2)))
    assert result.ledger()["OTHER ALLOCATION COUNT"] == 13
    assert [changes(result, section) for section in SECTIONS] == [[], [], []]
    assert "No call stack changed" in result.screen
    assert "are one session" in compare(tracer, "out", "out").screen


@pytest.mark.engine("ptrace")
def test_stacks_of_one_line_are_told_apart(tracer):
    for folder, line in ("old", "pass"), ("new", "kept = bytes(9 << 20), bytearray(8 << 20)"):
        tracer.collect("/usr/bin/python3", tracer.write("job.py", line), threshold=None,
                       options=["-o", folder, "--layers", "heap"])
    screen = compare(tracer, "old", "new").screen
    assert len(set(re.findall(r"new +<module> \(job.py:1\) via (\S+)", screen))) == 2


@pytest.mark.engine("ptrace")
def test_events_files(tracer):
    for name in "first", "second":
        session = record(tracer, f"revised-{name}", name)
        tracer.run(tracer.memtrace, "export", "-i", session, "--format=csv", "-o", f"{name}.csv")
    result = compare(tracer, "first.csv", "second.csv")
    assert (result.path.name, changes(result)) == ("second.compare.csv", REVISION)
    assert changes(compare(tracer, "first.csv", "second")) == REVISION


def test_kernels_in_made_up_files_of_msmemscope(workspace):
    for name, size in ("base.csv", 4096), ("other.csv", 12288):
        workspace.write(name, f"""\
ID,Event,Event Type,Name,Timestamp(ns),Process Id,Thread Id,Device Id,Ptr,Attr
0,MALLOC,PTA,N/A,1000,7,7,0,0x0000000000010000,"{{addr:65536,size:512}}"
1,KERNEL_LAUNCH,KERNEL_LAUNCH,Add,2000,7,7,0,N/A,N/A
2,MALLOC,PTA,N/A,3000,7,7,0,0x0000000000020000,"{{addr:131072,size:{size}}}"
3,KERNEL_LAUNCH,KERNEL_LAUNCH,MatMul,4000,7,7,0,N/A,N/A
""")
    (row,) = compare(workspace, "base.csv", "other.csv", "--level=kernel").rows("KERNELS", "pool")
    assert (row["NAME"], row["BASE NET BYTES"], row["CHANGE"]) == ("MatMul", 4096, 8192)


@pytest.mark.engine("ptrace")
def test_refusals_and_warnings(tracer):
    record(tracer, "revised-first", "old")
    tracer.collect("revised-first", options=["-o", "mapped", "--layers", "mapping"])
    for arguments, cause in [
            ([], "two sessions are needed"), (["old"] * 3, "not 3"),
            (["old", "absent"], "cannot open absent"), (["old", "mapped"], "no layer in common"),
            (["old", "old", "--level=op"], "BASE has no operators"),
            (["old", "old", "--level=line"], "'line' is none of op and kernel"),
            (["old", "old", "--layer=pool"], "pool layer was not recorded"),
            (["old", "old", "--cutof=1"], "did you mean --cutoff")]:
        assert cause in tracer.run(tracer.memtrace, "compare", *arguments, status=2).stderr
    assert not list(tracer.folder.glob("*/*/compare.csv"))
    record(tracer, "revised-first", "coarse", threshold=4096)
    assert "threshold was 1024 for BASE and 4096" in compare(tracer, "old", "coarse").screen
    tracer.collect("small_heap", 100, threshold=None, options=["-o", "all"])
    tracer.collect("small_heap", 100, threshold=None,
                   options=["-o", "large", "--sample-interval=0"])
    result = compare(tracer, "all", "large")
    assert (changes(result), result.ledger()["TOTAL PEAK BYTES CHANGE"]) == ([], 0)
    assert "under 1.0 KiB are not compared" in result.screen


@pytest.mark.engine("ptrace")
@pytest.mark.no_snapshot
def test_models_that_differ_in_one_layer(tracer):
    script = tracer.folder / "layers.py"
    shutil.copy(machine.CHECKOUT / "tests/programs/training/layers.py", script)
    for gate in "Tanh", "GELU":
        tracer.collect(machine.python_with_torch(), script, gate, threshold=None,
                       options=["-o", gate, "--level=op", "--layers=pool"])
    result = compare(tracer, "Tanh", "GELU")
    forward, backward = line_of(script, "self.gate(x)"), line_of(script, ".backward()")
    output = 32 * 256 * 4
    assert {row["NAME"]: (row["IN"], row["COUNT"], row["CHANGE"], row["SOURCE"].split("/")[-1])
            for row in result.rows("OPERATORS", "pool")} == {
        "aten::tanh": ("base", 3, -output, forward),
        "aten::tanh_backward": ("base", 3, -output, backward),
        "aten::gelu": ("other", 3, output, forward),
        "aten::gelu_backward": ("other", 3, output, backward)}
    assert result.details["Operator Alignment"] == "best"
    assert re.search(rf"\+32.0 KiB x 3 +new +aten::gelu +.*forward \({forward}", result.screen)
    assert {row["SOURCE"].split("/")[-1]
            for row in result.rows("TOP ALLOCATORS", "pool")} == {forward, backward}
