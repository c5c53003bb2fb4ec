"""The parts of the benchmark. Each measures one engine, or the default, and prints its figures."""

import os
import sys
from collections import defaultdict
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import Callable, NamedTuple

from block_tree import block_tree
from measure import BenchError, Command, Goal, interleave, peak_mib, ratio, run, show
from redis_server import redis_server
from tools import EVERY_BLOCK, Heaptrack, Memray, Memtrace, SessionFigures, runtimes
from workloads import WORKLOADS, Folders, churn


class Bench(NamedTuple):
    folders: Folders
    memtrace: Memtrace
    heaptrack: Heaptrack
    rounds: int
    seconds: float
    workloads: list[str]
    blocks: int

    def command(self, workload: str) -> Command:
        chosen = WORKLOADS[workload]
        slowdown = chosen.uprobe_slowdown if self.memtrace.engine.traps else chosen.slowdown
        return chosen.lasting(self.folders, self.seconds / slowdown)


def pair(bench: Bench) -> None:
    """A malloc/free pair under the threshold, against three empty uprobes"""
    if not bench.memtrace.engine.traps:
        print("  this engine sets no uprobes; see the workload `loop` of the part `overhead`")
        return
    loop = churn(bench.folders, int(40_000 * bench.seconds))
    empty_uprobes = str(bench.folders.build / "bench/empty_uprobes")
    nanoseconds = interleave(bench.rounds, {
        "untraced": lambda: float(run(loop).stdout),
        "empty uprobes": lambda: float(run([empty_uprobes, *loop]).stdout),
        "memtrace": lambda: float(run(bench.memtrace.collect(loop)).stdout),
    })
    for name, samples in nanoseconds.items():
        show(name, median(samples) / 1000, "us")
    show("memtrace / empty uprobes",
         ratio(nanoseconds["memtrace"], nanoseconds["empty uprobes"]), "x", Goal(0.5))


def startup(bench: Bench) -> None:
    """What collect adds to /bin/true (for uprobe, the goal is for kernels with uprobe_multi)"""
    seconds = interleave(bench.rounds, {
        "untraced": lambda: run(["/bin/true"]).seconds,
        "traced": lambda: run(bench.memtrace.collect(["/bin/true"])).seconds,
    })
    added = median(a - b for a, b in zip(seconds["traced"], seconds["untraced"]))
    show("added", added, "s", bench.memtrace.engine.startup_goal)


def pause(bench: Bench) -> None:
    """The longest that a client of redis-server waits, over an attach and a detach"""
    with redis_server(bench.folders.scratch) as redis:
        seconds = interleave(bench.rounds, {
            "untraced": lambda: redis.longest_gap(["sleep", "0.3"]),
            "traced": lambda: redis.longest_gap(bench.memtrace.attach(redis.pid, 0.2)),
        })
    show("untraced", 1000 * median(seconds["untraced"]), "ms")
    show("traced", 1000 * median(seconds["traced"]), "ms", Goal(50, inclusive=False))


def server_cpu(bench: Bench, value_bytes: int) -> None:
    sessions: list[SessionFigures] = []

    def cpu_seconds(is_traced: bool) -> float:
        with redis_server(bench.folders.scratch) as redis:
            before = redis.cpu_seconds()
            with bench.memtrace.profiling(redis.pid) if is_traced else nullcontext():
                redis.benchmark(int(20_000 * bench.seconds), value_bytes)
            taken = redis.cpu_seconds() - before
        if is_traced:
            sessions.append(bench.memtrace.figures())
        return taken

    seconds = interleave(bench.rounds, {"untraced": partial(cpu_seconds, False),
                                        "traced": partial(cpu_seconds, True)})
    if not all(session.events for session in sessions) or not all(seconds["untraced"]):
        raise BenchError("a run was too short to measure, or recorded nothing")
    name = f"{value_bytes}-byte values"
    print(f"  {name}: engine {sessions[-1].engine}")
    for kind, samples in seconds.items():
        show(f"{name}: {kind}", median(samples), "s")
    show(f"{name}: lost events, all runs", sum(one.lost_events for one in sessions), "", Goal(0))
    show(f"{name}: traced / untraced", ratio(seconds["traced"], seconds["untraced"]), "x",
         Goal(1.25))


def server(bench: Bench) -> None:
    """CPU time of redis-server for a fixed number of requests, under profile -p as root"""
    if os.geteuid():
        raise BenchError("it needs root, for whom the default engine may differ")
    # redis-benchmark's default, which is sampled, and a size that is always recorded.
    for value_bytes in 3, 2000:
        server_cpu(bench, value_bytes)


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


class Overhead(NamedTuple):
    """Wall times over the untraced run's."""

    default: float
    every_block: float
    heaptrack: float

    def share_of_heaptrack(self) -> float:
        return (self.every_block - 1) / (self.heaptrack - 1)

    def show(self, name: str, default_goal: Goal | None, share_goal: Goal | None) -> None:
        show(f"{name}: default settings", self.default, "x", default_goal)
        show(f"{name}: every block", self.every_block, "x")
        show(f"{name}: heaptrack", self.heaptrack, "x")
        show(f"{name}: every block adds / heaptrack adds",
             self.share_of_heaptrack(), "x", share_goal)


def overhead_goal(bench: Bench, limit: float, inclusive: bool = True) -> Goal | None:
    return None if bench.memtrace.engine.traps else Goal(limit, inclusive)


def workload_overhead(bench: Bench, name: str) -> Overhead:
    command = bench.command(name)
    sessions: dict[tuple[str, ...], list[SessionFigures]] = defaultdict(list)

    def collect(*options: str) -> float:
        taken = run(bench.memtrace.collect(command, *options)).seconds
        sessions[options].append(bench.memtrace.figures())
        return taken

    runs: dict[str, Callable[[], float]] = {
        "untraced": lambda: run(command).seconds,
        "default": collect,
        "every_block": partial(collect, *EVERY_BLOCK),
        "heaptrack": lambda: run(bench.heaptrack.collect(command)).seconds,
    }
    if name == "python3":  # heaptrack records no Python frames
        runs["native"] = partial(collect, *EVERY_BLOCK, "--call-stack", "c:128")
    seconds = interleave(bench.rounds, runs)
    result = Overhead(*(ratio(seconds[field], seconds["untraced"]) for field in Overhead._fields))
    show(f"{name}: untraced", median(seconds["untraced"]), "s")
    result.show(name, None, overhead_goal(bench, 1, inclusive=False))
    if "native" in runs:
        show(f"{name}: every block, native frames only",
             ratio(seconds["native"], seconds["untraced"]), "x")
    full = sessions[EVERY_BLOCK]
    show(f"{name}: events with every block", full[-1].events)
    show(f"{name}: session bytes an event", median(one.size / one.events for one in full), "B",
         overhead_goal(bench, 3))
    show(f"{name}: lost events, all runs", sum(one.lost_events for one in sessions[()] + full), "",
         overhead_goal(bench, 0))
    return result


def overhead(bench: Bench) -> None:
    """Wall time of the whole command, over the untraced run"""
    results = {name: workload_overhead(bench, name) for name in bench.workloads}
    real = [name for name, workload in WORKLOADS.items() if workload.real]
    if all(name in results for name in real):
        print(f"  mean is the geometric mean of the ratios for {', '.join(real)}")
        mean = Overhead(*map(geometric_mean, zip(*(results[name] for name in real))))
        mean.show("mean", overhead_goal(bench, 1.1), overhead_goal(bench, 1 / 3))


def training(bench: Bench) -> None:
    """A PyTorch training loop on the CPU, at default settings, against memray run --native"""
    if bench.memtrace.engine.traps:
        print("  `import torch` makes too many heap calls for this engine")
        return
    memray = Memray(bench.folders)
    python = str(runtimes() / "bin/python")
    script = str(Path(__file__).with_name("training_loop.py"))
    trial_steps = 20
    step_seconds = float(run([python, script, str(trial_steps)]).stdout) / trial_steps
    arguments = [script, str(max(1, round(bench.seconds / step_seconds)))]
    whole: dict[str, list[float]] = defaultdict(list)

    def loop_seconds(name: str, command: Command) -> float:
        # The other parts set it; here it would only multiply what memray records.
        done = run(["env", "-u", "PYTHONMALLOC", *command])
        whole[name].append(done.seconds)
        return float(done.stdout)

    loop = interleave(bench.rounds, {
        "untraced": lambda: loop_seconds("untraced", [python, *arguments]),
        "memtrace": lambda: loop_seconds("memtrace", bench.memtrace.collect([python, *arguments])),
        "memray": lambda: loop_seconds("memray", memray.collect(python, arguments)),
    })
    show("steps", int(arguments[1]))
    show("lost events, last run", bench.memtrace.figures().lost_events, "", Goal(0))
    for span, seconds in ("loop", loop), ("whole command", whole):
        for name, samples in seconds.items():
            show(f"{span}: {name}", median(samples), "s")
        added = {name: median(a - b for a, b in zip(samples, seconds["untraced"]))
                 for name, samples in seconds.items()}
        if added["memray"] <= 0:
            raise BenchError("memray added no time; the machine is too noisy")
        show(f"{span}: memtrace adds / memray adds", added["memtrace"] / added["memray"], "x",
             Goal(1 / 3) if span == "loop" else None)


def snapshot(bench: Bench) -> None:
    """snapshot -p of a random tree, against LeakSanitizer's check of the same heap"""
    lost = bench.blocks // 1000
    pauses, peaks, counts = [], [], []
    with block_tree(bench.folders, "block_tree", bench.blocks, lost) as plain, \
            block_tree(bench.folders, "block_tree_lsan", bench.blocks, lost) as sanitized:

        def take() -> float:
            plain.ask()
            done = run(["time", "--format", "\n%M", *bench.memtrace.snapshot(plain.pid)])
            pauses.append(plain.ask())
            peaks.append(int(done.stderr.split()[-1]) * 1024)
            counts.append(bench.memtrace.lost_blocks())
            return done.seconds

        seconds = interleave(bench.rounds, {"snapshot -p": take, "LeakSanitizer": sanitized.ask})
        counts.append(sanitized.sanitizer_count())
    show("blocks", bench.blocks)
    show("lost blocks", lost)
    show("largest error in either tool's count", max(abs(count - lost) for count in counts), "",
         Goal(0))
    show("longest pause that the process saw", 1000 * median(pauses), "ms", Goal(100))
    for tool, samples in seconds.items():
        show(tool, median(samples), "s")
    show("snapshot -p / LeakSanitizer", ratio(seconds["snapshot -p"], seconds["LeakSanitizer"]),
         "x", Goal(1.5))
    show("memtrace's peak RSS", max(peaks) / 2**20, "MiB")
    show("memtrace's peak RSS for each block", max(peaks) / bench.blocks, "B", Goal(100))


def exit_snapshot(bench: Bench) -> None:
    """What the snapshot at exit adds to each process of a shell's loop, against --no-snapshot"""
    def collect(command: Command, *options: str) -> float:
        return run(bench.memtrace.collect(command, *options)).seconds

    # With the default allocator, as users have it.
    python = ["env", "-u", "PYTHONMALLOC", sys.executable, "-c", "import json"]
    for name, program, rate in ("ls", ["ls", "/"], 40), ("python3", python, 4):
        count = max(1, round(rate * bench.seconds))
        loop = ["sh", "-c", f'for i in $(seq {count}); do "$@"; done', "sh", *program]
        seconds = interleave(bench.rounds, {"default": partial(collect, loop),
                                            "none": partial(collect, loop, "--no-snapshot")})
        show(f"{name}: 1 of {count}, --no-snapshot", 1000 * median(seconds["none"]) / count, "ms")
        added = median(a - b for a, b in zip(seconds["default"], seconds["none"]))
        show(f"{name}: the snapshot adds", 1000 * added / count, "ms")


PARTS: dict[str, Callable[[Bench], None]] = {
    part.__name__: part
    for part in (pair, startup, pause, server, report, memory, overhead, training, snapshot,
                 exit_snapshot)
}
# memtrace chooses the engine, so these run once.
ON_DEFAULT_ENGINE = {"server", "snapshot"}
