"""The findings of a window: which to show, and how."""
from __future__ import annotations

import os
from typing import Any, NamedTuple

Row = dict[str, Any]

INCOMPLETE, PEAK, LIVE = "incomplete", "peak", "live at end"
NOT_MEASURED = "The memory was not measured: "
_LABELS = {INCOMPLETE: "Incomplete", PEAK: "Peak", LIVE: "Not freed", "lost": "Lost",
           "step leak": "Step leak", "out of memory": "Failed"}
_COLUMNS = ("FINDING", "FUNCTION", "SOURCE", "PID", "CALL STACK", "KIND", "LAYER", "DEVICE",
            "BYTES", "BYTES PER SECOND", "ESTIMATED", "HELD BY")
# The interpreter takes this much by itself, for frames and caches.
_MIN_BYTES = 16 << 10
_MIN_SHARE = 0.02


class Result(NamedTuple):
    findings: list[Row]  # every line's; see windows/window_report.h
    totals: list[Row]  # one for each layer and device


def incomplete(cause: str) -> Row:
    text = f"{NOT_MEASURED}{cause.rstrip('.')}."
    return {**dict.fromkeys(_COLUMNS), "KIND": INCOMPLETE, "FINDING": text, "PID": os.getpid(),
            "BYTES": 0, "BYTES PER SECOND": 0, "ESTIMATED": "no"}


def line_of(row: Row) -> tuple[str, str]:
    return row["SOURCE"] or row["FUNCTION"], row["DEVICE"]


def largest_first(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: -int(row["BYTES"]))


def select(result: Result) -> list[Row]:
    """One finding for each line that matters, and a second if it held far more at the peak."""
    measured = [row for row in result.findings if row["KIND"] in (PEAK, LIVE)]
    claims = [row for row in result.findings if row["KIND"] not in (PEAK, LIVE)]
    chosen = []
    # A tensor on the host is both in its pool and in the heap, and is named once.
    shown = {line_of(row): row["BYTES"] for row in claims if row["KIND"] != "out of memory"}
    for kind in LIVE, PEAK:
        rows = [row for row in measured if row["KIND"] == kind]
        least = max(_MIN_BYTES, _MIN_SHARE * max((row["BYTES"] for row in rows), default=0))
        for row in largest_first(rows):
            if row["BYTES"] >= max(least, 1.5 * shown.get(line_of(row), 0)):
                shown[line_of(row)] = row["BYTES"]
                chosen.append(row)
    return claims + largest_first(chosen)


def size_text(size: float, margin: float = 0) -> str:
    """As memtrace prints sizes, with ~ if the margin of an estimate would show."""
    sign = "~" if margin > size / 1000 else ""
    for unit in "B", "KiB", "MiB", "GiB", "TiB":
        if size < 1024 or unit == "TiB":
            break
        size /= 1024
    return f"{sign}{size:.{int(unit != 'B')}f} {unit}"


def memory_name(row: Row) -> str:
    return str(row["LAYER"] if row["DEVICE"] == "host" else f"{row['LAYER']} {row['DEVICE']}")


def printable(text: str) -> str:
    """Names from the recording must not drive the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def describe(row: Row, place: str, code: str) -> list[str]:
    """`place` names the finding's line, and `code` is its text or empty."""
    label = f"{_LABELS.get(row['KIND'], row['KIND']):<10}"
    if row["KIND"] == INCOMPLETE:
        return [printable(f"{label} {row['FINDING']}")]
    size = "~" * (row["ESTIMATED"] == "yes") + size_text(row["BYTES"])
    memory = "" if row["LAYER"] == "heap" else f"  ({memory_name(row)})"
    lines = [f"{label} {size:>10}  {place}  {code or row['FUNCTION']}{memory}"]
    if row["HELD BY"]:
        lines.append(f"{'':23}held by {row['HELD BY']}")
    return [printable(line) for line in lines]


def split_source(row: Row) -> tuple[str, int]:
    """The file and line; the latter is 0 if it is not known."""
    file, _, line = (row["SOURCE"] or "").rpartition(":")
    return (file, int(line)) if line.isdecimal() else (row["SOURCE"] or "", 0)
