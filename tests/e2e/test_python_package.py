"""The Python package without PyTorch: marks, pauses, the call trace, and a collector of its own."""
import csv
import re
import shutil
import signal
from collections import defaultdict

import pytest

from harness.machine import CHECKOUT, python_home
from harness.process import wait_until
from harness.report import Report

PYTHON = "/usr/bin/python3"
PACKAGE = CHECKOUT / "user/target/python"
SCRIPT = (CHECKOUT / "tests/programs/training/windows.py").read_text()
UNIT = 100_003
PROFILING = "import profile\ndef work(): pass\nprofile.run('work()'); work()"
on_ptrace = pytest.mark.engine("ptrace")


@pytest.fixture(params=["system", "3.14t"])
def python(request):
    return PYTHON if request.param == "system" else python_home(request.param) / "bin/python"


def collect(tracer, *scenario, options=(), python=PYTHON):
    return tracer.collect(python, tracer.write("windows.py", SCRIPT), *scenario, options=options,
                          threshold="64k")


def start_plainly(workspace, *arguments, python=PYTHON):
    """With the package as if installed, and memtrace on PATH."""
    workspace.write("windows.py", SCRIPT)
    shutil.copytree(PACKAGE / "memtrace", workspace.folder / "site/memtrace", dirs_exist_ok=True)
    return workspace.start("env", f"PATH={workspace.memtrace.parent}", "PYTHONPATH=site", python,
                           *arguments)


def sizes(session, event):
    """Of each process that has any, in the order of events.csv."""
    found = defaultdict(list)
    with open(session / "events.csv", newline="") as file:
        for row in csv.DictReader(file):
            if row["Event"] == event:
                found[row["Process Id"]].append(int(re.search(r"size:(\d+)", row["Attr"])[1]))
    return list(found.values())


def units(session, event="MALLOC"):
    ours = ([size // UNIT for size in each if size and size % UNIT == 0]
            for each in sizes(session, event))
    return sorted(filter(None, ours))


def test_marks_ranges_steps_and_snapshots(tracer, python):
    recording = collect(tracer, "marks", python=python)
    report = recording.report()
    assert {(row["KIND"], row["TEXT"]): row["COUNT"] for row in report.rows("MARKS", None)} == {
        ("mark", 'größe, "quoted"'): 2, ("range", "decorated"): 2, ("range", "block"): 1,
        ("step", ""): 1}
    before, after = report.rows("SNAPSHOTS")
    assert [(row["SNAPSHOT"], row["NAME"], row["STEP"]) for row in (before, after)] == [
        (1, "before", 1), (2, "after", 2)]
    assert after["LIVE BYTES"] - before["LIVE BYTES"] == 100 * UNIT
    assert after["LIVE COUNT"] - before["LIVE COUNT"] == 1
    assert recording.report(cutoff=1).rows("SNAPSHOTS") == [after]


def test_a_window_makes_no_false_leak(tracer):
    recording = collect(tracer, "windows", options=["--collect-mode", "deferred"])
    report = recording.report("--data-format", "csv")
    assert units(recording.session) == [[2, 3, 6]]
    assert units(recording.session, "FREE") == [[2]]
    for event in "MALLOC", "FREE":
        [all_sizes] = sizes(recording.session, event)
        assert 777 * 4096 in all_sizes and 888 * 4096 not in all_sizes
    report.assert_complete()
    assert report.details["Unmatched Releases"] == 0
    assert report.details["Collect Mode"] == "deferred"
    assert "paused for part of the run" in report.notes


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_follow_their_parents_steps_and_pauses(tracer, method):
    recording = collect(tracer, "steps", method, options=["--steps", "2, 5-7"])
    assert recording.report("--data-format", "csv").details["Steps Recorded"] == "2, 5-7"
    assert units(recording.session) == [[2, 5, 7], [12, 15, 17]]


def test_pauses_of_a_c_program(tracer):
    report = tracer.collect("marks", "pauses", options=["--start-paused"]).report()
    pool = report.ledger("pool")
    assert (pool["ALLOCATED BYTES"], pool["LIVE BYTES"], pool["FAILED COUNT"]) == (2 + 16, 16, 0)
    assert report.details["Unmatched Releases"] == 0


@on_ptrace
@pytest.mark.parametrize("options, cause", [
    (["--start-paused"], "never called memtrace.start"),
    (["--steps", "7"], "finished 3 steps, and none of --steps 7")])
def test_a_window_that_never_opens_is_named(tracer, options, cause):
    recording = tracer.collect("marks", "steps", options=options)
    assert cause in recording.collector.stderr
    recording.report().assert_incomplete(cause)


@pytest.mark.parametrize("flag, value, cause", [
    ("--steps", "0", "steps count from 1"), ("--steps", "5-2", "'5-2' is no step"),
    ("--steps", "", "empty"), ("--collect-mode", "later", "neither immediate nor deferred"),
    ("--level", "op,layer", "'layer' is none of op and kernel")])
def test_bad_flags(workspace, flag, value, cause):
    assert cause in workspace.run(workspace.memtrace, "collect", flag, value, "true",
                                  status=125).stderr


def test_call_trace(tracer, python):
    report = collect(tracer, "calls", options=["--events=traceback", "--start-paused"],
                     python=python).report()
    rows = {row["FUNCTION"]: row for row in report.rows("PYTHON CALLS", None)}
    assert [rows[name]["COUNT"] for name in ("nap", "fail", "calls")] == [4, 1, 1]
    line = SCRIPT.splitlines().index("def nap():") + 1
    assert rows["nap"]["SOURCE"] == f"{tracer.folder}/windows.py:{line}"
    assert 40_000_000 <= rows["nap"]["DURATION (ns)"] < rows["calls"]["DURATION (ns)"]
    assert not [row for row in rows.values() if "/python/memtrace/" in row["SOURCE"]]


@on_ptrace
def test_call_trace_says_when_it_was_replaced(tracer):
    recording = tracer.collect(python_home("3.11") / "bin/python", "-c", PROFILING,
                               options=["--events=traceback"], threshold=None)
    assert "(work)" in recording.target.stdout
    recording.report().assert_incomplete("a profiler of its own")


@on_ptrace
def test_call_trace_runs_beside_a_profiler_on_newer_pythons(tracer):
    recording = tracer.collect(python_home("3.13") / "bin/python", "-c", PROFILING,
                               options=["--events=traceback"], threshold=None)
    assert "(work)" in recording.target.stdout
    report = recording.report()
    report.assert_complete()
    assert [row["COUNT"] for row in report.rows("PYTHON CALLS", None)
            if row["FUNCTION"] == "work"] == [2]


@on_ptrace
@pytest.mark.parametrize("options, is_loaded", [([], False), (["--level", "op"], True)])
def test_unedited_script_keeps_its_path_and_sitecustomize(tracer, options, is_loaded):
    tracer.run("mkdir", "own")
    tracer.write("own/sitecustomize.py", "print('customized')\nNAME = 'own'")
    script = "import sys, sitecustomize; print(sitecustomize.NAME, 'memtrace' in sys.modules)"
    process = tracer.run("env", "PYTHONPATH=own",
                         *tracer.command(*options, PYTHON, "-c", script, threshold=None))
    assert process.stdout == f"customized\nown {is_loaded}\n"


@on_ptrace
def test_start_runs_a_collector_that_is_done_when_the_program_is(tracer, python):
    process = start_plainly(tracer, "windows.py", "self_started", tracer.engine,
                            python=python).finish(3)
    [session] = tracer.sessions("own traces")
    assert units(session) == [[2, 5, 7], [12, 15, 17]]
    report = Report(session, process)
    report.assert_complete()
    assert report.details["Memory Threshold"] == 65536
    assert process.stdout == ""
    assert process.stderr.count("config() has no effect") == 1
    assert not list(session.glob("memtrace-launch-*"))


def test_own_collector_outlives_a_killed_program(tracer):
    process = start_plainly(tracer, "windows.py", "killed", tracer.engine)
    process.finish(-signal.SIGKILL)
    wait_until(lambda: "Generated report file" in process.stderr, "the report")
    report = Report(*tracer.sessions(), process)
    assert report.details["Engine Used"] == tracer.engine
    assert [row["TEXT"] for row in report.rows("MARKS", None)] == ["the end"]
    assert UNIT in [row["BYTES"] for row in report.rows("LIVE AT END")]


@on_ptrace
@pytest.mark.smoke("6.12")
@pytest.mark.guest_only
def test_start_needs_no_privilege_under_yama(tracer, set_yama_scope):
    set_yama_scope(1)
    script = ("import memtrace, os; memtrace.config(call_stack='none'); assert memtrace.start(); "
              "os.system('/bin/true')")
    process = start_plainly(tracer, "-c", script).finish()
    report = Report(*tracer.sessions(), process)
    report.assert_complete()
    assert report.details["Processes"] >= 2


@pytest.mark.parametrize("settings, cause", [
    ("memory_treshold=1", "did you mean --memory-threshold"), ("steps=0", "steps count from 1")])
def test_bad_config_is_an_exception(unprivileged, settings, cause):
    script = f"import memtrace; memtrace.config({settings}); memtrace.start()"
    process = start_plainly(unprivileged, "-c", script).finish(1)
    assert cause in process.stderr and "ValueError" in process.stderr


@pytest.mark.parametrize("trouble, cause", [
    ("os.environ['PATH'] = '/nowhere'", "memtrace is not on PATH"),
    ("memtrace.config(output='windows.py/x')", "Not a directory"),
    ("ctypes.CDLL(None).prctl(4, 0)", "undumpable")])
def test_program_runs_on_when_no_collector_can(unprivileged, trouble, cause):
    script = (f"import ctypes, memtrace, os; {trouble}; before = dict(os.environ); "
              "print(memtrace.start(), os.environ == before); memtrace.step()")
    process = start_plainly(unprivileged, "-c", script).finish()
    assert process.stdout == "False True\n"
    assert cause in process.stderr
    assert not list(unprivileged.folder.glob("memtrace-*"))


def test_pip_installs_it_and_its_calls_do_nothing_untraced(workspace):
    shutil.copytree(PACKAGE, workspace.folder / "source")
    workspace.run(PYTHON, "-m", "venv", "--without-pip", "--system-site-packages", "venv")
    workspace.run("venv/bin/python", "-m", "pip", "install", "--no-index", "--no-build-isolation",
                  "--ignore-installed", "./source")
    [site] = workspace.folder.glob("venv/lib/*/site-packages")
    version = workspace.run(workspace.memtrace, "--version").stdout.split()[1]
    assert {path.name for path in site.iterdir()} - {"__pycache__"} == {
        "memtrace", "pytest_memtrace.py", f"memtrace-{version}.dist-info"}
    workspace.write("test_unmarked.py",
                    "import sys\ndef test(): assert 'memtrace' not in sys.modules")
    assert f"memtrace-{version}" in workspace.output("venv/bin/python", "-m", "pytest",
                                                     "test_unmarked.py")
    assert (site / "memtrace/py.typed").exists()

    script = workspace.write("windows.py", SCRIPT)
    process = workspace.run("venv/bin/python", script, "marks")
    assert (process.stdout, process.stderr) == ("done\n", "")
    assert not list(workspace.folder.glob("memtrace-*"))

    # Isolated, it ignores PYTHONPATH and takes the installed copy.
    process = workspace.run(workspace.memtrace, "profile", "venv/bin/python", "-I", script, "marks")
    assert len(Report(*workspace.folder.glob("memtrace-*"), process).rows("SNAPSHOTS")) == 2
