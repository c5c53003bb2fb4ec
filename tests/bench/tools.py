"""The tracers under measurement: their command lines, and what they leave behind."""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

from measure import BenchError, Command, Goal, run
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

    def report(self, *options: str) -> Command:
        return [self.binary, "report", "-i", str(self.output), *options]

    def figures(self) -> SessionFigures:
        size = sum(path.stat().st_size for path in self.output.rglob("*")
                   if path.is_file() and path.stem != "report")
        tables = json.loads(run(self.report("--json")).stdout)
        events = sum(row["ALLOCATION COUNT"] + row["DEALLOCATION COUNT"]
                     for row in tables["MEMORY SUMMARY"] if row["PID"] != "all")
        return SessionFigures(events, int(tables["PROFILE DETAILS"]["Lost Events"]), size)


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
