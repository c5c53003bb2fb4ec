"""One collector, attached to one target for the whole soak."""

import json
import re
import signal
import time
from pathlib import Path
from typing import Callable, NamedTuple

import inspection
from background import Background, eventually
from measure import run
from targets import Starter, Target
from verdicts import Column


class Growth(NamedTuple):
    label: str
    limit: int
    level: Callable[[list[float]], float] = min  # of a quarter's readings


# How far the least reading of the last quarter may lie above the least of the second. The first
# quarter is for warming up, and the least reading leaves out what a live child takes.
# A stack that is first met late may bring in more debug information.
ALLOWED_GROWTH = {
    "private_mib": Growth("private memory, MiB", 2),
    "buffers_mib": Growth("mapped buffers, MiB", 1),
    "descriptors": Growth("descriptors", 4),
    "threads": Growth("threads", 4),
}
# What memtrace-collect(1) says may stay mapped in the target, as rights and path.
MAY_STAY = {
    "ptrace": r"r-xp |rw-s /memfd:memtrace \(deleted\)",
    "uprobe": r"..xp \[uprobes(-trampoline)?\]",
}
# Notes must not come one for each process.
MOST_NOTES = 10
# The kernel frees BPF objects in the background.
BPF_PATIENCE_SECONDS = 30


def judge_growth(column: Column, samples: list[inspection.Sample],
                 allowed: dict[str, Growth]) -> None:
    quarter = len(samples) // 4
    for field, (label, limit, level) in allowed.items():
        readings = [getattr(sample, field) for sample in samples]
        early, late = level(readings[quarter:2 * quarter]), level(readings[-quarter:])
        column.show(f"collector's {label}", late)
        column.at_most(f"  growth of {label}", late - early, limit)
    column.show("collector's peak RSS with buffers, MiB", samples[-1].peak_resident_mib)


class Trial:
    def __init__(self, title: str, memtrace: Path, engine: str, target: Target) -> None:
        self.column = Column(title)
        self.target = target
        self._memtrace, self._engine = memtrace, engine
        self._footprint = inspection.Footprint(target.process.pid)
        self._samples: list[inspection.Sample] = []
        self._bpf_objects: set[inspection.BpfObject] = set()

    def attach(self, start: Starter, output: Path, most_seconds: int) -> None:
        self._output = output
        self._collector: Background = start([
            self._memtrace, "collect", "--engine", self._engine, "--memory-threshold", 0,
            "-d", most_seconds, "-o", output, "-p", self.target.process.pid])
        self._collector.expect("recording process")
        self.column.at_least("bytes of code changed while traced",
                             self._footprint.changed_code_bytes(), 1)

    def sample(self) -> inspection.Sample:
        self.target.process.assert_running()
        self._collector.assert_running()
        self._samples.append(inspection.sample(self._collector.pid))
        if self._engine == "uprobe":
            self._bpf_objects |= inspection.bpf_objects(self._collector.pid)
        return self._samples[-1]

    def detach(self) -> None:
        self._collector.assert_running()
        start = time.monotonic()
        self._collector.finish(signal.SIGINT)
        self.column.show("seconds to detach", time.monotonic() - start)

    def judge_growth(self) -> None:
        judge_growth(self.column, self._samples, ALLOWED_GROWTH)

    def judge_target(self) -> None:
        column, footprint = self.column, self._footprint
        column.at_most("bytes of code changed afterwards", footprint.changed_code_bytes(), 0)
        column.at_most("threads still traced", footprint.traced_threads(), 0)
        column.none("descriptors left in the target", sorted(footprint.new_files()))
        regions = footprint.new_regions()
        names = [f"{region.rights} {region.path}" for region in regions]
        column.none("undocumented mappings left in the target",
                    [name for name in names if not re.fullmatch(MAY_STAY[self._engine], name)])
        column.show("documented ones, KiB", int(sum(region.mib for region in regions) * 1024))
        column.show("  shared and resident, MiB", footprint.shared_resident_mib())

    def judge_kernel(self) -> None:
        def left() -> list[str]:
            return [f"{kind} {number}" for kind, number in sorted(self._bpf_objects)
                    if inspection.bpf_object_exists(kind, number)]

        if self._engine == "uprobe":
            self.column.at_least("BPF programs, maps and links seen", len(self._bpf_objects), 3)
            eventually(lambda: not left(), BPF_PATIENCE_SECONDS)
            self.column.none("  left in the kernel", left())

    def judge_session(self, least_seconds: int) -> None:
        column = self.column
        files = sorted(self._output.glob("*/*"))
        column.none("files beside the session's own",
                    [str(file) for file in files if file.name != "records"])
        column.show("session, MiB", sum(file.stat().st_size for file in files) / inspection.MIB)
        # No ledger has this many stacks of the swarm's.
        done = run(["time", "--format", "\n%M", str(self._memtrace), "report", "--json",
                    "--cutoff", "30", "-i", str(self._output)])
        column.show("report's seconds", done.seconds)
        column.show("report's peak RSS, MiB", int(done.stderr.split()[-1]) / 1024)

        report = json.loads(done.stdout)
        details = report["PROFILE DETAILS"]
        column.at_least("seconds recorded", details["Profile Duration (ns)"] // 10**9,
                        least_seconds)
        column.show("processes", details["Processes"])
        lost, complete = details["Lost Events"], details["Complete"]
        may_lose = self._engine == "uprobe"
        column.show("lost events (none on ptrace)", lost, may_lose or not lost)
        column.show("missed releases (only with lost events)", details["Missed Releases"],
                    lost or not details["Missed Releases"])
        is_honest = complete == "no" if lost else may_lose or complete == "yes"
        column.show("complete (no for late children on uprobe)", complete, is_honest,
                    str(details.get("Note")))
        column.at_most("notes", len(details.get("Note") or []), MOST_NOTES)
        self.target.judge(report, column)
