"""Debian's own programs, which have neither frame pointers nor symbols."""
import re

import pytest

from harness.machine import installed
from harness.process import wait_until

MIB = 1 << 20
SQL = """
    create table t(id integer primary key, name text);
    with recursive n(i) as (select 1 union all select i + 1 from n where i < 5000)
    insert into t select i, printf('%08x', i * 2654435761 % 4294967296) from n;
    create index names on t(name);
    select count(*), length(group_concat(name)) from t;
"""
PYTHON = """
import json, threading
def work():
    print(len(json.loads(json.dumps([{"key": "x" * i} for i in range(2000)]))))
work()
threading.Thread(target=work).start()
"""


def assert_whole_stacks(report, least_count):
    report.assert_complete()
    assert report.ledger()["ALLOCATION COUNT"] >= least_count
    assert float(report.details["Whole Stacks (%)"]) >= 99


def test_sqlite3_agrees_with_valgrind(tracer):
    command = installed("sqlite3"), "-lookaside", "0", "0", ":memory:", SQL
    checked = tracer.run(installed("valgrind"), "--run-libc-freeres=no", "--undef-value-errors=no",
                         *command)
    usage = re.search(r"total heap usage: (\d+) allocs (\d+) frees (\d+) bytes",
                      checked.stderr.replace(",", ""))
    recording = tracer.collect(*command)
    report = recording.report()
    ledger = report.ledger()
    assert recording.target.stdout == checked.stdout
    assert [ledger["ALLOCATION COUNT"], ledger["DEALLOCATION COUNT"], ledger["ALLOCATED BYTES"]] \
        == pytest.approx([int(figure) for figure in usage.groups()], rel=0.001)
    assert_whole_stacks(report, 10000)


def test_python3(tracer):
    recording = tracer.collect(installed("/usr/bin/python3"), "-c", PYTHON)
    assert recording.target.stdout == "2000\n2000\n"
    assert_whole_stacks(recording.report(), 3000)


def test_cc1plus(tracer):
    compiler = tracer.run(installed("g++"), "-print-prog-name=cc1plus").stdout.strip()
    tracer.write("source.cpp", "#include <vector>\nint f(int n) { return std::vector<int>(n)[1]; }")
    command = compiler, "-quiet", "-O2", "-imultiarch", "x86_64-linux-gnu", "source.cpp", "-o", "-"
    recording = tracer.collect(*command)
    assert recording.target.stdout == tracer.run(*command).stdout
    assert_whole_stacks(recording.report(cutoff=10), 10000)


def test_redis_server_under_load(tracer):
    socket = tracer.folder / "redis.sock"
    server = tracer.start(installed("redis-server"), "--port", 0, "--unixsocket", socket,
                          "--save", "")
    wait_until(socket.exists, "the server's socket")
    load = installed("redis-benchmark"), "-s", socket, "-q", "-c", 4, "-r", 1000, "-n", 2000, \
        "-t", "set,get,lpush"
    recording = tracer.attach(server)
    tracer.run(*load)
    report = recording.interrupt().report()
    assert_whole_stacks(report, 100)
    assert "Command" in report.path.read_text()
    tracer.run(*load)
    tracer.run(installed("redis-cli"), "-s", socket, "shutdown")
    server.finish()


def test_xz_asks_for_much_that_is_never_resident(tracer):
    tracer.run("sh", "-c", "yes a few words | head -n 1000 > small.txt")
    report = tracer.collect(installed("xz"), "-9", "small.txt", threshold=None).report()
    assert report.ledger()["PEAK BYTES"] > 600 * MIB
    assert "never touched" in report.screen
    assert tracer.run("xz", "-dc", "small.txt.xz").stdout == "a few words\n" * 1000
