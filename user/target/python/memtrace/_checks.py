"""Analyses of a stored recording. `memtrace report` does the work."""
from __future__ import annotations

import json
import os
import subprocess
import sys
from typing import Any, Callable, Iterator

from . import _command, _log
from ._findings import Row, printable

_ERROR = "memtrace: error: "


def _documents(text: str) -> Iterator[dict[str, Any]]:
    """There is one for each rank."""
    while text := text.lstrip():
        document, end = json.JSONDecoder().raw_decode(text)
        yield document
        text = text[end:]


def _reports(input_path: str | os.PathLike[str], *flags: str) -> list[dict[str, Any]]:
    command = [_command.find(), "report", f"--input={os.fspath(input_path)}", "--print-only",
               "--json", "--cutoff=0", *flags]
    try:
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True,
                                encoding="utf-8", errors="replace")
    except FileNotFoundError:
        raise FileNotFoundError("the program memtrace is not on PATH; install it") from None
    errors = []
    for line in result.stderr.splitlines():
        if line.startswith(_ERROR):
            errors.append(line.removeprefix(_ERROR))
        elif line.startswith("memtrace: "):
            print(line, file=sys.stderr)
    if result.returncode:
        raise ValueError("\n".join(errors) or f"memtrace ended with status {result.returncode}")
    return list(_documents(result.stdout))


def _say(text: str) -> None:
    print(printable(text))


def _place(row: Row) -> str:
    source = f" ({row['SOURCE']})" if row["SOURCE"] else ""
    return f"{row['LAYER']} {row['DEVICE']}, PID {row['PID']}, by {row['FUNCTION']}{source}"


def _check(reports: list[dict[str, Any]], section: str, subject: str,
           describe: Callable[[Row], str]) -> list[Row]:
    rows = []
    for report in reports:
        if section not in report:
            findings = (row["FINDING"] for row in report.get("FINDINGS", []))
            raise ValueError(next((text for text in findings if "has no result" in text),
                                  f"the recording does not support {section}"))
        if report["PROFILE DETAILS"]["Complete"] != "yes":
            _log.warn("the recording is incomplete, so the findings may be wrong; "
                      "'memtrace report' says why")
        rows += report[section]
    _say(f"{subject}: {len(rows) or 'none'} found.")
    for row in rows:
        _say(f"  {describe(row)}; {_place(row)}")
    return rows


def _describe_leak(row: Row) -> str:
    about = "about " if row["ESTIMATED"] == "yes" else ""
    blocks = "1 block" if row["COUNT"] == 1 else f"{row['COUNT']} blocks, the first"
    return f"{about}{row['BYTES']} bytes in {blocks} at {row['ADDRESS']}"


def _describe_waste(row: Row) -> str:
    least = "at least " if row["AT LEAST"] == "yes" else ""
    return (f"{row['PATTERN']}: {least}{row['SAVED BYTES']} of the peak's {row['PEAK BYTES']} "
            f"bytes can be saved")


def check_leaks(input_path: str | os.PathLike[str], mstx_info: str,
                start_index: int = 0) -> list[Row]:
    """Prints and returns the rows of MARK LEAKS: what was allocated between two marks named
    `mstx_info`, the first of which is number `start_index`, and is still live at the third."""
    reports = _reports(input_path, f"--leak-marks={mstx_info}", f"--start-index={start_index}")
    return _check(reports, "MARK LEAKS", "Leaks between marks", _describe_leak)


def check_inefficient(input_path: str | os.PathLike[str]) -> list[Row]:
    """Prints and returns the rows of INEFFICIENT MEMORY."""
    reports = _reports(input_path, "--analysis=inefficient")
    return _check(reports, "INEFFICIENT MEMORY", "Inefficient memory", _describe_waste)
