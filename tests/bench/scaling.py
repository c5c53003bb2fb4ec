"""The parts whose cost could grow with the number of processes or libraries."""

import os
import shutil
from functools import partial
from statistics import median
from typing import Optional

from measure import BenchError, Command, Goal, interleave, ratios, run, show, show_rounds
from setting import Bench
from tools import empty_folder, runtimes
from workloads import churn

PROCESSES = 1000
LIBRARIES = 3000
IDLERS = 300


def compare(bench: Bench, name: str, command: Command, limit: Optional[float]) -> None:
    seconds = interleave(bench.rounds, {
        "untraced": lambda: run(command).seconds,
        "--no-snapshot": lambda: run(bench.memtrace.collect(command, "--no-snapshot")).seconds,
        "default": lambda: run(bench.memtrace.collect(command)).seconds,
    })
    untraced = seconds["untraced"]
    show(f"{name}: untraced", median(untraced), "s")
    show_rounds(f"{name}: --no-snapshot", ratios(seconds["--no-snapshot"], untraced), "x",
                Goal(limit) if limit and not bench.memtrace.engine.traps else None)
    show_rounds(f"{name}: default", ratios(seconds["default"], untraced), "x")


def processes(bench: Bench) -> None:
    """Fork and exec of /bin/true from a shell: dash uses vfork, and bash fork"""
    count = PROCESSES // 20 if bench.memtrace.engine.traps else PROCESSES
    loop = f"i=0; while [ $i -lt {count} ]; do /bin/true; i=$((i + 1)); done"
    for shell in "dash", "bash":
        compare(bench, f"{count} from {shell}", [shell, "-c", loop], 2)


def libraries(bench: Bench) -> None:
    """dlopen of distinct libraries, and the same with a block to name in each"""
    folder = empty_folder(bench.folders.scratch / "libraries")
    for number in range(LIBRARIES):
        shutil.copyfile(bench.folders.build / "bench/make_block.so", folder / f"{number}.so")
    command = [str(bench.folders.build / "bench/load_libraries"), str(folder), str(LIBRARIES)]
    compare(bench, f"{LIBRARIES} loaded", command, 3)
    compare(bench, f"{LIBRARIES} allocating", [*command, "call"], None)


def import_torch(bench: Bench) -> None:
    """python -c 'import torch', which loads a few very large libraries"""
    if bench.memtrace.engine.traps:
        print("  this engine's traps at each allocation would hide the cost of loading")
        return
    python = runtimes() / "bin/python"
    if not python.exists():
        raise BenchError("PyTorch is missing; see scripts/runtimes --help")
    command = ["env", "-u", "PYTHONMALLOC", str(python), "-c", "import torch"]
    run(command)  # to read the files from disk
    compare(bench, "import torch", command, 1.1)


def idlers(bench: Bench) -> None:
    """A malloc/free pair beside idle traced processes, over the same with none"""
    traps = bench.memtrace.engine.traps
    if traps and os.geteuid():
        raise BenchError("it needs root")
    loop = churn(bench.folders, int((4_000 if traps else 4_000_000) * bench.seconds))
    programs = bench.folders.build / "bench"

    def traced(count: int) -> float:
        command = [str(programs / "with_idlers"), str(count), *loop]
        return float(run(bench.memtrace.collect(command, "--no-snapshot")).stdout)

    def empty_uprobes(count: int) -> float:
        return float(run([str(programs / "empty_uprobes"), "--idlers", str(count), *loop]).stdout)

    tools = {"memtrace": traced, **({"empty uprobes": empty_uprobes} if traps else {})}
    nanoseconds = interleave(bench.rounds, {
        f"{name}, {count} idle": partial(trial, count)
        for name, trial in tools.items() for count in (0, IDLERS)})
    for name, samples in nanoseconds.items():
        show(name, median(samples) / 1000, "us")
    for name in tools:
        show_rounds(f"{name}: {IDLERS} idle / none",
                    ratios(nanoseconds[f"{name}, {IDLERS} idle"], nanoseconds[f"{name}, 0 idle"]),
                    "x", Goal(1.2) if name == "memtrace" else None)
