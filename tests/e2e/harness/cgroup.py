"""Small memory cgroups: v1 below the tests' own where the machine has that, and v2 in a guest."""
import itertools
import os
import re
from pathlib import Path
from typing import Optional

from harness.machine import IN_GUEST, memory_cgroup
from harness.process import wait_until

_numbers = itertools.count()


class Cgroup:
    def __init__(self, limit: Optional[int], parent: Optional["Cgroup"] = None) -> None:
        above = parent.folder if parent else memory_cgroup()
        if IN_GUEST:
            (above / "cgroup.subtree_control").write_text("+memory")
        self.folder: Path = above / f"memtrace-test-{os.getpid()}-{next(_numbers)}"
        self.folder.mkdir()
        self.set("memory.swap.max" if IN_GUEST else "memory.swappiness", 0)
        if limit:
            self.set_limit(limit)

    def set(self, name: str, value: object) -> None:
        (self.folder / name).write_text(str(value))

    def set_limit(self, limit: int) -> None:
        self.set("memory.max" if IN_GUEST else "memory.limit_in_bytes", limit)

    @property
    def enter(self) -> list[str]:
        """The command that runs another in it."""
        return ["sh", "-c", f'echo $$ >{self.folder}/cgroup.procs && exec "$@"', "sh"]

    @property
    def kills(self) -> int:
        counts = (self.folder / ("memory.events" if IN_GUEST else "memory.oom_control")).read_text()
        return int(re.findall(r"^oom_kill (\d+)", counts, re.MULTILINE)[0])

    def close(self) -> None:
        def is_removed() -> bool:
            try:
                self.folder.rmdir()
            except OSError:
                return False
            return True

        wait_until(is_removed, f"the removal of {self.folder}")
