"""Runs memtrace with a signal after each step in turn (tests/programs/kill_at_step.c)."""
import contextlib
import itertools
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

from harness.engines import ENGINES
from harness.tracer import Tracer

(PTRACE,) = [engine for engine in ENGINES if engine.name == "ptrace"]
TRIALS_AT_ONCE = 3


class Trial(Tracer):
    """One run of memtrace, with a signal sent at a given step unless it takes fewer."""

    def __init__(self, build, step):
        super().__init__(*build, PTRACE)
        # Blocks on both sides of it take the hooks' fast path and their full one.
        self.threshold = None
        self.step = step
        self.steps = []

    def start_counted(self, *command, settings=()):
        shim = self.programs / "plugins" / "libkill-at-step.so"
        return self.start("env", f"LD_PRELOAD={shim}", f"KILL_AT_STEP={self.step}", *settings,
                          *command)

    def run_counted(self, *command, settings=()):
        process = self.start_counted(*command, settings=settings)
        process.wait()
        self.steps = re.findall(r"^step (\w+)$", process.stderr, re.MULTILINE)
        return process

    def run_collector(self, *arguments, settings=()):
        return self.run_counted(*self.command(*arguments), settings=settings)

    def collect_until_killed(self, *arguments):
        collector = self.run_collector(*arguments)
        return collector.finish(-signal.SIGKILL if self.reached_step() else 0)

    def attach_until_killed(self, target, *options):
        self.collect_until_killed("-p", target.pid, "-d", "0.001", *options)

    def attach_and_signal(self, target, number):
        return self.run_collector("-p", target.pid, "-d", "0.001",
                                  settings=[f"KILL_PID={target.pid}", f"KILL_SIGNAL={number:d}"])

    def reached_step(self):
        return len(self.steps) >= self.step

    def is_before_jumps(self):
        return self.reached_step() and self.steps[:self.step][-4:] != ["write"] * 4


def try_each_step(build, check, goes_on=Trial.reached_step, stride=1):
    """Calls check(trial) for step 1, 1 + stride and so on. Returns the steps of the last trial."""
    numbers, finished = itertools.count(1, stride), threading.Event()

    def work(_):
        try:
            while not finished.is_set():
                with contextlib.closing(Trial(build, next(numbers))) as trial:
                    check(trial)
                if not goes_on(trial):
                    return trial.steps
            return []
        finally:
            finished.set()

    with ThreadPoolExecutor(TRIALS_AT_ONCE) as pool:
        return max(pool.map(work, range(TRIALS_AT_ONCE)), key=len)
