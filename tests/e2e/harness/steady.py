"""A running tests/programs/steady.c, and what can be seen of it from outside."""
import os
import re
import signal
from array import array
from pathlib import Path

from harness.process import wait_until
from harness.tracer import Tracer

PROLOGUE_PROBE = ["--probe", "alloc:fill_slowly,size=arg4,ptr=arg1,layer=pool"]


class Steady:
    def __init__(self, tracer: Tracer, *roles: str) -> None:
        self.process = tracer.start("steady", *roles).expect("ready")
        self.pid = self.process.pid
        self._proc = Path(f"/proc/{self.pid}")
        self._progress = tracer.folder / "progress"
        self._await_rounds()
        self._original_code, self._original_descriptors = self._code(), self._descriptors()

    def assert_runs_on(self) -> None:
        """Every thread begins another round, and ends it with its checks passed."""
        self._await_rounds()
        wait_until(lambda: self._descriptors() == self._original_descriptors,
                   "the process to have only its own descriptors")

    def stop(self) -> None:
        self.process.signal(signal.SIGSTOP)
        self.assert_stopped()

    def assert_stopped(self) -> None:
        wait_until(lambda: all("State:\tT" in status.read_text()
                               for status in self._proc.glob("task/*/status")),
                   "every thread to be stopped")

    def assert_can_be_traced(self, tracer: Tracer) -> None:
        recording = tracer.attach(self.process)
        self.assert_runs_on()
        report = recording.interrupt().report()
        assert "replace_block" in report.sites()
        report.assert_complete()
        self.assert_runs_on()

    def assert_code_is_original(self, spare_bytes: int = 0) -> None:
        """But for `spare_bytes` at the end of each file's last page."""
        end = -spare_bytes or None
        assert not [name for name, code in self._code().items()
                    if code[:end] != self._original_code[name][:end]]

    def added_bytes(self) -> int:
        """The size of the mappings of kinds that only memtrace makes here."""
        return sum(end - start for start, end, rest in self._mappings()
                   if re.fullmatch(r"r-xp 0+ 00:00 0 *|.*/memfd:.*", rest))

    def _mappings(self) -> list[tuple[int, int, str]]:
        lines = re.findall(r"^(\w+)-(\w+) (.*)", (self._proc / "maps").read_text(), re.MULTILINE)
        return [(int(start, 16), int(end, 16), rest) for start, end, rest in lines]

    def _code(self) -> dict[str, bytes]:
        with open(self._proc / "mem", "rb") as memory:
            return {rest: os.pread(memory.fileno(), end - start, start)
                    for start, end, rest in self._mappings() if re.match("r-xp .* /", rest)}

    def _descriptors(self) -> list[str]:
        return os.listdir(self._proc / "fd")

    def _await_rounds(self) -> None:
        before = self._rounds()
        wait_until(lambda: not self.process.running
                   or all(now > then + 1 for now, then in zip(self._rounds(), before)),
                   "every thread to go on")
        assert self.process.running, self.process

    def _rounds(self) -> "array[int]":
        return array("Q", self._progress.read_bytes())
