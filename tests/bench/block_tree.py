"""A running block_tree.c: a large heap with a known number of lost blocks."""

import os
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Iterator, NamedTuple

from measure import BenchError
from workloads import Folders


class BlockTree(NamedTuple):
    pid: int
    questions: IO[str]
    answers: IO[str]
    log: Path

    def ask(self) -> float:
        """Its longest pause since the last question, or the time of a LeakSanitizer check."""
        print(file=self.questions, flush=True)
        if not (answer := self.answers.readline()):
            raise BenchError(f"block_tree has ended:\n{self.log.read_text()}")
        return float(answer)

    def sanitizer_count(self) -> int:
        """The blocks that the latest check found lost."""
        counts = re.findall(r"leaked in (\d+) allocation", self.log.read_text())
        return int(counts[-1]) if counts else 0


@contextmanager
def block_tree(folders: Folders, name: str, blocks: int, lost: int) -> Iterator[BlockTree]:
    log = folders.scratch / f"{name}.log"
    command = [str(folders.build / "bench" / name), str(blocks), str(lost)]
    with log.open("w") as errors, subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, text=True,
            env={**os.environ, "LSAN_OPTIONS": "symbolize=0"}) as process:
        assert process.stdin and process.stdout
        if process.stdout.readline() != "ready\n":
            raise BenchError(f"{name} did not start:\n{log.read_text()}")
        yield BlockTree(process.pid, process.stdin, process.stdout, log)
