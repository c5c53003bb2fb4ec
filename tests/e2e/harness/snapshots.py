"""Heap snapshots of processes that are not traced."""
import re

from harness.report import Report
from harness.workspace import Workspace


def snapshot_of(workspace: Workspace, pid: int) -> Report:
    taken = workspace.run(workspace.memtrace, "snapshot", "-p", pid)
    line = re.search(r"^Generated data files path: (.+)$", taken.stderr, re.MULTILINE)
    assert line, taken
    session = workspace.folder / line[1]
    return Report(session, workspace.run(workspace.memtrace, "report", "-i", session,
                                         "--cutoff", 0))
