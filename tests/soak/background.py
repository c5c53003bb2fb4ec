"""The processes that the soak starts."""

import ctypes
import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Callable, Sequence

from measure import BenchError

PATIENCE_SECONDS = 120
PR_SET_CHILD_SUBREAPER = 36


def eventually(condition: Callable[[], object], seconds: float = PATIENCE_SECONDS) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def adopt_orphans() -> None:
    """Whatever a child leaves running then becomes a child of this process."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def running_children() -> list[str]:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    return [f"{pid} ({Path(f'/proc/{pid}/comm').read_text().strip()})"
            for task in Path("/proc/self/task").iterdir()
            for pid in (task / "children").read_text().split()]


class Background:
    """Runs in `home`, which is also its place for temporary files, and writes its output to `log`.
    """

    def __init__(self, command: Sequence[object], home: Path, log: Path) -> None:
        self._log = log
        places = {name: str(home) for name in ("HOME", "TMPDIR", "XDG_RUNTIME_DIR")}
        with open(log, "wb") as output:
            self._popen = subprocess.Popen(
                [str(word) for word in command], cwd=home, env=os.environ | places, bufsize=0,
                stdin=subprocess.PIPE, stdout=output, stderr=output, start_new_session=True)
        self.pid = self._popen.pid

    @property
    def output(self) -> str:
        return self._log.read_text(errors="replace")

    def _failure(self, what: str) -> BenchError:
        return BenchError(f"{self._log.stem} {what} (status {self._popen.returncode}):\n"
                          f"{self.output[-2000:]}")

    def assert_running(self) -> None:
        if self._popen.poll() is not None:
            raise self._failure("has ended early")

    def expect(self, text: str) -> None:
        eventually(lambda: text in self.output or self._popen.poll() is not None)
        if text not in self.output:
            raise self._failure(f"did not print {text!r}")

    def send_line(self) -> None:
        assert self._popen.stdin
        self._popen.stdin.write(b"\n")

    def finish(self, ending: int = 0) -> None:
        """Ends its input, sends it the signal if one is given, and demands a status of 0."""
        assert self._popen.stdin
        self._popen.stdin.close()
        self._popen.send_signal(ending)
        eventually(lambda: self._popen.poll() is not None)
        if self._popen.returncode != 0:
            raise self._failure("did not end well")

    def close(self) -> None:
        if self._popen.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self._popen.wait()
