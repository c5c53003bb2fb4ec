"""Snapshots of Python: its blocks, the paths to them, and its leaked references."""
import shutil

import pytest

from harness import machine
from harness.snapshots import snapshot_of

DEBIAN = "/usr/bin/python3"  # static, stripped and not position-independent
UNIT = 100_000

# What tests/programs/python/holders.py keeps, in units. A path may have {} in old versions.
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
    "[uncollected garbage]": 21,
}
LOST_UNITS = 30 + 31

COUNTING = """
import os, sys
kept = [(str(number), [number] * (number % 40), bytes(number % 900)) for number in range(60_000)]
del kept[10_000:50_000], kept[::3]
for _ in range(3):
    os.write(1, b"%d ready\\n" % sys.getallocatedblocks())
    os.read(0, 1)
    kept += [float(number) for number in range(20_000)] + [bytes(200) for _ in range(5_000)]
"""


def python_of(version):
    return DEBIAN if version == "debian" else machine.python_home(version) / "bin/python"


def holders_script(workspace):
    return shutil.copy(machine.CHECKOUT / "tests/programs/python/holders.py", workspace.folder)


def assert_holders(report, rounding=1.03):
    """The allocator rounds sizes up."""
    found = {row["PATH"].replace(".gi_frame", "").replace(".cr_frame", ""): row["REACHED BYTES"]
             for row in report.rows("HOLDERS", None)}
    for path, units in PATHS.items():
        held = max([size for each, size in found.items() if each.startswith(path)], default=0)
        assert units * UNIT <= held <= units * UNIT * rounding + 50_000, \
            (path, {each: size for each, size in found.items() if size > UNIT})
    lost = sum(row["BYTES"] for row in report.rows("LOST"))
    assert LOST_UNITS * UNIT <= lost <= LOST_UNITS * UNIT * rounding


@pytest.mark.parametrize("version", [*machine.PYTHON_VERSIONS, "debian"])
def test_each_kind_of_holder(workspace, version):
    target = workspace.start(python_of(version), "-S", holders_script(workspace)).expect("ready")
    assert_holders(snapshot_of(workspace, target.pid), 1.75 if "t" in version else 1.03)
    target.finish()


@pytest.mark.parametrize("allocator", ["malloc", "debug", "malloc_debug"])
def test_other_settings_of_the_allocator(workspace, allocator):
    target = workspace.start("env", f"PYTHONMALLOC={allocator}", python_of("3.12"), "-S",
                             holders_script(workspace)).expect("ready")
    assert_holders(snapshot_of(workspace, target.pid))
    target.finish()
