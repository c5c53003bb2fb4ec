"""What each part of the benchmark is given."""

from typing import NamedTuple

from measure import Command
from tools import Heaptrack, Memtrace
from workloads import WORKLOADS, Folders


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
