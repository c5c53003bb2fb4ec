"""The uprobe engine where `ulimit -u` leaves no thread for naming frames or closing links."""
import os
import platform
import re

import pytest

from harness.report import Report
from harness.truth import Truth

# The limit counts all of a user's threads, so this is a user that nothing else runs as.
UID = 0x7000_0000 + os.getpid()
# memtrace's first thread, the recording, the doorbell, the signal listener and the program.
THREADS = 5
LINUX = tuple(int(part) for part in re.findall(r"\d+", platform.release())[:2])
# Older kernels want a further one for uprobes, which also lifts the limit.
CAPABILITIES = "+bpf,+perfmon" + (",+sys_admin" if LINUX < (6, 10) else "")


@pytest.mark.needs("root", "bpf")
@pytest.mark.parametrize("threshold", [0, 1024])
def test_figures_and_names_are_exact_without_helper_threads(workspace, public_build, threshold):
    memtrace, programs = public_build
    os.chown(workspace.folder, UID, UID)
    target = workspace.start("setpriv", f"--reuid={UID}", f"--regid={UID}", "--clear-groups",
                             f"--inh-caps={CAPABILITIES}", f"--ambient-caps={CAPABILITIES}",
                             "prlimit", f"--nproc={THREADS}", memtrace, "collect",
                             "--engine=uprobe", "--memory-threshold", threshold,
                             programs / "heap", "family")
    target.finish()
    (session,) = workspace.folder.glob("memtrace-*")
    report = Report(session, workspace.run(memtrace, "report", "-i", session, "--cutoff", 0))
    Truth(target.stdout, threshold).assert_sites(report)
    report.assert_complete()
