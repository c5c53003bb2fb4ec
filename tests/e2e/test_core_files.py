"""snapshot --core, on the cores that gcore makes, and on those in the kernel's layout."""
import contextlib
import gzip
import re
import shutil
import struct

import pytest

from harness import machine
from harness.report import Report
from harness.workspace import Workspace

HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
SEGMENT = struct.Struct("<IIQQQQQQ")
PT_LOAD, PN_XNUM, PAGE = 1, 0xffff, 4096
LOST = {"direct": (10, 400), "indirect": (10, 10000)}


def gcore(workspace, pid):
    workspace.run("gcore", "-o", "core", pid)
    return workspace.folder / f"core.{pid}"


@pytest.fixture(scope="module")
def core():
    with contextlib.closing(Workspace(machine.MEMTRACE, machine.PROGRAMS)) as workspace:
        yield gcore(workspace, workspace.start("holding").expect("ready").pid)


def as_kernels(core, path):
    """Notes first, holes for empty pages, and the count of segments at the end as if many."""
    data = core.read_bytes()
    header = list(HEADER.unpack_from(data))
    segments = [list(SEGMENT.unpack_from(data, header[5] + i * SEGMENT.size))
                for i in range(header[10])]
    with open(path, "wb") as file:
        end = HEADER.size + len(segments) * SEGMENT.size
        for segment in segments:
            source, size = segment[2], segment[5]
            if segment[0] == PT_LOAD:
                end, segment[7] = end + -end % PAGE, PAGE
            for at in range(0, size, PAGE):
                if (page := data[source + at:source + min(at + PAGE, size)]).strip(b"\0"):
                    file.seek(end + at)
                    file.write(page)
            segment[2], end = end, end + size
        file.seek(end)
        file.write(struct.pack("<44xI16x", len(segments)))
        header[5:7], header[10:] = (HEADER.size, end), (PN_XNUM, 64, 1, 0)
        file.seek(0)
        file.write(HEADER.pack(*header) + b"".join(SEGMENT.pack(*one) for one in segments))
    return segments


def examine(workspace, path, *options):
    process = workspace.run(workspace.memtrace, "snapshot", "--cutoff=0", "--core", path, *options)
    session = re.search(r"(?m)^Generated data files path: (.+)$", process.stderr)[1]
    return Report(workspace.folder / session, process)


def head(report):
    (row,) = report.rows("HEAP SNAPSHOTS", None)
    return row


def lost(report):
    return {row["KIND"]: (row["COUNT"], row["BYTES"]) for row in report.rows("LOST", None)}


def holders(report):
    return {row["PATH"]: row["REACHED BYTES"] for row in report.rows("HOLDERS", None)}


@pytest.mark.parametrize("layout", ["gcore", "kernel"])
def test_a_core_gives_what_the_live_process_does(workspace, core, layout):
    if layout == "kernel":
        as_kernels(core, core := workspace.folder / "core")
    report = examine(workspace, core)
    report.assert_complete()
    assert (head(report)["PROCESS"], head(report)["CERTAINTY"]) == ("holding", "certain")
    assert lost(report) == LOST
    assert holders(report)["server->settings"] == 100008

    target = workspace.start("holding").expect("ready")
    process = workspace.run(workspace.memtrace, "snapshot", "--cutoff=0", "-o", "live", "-p",
                            target.pid)
    live = Report(next(workspace.folder.glob("live/*")), process)
    assert holders(report) == holders(live)
    assert head(report)["BYTES"] == head(live)["BYTES"]


def test_the_core_of_a_traced_process_is_the_same(workspace):
    target = workspace.start("holding").expect("ready")
    collector = workspace.start(workspace.memtrace, "collect", "--engine=ptrace", "--no-snapshot",
                                "--memory-threshold=0", "-o", "traced", "-p", target.pid)
    collector.expect("recording", on_stderr=True)
    target.resume().expect("grown")
    report = examine(workspace, gcore(workspace, target.pid))
    assert head(report)["CERTAINTY"] == "certain"
    assert lost(report) == {kind: (4 * count, 4 * size) for kind, (count, size) in LOST.items()}


def test_a_program_that_may_keep_pointers_in_the_kernel_is_not_accused(workspace):
    target = workspace.start("/usr/bin/python3", "-c",
                             "kept = [str(i) for i in range(20000)]; print('ready', flush=True); "
                             "input()").expect("ready")
    report = examine(workspace, gcore(workspace, target.pid))
    assert head(report)["CERTAINTY"] == "not certain" and "epoll_ctl" in head(report)["DOUBT"]
    assert holders(report)["__main__.kept"] > 20000 * 50


def test_a_program_that_is_gone_or_rebuilt_is_named(workspace):
    program = workspace.copy_program("holding", "app")
    path = gcore(workspace, workspace.start(program).expect("ready").pid)
    (workspace.folder / "kept").mkdir()
    shutil.move(program, workspace.folder / "kept")
    examine(workspace, path).assert_incomplete(f"{program} was not found.*--symbol-path")
    workspace.copy_program("holding-rebuilt", "app")
    report = examine(workspace, path)
    report.assert_incomplete(f"{program} is another build")
    assert head(report)["CERTAINTY"] == "not certain"
    for place in "kept", "kept/app":
        report = examine(workspace, path, "--symbol-path", place)
        report.assert_complete()
        assert "server->settings" in holders(report)


def test_a_core_that_is_cut_off_gives_the_place_and_what_is_left(workspace, core):
    segments = as_kernels(core, path := workspace.folder / "core")
    writable = [one for one in segments if one[0] == PT_LOAD and one[1] & 2]
    heap = next(one for one in writable if one[5] > 64 * PAGE)
    for cut in writable[-1], writable[writable.index(heap) + 1]:
        with open(path, "r+b") as file:
            file.truncate(cut[2] + 100)
        report = examine(workspace, path)
        report.assert_incomplete(f"cut off at byte {cut[2] + 100:,} .* from {cut[3]:#x} on")
        assert head(report)["CERTAINTY"] == "not certain"
        assert head(report)["COUNT"] >= 2020
        assert "lost" not in [row["KIND"] for row in report.rows("FINDINGS", None)]


def test_other_files_are_refused_with_advice(workspace, core):
    with open(core, "rb") as file:
        start = file.read(PAGE)
    for content, message in [
            (b"", "is empty; check `ulimit -c`"),
            (b"some text", "is not a core file; `gcore PID`"),
            (b"\x28\xb5\x2f\xfd" + start, "`zstd -d`, or with `coredumpctl dump"),
            (gzip.compress(start), "`gzip -d`"),
            ((workspace.programs / "holding").read_bytes(), "is a program or library"),
            (start[:18] + (b"\xb7\0" if machine.IS_X86 else b"\x3e\0") + start[20:],
             f"is for another processor ({'arm64' if machine.IS_X86 else 'x86-64'})"),
            (start[:4] + b"\1" + start[5:], "is for a 32-bit program"),
            (start[:200], "is cut off at byte 200, before any")]:
        (workspace.folder / "file").write_bytes(content)
        assert message in workspace.run(workspace.memtrace, "snapshot", "--core", "file",
                                        status=2).stderr
    for arguments, message in [(["missing"], "cannot open missing"), (["."], "not a regular file"),
                               (["file", "-p", 1], "either -p PID or --core FILE")]:
        assert message in workspace.run(workspace.memtrace, "snapshot", "--core", *arguments,
                                        status=2).stderr
    assert not list(workspace.folder.glob("memtrace-*"))
