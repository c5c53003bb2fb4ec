"""Exported files, read back by readers that share no code with memtrace."""
import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from harness import machine
from harness.process import Process
from harness.report import Report
from harness.workspace import Workspace

Event = dict[str, Any]


def export(workspace: Workspace, source: object, name: str, *options: object,
           status: int = 0) -> Process:
    """The format is the ending of `name`."""
    return workspace.run(workspace.memtrace, "export", "-i", source, "--format",
                         name.split(".")[-1], "-o", name, *options, status=status)


def lines_of(text: str) -> list[str]:
    """Asserts that nothing in it could act on a terminal."""
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", text)
    return text.split("\n")[:-1]


def pprof_top(workspace: Workspace, name: str, *options: str) -> tuple[int, dict[str, int]]:
    """The total, and what each function has by itself."""
    pprof = workspace.run(machine.installed("go"), "tool", "pprof", "-top", "-unit=B",
                          "-nodefraction=0", *options, name)
    assert not pprof.stderr
    rows = (re.fullmatch(r" *(\d+)B? +\S+ +\S+ +\S+ +\S+  (.*)", line)
            for line in lines_of(pprof.stdout))
    return (int(re.findall(r"of (\d+)B? total", pprof.stdout)[0]),
            {row[2]: int(row[1]) for row in rows if row and int(row[1])})


def read_folded(path: Path) -> dict[tuple[str, ...], int]:
    lines = [line.rpartition(" ") for line in lines_of(path.read_bytes().decode())]
    stacks = {tuple(stack.split(";")): int(value) for stack, _, value in lines}
    assert len(stacks) == len(lines)
    return stacks


class Massif(NamedTuple):
    text: str
    totals: list[int]
    peak: int
    peak_branches: dict[str, int]


def ms_print(workspace: Workspace, name: str) -> Massif:
    def number(text: str) -> int:
        return int(text.replace(",", ""))

    text = workspace.run(machine.installed("ms_print"), "--threshold=0", name).stdout
    lines_of(text)
    _, *parts = re.split(r"^ *\d+ +[\d,]+ +([\d,]+) +[\d,]+ +0 +0$", text, flags=re.MULTILINE)
    totals, trees = [number(total) for total in parts[::2]], parts[1::2]
    branches = [{label: number(size) for size, label in re.findall(
        r"^->[\d.]+% \(([\d,]+)B\) (?:0x0: )?(.*)$", tree, re.MULTILINE)} for tree in trees]
    assert all(sum(each.values()) == total for each, total in zip(branches, totals) if each)
    peak = int(re.findall(r"(\d+) \(peak\)", text)[0])
    return Massif(text, totals, totals[peak], branches[peak])


class Trace:
    """Asserts what Perfetto asks: a thread's slices nest, and a counter's times rise."""

    def __init__(self, path: Path) -> None:
        whole = json.loads("".join(lines_of(path.read_bytes().decode())))
        self.metadata = whole["metadata"]
        self.events: list[Event] = whole["traceEvents"]
        self.counters: dict[tuple[int, str], list[int]] = defaultdict(list)
        latest: dict[tuple[int, str], float] = {}
        ends: dict[tuple[int, int], list[int]] = defaultdict(list)
        for event in self.events:
            if event["ph"] == "C":
                key = event["pid"], event["name"]
                assert event["ts"] > latest.get(key, -1)
                latest[key] = event["ts"]
                self.counters[key].append(event["args"]["bytes"])
        for event in sorted((event for event in self.events if event["ph"] == "X"),
                            key=lambda event: (event["ts"], -event["dur"])):
            outer = ends[event["pid"], event["tid"]]
            while outer and outer[-1] <= event["ts"]:
                outer.pop()
            outer.append(event["ts"] + event["dur"])
            assert outer[-1] == min(outer), event

    def of(self, category: str) -> list[Event]:
        return [event for event in self.events if event.get("cat") == category]

    def names(self, category: str) -> list[str]:
        return [event["name"] for event in self.of(category)]

    def leaks(self, section: str) -> list[Event]:
        return [event["args"] for event in self.of("leak") if event["args"]["SECTION"] == section]

    def assert_ledgers(self, report: Report) -> None:
        ledgers = [row for row in report.rows("MEMORY SUMMARY", None) if row["PID"] != "all"]
        peaks = {(event["pid"], event["name"]): event["args"]["bytes"] for event in self.of("peak")}
        assert ledgers
        for row in ledgers:
            name = " ".join([row["LAYER"], row["DEVICE"].removeprefix("'")]).removesuffix(" host")
            values = self.counters[row["PID"], name]
            assert (max(values), values[-1]) == (row["TOTAL PEAK BYTES"], row["TOTAL LIVE BYTES"])
            assert peaks[row["PID"], f"peak of {name}"] == row["TOTAL PEAK BYTES"]
