"""The tracers under measurement: their command lines, and what they leave behind."""

import json
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, NamedTuple

from measure import TIME_LIMIT_SECONDS, BenchError, Command, Goal, run
from workloads import Folders


class Engine(NamedTuple):
    name: str
    # It enters the kernel at every call, so it gets shorter runs and no goal for its overhead.
    traps: bool
    startup_goal: Goal


ENGINES = [
    Engine("ptrace", traps=False, startup_goal=Goal(0.1, inclusive=False)),
    Engine("uprobe", traps=True, startup_goal=Goal(0.5, inclusive=False)),
]
EVERY_BLOCK = ("--memory-threshold", "0")


class SessionFigures(NamedTuple):
    events: int
    lost_events: int
    size: int
    engine: str


def empty_folder(path: Path) -> Path:
    if path.exists():
        shutil.rmtree(path)
    path.mkdir()
    return path


def runtimes() -> Path:
    script = Path(__file__).resolve().parents[2] / "scripts/runtimes"
    return Path(run([str(script), "--path"]).stdout.rstrip("\n"))


class Memtrace:
    """Keeps only the latest session."""

    def __init__(self, folders: Folders, engine: Engine) -> None:
        self.binary = str(folders.build / "memtrace")
        self.output = folders.scratch / "memtrace"
        self.engine = engine

    def collect(self, command: Command, *options: str) -> Command:
        # Under sudo, the invoking user might not reach the scratch folder.
        return [self.binary, "collect", "--engine", self.engine.name, "--as-root",
                "-o", str(empty_folder(self.output)), *options, "--", *command]

    def attach(self, pid: int, seconds: float) -> Command:
        return [self.binary, "collect", "--engine", self.engine.name,
                "-o", str(empty_folder(self.output)), "-d", str(seconds), "-p", str(pid)]

    def snapshot(self, pid: int) -> Command:
        return [self.binary, "snapshot", "-o", str(empty_folder(self.output)), "-p", str(pid)]

    def lost_blocks(self) -> int:
        """In the one snapshot of the latest session, which must also have named holders."""
        tables = json.loads(run(self.report("--json")).stdout)
        if not tables.get("HOLDERS"):
            raise BenchError("the snapshot has no holders")
        return int(tables["HEAP SNAPSHOTS"][0]["UNREACHABLE COUNT"])

    @contextmanager
    def profiling(self, pid: int) -> Iterator[None]:
        """`profile -p` at default settings, which choose the engine, until Ctrl-C."""
        command = [self.binary, "profile", "-o", str(empty_folder(self.output)), "-p", str(pid)]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                              stderr=subprocess.PIPE, text=True) as profiler:
            assert profiler.stderr
            messages = ""
            while "recording process" not in messages:
                if not (line := profiler.stderr.readline()):
                    raise BenchError(f"memtrace did not attach:\n{messages}")
                messages += line
            try:
                yield
            finally:
                profiler.send_signal(signal.SIGINT)
                messages += profiler.communicate(timeout=TIME_LIMIT_SECONDS)[1]
        if profiler.returncode:
            raise BenchError(f"memtrace exited with {profiler.returncode}:\n{messages}")

    def report(self, *options: str) -> Command:
        return [self.binary, "report", "-i", str(self.output), *options]

    def figures(self) -> SessionFigures:
        size = sum(path.stat().st_size for path in self.output.rglob("*")
                   if path.is_file() and path.stem != "report")
        tables = json.loads(run(self.report("--json")).stdout)
        events = sum(row["ALLOCATION COUNT"] + row["DEALLOCATION COUNT"]
                     for row in tables["MEMORY SUMMARY"] if row["PID"] != "all")
        details = tables["PROFILE DETAILS"]
        return SessionFigures(events, int(details["Lost Events"]), size, details["Engine Used"])


class Heaptrack:
    """Keeps only the latest recording."""

    def __init__(self, folders: Folders) -> None:
        self.output = folders.scratch / "heaptrack"

    def collect(self, command: Command) -> Command:
        return ["heaptrack", "-o", str(empty_folder(self.output) / "recording"), *command]

    def report(self) -> Command:
        return ["heaptrack_print", *map(str, self.output.iterdir())]


class Memray:
    """Has a folder of its own, for the Python that has PyTorch. Keeps only the latest recording."""

    def __init__(self, folders: Folders) -> None:
        self.output = folders.scratch / "memray"
        package = next(Path(f"{runtimes()}-memray").glob("lib/*/site-packages/memray"), None)
        if not package:
            raise BenchError("memray is missing; run scripts/runtimes --install-memray")
        self.packages = package.parent

    def collect(self, python: str, arguments: Command) -> Command:
        return ["env", f"PYTHONPATH={self.packages}", python, "-m", "memray", "run", "--native",
                "--quiet", "-o", str(empty_folder(self.output) / "recording"), *arguments]
