"""The parts that measure `report`, and how memory grows with the events."""

from statistics import median

from measure import BenchError, Goal, interleave, peak_mib, ratio, run, show
from setting import Bench
from tools import EVERY_BLOCK
from workloads import WORKLOADS, churn


def report(bench: Bench) -> None:
    """report against heaptrack_print, with every block recorded"""
    for name in (name for name in bench.workloads if WORKLOADS[name].real):
        command = bench.command(name)
        run(bench.memtrace.collect(command, *EVERY_BLOCK))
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
        show(f"{name}: report / heaptrack_print",
             ratio(seconds["report"], seconds["heaptrack_print"]), "x", Goal(1))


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
