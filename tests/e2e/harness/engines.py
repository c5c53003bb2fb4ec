"""Every test that takes the `tracer` fixture runs once for each row of this table."""
from typing import NamedTuple, Optional


class Engine(NamedTuple):
    name: str
    # Who runs memtrace and the programs when the tests run as root; None is root.
    user: Optional[str] = None
    needs: tuple[str, ...] = ()


ENGINES = [
    Engine("ptrace", user="nobody"),
    Engine("uprobe", needs=("root", "bpf")),
]
