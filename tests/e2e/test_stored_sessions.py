"""The sessions in tests/sessions/, which every version must report as the first did."""
import csv
import hashlib
import json
import shutil
from collections import Counter

import pytest

from harness import machine
from harness.events import tables
from harness.exports import export

SESSIONS = machine.CHECKOUT / "tests/sessions"
EVENT_COLUMNS = ["ID", "Event", "Event Type", "Name", "Timestamp(ns)", "Process Id", "Thread Id",
                 "Device Id", "Ptr", "Call Stack(Python)", "Call Stack(C)"]

pytestmark = pytest.mark.parametrize("name", ["format-1/native", "format-1/python",
                                              "format-1/training", "format-1/snapshots",
                                              "format-1/arm64-16k", "format-2/turnover"])


def kept(workspace, name):
    expected = json.loads((SESSIONS / name / "expected.json").read_text())
    return shutil.copytree(SESSIONS / name, workspace.folder / name), expected


def assert_figures(report, sections):
    """Further sections and columns may be added, and rows may come in another order."""
    for title, (columns, *rows) in sections.items():
        found = report[title] if isinstance(report[title], list) else [report[title]]
        assert Counter(tuple(row[column] for column in columns) for row in found) \
            == Counter(map(tuple, rows)), title


def test_the_figures_are_the_same(workspace, name):
    session, expected = kept(workspace, name)
    report = workspace.run(workspace.memtrace, "report", "-i", session, "--cutoff", 0, "--json")
    assert_figures(json.loads(report.stdout), expected["sections"])


def test_every_event_is_exported(workspace, name):
    session, expected = kept(workspace, name)
    export(workspace, session, "events.csv")
    with open(workspace.folder / "events.csv", newline="", encoding="utf-8") as file:
        events = list(csv.DictReader(file))
    assert Counter(f"{event['Event']} {event['Event Type']}" for event in events) \
        == expected["events"]
    cells = "\0".join(event[column] for event in events for column in EVENT_COLUMNS)
    assert hashlib.sha256(cells.encode()).hexdigest() == expected["sha256 of the events"]
    # Attr may gain keys, so it is judged by the figures that it gives.
    assert_figures(tables(workspace, "events.csv"), expected["sections"])
