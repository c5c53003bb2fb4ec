"""A test's limits, and how its figures are judged against them."""
from __future__ import annotations

import linecache
import math
import os
import re
from typing import Iterator, NamedTuple

from . import _findings
from ._findings import Result, Row, size_text

_MAX_LINES = 3
# The interpreter's own caches and free lists vary by this much from run to run.
NOISE = 4096
# A smaller error is mentioned only if the estimate itself is over the limit.
_NOTABLE_ERROR = 64 << 10


def parse_size(size: object) -> int:
    """As memtrace reads sizes: k, kB and KiB are all 1024."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmgt])(?:i?b)?|b)?", str(size).strip().lower())
    if not match:
        raise ValueError(f"{size!r} is not a size; write it like 4096, '4k', '24 MiB' or '1.5 GB'")
    return int(float(match[1]) * 1024 ** (" kmgt".index(match[2] or " ")))


class Figure(NamedTuple):
    """Of one layer and device."""
    memory: str
    size: int
    margin: int  # of an estimate
    unseen: int  # what sampling may have missed altogether
    lines: list[Row]


def _figures(result: Result, moment: str, kind: str) -> dict[str, Figure]:
    figures = {}
    for total in result.totals:
        memory = _findings.memory_name(total)
        lines = [row for row in result.findings
                 if row["KIND"] == kind and _findings.memory_name(row) == memory]
        figures[memory] = Figure(memory, total[f"{moment} BYTES"], total[f"{moment} MARGIN"],
                                 total["UNSEEN BYTES"], lines)
    return figures


def peaks(result: Result) -> list[Figure]:
    return list(_figures(result, "PEAK", _findings.PEAK).values())


def leaks(result: Result) -> list[Figure]:
    return list(_figures(result, "LIVE", _findings.LIVE).values())


def net_leaks(second: Result, first: Result, first_later: Result) -> Iterator[Figure]:
    """What the second run left, less what it freed of the first run's: that was only replaced."""
    befores, afters = (_figures(each, "LIVE", _findings.LIVE) for each in (first, first_later))
    for figure in leaks(second):
        nothing = Figure(figure.memory, 0, 0, 0, [])
        before, after = befores.get(figure.memory, nothing), afters.get(figure.memory, nothing)
        freed = {_findings.line_of(row): row["BYTES"] for row in before.lines}
        for row in after.lines:
            freed[_findings.line_of(row)] = freed.get(_findings.line_of(row), 0) - row["BYTES"]
        lines = [{**row, "BYTES": row["BYTES"] - max(freed.get(_findings.line_of(row), 0), 0)}
                 for row in figure.lines]
        variance = figure.margin ** 2 + abs(before.margin ** 2 - after.margin ** 2)
        yield figure._replace(size=max(figure.size - max(before.size - after.size, 0), 0),
                              margin=int(math.sqrt(variance)),
                              lines=[row for row in lines if row["BYTES"] > 0])


def _describe_line(row: Row, root: str) -> list[str]:
    file, line = _findings.split_source(row)
    place = (row["SOURCE"] or "").removeprefix(root + os.sep)
    return _findings.describe(row, place, linecache.getline(file, line).strip())


class Limit(NamedTuple):
    marker: str
    size: int

    def _headline(self, figure: Figure) -> str:
        amount = f"{size_text(figure.size, figure.margin)} of {figure.memory} memory"
        return (f"the test held {amount} at its peak" if self.marker == "max_peak"
                else f"the test left {amount} allocated")

    def failures(self, figures: list[Figure], root: str) -> list[str]:
        """A text for each figure that is certainly over the limit, with paths from `root`."""
        texts = []
        named: set[tuple[str, str]] = set()
        for figure in figures:
            rows = _findings.largest_first(figure.lines)[:_MAX_LINES]
            # A tensor on the host is both in its pool and in the heap, and is named once.
            places = {_findings.line_of(row) for row in rows}
            if figure.size - figure.margin <= max(self.size, NOISE) or (places and places <= named):
                continue
            named |= places
            lines = [f"{self.marker}({size_text(self.size)}): {self._headline(figure)}"]
            for row in rows:
                lines += _describe_line(row, root)
            texts.append("\n  ".join(lines))
        return texts

    def doubts(self, figures: list[Figure]) -> list[str]:
        """A text for each figure that may be over the limit."""
        texts = []
        for figure in figures:
            error = max(figure.margin, figure.unseen)
            if figure.size + (error if error > _NOTABLE_ERROR else 0) > max(self.size, NOISE):
                texts.append(f"{self.marker}({size_text(self.size)}) is within the error of "
                             f"sampling: {self._headline(figure)}, give or take "
                             f"{size_text(error)}. For exact figures, call "
                             "memtrace.config(memory_threshold=0) in conftest.py.")
        return texts
