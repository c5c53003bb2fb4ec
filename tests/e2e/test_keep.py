"""collect --keep: old events go, and the report still covers the whole run."""
import contextlib
import os
import random
import signal
import time

import pytest

from harness.process import wait_until

KIB = 1024
MIB = KIB * KIB
ROUNDS = 160


def size_of(session):
    total = 0
    for path in session.iterdir():
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


def checkpoint_number(session):
    return max((int(name.partition("-")[2]) for name in os.listdir(session)
                if name.startswith("checkpoint-")), default=0)


def claims(report):
    return {(row["KIND"], row["FUNCTION"]) for row in report.rows("FINDINGS", None)
            if row["KIND"] in ("lost", "growing")}


def test_the_report_covers_the_whole_run(tracer):
    recording = tracer.collect("long_run", ROUNDS, "growing", threshold=None,
                               options=["--keep", "512k", "--buffer-size", "16M"])
    assert size_of(recording.session) <= 512 * KIB
    report = recording.report()
    report.assert_complete()
    assert report.details["Events Kept From (ns)"] > report.details["Profile Duration (ns)"] / 2
    assert report.details["Processes"] == 1 + ROUNDS // 4
    assert "Events are kept from" in report.screen

    pid = int(recording.target.stdout.split()[1])
    assert claims(report) == {("lost", "leak_early"), ("growing", "remember")}
    live = report.sites("LIVE AT END", pid=pid)
    assert (live["leak_early"], live["remember"]) == ((100, 500000), (ROUNDS, ROUNDS * 64 * KIB))
    assert report.sites(pid=pid)["refill_cache"][0] == ROUNDS * 2000
    assert report.sites("AT PEAK", pid=pid) == {"leak_early": (100, 500000), "spike": (1, 40 * MIB)}
    assert report.ledger(pid=pid)["PEAK BYTES"] == 40 * MIB + 500000

    check = tracer.memtrace, "check", "-i", recording.session
    tracer.run(*check, "--max-peak", "50M")
    tracer.run(*check, "--max-lost", "1k", status=1)
    assert "were dropped" in tracer.run(*check, "--max-lost", "1G", status=2).stdout

    timeline = report.rows("TIMELINE", pid=pid)
    assert max(row["MOST BYTES"] for row in timeline) == 40 * MIB + 500000
    middle = timeline[len(timeline) // 2]
    assert 4 * MIB < middle["LEAST BYTES"] <= middle["MOST BYTES"] < 15 * MIB


@pytest.mark.engine("ptrace")
def test_a_cache_whose_old_entries_are_gone_is_not_accused(tracer):
    recording = tracer.launch("long_run", 0, threshold=None, options=["--keep", "1s"])
    recording.target.expect("ready")
    session, = tracer.sessions()
    wait_until(lambda: checkpoint_number(session) >= 8, "old events to go")
    running = tracer.report(session)
    running.assert_complete()
    assert "still being recorded" in running.notes
    report = recording.finish().report()
    assert claims(report) == {("lost", "leak_early")}
    kept = report.details["Profile Duration (ns)"] - report.details["Events Kept From (ns)"]
    assert kept >= 1e9


@pytest.mark.parametrize("attempts", [6, pytest.param(100, marks=pytest.mark.third_party)])
@pytest.mark.engine("ptrace")
def test_a_kill_at_any_moment_leaves_a_session_that_opens(tracer, attempts):
    """With this --keep a segment ends every few milliseconds, so most kills meet a rotation."""
    for attempt in range(attempts):
        recording = tracer.launch("long_run", 0, threshold=None,
                                  options=["--keep", "256k", "-o", attempt])
        recording.target.expect("ready")
        session, = tracer.sessions(str(attempt))
        wait_until(lambda: checkpoint_number(session), "a checkpoint")
        if attempt % 2:
            wait_until((session / "checkpoint.new").exists, "the next one")
        else:
            time.sleep(random.Random(attempt).random() / 10)
        os.killpg(recording.collector.pid, signal.SIGKILL)
        recording.collector.wait()
        report = tracer.report(session)
        report.assert_incomplete("cut short")
        assert report.sites("LIVE AT END")["leak_early"] == (100, 500000)


@pytest.mark.engine("ptrace")
def test_live_blocks_are_kept_even_if_they_do_not_fit(tracer):
    script = ("import time\nkept = [bytes(1024 + i * 7919 % 700) for i in range(150000)]\n"
              "while not __import__('os').path.exists('enough'):\n"
              "    [bytes(1024 + i * i % 911) for i in range(3000)]; time.sleep(0.002)\n")
    recording = tracer.launch("python3", "-c", script, threshold=None,
                              options=["--keep", "256k", "--no-snapshot"])
    recording.collector.expect("need more than the --keep of 256.0 KiB", on_stderr=True)
    tracer.write("enough", "")
    report = recording.finish().report()
    assert report.ledger()["LIVE COUNT"] >= 150000


@pytest.mark.parametrize("options, cause", [
    (["--keep", "20"], "neither a size"),
    (["--keep", "soon"], "neither a size"),
    (["--keep", "10k"], "at least 256.0 KiB"),
    (["--keep", "10ms"], "at least 1 s"),
    (["--keep", "1M", "--max-session-size", "1M"], "not both")])
def test_bad_values_are_refused(workspace, options, cause):
    refusal = workspace.run(workspace.memtrace, "collect", *options, "true", status=125)
    assert cause in refusal.stderr
    assert not os.listdir(workspace.folder)


@pytest.mark.parametrize("value, meaning", [
    ("20M", "within 20.0 MiB"), ("20 mb", "within 20.0 MiB"), ("20m", "last 20 minutes"),
    ("2H", "last 120 minutes")])
def test_it_says_how_it_took_the_value(workspace, value, meaning):
    assert meaning in workspace.run(workspace.memtrace, "collect", "--keep", value, "true").stderr


@pytest.mark.engine("ptrace")
def test_stop_gives_findings_after_the_events_before_it_are_gone(tracer):
    script = tracer.write("windows.py", """
import glob, time, memtrace
def newest():
    return max(int(name.rpartition("-")[2]) for name in glob.glob("memtrace-*/events-*"))
for size in 3 << 20, 5 << 20:
    memtrace.start()
    kept = bytearray(b"x") * size
    print(memtrace.stop()[0]["BYTES"] >> 20)
    gone = newest() + 1
    while size == 3 << 20 and (newest() <= gone or glob.glob(f"memtrace-*/events-{gone}")):
        time.sleep(0.05)
""")
    recording = tracer.collect("python3", script, threshold=None, options=["--keep", "1s"])
    assert recording.target.stdout.split() == ["3", "5"]
