"""events.csv and events.db, and that the former gives the report of its session."""
import contextlib
import re
import shutil
import sqlite3

import pytest

from harness import machine
from harness.events import HEADER, call_package, read_rows, tables
from harness.exports import Trace, export, read_folded
from harness.report import sites_of

on_ptrace = pytest.mark.engine("ptrace")


def test_a_row_for_each_event(tracer):
    tracer.run(*tracer.command("--data-format=csv", "heap", "family", verb="profile"))
    session, = tracer.sessions()
    header, *rows = read_rows(session / "events.csv")
    events = [dict(zip(header, row, strict=True)) for row in rows]
    assert header == HEADER
    assert [int(event["ID"]) for event in events] == list(range(1, len(events) + 1))
    times = [int(event["Timestamp(ns)"]) for event in events]
    assert times == sorted(times)

    sizes = {"MALLOC": [], "FREE": []}
    for event in (event for event in events if event["Event Type"] == "HOST"):
        assert re.fullmatch("0x[0-9a-f]{16}", event["Ptr"])
        assert (event["Device Id"], event["Name"]) == ("host", "N/A")
        size = re.fullmatch(rf"{{addr:{event['Ptr']},size:(\d+).*}}", event["Attr"])[1]
        sizes[event["Event"]].append(int(size))
    ledger = tracer.report(session).ledger()
    assert (len(sizes["MALLOC"]), sum(sizes["MALLOC"]), len(sizes["FREE"]), sum(sizes["FREE"])) == (
        ledger["ALLOCATION COUNT"], ledger["ALLOCATED BYTES"], ledger["DEALLOCATION COUNT"],
        ledger["ALLOCATED BYTES"] - ledger["LIVE BYTES"])
    assert any(re.search(r"^heap\(main\) \[0x\w+\] .*:\d+$", event["Call Stack(C)"], re.MULTILINE)
               for event in events)


@on_ptrace
@pytest.mark.parametrize("threshold, program", [
    (0, "heap family failures realloc_to_zero lifetimes"),
    ("1k", "heap small_leak"),
    (0, "mappings hole fixed_inside remap_larger memfd"),
    (0, "processes child spawn fork_and_exec exec"),
    (0, "marks phases steps texts pool"),
])
def test_the_csv_gives_the_report_of_its_session(tracer, threshold, program):
    session = tracer.collect(*program.split(), threshold=threshold).session
    export(tracer, session, "first.csv")
    assert tables(tracer, "first.csv") == tables(tracer, session)
    export(tracer, "first.csv", "second.csv")
    assert read_rows(tracer.folder / "second.csv") == read_rows(tracer.folder / "first.csv")


@on_ptrace
def test_the_database_has_the_same_rows_and_text_stays_text(tracer):
    recording = tracer.collect("marks", "texts", "pool")
    recording.report("--data-format", "db")
    export(tracer, recording.session, "all.csv")
    rows = read_rows(tracer.folder / "all.csv")
    assert [row[3] for row in rows if row[2] == "Mark"][:7] == [
        'say "hi", twice', r"two\x0alines", r"\x1b[2Jclear", "'=cmd()", r"bad \xff\xc3", "größe",
        "N/A"]
    assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+-@\t\r"))]
    assert re.search(r"^{addr:\w+,size:\d+.*,total:\d+,used:\d+}$",
                     next(row[9] for row in rows if row[1:3] == ["MALLOC", "PTA"]))

    with contextlib.closing(sqlite3.connect(recording.session / "events.db")) as database:
        cursor = database.execute("SELECT * FROM memscope_dump ORDER BY ID")
        assert [column[0] for column in cursor.description] == HEADER
        stored = cursor.fetchall()
    assert isinstance(stored[0][4], int)
    assert [["N/A" if cell is None else str(cell) for cell in row] for row in stored] == [
        [cell.removeprefix("'") for cell in row] for row in rows[1:]]


@on_ptrace
def test_refusals_and_a_session_that_is_cut_short(tracer):
    session = tracer.collect("heap", "family", "half_a_second").session
    records = (session / "records").read_bytes()
    assert "the formats are csv, db" in export(tracer, session, "a.xml", status=2).stderr
    assert "cannot write in absent" in export(tracer, session, "absent/a.csv", status=2).stderr
    assert "is the input" in tracer.run(tracer.memtrace, "export", "-i", session, "--format=csv",
                                        "-o", session / "records", status=2).stderr
    assert (session / "records").read_bytes() == records

    (session / "records").write_bytes(records[:-1])
    assert "cut short" in export(tracer, session, "cut.csv").stderr
    assert tables(tracer, "cut.csv")["PROFILE DETAILS"]["Complete"] == "no"


@on_ptrace
def test_a_training_job_in_each_format_and_the_checks_of_the_package(tracer):
    script = shutil.copy(machine.CHECKOUT / "tests/programs/training/evented.py", tracer.folder)
    session = tracer.collect(machine.python_with_torch(), script, options=[
        "--layers=pool", "--events=alloc,free,access,launch", "--level=kernel,op"]).session
    export(tracer, session, "job.csv")
    rows = read_rows(tracer.folder / "job.csv")
    assert {row[1] for row in rows[1:]} == {"MALLOC", "FREE", "ACCESS", "OP_LAUNCH", "MSTX",
                                            "SYSTEM", "SNAPSHOT"}
    assert any(row[10].endswith(f"{script}(8): leak\n{script}(31): <module>") for row in rows)
    report = tables(tracer, session)
    assert all(report[title] for title in ("DECOMPOSITION", "WATCH", "SNAPSHOTS", "STEP LEAKS"))
    assert tables(tracer, "job.csv") == report

    for source in str(session), "job.csv":
        printed, _, leaks = call_package(tracer, f"check_leaks({source!r}, 'next batch', 1)")
        assert [(row["FUNCTION"], row["BYTES"]) for row in leaks] == [("leak", 100_000)]
        assert re.search(r"100000 bytes in 1 block .*evented\.py:8", printed)
        printed, _, waste = call_package(tracer, f"check_inefficient({source!r})")
        assert (waste[0]["FUNCTION"], waste[0]["PATTERN"]) == ("waste", "unused")
        assert f"unused: {waste[0]['SAVED BYTES']} of the peak's" in printed
    assert not list(tracer.folder.rglob("*report.csv"))

    export(tracer, "job.csv", "job.trace")
    trace, report = Trace(tracer.folder / "job.trace"), tracer.report(session)
    trace.assert_ledgers(report)
    assert sites_of([(name, 1, 0) for name in trace.names("operator")]) \
        == report.launches("operator") != {}
    assert trace.names("snapshot") == ["trained"]
    assert ("leak", f"{script}:8") in [(leak["FUNCTION"], leak["SOURCE"])
                                       for leak in trace.leaks("STEP LEAKS")]
    assert sum(leak["BYTES"] for leak in trace.leaks("LIVE AT END")) \
        == report.ledger("pool")["LIVE BYTES"]
    export(tracer, session, "job.folded", "--measure=allocated")
    assert sum(size for stack, size in read_folded(tracer.folder / "job.folded").items()
               if f"leak ({script}:8)" in stack) == 500_000
