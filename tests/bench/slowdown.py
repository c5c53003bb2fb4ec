"""The parts that measure how much longer a traced program takes."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import NamedTuple

from measure import BenchError, Command, Goal, Samples, interleave, ratios, run, show, show_rounds
from setting import Bench
from tools import EVERY_BLOCK, Memray, SessionFigures, runtimes
from workloads import WORKLOADS

NO_SNAPSHOT = "--no-snapshot"


class Overhead(NamedTuple):
    """Wall times over the untraced run's, round by round."""

    default: Samples
    with_snapshot: Samples
    every_block: Samples
    heaptrack: Samples

    def show(self, name: str, goals: tuple[Goal | None, Goal | None, Goal | None]) -> None:
        show_rounds(f"{name}: default, no snapshot", self.default, "x", goals[0])
        show_rounds(f"{name}: default", self.with_snapshot, "x", goals[1])
        show_rounds(f"{name}: every block", self.every_block, "x")
        show_rounds(f"{name}: heaptrack", self.heaptrack, "x")
        show_rounds(f"{name}: every block adds / heaptrack adds",
                    added_ratios(self.every_block, self.heaptrack), "x", goals[2])


def added_ratios(ours: Samples, theirs: Samples) -> Samples:
    """Of slowdowns."""
    if min(theirs) <= 1:
        raise BenchError("the other tool added no time; the machine is too noisy")
    return [(a - 1) / (b - 1) for a, b in zip(ours, theirs)]


def goal(bench: Bench, limit: float, inclusive: bool = True) -> Goal | None:
    return None if bench.memtrace.engine.traps else Goal(limit, inclusive)


def workload_overhead(bench: Bench, name: str) -> Overhead:
    command, workload = bench.command(name), WORKLOADS[name]
    sessions: dict[tuple[str, ...], SessionFigures] = {}

    def collect(*options: str) -> float:
        taken = run(bench.memtrace.collect(command, *options)).seconds
        if options not in sessions:
            sessions[options] = bench.memtrace.figures()
        return taken

    seconds = interleave(bench.rounds, {
        "untraced": lambda: run(command).seconds,
        "default": partial(collect, NO_SNAPSHOT),
        "with_snapshot": collect,
        "every_block": partial(collect, NO_SNAPSHOT, *EVERY_BLOCK),
        "heaptrack": lambda: run(bench.heaptrack.collect(command)).seconds,
    })
    result = Overhead(*(ratios(seconds[field], seconds["untraced"]) for field in Overhead._fields))
    show(f"{name}: untraced", median(seconds["untraced"]), "s")
    result.show(name, (None, None, goal(bench, 0.6, inclusive=False) if workload.real else None))
    full = sessions[(NO_SNAPSHOT, *EVERY_BLOCK)]
    show(f"{name}: events with every block", full.events)
    show(f"{name}: session bytes an event", full.size / full.events, "B", goal(bench, 3))
    show(f"{name}: lost events, first round", sum(one.lost_events for one in sessions.values()), "",
         goal(bench, 0))
    return result


def overhead(bench: Bench) -> None:
    """Wall time of the whole command, over the untraced run"""
    results = {name: workload_overhead(bench, name) for name in bench.workloads}
    real = [name for name, workload in WORKLOADS.items() if workload.real]
    if all(name in results for name in real):
        print(f"  mean is the geometric mean of the slowdowns of {', '.join(real)}")
        mean = Overhead(*([geometric_mean(one_round) for one_round in zip(*field)]
                          for field in zip(*(results[name] for name in real))))
        mean.show("mean", (goal(bench, 1.04), goal(bench, 1.1), goal(bench, 0.33)))


def small_blocks(bench: Bench) -> None:
    """Default settings with no snapshot, where nearly all the work is small blocks"""
    if bench.memtrace.engine.traps:
        print("  see the workload `loop` of the part `overhead`; Python's objects are not traced")
        return
    for name, label, limit in (("loop", "a bare malloc and free loop", 2.0),
                               ("python3", "Python on its own allocator", 1.1)):
        command = WORKLOADS[name].lasting(bench.folders, bench.seconds)
        own_allocator = ["env", "-u", "PYTHONMALLOC"]
        seconds = interleave(bench.rounds, {
            "untraced": lambda: run([*own_allocator, *command]).seconds,
            "traced": lambda: run([*own_allocator,
                                   *bench.memtrace.collect(command, NO_SNAPSHOT)]).seconds,
        })
        show(f"{label}: untraced", median(seconds["untraced"]), "s")
        show_rounds(label, ratios(seconds["traced"], seconds["untraced"]), "x", Goal(limit))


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
        "memtrace": lambda: loop_seconds(
            "memtrace", bench.memtrace.collect([python, *arguments], NO_SNAPSHOT)),
        "memray": lambda: loop_seconds("memray", memray.collect(python, arguments)),
    })
    show("steps", int(arguments[1]))
    show("lost events, last run", bench.memtrace.figures().lost_events, "", Goal(0))
    for span, seconds in ("loop", loop), ("whole command", whole):
        for name, samples in seconds.items():
            show(f"{span}: {name}", median(samples), "s")
        slowdowns = (ratios(seconds[name], seconds["untraced"]) for name in ("memtrace", "memray"))
        show_rounds(f"{span}: memtrace adds / memray adds", added_ratios(*slowdowns), "x",
                    Goal(1 / 3 if span == "loop" else 0.1))
