"""Clients of `collect --listen`."""
import http.client
import re
from pathlib import Path
from typing import Callable, NamedTuple

import pytest

from harness import machine
from harness.process import Process, wait_until


def prometheus_tool(name: str) -> Path:
    path = Path(f"{machine.RUNTIMES}-prometheus") / name
    if not path.exists():
        pytest.skip("Prometheus is missing; run scripts/setup.sh --tests")
    return path


class Answer(NamedTuple):
    status: int
    body: bytes


def fetch(address: str, path: str, method: str = "GET") -> Answer:
    connection = http.client.HTTPConnection(address, timeout=machine.PATIENCE)
    try:
        connection.request(method, path)
        response = connection.getresponse()
        return Answer(response.status, response.read())
    finally:
        connection.close()


class Metrics:
    def __init__(self, text: str) -> None:
        self.text = text
        self.series: list[tuple[str, dict[str, str], int]] = []
        for line in text.split("\n")[:-1]:
            if line.startswith("#"):
                continue
            match = re.fullmatch(r"memtrace_(\w+)(?:\{(.*)\})? (\d+)", line)
            assert match, line
            labels = re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', match[2] or "")
            self.series.append((match[1], {name: re.sub(r"\\(.)", r"\1", value)
                                           for name, value in labels}, int(match[3])))

    def find(self, name: str, **wanted: str) -> list[tuple[dict[str, str], int]]:
        return [(labels, value) for found, labels, value in self.series
                if found == name and wanted.items() <= labels.items()]

    def total(self, name: str, **wanted: str) -> int:
        return sum(value for _, value in self.find(name, **wanted))


class Server:
    def __init__(self, collector: Process) -> None:
        collector.expect("/debug/pprof/heap", on_stderr=True)
        self.address: str = re.findall(r"serving http://(\S+)/metrics", collector.stderr)[0]
        host, _, port = self.address.rpartition(":")
        self.endpoint = host.strip("[]"), int(port)

    def scrape(self) -> Metrics:
        status, body = fetch(self.address, "/metrics")
        assert status == 200
        return Metrics(body.decode())

    def scrape_when(self, condition: Callable[[Metrics], object]) -> Metrics:
        """The figures follow the program by up to a second."""
        wait_until(lambda: condition(self.scrape()), "the metrics")
        return self.scrape()
