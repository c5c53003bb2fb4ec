"""When a collector takes snapshots, and what they get from the recording."""
import re
import signal
import sys
from pathlib import Path

import pytest

from harness.process import wait_until
from harness.report import Report, bare_name

BLOCKS = (40, 40 * 50 * 1024)
MIB = 1 << 20
only_ptrace = pytest.mark.engine("ptrace")


def snapshots(report):
    return report.rows("HEAP SNAPSHOTS", None) if "HEAP SNAPSHOTS" in report.sections else []


def triggers(report):
    return [row["TRIGGER"] for row in snapshots(report)]


def allocator_of(report, holder):
    return {bare_name(row["FUNCTION"]) for row in report.rows("HOLDERS", None)
            if row["PATH"].startswith(holder)}


@pytest.mark.smoke("6.12")
def test_exit_joins_blocks_with_their_stacks(tracer):
    recording = tracer.collect("ending", "churn", "retain", "lose", "thread", "exit_3",
                               threshold=None, status=3)
    report = recording.report()
    report.assert_complete()
    assert [(row["TRIGGER"], row["CERTAINTY"]) for row in snapshots(report)] \
        == [("exit", "certain")]
    assert report.sites("LOST") == {"drop_blocks": BLOCKS}
    assert allocator_of(report, "kept_blocks") == {"retain"}


@only_ptrace
def test_exit_of_a_program_with_no_hooks(tracer):
    report = tracer.collect("ending-stripped-static", "retain", "lose", "exit_3", status=3).report()
    assert triggers(report) == ["exit"]
    assert sum(row["COUNT"] for row in report.rows("LOST")) == BLOCKS[0]


@only_ptrace
@pytest.mark.parametrize("program, ending, number", [
    ("ending", "abort", signal.SIGABRT), ("ending-stripped-static", "crash", signal.SIGSEGV)])
def test_no_loss_is_certain_after_a_crash(tracer, program, ending, number):
    report = tracer.collect(program, "lose", ending, status=128 + number).report()
    assert [row["CERTAINTY"] for row in snapshots(report)] == ["not certain"]
    assert "lost" not in [row["KIND"] for row in report.rows("FINDINGS", None)]


@only_ptrace
def test_forked_child_answers_only_for_its_own_blocks(tracer):
    recording = tracer.collect("ending", "lose", "thread", "children")
    idle, losing = map(int, re.findall(r"child (\d+)", recording.target.stdout))
    report = recording.report()
    assert idle not in [row["PID"] for row in snapshots(report)]
    assert report.sites("LOST", pid=losing) == {"drop_blocks": BLOCKS}


@only_ptrace
def test_other_processes_are_served_during_a_long_snapshot(tracer):
    report = tracer.collect("ending", "beside_large_exit", threshold=None).report()
    report.assert_complete()
    large = max(snapshots(report), key=lambda row: row["COUNT"])
    assert large["COUNT"] >= 3000000
    assert any(0 < row["TIME (ns)"] - large["TIME (ns)"] < large["DURATION (ns)"]
               for row in snapshots(report))


@only_ptrace
def test_process_that_is_killed_while_examined_dies_at_once(tracer):
    target = tracer.start("ending", "many_nodes", "ready").expect("ready")
    recording = tracer.attach(target)
    stat = Path(f"/proc/{target.pid}/stat")
    threads = Path(f"/proc/{recording.collector.pid}/task")
    target.resume()
    wait_until(lambda: any(name.read_text() == "snapshots\n" for name in threads.glob("*/comm"))
               and ") t " in stat.read_text(), "the snapshot")
    target.signal(signal.SIGKILL).finish(-signal.SIGKILL)
    report = recording.finish().report()
    report.assert_complete()
    assert triggers(report) == []


@only_ptrace
def test_python_has_one_snapshot_at_its_shutdown(tracer):
    report = tracer.collect(sys.executable, "-S", "-c", "cache = [bytes(1 << 22)]",
                            threshold=None).report()
    assert triggers(report) == ["before clean-up"]
    assert allocator_of(report, "__main__.cache") == {"<module>"}


def test_global_container_is_seen_before_its_destructor(tracer):
    report = tracer.collect("global_map", threshold=None).report()
    assert triggers(report) == ["before clean-up", "exit"]
    assert allocator_of(report, "sessions") == {"main"}
    assert report.sites("LOST") == {}


def test_device_buffer_is_lost_though_its_driver_lists_it(tracer):
    report = tracer.collect("device_handles", threshold=None).report()
    assert report.sites("LOST", "device") == {"lose_buffers": (3, 12 * MIB)}
    assert allocator_of(report, "weights") == {"keep_buffer"}


def test_end_of_an_attach(tracer):
    target = tracer.start("ending", "lose", "ready", "retain", "done", "exit_3").expect("ready")
    recording = tracer.attach(target)
    target.resume().expect("done")
    report = recording.interrupt().report()
    target.finish(3)
    assert triggers(report) == ["detach"]
    assert allocator_of(report, "kept_blocks") == {"retain"}
    if tracer.engine == "uprobe":
        assert (snapshots(report)[0]["PAUSE (ns)"], report.rows("LOST")) == (0, [])
    else:
        assert sum(row["COUNT"] for row in report.rows("LOST")) == BLOCKS[0]


@only_ptrace
def test_periodic_snapshots_until_the_duration_ends(tracer):
    recording = tracer.launch("ending", "retain", "ready", "exit_3",
                              options=["--snapshot-every", "100ms", "-d", "1"])
    recording.collector.expect("recording has stopped", on_stderr=True)
    *periodic, last = triggers(recording.finish(3).report())
    assert (set(periodic), last) == ({"periodic"}, "detach")


SERVER = """
import os, signal, time

def main():
    sessions = {}
    for number in range(400):
        sessions[number] = os.urandom(30_000)
        time.sleep(0.005)
    os.kill(os.getpid(), signal.SIGTERM)

main()
"""


@only_ptrace
def test_interim_snapshots_name_the_holder_in_a_killed_process(tracer):
    recording = tracer.collect("python3", tracer.write("server.py", SERVER), threshold=None,
                               status=128 + signal.SIGTERM)
    report = recording.report()
    assert re.fullmatch(r"main\(\):sessions \(dict of \d+ bytes objects\), as of \d+\.\d s",
                        report.rows("FINDINGS", None)[0]["HELD BY"])
    assert snapshots(report) == [] and "Nothing is lost" not in report.screen
    verdict = tracer.run(tracer.memtrace, "check", "-i", recording.session, "--max-lost", 0,
                         status=2)
    assert "snapshot" in verdict.stdout + verdict.stderr


@only_ptrace
@pytest.mark.parametrize("options", [["--no-snapshot"], ["--layers", "mapping"]])
def test_snapshots_are_off(tracer, options):
    assert snapshots(tracer.collect("ending", "lose", options=options).report()) == []
    refusal = tracer.run(*tracer.command(*options, "--snapshot-every", "1m", "true"), status=125)
    assert "no snapshots are taken" in refusal.stderr


def start_recorded(tracer):
    target = tracer.start("ending", "ready", "lose", "retain", "done", "exit_3").expect("ready")
    recording = tracer.attach(target)
    target.resume().expect("done")
    name = f"@memtrace-snapshot-{target.pid}-"
    wait_until(lambda: name in Path("/proc/net/unix").read_text(), "the collector to listen")
    return recording


def test_request_goes_into_the_collectors_session(tracer):
    recording = start_recorded(tracer)
    asked = tracer.run(tracer.memtrace, "snapshot", "-p", recording.target.pid, "--cutoff", 0)
    [session] = tracer.sessions()
    assert f"Generated data files path: {session.resolve()}" in asked.stderr
    so_far = Report(session, asked)
    so_far.assert_complete()
    assert allocator_of(so_far, "kept_blocks") == {"retain"}
    assert "know it as 'request-1'" in asked.stderr
    named = tracer.run(tracer.memtrace, "snapshot", "-p", recording.target.pid, "--name", "at noon")
    assert "know it as 'at noon'" in named.stderr
    compared = tracer.run(tracer.memtrace, "compare", session, "--from=request-1", "--to=at noon")
    assert "holders are not compared" not in compared.stdout
    recording.target.finish(3)
    report = recording.finish().report()
    assert triggers(report)[:2] == ["request"] * 2
    assert [row["NAME"] for row in report.rows("SNAPSHOTS")] == ["request-1", "at noon"]


@pytest.mark.needs("root")
@pytest.mark.engine("uprobe")
def test_another_user_may_not_ask(tracer, unprivileged):
    recording = start_recorded(tracer)
    refusal = unprivileged.run(unprivileged.memtrace, "snapshot", "-p", recording.target.pid,
                               status=2)
    assert "another user's memtrace is recording it; only that user (uid 0)" in refusal.stderr
    assert "request" not in triggers(recording.interrupt().report())


def test_stopped_process_stays_stopped(workspace):
    target = workspace.start("ending", "lose", "ready", "exit_3").expect("ready")
    stat = Path(f"/proc/{target.pid}/stat")
    target.signal(signal.SIGSTOP)
    wait_until(lambda: ") T " in stat.read_text(), "the stop")
    assert "Lost" in workspace.run(workspace.memtrace, "snapshot", "-p", target.pid).stdout
    wait_until(lambda: ") T " in stat.read_text(), "the stop")
    target.signal(signal.SIGCONT).finish(3)


@pytest.mark.parametrize("arguments, message", [
    ([], "give either -p PID or --core"), (["-p", "x"], "not a PID"),
    (["-p", 2 ** 31 - 1], "there is no process"),
    (["-p", 2 ** 31 - 1, "--name", "1.5"], "would take '1.5' for seconds"),
    (["-p", 2 ** 31 - 1, "--name", "x" * 201], "from 1 to 200 bytes")])
def test_bad_usage_leaves_no_session(workspace, arguments, message):
    assert message in workspace.run(workspace.memtrace, "snapshot", *arguments, status=2).stderr
    assert list(workspace.folder.iterdir()) == []
