"""Measures memtrace against its goals. Every ratio comes from runs taken in turns just now."""

import argparse
import os
import platform
import sys
import tempfile
from pathlib import Path
from typing import Callable, Iterable

import parts
import reporting
import scaling
import slowdown
from measure import BenchError
from setting import Bench
from tools import ENGINES, Heaptrack, Memtrace
from workloads import ENVIRONMENT, WORKLOADS, Folders

# Each measures one engine, or the default, and prints its figures.
PARTS: dict[str, Callable[[Bench], None]] = {part.__name__: part for part in (
    parts.pair, parts.startup, parts.access, parts.pause, parts.server,
    scaling.processes, scaling.libraries, scaling.import_torch, scaling.idlers,

    reporting.report, reporting.report_memory, reporting.memory, reporting.torch_memory,

    slowdown.overhead, slowdown.small_blocks, slowdown.training,

    parts.snapshot, parts.exit_snapshot,
)}
# memtrace chooses the engine, so these run once.
ON_DEFAULT_ENGINE = {"server", "snapshot"}


def add_choice(parser: argparse.ArgumentParser, flag: str, names: Iterable[str]) -> None:
    choices = list(names)
    parser.add_argument(flag, nargs="+", choices=choices, default=choices, metavar="NAME",
                        help=f"any of {', '.join(choices)} (all)")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    add_choice(parser, "--parts", PARTS)
    add_choice(parser, "--engines", (engine.name for engine in ENGINES))
    add_choice(parser, "--workloads", WORKLOADS)
    parser.add_argument("--rounds", type=int, default=3, help="runs of each command (3)")
    parser.add_argument("--seconds", type=float, default=5,
                        help="least time of an untraced real program; for uprobe, about the time "
                             "of a traced one. Other runs scale with it (5)")
    parser.add_argument("--blocks", type=int, default=10_000_000,
                        help="the size of the heap in the part `snapshot` (10000000)")
    arguments = parser.parse_args()
    if arguments.blocks < 1000:
        parser.error("--blocks takes 1000 or more")
    if arguments.rounds < 1 or not 0.1 <= arguments.seconds <= 60:
        parser.error("--rounds takes 1 or more, and --seconds 0.1 to 60")
    return arguments


def describe_machine() -> str:
    processor = next(line.partition(":")[2].strip()
                     for line in Path("/proc/cpuinfo").read_text().splitlines()
                     if line.startswith("model name"))
    return (f"{processor}, {len(os.sched_getaffinity(0))} cores, Linux {platform.release()}, "
            f"{' '.join(platform.libc_ver())}, load {os.getloadavg()[0]:.1f}")


def run_parts(arguments: argparse.Namespace, folders: Folders) -> bool:
    """Whether all could be measured. A missed goal is a result, not a failure."""
    measured = True
    engines = [engine for engine in ENGINES if engine.name in arguments.engines]
    for engine in engines:
        bench = Bench(folders, Memtrace(folders, engine), Heaptrack(folders), arguments.rounds,
                      arguments.seconds, arguments.workloads, arguments.blocks)
        for name in arguments.parts:
            if name in ON_DEFAULT_ENGINE and engine != engines[0]:
                continue
            choice = "auto" if name in ON_DEFAULT_ENGINE else engine.name
            print(f"\n{name}, --engine {choice}: {PARTS[name].__doc__}", flush=True)
            try:
                PARTS[name](bench)
            except BenchError as error:
                print(f"bench: {name} was not measured: {error}", file=sys.stderr)
                measured = False
    return measured


def main() -> int:
    arguments = parse_arguments()
    os.environ.update(ENVIRONMENT)
    print(describe_machine())
    print(f"Times are medians of {arguments.rounds} interleaved rounds.")
    with tempfile.TemporaryDirectory(prefix="memtrace-bench.") as scratch:
        return 0 if run_parts(arguments, Folders(arguments.build.resolve(), Path(scratch))) else 1


if __name__ == "__main__":
    sys.exit(main())
