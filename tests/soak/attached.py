"""Keeps each engine attached to a redis-server under load and to a swarm of threads and children,
all at once, and fails if a collector grows, miscounts, harms its target or leaves anything."""

import argparse
import signal
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import background
from background import Background
from measure import BenchError
from targets import Goals, Redis, Starter, Swarm, Target
from trial import Trial
from verdicts import Column, print_table

FULL = Goals(seconds=600, threads=256, children=1000, events=100_000_000)
# Each heap call traps into the kernel, so all of the events would take more than the processors.
UPROBE_EVENT_SHARE = 10
ENGINES = "ptrace", "uprobe"
SHORTEST_SECONDS = 20
SAMPLE_PERIOD_SECONDS = 0.23  # out of step with the children
PROGRESS_LINES = 10


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--seconds", type=int, default=FULL.seconds,
                        help="the children and events are in proportion (%(default)s)")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES,
                        help="uprobe needs root (both)")
    parser.add_argument("--folder", type=Path, metavar="DIR",
                        help="leave the sessions and logs in this new folder")
    arguments = parser.parse_args()
    if arguments.seconds < SHORTEST_SECONDS:
        parser.error(f"--seconds must be at least {SHORTEST_SECONDS}")
    return arguments


def goals_for(engine: str, seconds: int) -> Goals:
    events = FULL.events // (UPROBE_EVENT_SHARE if engine == "uprobe" else 1)
    return Goals(seconds, FULL.threads, FULL.children * seconds // FULL.seconds,
                 events * seconds // FULL.seconds)


class Soak:
    def __init__(self, build: Path, folder: Path, seconds: int, cleanup: ExitStack) -> None:
        self._build, self._folder, self._seconds, self._cleanup = build, folder, seconds, cleanup
        self._trials: list[Trial] = []
        self.machine = Column("machine")

    @property
    def columns(self) -> list[Column]:
        return [trial.column for trial in self._trials]

    def _starter(self, name: str) -> Starter:
        home = self._folder / name
        home.mkdir()
        return lambda command: self._cleanup.enter_context(
            closing(Background(command, home, self._folder / f"{name}.log")))

    def _attach(self, engine: str, program: str, target: Target) -> None:
        name = f"{engine}-{program}"
        trial = Trial(name, self._build / "memtrace", engine, target)
        self._trials.append(trial)
        trial.attach(self._starter(f"{name}-collector"), self._folder / f"{name}-session",
                     self._seconds + 5 * background.PATIENCE_SECONDS)

    def add_engine(self, engine: str) -> None:
        goals = goals_for(engine, self._seconds)
        print(f"{engine}: {goals.seconds} s, {goals.threads} threads, {goals.children:,} children, "
              f"{goals.events:,} events", flush=True)
        self._attach(engine, "swarm", Swarm(self._starter(f"{engine}-swarm"),
                                            self._build / "soak/swarm", goals, engine == "ptrace"))
        redis = Redis(self._starter(f"{engine}-redis"), goals)
        self._cleanup.callback(redis.stop_load)
        self._attach(engine, "redis", redis)

    def record(self) -> None:
        for trial in self._trials:
            trial.target.begin()
        start = time.monotonic()
        for line in range(1, PROGRESS_LINES + 1):
            while time.monotonic() - start < self._seconds * line / PROGRESS_LINES:
                for trial in self._trials:
                    trial.sample()
                time.sleep(SAMPLE_PERIOD_SECONDS)
            sizes = (f"{trial.column.title} {trial.sample().private_mib:.1f}"
                     for trial in self._trials)
            print(f"{time.monotonic() - start:4.0f} s, private MiB: {', '.join(sizes)}", flush=True)

    def judge(self) -> None:
        for trial in self._trials:
            trial.target.await_counted_work()
            trial.detach()
            trial.judge_growth()
            trial.judge_target()
            trial.target.finish(trial.column)
        for trial in self._trials:
            trial.judge_kernel()
            trial.judge_session(self._seconds)
        self.machine.none("processes left", background.running_children())
        self.machine.none("temporary files left",
                          [str(path) for path in self._folder.glob("*-collector/*")])


def main() -> int:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    background.adopt_orphans()
    with ExitStack() as cleanup:
        folder = arguments.folder or Path(
            cleanup.enter_context(tempfile.TemporaryDirectory(prefix="memtrace-soak-")))
        soak = Soak(arguments.build.resolve(), folder.resolve(), arguments.seconds, cleanup)
        try:
            folder.mkdir(exist_ok=not arguments.folder)
            for engine in dict.fromkeys(arguments.engines):
                soak.add_engine(engine)
            soak.record()
            soak.judge()
        except (BenchError, OSError) as error:
            soak.machine.failures.append(str(error))
        except KeyboardInterrupt:
            soak.machine.failures.append("interrupted")

    print()
    print_table(soak.columns)
    for label, text in soak.machine.cells.items():
        print(f"{label}: {text}")
    print("\nGrowth is the least reading of the last quarter, less the least of the second.")
    if "uprobe" in arguments.engines:
        print(f"The goal for events counts on ptrace. uprobe gets 1/{UPROBE_EVENT_SHARE} of them, "
              "as each heap call traps into the kernel.")
    failures = [failure for column in [*soak.columns, soak.machine] for failure in column.failures]
    for failure in failures:
        print(f"FAILED {failure}")
    if not failures:
        print("The soak passed." if arguments.seconds >= FULL.seconds
              else f"A shortened soak of {arguments.seconds} s passed.")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
