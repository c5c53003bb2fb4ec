"""`make check-programs`: CPython's own tests and stress-ng, traced at default settings.

Each piece must have the results of an untraced run. Pick one with, for example,
PYTEST_FLAGS='-k "cpython and ptrace and mmap"'. docs/programs.md says why these were chosen.
"""
import contextlib
import re
import shutil
from collections import defaultdict
from xml.etree import ElementTree

import pytest

from harness.machine import require
from harness.workspace import Workspace

pytestmark = pytest.mark.third_party

# Seconds for one piece. On the uprobe engine, each heap call of each process enters the kernel.
TIME_LIMIT = 1200
STRESSOR_TIME_LIMIT = 60

# Arguments of `python3 -m test`.
CPYTHON = {
    "threading": "test_threading test_thread test_threadsignals",
    "signal": "test_signal",
    "subprocess": "test_subprocess",
    "os": "test_os",
    "mmap": "test_mmap",
    "multiprocessing_fork": "test_multiprocessing_fork --ignore WithThreads* --ignore WithManager*",
    "multiprocessing_spawn": "test_multiprocessing_spawn --match WithProcessesTestProcess",
    "multiprocessing_server": "test_multiprocessing_forkserver --match WithProcessesTestProcess",
}

# For each stressor, its number of operations and the options that bound its memory and processes.
STRESSORS = {
    "memory": {
        "bigheap": "200",
        "brk": "2000",
        "madvise": "2",
        "malloc": "5000 --malloc-max 1024 --malloc-pthreads 2",
        "memfd": "4 --memfd-bytes 8M --memfd-fds 16",
        "mincore": "200",
        "mlock": "500",
        "mmap": "4 --mmap-bytes 4M",
        "mmapaddr": "500",
        "mmapfixed": "4",
        "mmapmany": "2000",
        "mprotect": "2000",
        "mremap": "4 --mremap-bytes 4M",
        "msync": "20 --msync-bytes 1M",
        "munmap": "20",
        "pagemove": "2 --pagemove-bytes 1M",
        "remap": "4",
        "shm": "8 --shm-bytes 1M --shm-objs 4",
        "shm-sysv": "8 --shm-sysv-bytes 1M --shm-sysv-segs 4",
        "stackmmap": "4",
        "vm": "200 --vm-bytes 4M",
        "vm-rw": "20 --vm-rw-bytes 1M",
        "vm-segv": "10",
    },
    "process": {
        "clone": "100 --clone-max 8",
        "daemon": "30",
        "exec": "20 --exec-max 4",
        "exit-group": "20",
        "fork": "100",
        "pidfd": "30",
        "pthread": "200 --pthread-max 16",
        "ptrace": "500",
        "session": "30",
        "spawn": "20",
        "vfork": "100",
        "wait": "100",
        "zombie": "50 --zombie-max 16",
    },
    "signals": {
        "alarm": "50",
        "bad-altstack": "30",
        "itimer": "50",
        "sigabrt": "30",
        "sigchld": "100",
        "sigfd": "1000",
        "sigfpe": "1000",
        "signal": "1000",
        "signest": "200",
        "sigpending": "1000",
        "sigpipe": "1000",
        "sigq": "1000",
        "sigrt": "500",
        "sigsegv": "1000",
        "sigsuspend": "500",
        "sigtrap": "1000",
        "timer": "500 --timer-freq 5000",
    },
}


# The real gaps: what a stressor does, on these engines, that memtrace cannot follow.
GAPS = {
    "munmap": (["ptrace"], "unmapped or changed the recorder's memory"),
    "vm-segv": (["ptrace"], "unmapped or changed the recorder's memory"),
    "clone": (["ptrace", "uprobe"], "CLONE_UNTRACED"),
}


def in_own_folder(workspace, command):
    """As an ordinary user on either engine, in a folder that the session is not in."""
    folder = workspace.folder / "work"
    folder.mkdir()
    shutil.chown(folder, workspace.uid or "nobody")
    return folder, [*workspace.without_root(), "env", "-C", folder, f"TMPDIR={folder}", *command]


@pytest.fixture(scope="module")
def untraced(public_build):
    """Gives the results of a command. It is run once for both engines."""
    known = {}

    def results(command, read_results):
        if command not in known:
            with contextlib.closing(Workspace(*public_build, user="nobody")) as workspace:
                folder, words = in_own_folder(workspace, command)
                process = workspace.start(*words)
                known[command] = {"status": process.wait(TIME_LIMIT),
                                  **read_results(folder, process)}
        return known[command]

    return results


def assert_same_when_traced(tracer, command, read_results, expected, gap=None):
    folder, words = in_own_folder(tracer, command)
    recording = tracer.launch(*words, threshold=None)
    process = recording.collector
    results = {"status": process.wait(TIME_LIMIT), **read_results(folder, process)}
    differences = [f"{name}: {expected.get(name)} untraced, {results.get(name)} traced"
                   for name in sorted({*expected, *results})
                   if expected.get(name) != results.get(name)]
    if differences:
        pytest.fail("\n".join([*differences, process.stdout[-20000:]]), pytrace=False)
    report = recording.report(cutoff=None)
    warnings = re.findall(r"^memtrace: warning: (.*)", process.stderr, re.MULTILINE)
    if gap and warnings:
        assert all(gap in warning for warning in warnings), warnings
        report.assert_incomplete(gap)
    else:
        assert report.details["Complete"] == "yes", report.notes
    assert report.details["Lost Events"] == 0
    assert any(row["ALLOCATION COUNT"] for row in report.rows("MEMORY SUMMARY"))


def outcomes_of_tests(folder, process):
    assert (folder / "results.xml").exists(), process
    outcomes = defaultdict(list)
    for case in ElementTree.parse(folder / "results.xml").iter("testcase"):
        tags = [child.tag for child in case if child.tag in ("failure", "error", "skipped")]
        outcomes[case.get("name", "a subtest")] += tags or ["passed"]
    return outcomes


@pytest.mark.parametrize("piece", CPYTHON)
def test_cpython(tracer, untraced, piece):
    require("/usr/lib/python3.11/test/test_os.py")
    command = ("/usr/bin/python3", "-m", "test", "--verbose3", "--junit-xml", "results.xml",
               *CPYTHON[piece].split())
    expected = untraced(command, outcomes_of_tests)
    passed = list(expected.values()).count(["passed"])
    print(f"{passed} of {len(expected) - 1} tests pass untraced")
    assert passed > len(expected) / 2
    assert_same_when_traced(tracer, command, outcomes_of_tests, expected)


@pytest.mark.parametrize("name, settings", [
    pytest.param(name, settings, id=f"{kind}-{name}")
    for kind, stressors in STRESSORS.items() for name, settings in stressors.items()])
def test_stress_ng(tracer, untraced, name, settings):
    require("stress-ng")
    operations, *bounds = settings.split()
    # The check of `zombie` races with the child's exit, and fails untraced on a busy machine.
    verify = [] if name == "zombie" else ["--verify"]
    # --oomable: a worker that is killed is not started again.
    command = ("stress-ng", f"--{name}", 1, f"--{name}-ops", operations, *bounds, *verify,
               "--timeout", STRESSOR_TIME_LIMIT, "--oomable", "--no-oom-adjust", "--metrics",
               "--yaml", "results.yaml")

    def work_done(folder, process):
        assert (folder / "results.yaml").exists(), process
        done = int(re.search(r"bogo-ops: (\d+)", (folder / "results.yaml").read_text())[1])
        complaints = re.findall(r"^stress-ng: (?:fail|error|warn): +\[\d+\] (.*)",
                                process.stdout + process.stderr, re.MULTILINE)
        # Stressors with several processes overshoot by chance.
        return {"operations": min(done, int(operations)), "complaints": sorted(set(complaints))}

    expected = untraced(command, work_done)
    assert expected == {"status": 0, "operations": int(operations), "complaints": []}
    engines, gap = GAPS.get(name, ([], None))
    assert_same_when_traced(tracer, command, work_done, expected,
                            gap if tracer.engine in engines else None)
