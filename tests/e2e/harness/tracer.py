"""memtrace's commands, on one engine."""
import re
import signal
from pathlib import Path
from typing import Optional, Sequence

import pytest

from harness.engines import Engine
from harness.process import Process
from harness.report import Report
from harness.truth import Truth
from harness.workspace import Workspace

Words = Sequence[object]
DEFAULT_THRESHOLD = 1024
USUAL = "the tracer's own"


class Tracer(Workspace):
    """Unless told otherwise it records every block; threshold=None is memtrace's default."""

    def __init__(self, memtrace: Path, programs: Path, engine: Engine) -> None:
        super().__init__(memtrace, programs, engine.user)
        self.engine = engine.name
        self.threshold: object = 0
        self.takes_snapshots = True

    def command(self, *arguments: object, threshold: object = USUAL,
                verb: str = "collect") -> list[object]:
        threshold = self.threshold if threshold is USUAL else threshold
        limit = [] if threshold is None else ["--memory-threshold", threshold]
        snapshots = [] if self.takes_snapshots else ["--no-snapshot"]
        return [self.memtrace, verb, "--engine", self.engine, *limit, *snapshots, *arguments]

    def launch(self, *program: object, options: Words = (),
               threshold: object = USUAL) -> "Recording":
        collector = self.start(*self.command(*options, "--", *program, threshold=threshold))
        return Recording(self, collector, collector)

    def collect(self, *program: object, options: Words = (), threshold: object = USUAL,
                status: int = 0) -> "Recording":
        return self.launch(*program, options=options, threshold=threshold).finish(status)

    def attach(self, target: Process, *, options: Words = (), threshold: object = USUAL,
               pid: Optional[int] = None) -> "Recording":
        """Returns once the probes are live."""
        command = self.command("-p", pid or target.pid, *options, threshold=threshold)
        return Recording(self, self.start(*command).expect("recording", on_stderr=True), target)

    def follow(self, *program: object) -> "Recording":
        """Attaches when the program says `ready`, and records the rest of its run."""
        target = self.start(*program).expect("ready")
        recording = self.attach(target)
        target.finish()
        return recording.finish()

    def report(self, session: Path, *options: object, cutoff: Optional[int] = 0) -> Report:
        rows = [] if cutoff is None else ["--cutoff", cutoff]
        return Report(session, self.run(self.memtrace, "report", "-i", session, *rows, *options))

    def sessions(self, folder: str = ".") -> list[Path]:
        return sorted((self.folder / folder).glob("memtrace-*"))


@pytest.fixture(params=[0, None], ids=["all", "default"], autouse=True)
def each_threshold(request: pytest.FixtureRequest, tracer: Tracer) -> None:
    """A file that imports it also runs at the default threshold, where hooks have a fast path."""
    tracer.threshold = request.param


class Recording:
    def __init__(self, tracer: Tracer, collector: Process, target: Process) -> None:
        self._tracer = tracer
        self.collector = collector
        self.target = target

    def finish(self, status: int = 0) -> "Recording":
        self.collector.finish(status)
        return self

    def interrupt(self) -> "Recording":
        self.collector.signal(signal.SIGINT)
        return self.finish()

    @property
    def session(self) -> Path:
        line = re.search(r"^Generated data files path: (.+)$", self.collector.stderr, re.MULTILINE)
        assert line, self.collector
        return self._tracer.folder / line[1]

    def report(self, *options: object, cutoff: Optional[int] = 0) -> Report:
        return self._tracer.report(self.session, *options, cutoff=cutoff)

    def truth(self, threshold: Optional[int] = None) -> Truth:
        usual = DEFAULT_THRESHOLD if self._tracer.threshold is None else 0
        return Truth(self.target.stdout, usual if threshold is None else threshold)
