"""Processes that a test starts. Every wait is bounded, and none outlives its test."""
import contextlib
import os
import signal
import subprocess
import tempfile
import time
from typing import IO, Any, Callable

import pytest

from harness.machine import IS_CROSS, PATIENCE

# An emulated Python that looked more often would take a whole processor.
POLL_INTERVAL = 0.1 if IS_CROSS else 0.005


def wait_until(condition: Callable[[], object], what: str, patience: float = PATIENCE) -> None:
    deadline = time.monotonic() + patience
    while not condition():
        if time.monotonic() > deadline:
            pytest.fail(f"gave up waiting for {what}")
        time.sleep(POLL_INTERVAL)


def _text_of(file: IO[bytes]) -> str:
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0).decode(errors="replace")


class Process:
    """Runs in a session of its own. Its output goes to files, so that it never blocks on it."""

    def __init__(self, command: list[str], **settings: Any) -> None:
        self._stdout, self._stderr = tempfile.TemporaryFile("a+b"), tempfile.TemporaryFile("a+b")
        streams = {"stdin": subprocess.PIPE, "stdout": self._stdout, "stderr": self._stderr}
        self._popen = subprocess.Popen(command, start_new_session=True, bufsize=0,
                                       **(streams | settings))
        self.pid = self._popen.pid

    def __repr__(self) -> str:
        return (f"{self._popen.args} (status {self._popen.returncode})\n"
                f"stdout: {self.stdout[-500:]}\nstderr: {self.stderr[-2000:]}")

    @property
    def stdout(self) -> str:
        return _text_of(self._stdout)

    @property
    def stderr(self) -> str:
        return _text_of(self._stderr)

    @property
    def running(self) -> bool:
        return self._popen.poll() is None

    def expect(self, text: str, *, on_stderr: bool = False) -> "Process":
        def printed() -> bool:
            return text in (self.stderr if on_stderr else self.stdout)

        wait_until(lambda: printed() or not self.running, repr(text))
        assert printed(), self
        return self

    def resume(self) -> "Process":
        """Answers one pause_at() of a test program."""
        assert self._popen.stdin
        self._popen.stdin.write(b"\n")
        return self

    def signal(self, number: int) -> "Process":
        self._popen.send_signal(number)
        return self

    def wait(self, patience: float = PATIENCE) -> int:
        """Closes the input, which answers every later pause, and returns the exit status."""
        if self._popen.stdin:
            self._popen.stdin.close()
        wait_until(lambda: not self.running, f"the end of {self._popen.args}", patience)
        return self._popen.returncode

    def finish(self, status: int = 0) -> "Process":
        assert self.wait() == status, self
        return self

    def close(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.wait()
        self._stdout.close()
        self._stderr.close()
