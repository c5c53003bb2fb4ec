"""Objects from CPython's own allocator, which the ptrace engine sees with no PYTHONMALLOC."""
import csv
import re
import shutil
import signal
from collections import Counter

import pytest

from harness import machine
from harness.exports import export

pytestmark = [pytest.mark.engine("ptrace"), pytest.mark.no_snapshot]

DEBIAN = "/usr/bin/python3"  # stripped, and with its allocator inlined
SCRIPT = machine.CHECKOUT / "tests/programs/python/objects.py"
DEBUG_BYTES = 24  # that the debug hooks add to each block


def command(tracer, python, *steps):
    return [python, "-S", shutil.copy(SCRIPT, tracer.folder), *steps]


def python_of(version):
    return DEBIAN if version == "debian" else machine.python_home(version) / "bin/python"


def live_by_line(report):
    lines = Counter()
    for row in report.rows("LIVE AT END") + report.rows("SMALL BLOCKS (ESTIMATED)"):
        file, _, line = row["SOURCE"].rpartition(":")
        if file.endswith(SCRIPT.name) and row["FUNCTION"] != "<module>":
            lines[int(line)] += row["BYTES"]
    return lines


def assert_small(report, header=33, slack=30000):
    """Of small(): blocks from pymalloc, those that it passes to malloc, and those released."""
    first = SCRIPT.read_text().splitlines().index("def small():") + 1
    lines = live_by_line(report)
    # The lines also resize the list that keeps the objects.
    for line, size in (first + 2, 168), (first + 4, 700), (first + 6, None):
        expected = 1000 * (size + header) if size else 0
        assert expected <= lines[line] <= expected + (slack if size else slack // 100), lines
    report.assert_complete()


@pytest.mark.parametrize("version", ["debian", *machine.PYTHON_VERSIONS])
def test_each_version_counts_each_object_once(tracer, version):
    report = tracer.collect(*command(tracer, python_of(version), "small"), threshold=None).report()
    assert_small(report, header=49 if "t" in version else 33)


@pytest.mark.parametrize("version, function", [("debian", "orders"), ("3.13", "index"),
                                               ("3.14t", "log")])
def test_top_lines_are_those_of_tracemalloc(tracer, version, function):
    python = python_of(version)
    printed = tracer.run(*command(tracer, python, f"trace:{function}")).stdout.splitlines()
    expected = [tuple(map(int, line.split()[1:])) for line in printed[:3]]
    recording = tracer.collect(*command(tracer, python, function), threshold=None)
    # An object from one of Python's free lists stays with the line that allocated its block.
    assert live_by_line(recording.report()).most_common(3) == [
        (line, pytest.approx(size, rel=0.2)) for line, size in expected]


@pytest.mark.parametrize("version", ["debian", "3.14t"])
@pytest.mark.long_if(version="3.14t")
def test_arenas_are_the_allocators(tracer, version):
    recording = tracer.collect(*command(tracer, python_of(version), "small"), threshold=None)
    export(tracer, recording.session, "events.csv")
    with open(tracer.folder / "events.csv", newline="", encoding="utf-8") as file:
        mapped = [event["Attr"] for event in csv.DictReader(file)
                  if (event["Event"], event["Event Type"]) == ("MALLOC", "MAPPING")]
    arenas = [each for each in mapped if int(re.search(r"size:(\d+)", each)[1]) >= 1 << 20]
    assert arenas and all("backs_heap" in each for each in arenas), arenas


@pytest.mark.parametrize("version", ["debian", "3.12"])
@pytest.mark.parametrize("setting, extra", [
    ("PYTHONMALLOC=pymalloc", 0), ("PYTHONMALLOC=malloc", 0), ("PYTHONMALLOC=debug", DEBUG_BYTES),
    ("PYTHONDEVMODE=1", DEBUG_BYTES)])
@pytest.mark.long_if(version="3.12", setting=["PYTHONMALLOC=pymalloc", "PYTHONDEVMODE=1"])
def test_python_may_set_its_allocators_as_it_starts(tracer, version, setting, extra):
    program = command(tracer, python_of(version), "small")
    assert_small(tracer.collect("env", setting, *program, threshold=None).report(), 33 + extra)


def test_a_forked_child(tracer):
    assert_small(tracer.collect(*command(tracer, DEBIAN, "fork", "small"), threshold=None).report())


@pytest.mark.parametrize("before, after", [
    ([], []), (["start"], []), (["start"], ["stop"]), ([], ["start", "stop"]),
], ids=["plain", "under tracemalloc", "tracemalloc stops", "tracemalloc starts and stops"])
def test_attach(tracer, before, after):
    target = tracer.start(*command(tracer, DEBIAN, *before, "wait", *after, "small"))
    recording = tracer.attach(target.expect("ready"), threshold=None)
    target.finish()
    # tracemalloc allocates a record for each object.
    assert_small(recording.finish().report(), slack=130000 if before and not after else 30000)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["detached", "killed"])
def test_python_outlives_memtrace_and_can_be_attached_again(tracer, ending):
    """tracemalloc keeps the hooks' addresses, calls them, and puts them back."""
    steps = "wait", "start", "wait", "brief", "stop", "brief", "wait", "small"
    target = tracer.start(*command(tracer, DEBIAN, *steps)).expect("ready")
    first = tracer.attach(target, threshold=None)
    target.resume().expect("ready 2")
    first.collector.signal(ending)
    first.finish(0 if ending == signal.SIGINT else -ending)
    target.resume().expect("ready 3")
    second = tracer.attach(target, threshold=None)
    target.finish()
    assert target.stdout.endswith("done\n")
    assert_small(second.finish().report())
