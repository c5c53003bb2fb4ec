"""pprof, folded and massif files, and the database: other tools find report.csv's figures there."""
import re

import pytest

from harness import machine
from harness.exports import export, ms_print, pprof_top, read_folded
from harness.report import frames

pytestmark = pytest.mark.engine("ptrace")

# --measure, pprof's sample type, and the section and column that have the same figures.
MEASURES = [
    ("allocations", "alloc_objects", "TOP ALLOCATORS", "COUNT"),
    ("allocated", "alloc_space", "TOP ALLOCATORS", "BYTES"),
    ("live-count", "inuse_objects", "LIVE AT END", "COUNT"),
    ("live", "inuse_space", "LIVE AT END", "BYTES"),
    ("peak-count", "peak_objects", "AT PEAK", "COUNT"),
    ("peak", "peak_space", "AT PEAK", "BYTES"),
]


def folded(tracer, session, *options):
    export(tracer, session, "a.folded", *options)
    return read_folded(tracer.folder / "a.folded")


@pytest.mark.parametrize("layer, program", [
    ("heap", "heap family lifetimes"), ("mapping", "mappings hole fixed_inside remap_larger")])
def test_every_measure_equals_the_report(tracer, layer, program):
    recording = tracer.collect(*program.split())
    report, session = recording.report(), recording.session
    export(tracer, session, "a.pprof", "--layer", layer)
    for measure, sample_type, section, column in MEASURES:
        rows = report.rows(section, layer)
        if section == "LIVE AT END":
            rows += report.rows("SUPPRESSED", layer)
        expected = {}
        for row in rows:
            stack = tuple(reversed(row["CALL STACK"].split(" <- ")))
            expected[stack] = expected.get(stack, 0) + row[column]
        assert folded(tracer, session, "--layer", layer, "--measure", measure) == {
            stack: value for stack, value in expected.items() if value}
        total, _ = pprof_top(tracer, "a.pprof", f"-sample_index={sample_type}")
        assert total == sum(expected.values()) > 0

    ledger = report.ledger(layer)
    assert pprof_top(tracer, "a.pprof")[0] == ledger["PEAK BYTES"]
    assert pprof_top(tracer, "a.pprof", "-inuse_space")[0] == ledger["LIVE BYTES"]
    export(tracer, session, "a.massif", "--layer", layer)
    massif = ms_print(tracer, "a.massif")
    assert massif.peak == max(massif.totals) == ledger["PEAK BYTES"]
    assert (massif.totals[0], massif.totals[-1]) == (0, ledger["LIVE BYTES"])


def test_a_long_run_keeps_its_peak_and_the_line_at_fault(tracer):
    recording = tracer.collect("heap", "churn", "family", "churn")
    report, session = recording.report(), recording.session
    row = report.rows("AT PEAK")[0]
    assert frames(row)[0] == row["FUNCTION"]
    export(tracer, session, "a.massif")
    massif = ms_print(tracer, "a.massif")
    assert 20 < len(massif.totals) <= 202
    assert massif.peak == max(massif.totals) == report.ledger()["PEAK BYTES"]
    assert massif.peak_branches[f"{row['FUNCTION']} ({row['SOURCE']})"] == row["BYTES"]
    export(tracer, session, "a.pprof")
    assert pprof_top(tracer, "a.pprof", "-lines")[1][f"{row['FUNCTION']} {row['SOURCE']}"] \
        == row["BYTES"]


def test_small_blocks_are_a_measure_of_their_own_too(tracer):
    recording = tracer.collect("heap", "family", "small_leak", threshold="1k",
                               options=["--sample-interval=8k"])
    report, session = recording.report(), recording.session
    estimate = sum(row["BYTES"] for row in report.rows("SMALL BLOCKS (ESTIMATED)"))
    assert "under 1.0 KiB are estimated" in export(tracer, session, "a.pprof",
                                                   "--measure=small").stderr
    assert pprof_top(tracer, "a.pprof")[0] == estimate > 0
    assert pprof_top(tracer, "a.pprof", "-inuse_space")[0] == report.ledger()["TOTAL LIVE BYTES"]
    assert sum(folded(tracer, session, "--measure=SMALL").values()) == estimate
    export(tracer, session, "a.massif")
    assert max(ms_print(tracer, "a.massif").totals) == report.ledger()["TOTAL PEAK BYTES"]


def test_odd_names_stay_whole_and_layers_apart(tracer):
    recording = tracer.collect("odd_text")
    report, session = recording.report(), recording.session
    heap, pool = ([row["BYTES"] for row in report.rows("AT PEAK", layer)]
                  for layer in ("heap", "pool"))
    assert len(heap) == len(pool) == 15

    assert re.search(r"exporting pool .* of odd_text .*\n.*the rest: heap of odd_text",
                     export(tracer, session, "a.pprof").stderr)
    assert list(pprof_top(tracer, "a.pprof", "-lines")[1].values()) == pool
    assert r"two\x0d\x0a=1+1\x0alines" in pprof_top(tracer, "a.pprof")[1]

    stacks = folded(tracer, session, "--layer=HEAP", "--device=cpu")
    assert list(stacks.values()) == heap
    assert {stack[-2] for stack in stacks} == {"main"}
    assert r"')\x3b DROP TABLE memscope_dump\x3b--" in {stack[-1] for stack in stacks}

    tracer.copy_program("heap", "#1\nn9: 9")
    export(tracer, tracer.collect("./#1\nn9: 9", "family").session, "b.massif")
    assert re.search(r"^Command: .*/\\x231\\x0an9: 9 family$", ms_print(tracer, "b.massif").text,
                     re.MULTILINE)
    export(tracer, session, "a.massif", "--layer=heap")
    assert list(ms_print(tracer, "a.massif").peak_branches.values()) == heap


def test_the_choice_of_a_process(tracer):
    recording = tracer.collect("processes", "work", "work", "child",
                               options=["--memory-threshold=1000", "--sample-interval=0"])
    report, session = recording.report(), recording.session
    parent, child, both = report.rows("MEMORY SUMMARY")
    assert parent["PEAK BYTES"] > child["PEAK BYTES"]
    for options, ledger in [([], parent), (["--pid", child["PID"]], child),
                            (["--pid=all"], both), (["--process=processes"], parent)]:
        assert sum(folded(tracer, session, "--measure=allocated", *options).values()) \
            == ledger["ALLOCATED BYTES"]
    messages = export(tracer, session, "a.pprof", "--pid=all").stderr
    assert "heap of 2 processes" in messages and "under 1000 B were not recorded" in messages
    assert sum(pprof_top(tracer, "a.pprof", f"-tagfocus=pid=^{child['PID']}$")[1].values()) \
        == child["PEAK BYTES"]
    export(tracer, session, "a.massif", "--pid", child["PID"])
    assert ms_print(tracer, "a.massif").totals == [0, 3000, 0, 5000, 5000]

    there_is = f"there is heap of processes (pid {parent['PID']})"
    for name, option, cause in [
            ("b.pprof", "--layer=pool", there_is), ("b.trace", "--device=cuda:0", there_is),
            ("b.trace", "--pid=1", there_is), ("b.massif", "--process=other", there_is),
            ("b.pprof", "--layer=heap,pool", "is not a layer"),
            ("b.folded", "--measure=size", "the measures are"),
            ("b.folded", "--pid=first", "neither a process ID"),
            ("b.massif", "--pid=all", "holds one process"),
            ("b.massif", "--measure=peak", "is for pprof and folded"),
            ("b.csv", "--layer=heap", "holds every event")]:
        assert cause in export(tracer, session, name, option, status=2).stderr
    assert not list(tracer.folder.glob("b.*"))


def test_the_choice_of_a_device(tracer):
    recording = tracer.collect(machine.built("cuda-user"), "devices")
    peaks = {row["DEVICE"]: row["PEAK BYTES"]
             for row in recording.report().rows("MEMORY SUMMARY", "device")}
    assert len(set(peaks.values())) > 1
    assert sum(folded(tracer, recording.session).values()) == max(peaks.values())
    assert {device: sum(folded(tracer, recording.session, "--device", device.upper()).values())
            for device in peaks} == peaks


def test_a_session_that_is_cut_short_says_so(tracer):
    session = tracer.collect("heap", "family", "half_a_second").session
    (session / "records").write_bytes((session / "records").read_bytes()[:-1])
    for name in "a.pprof", "a.folded", "a.massif":
        assert "session is incomplete" in export(tracer, session, name).stderr
    assert "session is incomplete" in ms_print(tracer, "a.massif").text
    assert "session is incomplete" in tracer.run("go", "tool", "pprof", "-comments",
                                                 "a.pprof").stdout


def test_sql_gives_the_totals(tracer):
    recording = tracer.collect("heap", "family", "lifetimes")
    export(tracer, recording.session, "a.db")
    answer = tracer.run(machine.installed("sqlite3"), "a.db", """
        WITH changes AS (
            SELECT ID, iif(Event = 'MALLOC', 1, -1) AS sign,
                   CAST(substr(Attr, instr(Attr, 'size:') + 5) AS INTEGER) AS size
            FROM memscope_dump WHERE "Event Type" = 'HOST')
        SELECT sum(sign > 0), sum(sign < 0), sum((sign > 0) * size), sum(sign * size), max(live)
        FROM (SELECT *, sum(sign * size) OVER (ORDER BY ID) AS live FROM changes)""").stdout
    ledger = recording.report().ledger()
    assert [int(cell) for cell in answer.split("|")] == [ledger[column] for column in (
        "ALLOCATION COUNT", "DEALLOCATION COUNT", "ALLOCATED BYTES", "LIVE BYTES", "PEAK BYTES")]
