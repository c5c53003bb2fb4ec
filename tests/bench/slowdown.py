"""The parts that measure how much longer a traced program takes."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import Callable, NamedTuple

from measure import BenchError, Command, Goal, interleave, ratio, run, show
from setting import Bench
from tools import EVERY_BLOCK, Memray, SessionFigures, runtimes
from workloads import WORKLOADS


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
