"""The parts that measure `report`, and memtrace's own memory."""

from statistics import median

from measure import (BenchError, Goal, interleave, own_peak_mib, peak_mib, ratios, run, show,
                     show_rounds)
from setting import Bench
from tools import EVERY_BLOCK, runtimes
from workloads import WORKLOADS, churn

MB_PER_MIB = 2**20 / 1e6


def report(bench: Bench) -> None:
    """report against heaptrack_print, with every block recorded"""
    for name in (name for name in bench.workloads if WORKLOADS[name].real):
        command = bench.command(name)
        run(bench.memtrace.collect(command, *EVERY_BLOCK, "--no-snapshot"))
        run(bench.heaptrack.collect(command))
        figures = bench.memtrace.figures()
        seconds = interleave(bench.rounds, {
            "report": lambda: run(bench.memtrace.report()).seconds,
            "heaptrack_print": lambda: run(bench.heaptrack.report()).seconds,
        })
        show(f"{name}: events", figures.events)
        show(f"{name}: lost events", figures.lost_events)
        for tool, samples in seconds.items():
            show(f"{name}: {tool}", median(samples), "s")
        show_rounds(f"{name}: report / heaptrack_print",
                    ratios(seconds["report"], seconds["heaptrack_print"]), "x", Goal(0.7))


def report_memory(bench: Bench) -> None:
    """Peak memory of report, with many live blocks and with many distinct stacks"""
    if bench.memtrace.engine.traps:
        print("  this engine would take minutes, and the report does not depend on the engine")
        return
    program = str(bench.folders.build / "bench/live_blocks")
    for blocks, stacks in (10_000_000, 16), (1_000_000, 1_000_000):
        command = [program, str(blocks), str(stacks)]
        run(bench.memtrace.collect(command, *EVERY_BLOCK, "--no-snapshot"))
        if bench.memtrace.figures().events < blocks:
            raise BenchError("some blocks were not recorded")
        peaks = [peak_mib(bench.memtrace.report()) * MB_PER_MIB for _ in range(bench.rounds)]
        show_rounds(f"{blocks} blocks, {stacks} stacks", peaks, "MB", Goal(700))


def torch_memory(bench: Bench) -> None:
    """Peak memory of the collector itself, while it traces `import torch` at default settings"""
    python = runtimes() / "bin/python"
    if not python.exists():
        raise BenchError("PyTorch is missing; run scripts/runtimes --install")
    program = [str(python), "-c", "import torch"]
    peaks = []
    for _ in range(bench.rounds):
        collect = bench.memtrace.collect(program, "--no-snapshot")
        # With the default allocator, as users have it.
        peaks.append(own_peak_mib(["env", "-u", "PYTHONMALLOC", *collect]) * MB_PER_MIB)
    show_rounds("collect", peaks, "MB", Goal(200))


def memory(bench: Bench) -> None:
    """Peak memory at ten times the events over the same live set"""
    peaks: dict[str, list[float]] = {"collect": [], "report": []}
    for times in (1, 10):
        command = churn(bench.folders, int(40_000 * bench.seconds) * times, live=10_000)
        peaks["collect"].append(peak_mib(bench.memtrace.collect(command, *EVERY_BLOCK)))
        peaks["report"].append(peak_mib(bench.memtrace.report()))
        # The peak is that of the larger process, which must be the collector.
        if peaks["collect"][-1] < 1.5 * peak_mib(command):
            raise BenchError("the traced program's memory hides the collector's")
        show(f"events at {times}x", bench.memtrace.figures().events)
    for tool, (few, many) in peaks.items():
        show(f"{tool} at 1x", few, "MiB")
        show(f"{tool} at 10x", many, "MiB")
        show(f"{tool}: 10x / 1x", many / few, "x", Goal(1.2))
