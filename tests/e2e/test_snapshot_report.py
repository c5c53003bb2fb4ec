"""What the summary, the tables, the page and `check` say of heap snapshots."""
import re

import pytest

from harness.page_data import PageData

pytestmark = pytest.mark.engine("ptrace")
KIB, MIB = 1 << 10, 1 << 20


def findings(report, kind):
    return [row for row in report.rows("FINDINGS", None) if row["KIND"] == kind]


def words(report):
    return " ".join(report.screen.split())


def check(tracer, *arguments, status):
    process = tracer.run("env", f"TMPDIR={tracer.folder}", tracer.memtrace, "check", *arguments,
                         status=status)
    return process.stdout + process.stderr


def test_a_lost_line_has_its_indirect_bytes(tracer):
    recording = tracer.collect("clients", "lose", threshold=None)
    report = recording.report()
    [lost] = findings(report, "lost")
    assert (lost["FUNCTION"], lost["BYTES"]) == ("new_client", 10 * (40 + 4 * KIB))
    assert {(row["FUNCTION"], row["KIND"], row["COUNT"], row["BYTES"])
            for row in report.rows("LOST")} == {("new_client", "direct", 10, 400),
                                                ("new_buffer", "indirect", 10, 40 * KIB)}
    assert report.ledger()["LOST BYTES"] == lost["BYTES"]
    assert "Lost 40.4 KiB in 20 heap blocks (400 B directly, 40.0 KiB indirectly)" in words(report)
    assert "No leak" not in report.screen

    tracer.write("known.supp", "leak:new_client\n")
    report = recording.report("--suppressions", "known.supp")
    assert not findings(report, "lost") and not report.rows("LOST")
    assert "apart from 40.4 KiB that is suppressed" in words(report)


def test_what_is_kept_is_no_leak(tracer):
    report = tracer.collect("clients", "keep", threshold=None).report()
    assert not findings(report, "lost") and report.ledger()["LOST BYTES"] == 0
    assert "all still reachable" in words(report)
    assert "No leak was seen. Nothing is lost" in words(report)
    assert findings(report, "live at end")[0]["HELD BY"].startswith("server.clients (")
    page = PageData(report.path.with_suffix(".html"))
    assert page.rows("findings", kind="live at end")[0]["held"].startswith("held by server.clients")


def test_a_forked_child_is_not_blamed_for_its_parent(tracer):
    report = tracer.collect("clients", "fork", threshold=None).report()
    [lost] = findings(report, "lost")
    assert {row["PID"] for row in report.rows("LOST")} == {lost["PID"]}
    assert "processes" not in lost["FINDING"]


def test_a_program_of_the_system_is_not_blamed_for_its_exit(tracer):
    report = tracer.collect("sort", "/etc/passwd", threshold=None).report()
    assert report.rows("LOST") and not findings(report, "lost")
    assert "No leak was seen." in report.screen and "unreachable at exit" in words(report)


@pytest.mark.parametrize("verb", ["snapshot", "collect"])
def test_a_grown_server_leads_with_its_holders(tracer, verb):
    target = tracer.start("clients", "serve").expect("ready")
    tracer.run(tracer.memtrace, verb, "-p", target.pid, *(["-d", 0.1] if verb == "collect" else []))
    [session] = tracer.sessions()
    report = tracer.report(session)
    [first, *_] = report.rows("FINDINGS", None)
    assert (first["KIND"], first["PID"]) == ("holder", target.pid)
    assert re.match(r"server\.clients \(.*1,000 ", first["HELD BY"])
    assert first["BYTES"] == pytest.approx(4 * MIB, rel=0.05)
    assert "No allocation was recorded" not in report.screen
    assert report.rows("HOLDERS", None)[0]["PATH"] == "server.clients"
    assert report.rows("HEAP CONTENTS", None)[0]["COUNT"] == 1000
    check(tracer, "--max-lost=0", "-i", session, status=0)


def test_max_lost(tracer):
    text = check(tracer, "--max-lost=40k", "-o", "out", "--", "clients", "lose", status=1)
    assert "lost 40.4 KiB (41360 bytes)" in text and "40.4 KiB from new_client at" in text
    check(tracer, "--max-lost=41360", "-i", "out", status=0)
    check(tracer, "--max-lost=0", "-o", "out", "--", "clients", "keep", status=0)
    assert "1 passed, 1 failed" in check(tracer, "--max-lost=0", "--all", "-i", "out", status=1)
    assert "no heap snapshot" in check(tracer, "--max-lost=0", "--no-snapshot", "clients", "keep",
                                       status=2)


def test_max_lost_under_make(tracer):
    tracer.write("Makefile", "keep lose:\n\tsort /etc/passwd >/dev/null\n\tclients $@\n")
    assert "left out" in check(tracer, "--max-lost=0", "make", "keep", status=0)
    assert "of clients (PID" in check(tracer, "--max-lost=0", "make", "lose", status=1)


def test_max_lost_needs_a_snapshot_of_each_process(tracer):
    command = "--", "sh", "-c", "clients keep; clients terminate; true"
    assert "has no snapshot from its end" in check(tracer, "--max-lost=0", *command, status=2)
    check(tracer, "--max-lost=0", "--allow-crash=clients", *command, status=0)
