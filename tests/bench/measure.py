"""Running commands, timing them in turns, and printing a figure beside its goal."""

import shlex
import subprocess
import time
from pathlib import Path
from statistics import median
from typing import Callable, Mapping, NamedTuple, Optional, Sequence

Command = Sequence[str]
Samples = Sequence[float]
TIME_LIMIT_SECONDS = 900


class BenchError(Exception):
    """A measurement that could not be taken."""


class Run(NamedTuple):
    seconds: float
    stdout: str
    stderr: str


class Goal(NamedTuple):
    limit: float
    inclusive: bool = True

    def verdict(self, value: float) -> str:
        met = value <= self.limit if self.inclusive else value < self.limit
        bound = "at most" if self.inclusive else "under"
        return f"goal {bound} {self.limit:.3g}: {'met' if met else 'MISSED'}"


def run(command: Command) -> Run:
    start = time.perf_counter()
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True,
                              errors="replace", timeout=TIME_LIMIT_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BenchError(error) from error
    seconds = time.perf_counter() - start
    if done.returncode:
        raise BenchError(f"{shlex.join(command)} exited with {done.returncode}:\n{done.stderr}")
    return Run(seconds, done.stdout, done.stderr)


def peak_mib(command: Command) -> float:
    """The most resident memory of the command or of any one child.

    GNU time measures it, since a child of this process would start from Python's own peak.
    """
    return int(run(["time", "--format", "\n%M", *command]).stderr.split()[-1]) / 1024


def own_peak_mib(command: Command) -> float:
    """The most resident memory of the command's own process, as last read before it ends."""
    peak = 0
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                if line.startswith("VmHWM:"):
                    peak = int(line.split()[1])
            time.sleep(0.002)
    if process.returncode:
        raise BenchError(f"{shlex.join(command)} exited with {process.returncode}")
    return peak / 1024


def interleave(rounds: int, trials: Mapping[str, Callable[[], float]]) -> dict[str, list[float]]:
    """Takes every trial once a round, in a rotating order, so that drift hits all alike."""
    names = list(trials)
    samples: dict[str, list[float]] = {name: [] for name in names}
    for number in range(rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            samples[name].append(trials[name]())
    return samples


def ratios(samples: Samples, baseline: Samples) -> Samples:
    """Of the pairs taken in the same round."""
    return [a / b for a, b in zip(samples, baseline)]


def ratio(samples: Samples, baseline: Samples) -> float:
    return median(ratios(samples, baseline))


def show(label: str, value: float, unit: str = "", goal: Optional[Goal] = None) -> None:
    number = str(value) if isinstance(value, int) else f"{value:.3f}"
    verdict = goal.verdict(value) if goal else ""
    print(f"  {label:<68}{number:>12} {unit:<5} {verdict}".rstrip(), flush=True)


def show_rounds(label: str, values: Samples, unit: str = "", goal: Optional[Goal] = None) -> None:
    """The median, with the spread."""
    show(f"{label} [{min(values):.3g} to {max(values):.3g}]", median(values), unit, goal)
