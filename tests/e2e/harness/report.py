"""report.csv, read as a user's script would."""
import csv
import itertools
import re
from collections import Counter
from pathlib import Path
from typing import Any, Optional

from harness.process import Process

Row = dict[str, Any]
# For each function, its count of blocks and their bytes.
Sites = dict[str, tuple[int, int]]

csv.field_size_limit(1 << 30)


def bare_name(function: str) -> str:
    """Without a C++ function's parameters."""
    return function.partition("(")[0]


def frames(row: Row) -> list[str]:
    return [bare_name(frame) for frame in row["CALL STACK"].split(" <- ")]


def sites_of(blocks: list[tuple[Any, int, int]]) -> Sites:
    counts: Counter[str] = Counter()
    sizes: Counter[str] = Counter()
    for function, count, size in blocks:
        counts[function] += count
        sizes[function] += size
    return {function: (counts[function], sizes[function]) for function in counts}


def _typed(cell: str) -> Any:
    return int(cell) if re.fullmatch(r"-?\d+", cell) else cell


class Report:
    def __init__(self, session: Path, process: Process, name: str = "report.csv",
                 details: str = "PROFILE DETAILS") -> None:
        self.path = session / name
        self.screen = process.stdout
        self.messages = process.stderr
        with open(self.path, newline="", encoding="utf-8") as file:
            groups = itertools.groupby(csv.reader(file, strict=True), key=bool)
            sections = [list(lines) for filled, lines in groups if filled]
        self.sections = {lines[0][0]: lines[1:] for lines in sections}
        self.details = self.fields(details)
        self.notes = "\n".join(line[1] for line in self.sections[details] if line[0] == "Note:")

    def fields(self, section: str) -> Row:
        return {line[0].removesuffix(":"): _typed(line[1]) for line in self.sections[section]}

    def rows(self, section: str, layer: Optional[str] = "heap", *, pid: object = None,
             function: Optional[str] = None) -> list[Row]:
        header, *lines = self.sections[section]
        rows = [dict(zip(header, map(_typed, line), strict=True)) for line in lines]
        return [row for row in rows
                if (layer is None or row["LAYER"] == layer)
                and (pid is None or row["PID"] == pid)
                and (function is None or bare_name(row["FUNCTION"]) == function)]

    def ledger(self, layer: str = "heap", pid: object = None) -> Row:
        rows = self.rows("MEMORY SUMMARY", layer, pid=pid)
        assert len(rows) == 1, self.sections["MEMORY SUMMARY"]
        return rows[0]

    def row(self, function: str, section: str = "TOP ALLOCATORS", layer: str = "heap") -> Row:
        rows = self.rows(section, layer, function=function)
        assert len(rows) == 1, self.sections[section]
        return rows[0]

    def sites(self, section: str = "TOP ALLOCATORS", layer: str = "heap",
              pid: object = None) -> Sites:
        return sites_of([(bare_name(row["FUNCTION"]), row["COUNT"], row["BYTES"])
                         for row in self.rows(section, layer, pid=pid)])

    def launches(self, kind: str) -> Sites:
        return sites_of([(row["NAME"], row["COUNT"], row["BYTES"])
                         for row in self.rows("LAUNCHES", None) if row["KIND"] == kind])

    def accesses(self, inferred: bool, layer: str = "device") -> dict[Any, tuple[int, int]]:
        """Counts and bytes, by the function that allocated, the launch and the direction."""
        return sites_of([((bare_name(row["FUNCTION"]), row["LAUNCH"], row["ACCESS"]),
                          row["COUNT"], row["BYTES"]) for row in self.rows("BLOCK ACCESSES", layer)
                         if (row["INFERRED"] == "yes") == inferred])

    def assert_complete(self) -> None:
        assert (self.details["Complete"], self.details["Lost Events"]) == ("yes", 0), self.details

    def assert_incomplete(self, cause: str) -> None:
        """`cause` is a pattern that a note must match."""
        assert self.details["Complete"] == "no"
        assert re.search(cause, self.notes, re.IGNORECASE), self.notes
