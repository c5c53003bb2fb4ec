"""compare by holder and type, and snapshots in a file of events."""
import re

from harness.events import tables
from harness.exports import export
from harness.report import Report

SESSION_BYTES = 200 + 56


def compare(workspace, *arguments):
    process = workspace.run(workspace.memtrace, "compare", "--cutoff=0", *arguments)
    path = re.search(r"(?m)^Generated report file: (.+)$", process.stdout)[1]
    return Report(workspace.folder, process, path, "COMPARISON")


def refusal(workspace, *arguments):
    return workspace.run(workspace.memtrace, "compare", *arguments, status=2).stderr


def changes(result):
    return [(row["PATH"], row["OWN CHANGE"], row["ELEMENT COUNT CHANGE"])
            for row in result.rows("HOLDERS", None) if abs(row["OWN CHANGE"]) > 4096]


def snapshots_of(workspace, *program):
    target = workspace.start(*program).expect("ready")
    workspace.run(workspace.memtrace, "snapshot", "-o", "before", "-p", target.pid)
    target.resume().expect("grown")
    workspace.run(workspace.memtrace, "snapshot", "-o", "after", "-p", target.pid)


def test_two_snapshots_of_a_server(workspace):
    snapshots_of(workspace, "holding")
    result = compare(workspace, "before", "after")
    assert changes(result) == [("server->sessions", 2000 * SESSION_BYTES, 2000)]
    assert re.match(r" +\+500.0 KiB +server->sessions \(2,000 more ", result.screen.split("\n")[4])
    (totals,) = result.rows("HEAP SNAPSHOTS", None)
    assert totals["UNREACHABLE BYTES CHANGE"] == 30 * 1040
    assert "+30.5 KiB  lost" in result.screen and "peak" not in result.screen
    assert (result.rows("HEAP CONTENTS", None)[0]["COUNT CHANGE"],
            result.rows("HEAP CONTENTS", None)[0]["BYTES CHANGE"]) == (2000, 2000 * 200)

    assert changes(compare(workspace, "after", "before")) \
        == [("server->sessions", -2000 * SESSION_BYTES, -2000)]
    assert "No holder changed." in compare(workspace, "after", "after").screen
    assert "take another" in refusal(workspace, "after", "--to", 1)
    workspace.run(workspace.memtrace, "collect", "--no-snapshot", "-o", "events", "holding")
    assert "the other has none" in refusal(workspace, "before", "events")
    assert "only a heap snapshot" in export(workspace, "after", "a.folded", status=2).stderr


def test_a_python_holder_that_was_too_small_to_be_listed(workspace):
    workspace.write("app.py", """\
class Worker:
    def __init__(self):
        self.failures, self.table = [], [bytes(100) for _ in range(5000)]
worker = Worker()
print("ready", flush=True), input()
worker.failures += [ValueError(bytes(500)) for _ in range(3000)]
print("grown", flush=True), input()
""")
    snapshots_of(workspace, "/usr/bin/python3", "app.py")
    result = compare(workspace, "before", "after")
    row = result.rows("HOLDERS", None)[0]
    assert (row["PATH"], row["BASE REACHED BYTES"], row["ELEMENT TYPE"],
            row["ELEMENT COUNT CHANGE"]) == ("__main__.worker.failures", "", "ValueError", 3000)
    assert result.screen.count("__main__") == 1


def test_two_moments_of_one_session(workspace):
    target = workspace.start("holding").expect("ready")
    collector = workspace.start(workspace.memtrace, "collect", "--engine=ptrace", "-o", "run",
                                "--memory-threshold=0", "-p", target.pid)
    collector.expect("recording", on_stderr=True)
    workspace.run(workspace.memtrace, "snapshot", "-p", target.pid)
    target.finish()
    collector.finish()
    first = tables(workspace, "run")["HEAP SNAPSHOTS"][0]["TIME (ns)"]
    for start in "snapshot:1", f"{first / 1e9:.6f}":
        result = compare(workspace, "run", "--from", start)
        assert changes(result) == [("server->sessions", 2000 * SESSION_BYTES, 2000)]
        assert result.rows("HOLDERS", None)[0]["FUNCTION"] == "open_sessions"
        assert sum(row["BYTES CHANGE"] for row in result.rows("LIVE AT END")
                   if row["FUNCTION"] == "open_sessions") == 2000 * SESSION_BYTES
    assert "no snapshots of their own" in compare(workspace, "run", "--from=0", "--to=0.001").screen
    assert "past the end" in refusal(workspace, "run", "--from=900", "--to=901")
    assert "no process in the session has more" in refusal(workspace, "run", "--to=snapshot:999")
    assert "must be later" in refusal(workspace, "run", "--from=snapshot:2", "--to=snapshot:1")
    assert "nor a mark" in refusal(workspace, "run", "--from=warm")
    assert "of one session" in refusal(workspace, "run", "run", "--from=1")


def test_a_file_of_events_keeps_the_snapshots(workspace):
    workspace.run(workspace.memtrace, "collect", "--engine=ptrace", "-o", "run", "--", "sh", "-c",
                  "holding; exec holding")
    export(workspace, "run", "events.csv")
    stored, imported = tables(workspace, "run"), tables(workspace, "events.csv")
    for title in "HEAP SNAPSHOTS", "LOST", "HOLDERS", "HEAP CONTENTS", "RESIDENT", "FINDINGS":
        assert stored[title] and imported[title] == stored[title], title
