"""The folder of files that a launched program is given, when there is no session to hold it."""
import os
import select
import signal
from pathlib import Path

import pytest

from harness.process import wait_until

pytestmark = pytest.mark.engine("ptrace")
TELL_AND_WAIT = 'echo "given ${NVTX_INJECTION64_PATH%/*} $$ ." >&2; read line; true'


def start(tracer, *options):
    """Returns memtrace, the folder and the program's PID."""
    top = tracer.start(*tracer.command(*options, "sh", "-c", TELL_AND_WAIT, verb="top"))
    folder, pid = top.expect(" .\n", on_stderr=True).stderr.partition("given ")[2].split()[:2]
    return top, Path(folder), int(pid)


def test_nothing_is_left_when_recording_stops_before_the_program(tracer):
    top, folder, _ = start(tracer, "-d", "0.1")
    top.expect("recording has stopped", on_stderr=True)
    assert (folder / "libmemtrace-launch.so").exists()
    top.finish()
    assert not folder.exists()


def test_a_later_launch_clears_up_after_a_kill_once_the_program_has_ended(tracer):
    _, in_use, _ = start(tracer)
    killed, left, program = start(tracer)
    killed.signal(signal.SIGKILL)
    wait_until(lambda: not killed.running, "the end of memtrace")
    start(tracer)[0].finish()
    assert (left / "libmemtrace-launch.so").exists()

    with open(os.pidfd_open(program)) as end:
        killed.resume()
        wait_until(lambda: select.select([end], [], [], 0)[0], "the program's end")
    start(tracer)[0].finish()
    assert list(left.parent.iterdir()) == [in_use]
    assert (in_use / "libmemtrace-launch.so").exists()


def test_where_all_can_write_the_name_stays_taken(tracer):
    (tracer.folder / ".cache").mkdir()
    (tracer.folder / ".cache").chmod(0o1777)
    top, folder, _ = start(tracer, "--no-inherit")
    top.finish()
    assert list(folder.iterdir()) == []
