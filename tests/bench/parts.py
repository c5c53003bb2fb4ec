"""The parts that measure fixed costs, servers and snapshots."""

import os
import sys
from contextlib import nullcontext
from functools import partial
from statistics import median

from block_tree import block_tree
from measure import BenchError, Command, Goal, interleave, ratio, run, show, show_rounds
from redis_server import redis_server
from setting import Bench
from tools import SessionFigures
from workloads import churn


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


def access(bench: Bench) -> None:
    """The traced thread's processor time for a store and a system call, under --trace access"""
    if bench.memtrace.engine.traps:
        print("  this engine traces no accesses")
        return
    program = [str(bench.folders.build / "bench/accesses"), str(int(20_000 * bench.seconds))]
    launchers = {"this machine's method": [],
                 "mprotect": [str(bench.folders.build / "tests/programs/without_keys")]}

    def take(launcher: Command, index: int) -> float:
        command = bench.memtrace.collect(program, "--trace", "access", "--allocated-by",
                                         "make_block", "--no-snapshot")
        return float(run([*launcher, *command]).stdout.split()[index]) / 1000

    for index, what in enumerate(["a store", "a system call"]):
        trials = {name: partial(take, launcher, index) for name, launcher in launchers.items()}
        for name, samples in interleave(bench.rounds, trials).items():
            show_rounds(f"{what}: {name}", samples, "us")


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
