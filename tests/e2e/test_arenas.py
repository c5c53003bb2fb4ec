"""The walker of glibc's heap, against the program's own count and against mallinfo()."""
import re

import pytest

from harness.machine import PROGRAMS, RUNTIMES
from harness.snapshots import snapshot_of

# Debian 13 has glibc 2.41.
RELEASE = "trixie"
THREADS = 3
TCACHE_CHUNK, ARENA_HEADER = 0x290, 0x8D0


def loader(release):
    folder = RUNTIMES.with_name(f"{RUNTIMES.name}-glibc") / release
    if not folder.exists():
        pytest.skip(f"the glibc of Debian {release} is missing; run scripts/setup.sh --tests")
    return folder / "ld-linux-x86-64.so.2", "--library-path", folder, PROGRAMS / "arenas"


@pytest.fixture(params=["own", "static", RELEASE])
def program(request):
    return {"own": ["arenas"], "static": ["arenas-static"]}.get(request.param) or loader(RELEASE)


def said(process, word):
    return [int(n, 0) for n in re.search(f"^{word} (.*)", process.stdout, re.MULTILINE)[1].split()]


def before_and_after(workspace, *command):
    process = workspace.start(*command).expect("before")
    before = snapshot_of(workspace, process.pid)
    after = snapshot_of(workspace, process.resume().expect("after").pid)
    return process, before, after


@pytest.mark.parametrize("scenario", [
    "mixed threads", "mapped alone", "false_header alone", "large threads", "foreign_sbrk alone",
    "blocked_brk alone", "long_fastbin alone"])
def test_blocks_are_those_that_the_program_holds(workspace, program, scenario):
    process, before, after = before_and_after(workspace, *program, *scenario.split())
    first, last = (report.rows("HEAP SNAPSHOTS", None)[0] for report in (before, after))
    assert [last[key] - first[key] for key in ("COUNT", "BYTES")] == said(process, "holds")
    assert (last["UNREACHABLE COUNT"], last["DOUBT"]) == (0, ""), after.notes


@pytest.mark.parametrize("threads", [0, THREADS])
def test_bytes_are_those_of_mallinfo(workspace, program, threads):
    process, _, after = before_and_after(workspace, *program, "mixed",
                                         "threads" if threads else "alone")
    row, = after.rows("HEAP SNAPSHOTS", None)
    # It also counts each chunk's header, each thread's tcache and each further arena.
    own = 8 * row["COUNT"] + (threads + 1) * TCACHE_CHUNK + threads * ARENA_HEADER
    assert [row["BYTES"] + own] == said(process.finish(), "mallinfo")


@pytest.mark.parametrize("scenario", ["overflow", "write_after_free"])
def test_damage_is_placed_and_the_rest_is_walked(workspace, scenario):
    process, _, after = before_and_after(workspace, "arenas", scenario, "alone")
    assert f"corrupt at {said(process, 'damaged')[0]:#x}" in after.notes
    row, = after.rows("HEAP SNAPSHOTS", None)
    assert row["COUNT"] > 1500 and "corrupt" in row["DOUBT"]
