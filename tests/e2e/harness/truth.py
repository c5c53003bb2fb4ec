"""What a test program says that it did (tests/programs/truth.h), as the figures to expect."""
from collections.abc import Iterable
from typing import NamedTuple

from harness.report import Report, Sites, sites_of


class Block(NamedTuple):
    pid: int
    address: str
    size: int
    function: str


def _sites(blocks: Iterable[Block]) -> Sites:
    return sites_of([(block.function, 1, block.size) for block in blocks])


class Truth:
    def __init__(self, output: str, threshold: int = 0) -> None:
        self.blocks: list[Block] = []
        self.facts: dict[str, int] = {}
        self.failures = self.peak = self._live_bytes = 0
        self._live: dict[tuple[int, str], Block] = {}
        for line in output.splitlines():
            match line.split():
                case ["allocated", pid, address, size, function] if int(size) >= threshold:
                    self._allocate(Block(int(pid), address, int(size), function))
                case ["released", pid, address] if (int(pid), address) in self._live:
                    self._live_bytes -= self._live.pop((int(pid), address)).size
                case ["failed", _]:
                    self.failures += 1
                case [name, value] if value.isdigit():
                    self.facts[name] = int(value)

    def _allocate(self, block: Block) -> None:
        self.blocks.append(block)
        self._live[block.pid, block.address] = block
        self._live_bytes += block.size
        self.peak = max(self.peak, self._live_bytes)

    def pid_of(self, function: str) -> int:
        (pid,) = {block.pid for block in self.blocks if block.function == function}
        return pid

    def assert_sites(self, report: Report, layer: str = "heap") -> None:
        """In each process, the program's own functions have exactly their figures."""
        assert self.blocks, "the program printed no allocation"
        functions = {block.function for block in self.blocks}
        live = list(self._live.values())
        for section, blocks in ("TOP ALLOCATORS", self.blocks), ("LIVE AT END", live):
            for pid in {block.pid for block in self.blocks}:
                found = report.sites(section, layer, pid)
                own = {name: figures for name, figures in found.items() if name in functions}
                assert own == _sites(b for b in blocks if b.pid == pid), (section, pid, found)

    def assert_exact(self, report: Report, layer: str = "heap") -> None:
        """The one ledger of this layer holds what the program printed, and nothing else."""
        expected = {
            "ALLOCATION COUNT": len(self.blocks),
            "DEALLOCATION COUNT": len(self.blocks) - len(self._live),
            "FAILED COUNT": self.failures,
            "ALLOCATED BYTES": sum(block.size for block in self.blocks),
            "PEAK BYTES": self.peak,
            "LIVE BYTES": self._live_bytes,
            "LIVE COUNT": len(self._live),
        }
        assert report.sites("TOP ALLOCATORS", layer) == _sites(self.blocks)
        assert report.sites("LIVE AT END", layer) == _sites(self._live.values())
        ledger = report.ledger(layer)
        assert {column: ledger[column] for column in expected} == expected
        report.assert_complete()
