"""The sections and options of report."""
import json
import re
import shutil

import pytest

from harness.process import wait_until

MIB = 1 << 20
STACK_COLUMNS = "FUNCTION,SOURCE,MODULE,PID,LAYER,DEVICE,COUNT,BYTES,CALL STACK".split(",")


def test_csv_has_the_fixed_sections_and_columns(tracer):
    report = tracer.collect("heap", "lifetimes", "early").report()
    assert list(report.sections)[0] == "EXECUTION"
    assert {"PROFILE DETAILS", "TIMELINE", "PROCESS MEMORY"} <= set(report.sections)
    assert ",".join(report.sections["MEMORY SUMMARY"][0]) == (
        "PROCESS,PID,LAYER,DEVICE,ALLOCATION COUNT,DEALLOCATION COUNT,FAILED COUNT,"
        "ALLOCATED BYTES,ALLOCATION TIME (ns),PEAK BYTES,LIVE BYTES,LIVE COUNT,"
        "TOTAL PEAK BYTES,TOTAL LIVE BYTES,LOST BYTES,ESTIMATED")
    for section in ("TOP ALLOCATORS", "AT PEAK", "LIVE AT END", "SUPPRESSED",
                    "TEMPORARY ALLOCATIONS", "GROWTH"):
        assert report.sections[section][0][:len(STACK_COLUMNS)] == STACK_COLUMNS
    assert (report.ledger()["PROCESS"], report.ledger()["DEVICE"]) == ("heap", "host")
    assert 'Memory Threshold:,"0"' in report.path.read_text()


def test_summary_says_how_much_where_and_what_was_left_on_one_screen(tracer):
    report = tracer.collect("heap", "family").report(cutoff=None)
    lines = report.screen.splitlines()
    assert len(lines) <= 40
    assert "peak" in report.screen.lower()
    assert "use_realloc" in report.screen and "use_large_malloc" in report.screen
    assert "\x1b" not in report.screen
    assert f"Generated report file: {report.path}" in report.screen + report.messages


def test_first_peak_and_temporary_allocations(tracer):
    report = tracer.collect("heap", "lifetimes").report()
    assert report.sites("AT PEAK") == {"lifetimes": (1, 7000), "first_peak": (1, 50000)}
    assert report.sites("TEMPORARY ALLOCATIONS") == {
        "first_peak": (1, 50000), "scratch": (20, 40000), "equal_peak": (1, 50000)}


def test_cutoff_keeps_the_largest_rows_of_each_ledger(tracer):
    recording = tracer.collect("heap", "family")
    everything = recording.report()
    sizes = [row["BYTES"] for row in everything.rows("TOP ALLOCATORS")]
    assert len(sizes) > 10 and sizes == sorted(sizes, reverse=True)
    for cutoff, count in (None, 10), (2, 2):
        report = recording.report(cutoff=cutoff)
        assert report.ledger() == everything.ledger()
        for layer in "heap", "mapping":
            assert report.rows("TOP ALLOCATORS", layer) == \
                everything.rows("TOP ALLOCATORS", layer)[:count]


def test_timeline_and_time_window(tracer):
    recording = tracer.collect("heap", "early", "half_a_second", "late", "half_a_second")
    windows = recording.report().rows("TIMELINE")
    assert len(windows) <= 100
    highs = [window["MOST BYTES"] for window in windows]
    assert highs == sorted(highs) and set(highs) - {0} == {MIB, 3 * MIB}
    quiet = [window for window in windows if window["LEAST BYTES"] == window["MOST BYTES"] == MIB]
    between = f"{quiet[len(quiet) // 2]['START (ns)'] / 1e9:.6f}"
    for option, function, size in ("--to", "early", MIB), ("--from", "late", 2 * MIB):
        report = recording.report(option, between)
        assert report.sites() == report.sites("LIVE AT END") == {function: (1, size)}
        assert report.ledger()["LIVE BYTES"] == size


def test_process_memory_shows_what_became_resident(tracer):
    report = tracer.collect("mappings", "resident").report()
    rss = {row["WHEN"]: row["RSS"] for row in report.rows("PROCESS MEMORY", None)}
    assert rss["start"] < 32 * MIB <= rss["peak"] < 48 * MIB
    (growth,) = (row for row in report.rows("RSS GROWTH", None) if row["WHEN"] == "peak")
    assert growth["MAPPINGS"] == pytest.approx(32 * MIB, rel=0.1)


@pytest.mark.parametrize("text", [
    "leak:early\n",
    "\ufeff# as an editor on Windows saves it\r\n\r\n  leak:^ea*ly$  \r\n",
], ids=["plain", "bom_crlf_wildcard"])
def test_suppression_moves_a_row_and_leaves_the_summary_alone(tracer, text):
    recording = tracer.collect("heap", "early", "late")
    report = recording.report("--suppressions", tracer.write("known.supp", text))
    assert report.sites("SUPPRESSED") == {"early": (1, MIB)}
    assert report.sites("LIVE AT END") == {"late": (1, 2 * MIB)}
    assert report.ledger()["LIVE BYTES"] == 3 * MIB


def test_json_holds_the_tables_of_the_csv(tracer):
    report = tracer.collect("heap", "family").report("--json")
    tables = json.loads(report.screen)
    for section in "MEMORY SUMMARY", "TOP ALLOCATORS", "LIVE AT END":
        assert tables[section] == [{column: None if cell == "" and "BYTES" in column else cell
                                    for column, cell in row.items()}
                                   for row in report.rows(section, None)]


def test_folder_of_sessions_means_the_newest(tracer):
    tracer.collect("heap", "early", options=["-o", "out"])
    newest = tracer.collect("heap", "late", options=["-o", "out"]).session
    process = tracer.run(tracer.memtrace, "report", "-i", "out")
    assert newest.name in process.stdout + process.stderr
    assert list(tracer.folder.glob("out/*/report.csv")) == [newest / "report.csv"]


def test_moved_session_reads_the_same(tracer):
    recording = tracer.collect("heap", "family")
    before = recording.report()
    moved = shutil.move(recording.session, tracer.folder / "elsewhere")
    assert tracer.report(moved).rows("TOP ALLOCATORS") == before.rows("TOP ALLOCATORS")


def test_session_opens_while_it_is_being_written(tracer):
    recording = tracer.launch("heap", "early", "ready")
    recording.target.expect("ready")
    (session,) = tracer.sessions()

    def shows_the_block():
        report = tracer.start(tracer.memtrace, "report", "-i", session)
        return report.wait() == 0 and "early" in report.stdout

    wait_until(shows_the_block, "the block to reach the session")
    assert "still being recorded" in tracer.report(session).notes
    recording.finish().truth().assert_exact(recording.report())


def test_odd_program_name_stays_text(tracer):
    name = '=1+1,"é"\x1b[2J'
    recording = tracer.collect(tracer.copy_program("heap", name), "early")
    report = recording.report()
    recording.truth().assert_exact(report)
    assert re.match(r'.=1\+1,"é"', report.ledger()["PROCESS"])
    assert "\x1b" not in report.screen + report.messages + recording.collector.stderr
