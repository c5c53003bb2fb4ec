"""A private redis-server on a unix socket, with its pauses and its CPU time."""

import os
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, NamedTuple

from measure import BenchError, Command, run

PATIENCE_SECONDS = 10
PING_INTERVAL_SECONDS = 0.0002
MOST_PINGS = 50_000


class RedisServer(NamedTuple):
    pid: int
    path: Path
    client: socket.socket

    def cpu_seconds(self) -> float:
        """User and system time so far, of all its threads."""
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def benchmark(self, requests: int, value_bytes: int) -> None:
        """Sends that many requests of each of five commands."""
        run(["redis-benchmark", "-s", str(self.path), "-q", "-n", str(requests), "-r", "10000",
             "-d", str(value_bytes), "-t", "set,get,lpush,lpop,hset"])

    def longest_gap(self, command: Command) -> float:
        """The most seconds between two answers while the command runs."""
        with ThreadPoolExecutor(1) as pool:
            longest, last = 0.0, time.perf_counter()
            running = pool.submit(run, command)
            for _ in range(MOST_PINGS):
                self.client.sendall(b"PING\r\n")
                if self.client.recv(64) != b"+PONG\r\n":
                    raise BenchError("redis-server gave a wrong answer")
                now = time.perf_counter()
                longest, last = max(longest, now - last), now
                if running.done():
                    running.result()
                    return longest
                time.sleep(PING_INTERVAL_SECONDS)
        raise BenchError(f"{command[0]} outlasted {MOST_PINGS} pings")


def connect(client: socket.socket, path: Path) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while client.connect_ex(str(path)):
        if time.monotonic() > deadline:
            raise BenchError("redis-server did not start")
        time.sleep(0.01)
    client.settimeout(PATIENCE_SECONDS)


@contextmanager
def redis_server(folder: Path) -> Iterator[RedisServer]:
    path = folder / "redis.sock"
    command = ["redis-server", "--port", "0", "--unixsocket", str(path), "--save", ""]
    try:
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as server, \
                socket.socket(socket.AF_UNIX) as client:
            try:
                connect(client, path)
                yield RedisServer(server.pid, path, client)
            finally:
                server.terminate()
    except OSError as error:
        raise BenchError(f"redis-server: {error}") from error
