"""Python's frames, read from outside, against what each interpreter says of itself."""
import re
import shutil

import pytest

from harness import machine
from harness.report import frames

DEBIAN = "/usr/bin/python3"  # static and stripped
THREADS, LISTINGS, DIRECTORY_BYTES = 12, 20, 32 << 10
RECURSION = """
def descend(depth):
    return sum(map(descend, [depth - 1])) if depth else len(bytearray(90_000))
descend(int(__import__("sys").argv[1]))
"""
# Each function's code takes the address of the one before, and differs only in its names.
RENAMED = """
import _thread, sys, types
def template(size):
    bytearray(size)
def run_next():
    jobs.pop()(sizes.pop())
def serve():
    while start.acquire():
        run_next()
        done.release()
jobs, sizes, start, done = [], [], _thread.allocate_lock(), _thread.allocate_lock()
start.acquire(), done.acquire()
if "thread" in sys.argv:
    _thread.start_new_thread(serve, ())
for n in range(100):
    code = template.__code__.replace(co_qualname=f"made{n}")
    jobs.append(types.FunctionType(code, globals()))
    sizes.append(500_000 + n)
    del code
    (start.release() or done.acquire()) if "thread" in sys.argv else run_next()
"""


def script(tracer, name):
    return shutil.copy(machine.CHECKOUT / "tests/programs/python" / name, tracer.folder)


def assert_frames(recording, report, least=40, is_free_threaded=False):
    rows = report.rows("TOP ALLOCATORS")
    blocks = [line.split("|")[1:] for line in recording.target.stdout.splitlines()
              if line.startswith("block|")]
    assert len(blocks) >= least
    for size, source, *names in blocks:
        (row,) = [row for row in rows if row["BYTES"] == int(size)]
        assert (row["FUNCTION"], row["SOURCE"]) == (names[0], source), row
        stack = frames(row)
        first = stack.index(names[0])
        allocator = "_ctypes_callproc" if is_free_threaded else "PyByteArray_Resize"
        assert allocator in stack[:first]
        assert stack[first:first + len(names)] == names
        assert {"Py_BytesMain", "Py_RunMain", "start_thread"} & set(stack[first + len(names):])

    if not is_free_threaded:
        joined = max(report.rows("TOP ALLOCATORS", function="through_library"),
                     key=lambda row: row["BYTES"])
        assert " <- join <- through_library <- main" in joined["CALL STACK"]

    listings = {frames(row)[frames(row).index("without_gil") + 1]: row["COUNT"]
                for row in report.rows("TOP ALLOCATORS", function="without_gil")
                if row["BYTES"] >= row["COUNT"] * DIRECTORY_BYTES}
    assert listings == {f"thread{number}": LISTINGS for number in range(THREADS)}
    report.assert_complete()


def collect(tracer, *command, options=()):
    """Python's start-up makes many small blocks, whose stacks would only cost time."""
    return tracer.collect(*command, threshold="30k", options=["--sample-interval", 0, *options])


@pytest.mark.parametrize("version", machine.PYTHON_VERSIONS)
def test_layout_agrees_with_the_headers(workspace, version):
    machine.python_home(version)
    assert workspace.run(f"python-layout-{version}").stdout == f"compared {version}\n"


@pytest.mark.parametrize("version", machine.PYTHON_VERSIONS)
def test_each_version(tracer, version):
    python = machine.python_home(version) / "bin/python"
    recording = collect(tracer, python, "-S", script(tracer, "frames.py"), "fork")
    assert_frames(recording, recording.report(), least=41,
                  is_free_threaded="t" in version)


@pytest.mark.smoke("6.1", where="thread", threshold=None)
@pytest.mark.engine("ptrace")
@pytest.mark.no_snapshot
@pytest.mark.parametrize("where", ["main", "thread"])
@pytest.mark.parametrize("threshold", [0, None])
def test_new_code_at_an_old_address_gets_its_own_name(tracer, threshold, where):
    report = tracer.collect(DEBIAN, "-S", "-c", RENAMED, where, threshold=threshold).report()
    assert {row["FUNCTION"]: row["BYTES"] for row in report.rows("TOP ALLOCATORS")
            if row["BYTES"] > 500_000 and row["FUNCTION"].startswith("made")} == {
        f"made{n}": 500_001 + n for n in range(100)}


def test_attach_to_a_stripped_python(tracer):
    target = tracer.start(DEBIAN, "-S", script(tracer, "frames.py")).expect("ready")
    recording = tracer.attach(target, threshold="30k", options=["--sample-interval", 0])
    target.finish()
    assert_frames(recording, recording.finish().report())


def test_attach_to_a_free_threaded_python(tracer):
    python = machine.python_home("3.14t") / "bin/python"
    target = tracer.start(python, "-S", script(tracer, "frames.py")).expect("ready")
    recording = tracer.attach(target, threshold="30k", options=["--sample-interval", 0])
    target.finish()
    assert_frames(recording, recording.finish().report(), is_free_threaded=True)


@pytest.mark.parametrize("version", ["3.13", "3.14", "3.14t"])
def test_an_interpreter_shows_those_that_called_it(tracer, version):
    python = machine.python_home(version) / "bin/python"
    path = script(tracer, "interpreters.py")
    recording = collect(tracer, python, "-S", path, options=["--call-stack=python"])
    rows = recording.report().rows("TOP ALLOCATORS", "mapping", function="allocate")
    assert {row["SOURCE"] for row in rows} == {f"{path}:10"}
    assert {(row["BYTES"] >> 20, row["COUNT"], row["CALL STACK"]) for row in rows} == {
        (2, 2, "allocate <- <module> <- enter <- direct <- <module>"),
        (2, 1, "allocate <- <module> <- enter <- <module> <- enter <- nested <- <module>"),
        (3, 1, "allocate <- <module> <- enter <- in_thread"),
        (4, 1, "allocate <- <module>")}


@pytest.mark.parametrize("version", ["3.10", "3.14"])
def test_libpython_loaded_late_and_unloaded(tracer, version):
    home = machine.python_home(version)
    recording = collect(tracer, "env", f"PYTHONHOME={home}", "python-host",
                        home / f"lib/libpython{version}.so.1.0", "-S", script(tracer, "frames.py"))
    report = recording.report()
    assert_frames(recording, report)
    assert frames(report.row("after_python"))[:2] == ["after_python", "main"]


def test_native_code_between_python_frames_keeps_its_place(tracer):
    program = tracer.write("sort.py", """
import ctypes
def compare(a, b):
    return len(bytearray(90_000))
def sort():
    callback = ctypes.CFUNCTYPE(*[ctypes.c_int] * 3)(compare)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, callback)
sort()
""")
    row = collect(tracer, DEBIAN, "-S", program).report().row("compare")
    assert row["SOURCE"] == f"{program}:4"
    assert re.search(r"<- compare <- .*qsort.* <- (lib)?ffi.* <- sort <- <module> <- .*_start$",
                     row["CALL STACK"])


@pytest.mark.parametrize("kinds, levels, pattern", [
    ("c,python", 3, r"PyByteArray_Resize <- .*(descend <- ){4}<module> <- .*_start"),
    ("Python", 3, r"(descend <- ){4}<module>"),
    ("python:2", 3, r"(descend <- ){2}\[depth limit\]"),
    ("python:9, c:1", 3, r"[^<]+ <- (descend <- ){4}<module> <- \[depth limit\]"),
    ("c", 3, r"(?!.*descend).*_PyEval_EvalFrameDefault.*_start"),
    ("c:512,python:384", 400, r"PyByteArray_Resize <- .*[^d] <- (descend <- ){384}\[depth limit\]"),
], ids=["both", "python", "python_cut", "native_cut", "native", "deepest"])
def test_call_stack_option(tracer, kinds, levels, pattern):
    recording = collect(tracer, DEBIAN, "-S", tracer.write("deep.py", RECURSION), levels,
                        options=[f"--call-stack={kinds}"])
    (row,) = [row for row in recording.report().rows("TOP ALLOCATORS") if row["BYTES"] == 90_001]
    assert re.fullmatch(rf"(python3[\w.+]+ <- )?{pattern}", row["CALL STACK"])


@pytest.mark.engine("ptrace")
def test_skip_frames_passes_over_a_python_function(tracer):
    recording = collect(tracer, DEBIAN, "-S", tracer.write("deep.py", RECURSION), 1)
    rows = recording.report("--skip-frames", "^descend$").rows("TOP ALLOCATORS")
    assert [row["SOURCE"] for row in rows if row["BYTES"] == 90_001] == [
        f"{tracer.folder}/deep.py:4"]


@pytest.mark.parametrize("layers", ["heap,mapping", "heap"])
def test_bad_pointers_do_no_harm(tracer, layers):
    python = machine.python_home("3.11") / "bin/python"
    recording = collect(tracer, python, "-S", script(tracer, "spoiled.py"),
                        options=["--layers", layers])
    assert recording.target.stdout == "unharmed\n"
    rows = recording.report().rows("TOP ALLOCATORS", function="with_caller")
    assert sum(row["COUNT"] for row in rows) == 14
    assert {frames(row)[-1] for row in rows} == {"[unwinding failed]", "[depth limit]"}


def test_double_of_an_unknown_version_gets_native_stacks_and_a_warning(tracer):
    recording = tracer.collect("python-future-double")
    report = recording.report()
    assert frames(report.row("PyEval_EvalFrameEx"))[:2] == ["PyEval_EvalFrameEx", "main"]
    for text in recording.collector.stderr, report.notes:
        assert "is Python 3.99, so its stacks have native frames only" in text
