"""Snapshots of Python: its blocks, the paths to them, and its leaked references."""
import shutil

import pytest

from harness import machine
from harness.process import wait_until
from harness.report import Report
from harness.snapshots import snapshot_of

DEBIAN = "/usr/bin/python3"  # static, stripped and not position-independent
UNIT = 100_000

# What tests/programs/python/holders.py keeps, in units.
PATHS = {
    "__main__.worker.failures[i]": 2,
    "__main__.Worker.registry[key]": 3,
    "__main__.slotted.second": 4,
    "__main__.wide.last": 5,
    "__main__.opened.name": 6,
    "__main__.filled[key]": 7,
    "__main__.callback.__closure__.captured": 8,
    "__main__.with_default.__defaults__[i][i]": 9,
    "__main__.generator.produce():pending": 10,
    "__main__.coroutine.handle():request": 11,
    "__main__.fetch[key]": 12,
    "__main__.queue[i]": 13,
    "__main__.ordered[key]": 14,
    "__main__.caught.__traceback__.tb_next.tb_frame.fail():payload": 15,
    "__main__.members[i]": 16,
    "__main__.pair[i]": 17,
    "__main__.local[key].buffer": 18,
    "__main__.deep[i].name": 19,
    "serve():batch": 20,
}
LOST_UNITS, GARBAGE_UNITS = 60, 20

COUNTING = """
import os, sys
def pause():
    os.write(1, b"%d blocks\\n" % sys.getallocatedblocks())
    os.read(0, 1)
pause()
pause()
kept = [(str(number), [number] * (number % 90), bytes(number % 900)) for number in range(40_000)]
del kept[10_000:30_000], kept[::3]
pause()
"""

HEALTHY = """
import asyncio, concurrent.futures, ctypes, gc, json, sys
gc.disable()
def work(number):
    rows = json.loads(json.dumps([{"id": each, "name": str(each)} for each in range(number)]))
    rows.append(rows)
    ctypes.CDLL(None).strlen(ctypes.create_string_buffer(number + 1))
    if sys.argv[1] == "debian":  # the others are installed without these libraries
        import sqlite3, ssl
        sqlite3.connect(":memory:").execute("select ?", [number]).fetchall()
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
async def main():
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        loop = asyncio.get_running_loop()
        await asyncio.gather(*[loop.run_in_executor(pool, work, each) for each in range(100)])
        print("ready", flush=True)
        await loop.run_in_executor(pool, sys.stdin.read)
asyncio.run(main())
"""

# It overwrites the link in a block that it has just freed.
DAMAGING = """
import ctypes, os
api = ctypes.pythonapi
api.PyObject_Malloc.restype, api.PyObject_Free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
blocks = [api.PyObject_Malloc(496) for _ in range(200)]
link = ctypes.c_uint64.from_address(blocks[100])
api.PyObject_Free(blocks[100])
link.value = 12345
os.write(1, b"%x ready" % (blocks[100] & -16384))
os.read(0, 1)
os._exit(0)
"""

# The state of `gc` has no bytes, so its block keeps what malloc left there: here, the address of
# the deque's second block.
STALE_MODULE_STATE = """
import collections, ctypes, gc, os
queue = collections.deque([None] * 100 + [bytes(1_000_000)] + [None] * 100)
ctypes.pythonapi.PyModule_GetState.restype = ctypes.c_void_p
word = ctypes.c_uint64.from_address
state = ctypes.pythonapi.PyModule_GetState(ctypes.py_object(gc))
word(state).value = word(word(id(queue) + 24).value + 65 * 8).value
os.write(1, b"ready")
os.read(0, 1)
"""


def python_of(version):
    return DEBIAN if version == "debian" else machine.python_home(version) / "bin/python"


def holders_script(workspace):
    return shutil.copy(machine.CHECKOUT / "tests/programs/python/holders.py", workspace.folder)


def assert_holders(report, rounding=1.03, without=None):
    """The allocator rounds sizes up."""
    found = {row["PATH"].replace(".gi_frame", "").replace(".cr_frame", ""): row["REACHED BYTES"]
             for row in report.rows("HOLDERS", None)}
    large = str({path: size for path, size in found.items() if size > UNIT})
    for path in PATHS.keys() - {without}:
        units = PATHS[path]
        held = max([size for each, size in found.items() if each.startswith(path)], default=0)
        assert units * UNIT <= held <= units * UNIT * rounding + 50_000, \
            (path, large)
    lost = sum(row["BYTES"] for row in report.rows("LOST"))
    garbage = max(size for path, size in found.items() if path.startswith("[uncollected garbage]"))
    # A stale pointer in a register or in the interpreter's state may hide a few.
    assert 0.8 <= lost / (LOST_UNITS * UNIT) <= rounding, large
    assert 0.7 <= garbage / (GARBAGE_UNITS * UNIT) <= rounding, large


@pytest.mark.parametrize("version", [*machine.PYTHON_VERSIONS, "debian"])
def test_each_kind_of_holder(workspace, version):
    target = workspace.start(python_of(version), "-S", holders_script(workspace)).expect("ready")
    assert_holders(snapshot_of(workspace, target.pid), 1.75 if "t" in version else 1.03)
    target.finish()


def test_the_unused_state_of_a_module_holds_nothing(workspace):
    target = workspace.start(DEBIAN, "-S", "-c", STALE_MODULE_STATE).expect("ready")
    holders = snapshot_of(workspace, target.pid).rows("HOLDERS", None)
    large = {row["PATH"] for row in holders if row["REACHED BYTES"] > 1_000_000}
    assert "__main__.queue[i]" in large and "gc" not in large
    target.finish()


@pytest.mark.parametrize("allocator", ["malloc", "debug", "malloc_debug"])
def test_other_settings_of_the_allocator(workspace, allocator):
    target = workspace.start("env", f"PYTHONMALLOC={allocator}", python_of("3.12"), "-S",
                             holders_script(workspace)).expect("ready")
    assert_holders(snapshot_of(workspace, target.pid))
    target.finish()


def test_at_shutdown_and_without_the_programs_data(workspace):
    """The frames have returned by then, and the modules still have their variables."""
    run = workspace.start(workspace.memtrace, "collect", "-o", "out", python_of("3.12"), "-S",
                          holders_script(workspace)).finish()
    (session,) = (workspace.folder / "out").iterdir()
    report = Report(session, workspace.run(workspace.memtrace, "report", "-i", session,
                                           "--cutoff", 0, "--data-format", "csv"))
    assert_holders(report, without="serve():batch")
    assert "failures" in (session / "events.csv").read_text()
    texts = [path.read_bytes() for path in session.iterdir() if path.is_file()]
    for text in [*texts, run.stderr.encode(), report.screen.encode()]:
        assert b"secret" not in text


@pytest.mark.parametrize("version", [*machine.PYTHON_VERSIONS, "debian"])
def test_blocks_match_pythons_own_count(workspace, version):
    """By difference, as a snapshot also has the blocks that others got from malloc."""
    target = workspace.start(python_of(version), "-S", "-c", COUNTING)
    counts = []
    for pauses in (2, 3):
        target.resume()
        wait_until(lambda: target.stdout.count("blocks") == pauses, "a pause")
        (row,) = snapshot_of(workspace, target.pid).rows("HEAP SNAPSHOTS", None)
        counts.append((row["COUNT"], int(target.stdout.split()[-2])))
    (ours_before, own_before), (ours, own) = counts
    assert own - own_before > 40_000
    assert abs((ours - ours_before) - (own - own_before)) <= 5
    target.finish()


@pytest.mark.parametrize("version", ["3.9", "debian", "3.14", "3.14t"])
def test_garbage_and_libraries_are_not_lost(workspace, version):
    target = workspace.start(python_of(version), "-c", HEALTHY, version).expect("ready")
    report = snapshot_of(workspace, target.pid)
    assert sum(row["BYTES"] for row in report.rows("LOST")) < 256
    assert any(row["PATH"].startswith("[uncollected garbage]")
               for row in report.rows("HOLDERS", None))
    target.finish()


def test_integers_are_not_taken_for_the_headers_of_mapped_chunks(workspace):
    script = "kept = [2 + 4096 * (1 + i % 3) for i in range(40_000)]; input('ready')"
    report = snapshot_of(workspace, workspace.start(DEBIAN, "-c", script).expect("ready").pid)
    assert [row["CERTAINTY"] for row in report.rows("HEAP SNAPSHOTS", None)] == ["certain"]


def test_a_damaged_pool_is_named(workspace):
    target = workspace.start(DEBIAN, "-S", "-c", DAMAGING).expect("ready")
    report = snapshot_of(workspace, target.pid)
    assert f"free list of Python's memory pool at 0x{target.stdout.split()[0]}" in report.notes
    assert report.rows("HEAP SNAPSHOTS", None)[0]["CERTAINTY"] != "certain"
    target.finish()
