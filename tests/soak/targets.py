"""The programs that are traced, and what their reports must say."""

import json
import signal
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Any, Callable, NamedTuple, Protocol, Sequence

from background import Background
from measure import run
from verdicts import Column

Report = dict[str, Any]
Starter = Callable[[Sequence[object]], Background]


class Goals(NamedTuple):
    seconds: int
    threads: int
    children: int
    events: int


def event_count(report: Report) -> int:
    return sum(row["ALLOCATION COUNT"] + row["DEALLOCATION COUNT"]
               for row in report["MEMORY SUMMARY"] if row["PID"] != "all")


class Target(Protocol):
    process: Background

    def begin(self) -> None:
        """Starts the work, once the collector records."""

    def await_counted_work(self) -> None:
        """Some work goes on, so that the collector leaves a busy process."""

    def finish(self, column: Column) -> None:
        """After the detach: has it work on, checks its results and ends it."""

    def judge(self, report: Report, column: Column) -> None:
        """Compares the report with what it did."""


class Swarm:
    """swarm.c. Unless `is_held`, the engine may miss the first events of a child, or all."""

    def __init__(self, start: Starter, program: object, goals: Goals, is_held: bool) -> None:
        self._goals, self._is_held = goals, is_held
        spare_children = goals.children // 4
        self.process = start([program, goals.seconds, goals.threads,
                              goals.children + spare_children, goals.events // 2])
        self.process.expect("ready")

    def begin(self) -> None:
        self.process.send_line()

    def await_counted_work(self) -> None:
        self.process.expect("}\n")

    def finish(self, column: Column) -> None:
        self.process.finish()
        column.show("runs on, with right results", "yes")

    def judge(self, report: Report, column: Column) -> None:
        truth: dict[str, int] = json.loads(self.process.output.splitlines()[-1])
        seen: Counter[str] = Counter()
        for row in report["TOP ALLOCATORS"]:
            if row["LAYER"] == "heap":
                seen[row["FUNCTION"]] += row["COUNT"]
        children = {row["PID"] for row in report["TOP ALLOCATORS"]
                    if row["FUNCTION"] == "child_block"}
        column.at_least("events", event_count(report), self._goals.events)
        column.at_least("children", len(children), self._goals.children)
        column.at_least("lasting threads", seen["lasting_thread_block"], self._goals.threads)
        column.show("brief threads", seen["brief_thread_block"])

        gaps = {name: count - seen[name] for name, count in truth.items()}
        if not self._is_held:
            late = gaps.pop("child_block")
            is_told = "A child process was started" in str(report["PROFILE DETAILS"]["Note"])
            column.show("blocks of children missed, with a note", late, late >= 0 and is_told)
        missing = sum(abs(gap) for gap in gaps.values())
        lost = report["PROFILE DETAILS"]["Lost Events"]
        column.show("blocks missing (at most the lost events)", missing,
                    min(gaps.values()) >= 0 and missing <= lost, f"{lost} lost: {gaps}")


class Redis:
    """A server on loopback. Each round of load leaves it as large as before, and has it fork."""

    REQUESTS, KEYS, REST_SECONDS = 2000, 1000, 0.5

    def __init__(self, start: Starter, goals: Goals) -> None:
        with socket.create_server(("127.0.0.1", 0)) as vacancy:
            port = str(vacancy.getsockname()[1])
        self.process = start(["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""])
        self.process.expect("Ready to accept connections")
        self._address = ["-h", "127.0.0.1", "-p", port]
        self._seconds = goals.seconds
        self._rounds = 0
        self._pool, self._stop = ThreadPoolExecutor(1), Event()

    def _ask(self, *command: str) -> str:
        return run(["redis-cli", *self._address, *command]).stdout.strip()

    def _run_round(self) -> None:
        self.process.assert_running()
        benchmark = ["redis-benchmark", *self._address, "-q", "-c", "8", "-n", str(self.REQUESTS)]
        run([*benchmark, "-r", str(self.KEYS), "-d", "2000", "-t", "set,get,lpush,lpop,hset"])
        run([*benchmark, "incr", "served"])
        self._ask("bgsave")
        self._rounds += 1

    def _load(self, deadline: float) -> None:
        while time.monotonic() < deadline and not self._stop.wait(self.REST_SECONDS):
            self._run_round()

    def begin(self) -> None:
        self._loading = self._pool.submit(self._load, time.monotonic() + 2 * self._seconds)

    def await_counted_work(self) -> None:
        self._traced_rounds = self._rounds

    def stop_load(self) -> None:
        self._stop.set()
        self._pool.shutdown()

    def finish(self, column: Column) -> None:
        self.stop_load()
        self._loading.result()
        self._run_round()
        is_right = (self._ask("get", "served") == str(self._rounds * self.REQUESTS)
                    and self._ask("llen", "mylist") == "0"
                    and "rdb_last_bgsave_status:ok" in self._ask("info", "persistence"))
        column.show("runs on, with right results", "yes" if is_right else "no", is_right)
        self.process.finish(signal.SIGTERM)

    def judge(self, report: Report, column: Column) -> None:
        requests = self._traced_rounds * self.REQUESTS * 6
        column.at_least("events", event_count(report), requests)
        column.at_least("requests of redis-benchmark", requests, 1)
