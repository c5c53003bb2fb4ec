"""CSV files of events: reading them, saving them as other programs do, and reporting on them."""
import csv
import io
import json
import shutil
from pathlib import Path
from typing import Any

from harness.machine import CHECKOUT
from harness.workspace import Workspace

HEADER = ["ID", "Event", "Event Type", "Name", "Timestamp(ns)", "Process Id", "Thread Id",
          "Device Id", "Ptr", "Attr", "Call Stack(Python)", "Call Stack(C)"]
PACKAGE = CHECKOUT / "user/target/python/memtrace"
Rows = list[list[str]]


def read_rows(path: Path) -> Rows:
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file, strict=True))


def as_text(rows: Rows, **dialect: Any) -> str:
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def tables(workspace: Workspace, path: object, *options: object) -> dict[str, Any]:
    """Every row of the report."""
    return json.loads(workspace.run(workspace.memtrace, "report", "-i", path, "--cutoff", 0,
                                    "--json", "--print-only", *options).stdout)


def call_package(workspace: Workspace, call: str) -> tuple[str, str, Any]:
    """What a call prints on each stream, and what it returns or else its ValueError's text."""
    script = (f"import json, memtrace\ntry:\n    result = memtrace.{call}\n"
              "except ValueError as error:\n    result = str(error)\nprint(json.dumps(result))")
    # The workspace's user may not be able to read the checkout.
    shutil.copytree(PACKAGE, workspace.folder / "site/memtrace", dirs_exist_ok=True)
    process = workspace.run("env", f"PATH={workspace.memtrace.parent}", "PYTHONPATH=site",
                            "/usr/bin/python3", "-B", "-c", script)
    printed, _, result = process.stdout.rstrip("\n").rpartition("\n")
    return printed, process.stderr, json.loads(result)
