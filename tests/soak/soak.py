"""Records a program with constant churn of processes, libraries and stacks under --keep, and fails
if the session or the collector grows, or if a leak from the start is not reported exactly."""

import argparse
import json
import re
import signal
import sys
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from statistics import median

import background
import inspection
from background import Background
from measure import BenchError, run
from targets import Report, event_count
from trial import ALLOWED_GROWTH, MOST_NOTES, judge_growth
from verdicts import Column, print_table

FULL_SECONDS = 1800
SHORTEST_SECONDS = 20
LEAKING_SECONDS = 60
# The length of a tick in ms, and the blocks of each stack. On uprobe each call traps.
PACES = {"ptrace": (40, 250), "uprobe": (200, 100)}
SIZE_ALLOWANCE = 1.25
LEAST_SEGMENTS = 20
LEAST_LOST_SHARE = 0.9
SAMPLE_PERIOD_SECONDS = 0.23  # out of step with the ticks
PROGRESS_LINES = 10
# Memory dips after a long snapshot, and unused libraries are closed in batches.
GROWTH = ALLOWED_GROWTH | {
    "private_mib": ALLOWED_GROWTH["private_mib"]._replace(level=median),
    "descriptors": ALLOWED_GROWTH["descriptors"]._replace(limit=32),
}
UNITS = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--seconds", type=int, default=FULL_SECONDS, help="(%(default)s)")
    parser.add_argument("--keep", default="20M", metavar="SIZE", help="memtrace's (%(default)s)")
    parser.add_argument("--engine", choices=PACES, default="ptrace",
                        help="uprobe needs root (%(default)s)")
    parser.add_argument("--folder", type=Path, metavar="DIR",
                        help="leave the session and the log in this new folder")
    arguments = parser.parse_args()
    if arguments.seconds < SHORTEST_SECONDS:
        parser.error(f"--seconds must be at least {SHORTEST_SECONDS}")
    if not re.fullmatch(r"\d+[KMG]", arguments.keep):
        parser.error("--keep takes a number with K, M or G")
    return arguments


class Soak:
    def __init__(self, arguments: argparse.Namespace, folder: Path, column: Column) -> None:
        self._arguments, self._column = arguments, column
        self._build = arguments.build.resolve()
        self._home, self._output = folder / "home", folder / "session"
        self._log = folder / "collector.log"
        self._tick_ms, self._blocks = PACES[arguments.engine]
        self._ticks = arguments.seconds * 1000 // self._tick_ms
        self._samples: list[inspection.Sample] = []
        self._largest_session = self._segments = 0

    def _measure_session(self) -> int:
        size = 0
        for file in self._output.glob("*/*"):
            with suppress(FileNotFoundError):
                size += file.stat().st_size
            if number := re.fullmatch(r"events-(\d+)", file.name):
                self._segments = max(self._segments, int(number[1]))
        self._largest_session = max(self._largest_session, size)
        return size

    def _watch(self, collector: Background) -> None:
        start, lines, seconds = time.monotonic(), 0, self._arguments.seconds
        while "leaked" not in collector.output:
            elapsed = time.monotonic() - start
            if elapsed > 2 * seconds + background.PATIENCE_SECONDS:
                raise BenchError("the program has not kept its pace")
            collector.assert_running()
            size, sample = self._measure_session(), inspection.sample(collector.pid)
            self._samples.append(sample)
            if elapsed >= seconds * (lines + 1) / PROGRESS_LINES:
                lines += 1
                print(f"{elapsed:4.0f} s: session {size / 1e6:.1f} MB, segment {self._segments}; "
                      f"collector {sample.private_mib:.1f} MiB, {sample.descriptors} descriptors",
                      flush=True)
            time.sleep(SAMPLE_PERIOD_SECONDS)

    def record(self) -> str:
        """Returns what the collector and the program printed."""
        arguments, programs = self._arguments, self._build / "tests/programs"
        leaking_ticks = min(LEAKING_SECONDS * 1000 // self._tick_ms, self._ticks // 10)
        self._home.mkdir()
        # The shell waits for the end of its input, so that the collector outlasts the last sample.
        command = [self._build / "memtrace", "collect", "--engine", arguments.engine,
                   "--keep", arguments.keep, "-o", self._output, "--",
                   "sh", "-c", '"$@" && exec cat', "sh", programs / "turnover", self._ticks,
                   leaking_ticks, self._tick_ms, self._blocks,
                   programs / "plugins/libturnover.so"]
        with closing(Background(command, self._home, self._log)) as collector:
            self._watch(collector)
            collector.finish()
            self._measure_session()
            return collector.output

    def _judge_leaks(self, report: Report, output: str) -> None:
        leaks = re.findall(r"^leaked (\w+) (\d+) (\d+) (\S+)$", output, re.MULTILINE)
        self._column.at_least("lines that leak", len(leaks), 1)

        def rows(section: str, function: str) -> list[tuple[int, int, str]]:
            return [(row["COUNT"], row["BYTES"], Path(row["SOURCE"]).name)
                    for row in report.get(section, [])
                    if (row["FUNCTION"], row["LAYER"]) == (function, "heap")]

        for function, count, size, line in leaks:
            live, lost = rows("LIVE AT END", function), rows("LOST", function)
            self._column.show(f"bytes live at {line}", sum(row[1] for row in live),
                              live == [(int(count), int(size), line)], f"{size}: {live}")
            # A stale pointer may hide a block from the snapshot.
            found = sum(row[0] for row in lost if row[2] == line)
            self._column.show(f"  blocks found lost, of {count}", found,
                              int(LEAST_LOST_SHARE * int(count)) <= found <= int(count))

    def judge(self, output: str) -> None:
        column, keep = self._column, self._arguments.keep
        column.at_most("largest session, MB", self._largest_session / 1e6,
                       SIZE_ALLOWANCE * int(keep[:-1]) * UNITS[keep[-1]] / inspection.MIB)
        column.at_least("segments", self._segments, LEAST_SEGMENTS)
        judge_growth(column, self._samples, GROWTH)
        done = run([str(self._build / "memtrace"), "report", "--json", "--print-only",
                    "--cutoff", "30", "-i", str(self._output)])
        column.show("report's seconds", done.seconds)
        report = json.loads(done.stdout)
        details = report["PROFILE DETAILS"]
        column.show("children", self._ticks)
        column.show("events", event_count(report))
        column.at_most("lost events", details["Lost Events"], 0)
        column.at_most("missed releases", details["Missed Releases"], 0)
        column.show("complete", details["Complete"], details["Complete"] == "yes",
                    str(details.get("Note")))
        column.at_most("notes", len(details.get("Note") or []), MOST_NOTES)
        self._judge_leaks(report, output)
        column.none("processes left", background.running_children())
        column.none("temporary files left", [str(path) for path in self._home.iterdir()])


def main() -> int:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    background.adopt_orphans()
    column = Column(arguments.engine)
    with ExitStack() as cleanup:
        folder = arguments.folder or Path(
            cleanup.enter_context(tempfile.TemporaryDirectory(prefix="memtrace-soak-")))
        try:
            folder.mkdir(exist_ok=not arguments.folder)
            soak = Soak(arguments, folder.resolve(), column)
            soak.judge(soak.record())
        except (BenchError, OSError) as error:
            column.failures.append(str(error))
        except KeyboardInterrupt:
            column.failures.append("interrupted")

    print()
    print_table([column])
    print("\nGrowth is from the second quarter to the last: of the median reading for private "
          "memory, and of the least for the rest.")
    for failure in column.failures:
        print(f"FAILED {failure}")
    if not column.failures:
        print("The soak passed." if arguments.seconds >= FULL_SECONDS
              else f"A shortened soak of {arguments.seconds} s passed.")
    return bool(column.failures)


if __name__ == "__main__":
    sys.exit(main())
