"""BPF cannot read a page while the kernel migrates it, which compaction may do at any moment."""
import re
from pathlib import Path

from harness.report import Row


def migrated_pages() -> int:
    counts = re.findall(r"^pgmigrate_\w+ (\d+)", Path("/proc/vmstat").read_text(), re.MULTILINE)
    return sum(map(int, counts))


class Migration:
    """Made before a recording, it tells which of its stacks had cause to be broken."""

    def __init__(self, engine: str) -> None:
        self._engine = engine
        self._before = migrated_pages()

    def broken(self, rows: list[Row]) -> list[Row]:
        """The rows that say so; none unless BPF took them while pages were migrated."""
        if self._engine != "uprobe" or migrated_pages() == self._before:
            return []
        return [row for row in rows if row["CALL STACK"].endswith("[unwinding failed]")]
