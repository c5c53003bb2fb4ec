"""The programs that the benchmarks trace. Each can be scaled to run for a given time."""

import sys
from pathlib import Path
from typing import Callable, NamedTuple

from measure import Command, run

SQL = """
CREATE TABLE item(id INTEGER PRIMARY KEY, name TEXT, kind INTEGER);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})
INSERT INTO item SELECT i, printf('item-%x', i * 2654435761 % 4294967296), i % 1000 FROM n;
CREATE INDEX by_name ON item(name);
SELECT count(*) FROM (SELECT group_concat(upper(name)) FROM item GROUP BY kind);
"""

JSON_SCRIPT = """
import json
items = [dict(id=i, name=f'item-{{i}}', tags=['a', 'b', str(i)], price=i / 7) for i in range(5000)]
for _ in range({rounds}):
    assert json.loads(json.dumps(items)) == items
"""

# Each traits type makes the compiler instantiate the whole of <regex> again.
REGEX_SOURCE = """
struct traits{n} : std::regex_traits<char> {{}};
bool match{n}(const char *pattern, const char *text)
{{
    return std::regex_search(text, std::basic_regex<char, traits{n}>(pattern));
}}
"""


class Folders(NamedTuple):
    build: Path
    scratch: Path


def churn(folders: Folders, pairs: int, live: int = 1, threads: int = 1) -> Command:
    return [str(folders.build / "bench/churn"), str(pairs), str(live), str(threads)]


def loop(folders: Folders, scale: float) -> Command:
    return churn(folders, int(200_000 * scale))


def threads(folders: Folders, scale: float) -> Command:
    return churn(folders, int(10_000 * scale), live=1000, threads=16)


def sqlite(_: Folders, scale: float) -> Command:
    return ["sqlite3", "-init", "/dev/null", ":memory:", SQL.format(rows=int(300_000 * scale))]


def python(_: Folders, scale: float) -> Command:
    return [sys.executable, "-c", JSON_SCRIPT.format(rounds=round(5 * scale))]


def cc1plus(folders: Folders, scale: float) -> Command:
    source, preprocessed = folders.scratch / "regex.cc", folders.scratch / "regex.ii"
    uses = "".join(REGEX_SOURCE.format(n=n) for n in range(round(scale)))
    source.write_text("#include <regex>\n" + uses)
    run(["g++", "-E", str(source), "-o", str(preprocessed)])
    compiler = run(["g++", "-print-prog-name=cc1plus"]).stdout.strip()
    return [compiler, "-quiet", "-fpreprocessed", str(preprocessed), "-o", "/dev/null"]


class Workload(NamedTuple):
    command: Callable[[Folders, float], Command]
    # Roughly how much uprobes slow it down. This only sizes the run.
    uprobe_slowdown: float
    # Real programs make up the geometric means.
    real: bool
    # The same for the other engine and heaptrack, where a run of full length would take minutes.
    slowdown: float = 1

    def lasting(self, folders: Folders, seconds: float) -> Command:
        """The command at a scale where, untraced, it takes at least that long."""
        scale = 1.0
        while True:
            command = self.command(folders, scale)
            taken = run(command).seconds
            if taken >= seconds:
                return command
            scale *= min(1.15 * seconds / taken, 50)


WORKLOADS = {
    "loop": Workload(loop, uprobe_slowdown=300, real=False, slowdown=10),
    "sqlite3": Workload(sqlite, uprobe_slowdown=15, real=True),
    "python3": Workload(python, uprobe_slowdown=30, real=True),
    "cc1plus": Workload(cc1plus, uprobe_slowdown=5, real=True),
    "threads": Workload(threads, uprobe_slowdown=300, real=False, slowdown=10),
}

# Set for every run, so that no `env` stands between a tracer and the program.
ENVIRONMENT = {"PYTHONMALLOC": "malloc"}
