"""The data inside report.html and compare.html, against the CSVs. test_page.py has the browser."""
import json
from collections import Counter

import pytest

from harness.page_data import PageData
from harness.report import Report

KIB, MIB = 1 << 10, 1 << 20
MOST_BYTES = 5_000_000
SPIKE_BYTES = 123456789
FIGURES = {"peak": "TOTAL PEAK BYTES", "live": "TOTAL LIVE BYTES"}

pytestmark = pytest.mark.engine("ptrace")


def page_of(report):
    return PageData(report.path.with_suffix(".html"))


def by(rows, column):
    groups = {}
    for row in rows:
        groups.setdefault(row[column], []).append(row)
    return groups


def assert_sums_are_exact(page, report):
    summary = {(row["PID"], row["LAYER"], row["DEVICE"]): row
               for row in report.rows("MEMORY SUMMARY", None)}
    frames, curves = by(page.rows("frames"), "ledger"), by(page.rows("curves"), "ledger")
    latest = {row["node"]: row["bytes"] for row in page.rows("history")}
    assert page.rows("ledgers")
    for ledger in page.rows("ledgers"):
        truth = summary[ledger["pid"], ledger["layer"], ledger["device"]]
        nodes, curve = frames[ledger["ledger"]], curves[ledger["ledger"]]
        for figure, column in FIGURES.items():
            assert sum(node[figure] for node in nodes) == truth[column]
        assert sum(node["allocated"] for node in nodes) == ledger["allocated"]
        if ledger["layer"] != "heap" or report.details["Memory Threshold"] == 0:
            assert (ledger["allocated"], ledger["count"]) == (
                truth["ALLOCATED BYTES"], truth["ALLOCATION COUNT"])
        seen = {None}
        for node in nodes:
            assert node["parent"] in seen
            assert latest.get(node["node"], 0) == node["live"]
            seen.add(node["node"])

        times = [window["time"] for window in curve]
        assert times == sorted(set(times))
        highest = max(curve, key=lambda window: window["most"])
        assert highest["most"] == ledger["peak"] == truth["TOTAL PEAK BYTES"]
        assert 0 <= ledger["peak time"] - highest["time"] < ledger["window"]
        assert curve[-1]["last"] == truth["TOTAL LIVE BYTES"]
        if isinstance(truth["LOST BYTES"], int):
            assert sum(node["lost"] for node in nodes) == ledger["lost"] == truth["LOST BYTES"]


def names_of(page):
    return {node["node"]: node["name"] for node in page.rows("frames")}


def test_the_page_has_the_report_and_more(tracer):
    recording = tracer.collect("phases")
    report = recording.report()
    page = page_of(report)
    assert report.screen.splitlines()[-2] == \
        f"Generated report page: {report.path.with_suffix('.html')}"
    assert [title for title in page.tables if title.isupper()] == list(report.sections)
    assert page.row("page")["title"] == report.screen.splitlines()[0]
    for title in "MEMORY SUMMARY", "AT PEAK", "LIVE AT END", "STEP LEAKS":
        table = page.tables[title]
        assert [["" if cell is None else str(cell) for cell in row[:table["shown"]]]
                for row in [table["columns"], *table["rows"]]] == report.sections[title]
    assert_sums_are_exact(page, report)

    leak, *others = page.rows("findings")
    pool = page.row("ledgers", layer="pool")["ledger"]
    assert (leak["level"], leak["kind"], leak["function"], leak["ledger"]) == \
        ("alert", "step leak", "keep_tensor", pool)
    assert "256.0 KiB a step" in leak["sentence"] and "phases.c:" in leak["source"]
    assert {"peak", "live at end"} <= {finding["kind"] for finding in others}
    assert page.row("page")["main ledger"] == pool

    steps = page.rows("marks", kind="step")
    assert [step["text"] for step in steps] == [str(number) for number in range(1, 34)]
    assert all(step["end"] == after["time"] for step, after in zip(steps, steps[1:]))
    assert page.row("marks", kind="mark")["text"] == "serving"
    names = names_of(page)
    assert Counter((names[block["node"]], block["bytes"], block["end"] is None, block["owner"],
                    block["idle from"]) for block in page.rows("blocks")) == {
        ("keep_tensor", 256 * KIB, True, None, None): 32,
        ("use_scratch", 2 * MIB, False, "scratch", None): 32}
    drips = [row["bytes"] for row in page.rows("history") if names[row["node"]] == "drip"]
    assert len(drips) > 5 and drips == sorted(drips)
    readings = [row["rss"] for row in page.rows("resident")]
    assert [readings[0], readings[-1]] == [
        row["RSS"] for row in report.rows("PROCESS MEMORY", None) if row["WHEN"] != "peak"]

    later = recording.report("--from", "serving")
    page = page_of(later)
    assert_sums_are_exact(page, later)
    start = later.details["From (ns)"]
    assert page.row("page")["from"] == start == page.rows("marks", kind="step")[0]["time"]
    assert min(row["time"] for row in page.rows("curves") + page.rows("history")) >= start


def test_print_only_and_json_have_none_of_it(tracer):
    session = tracer.collect("heap", "family").session
    tracer.run(tracer.memtrace, "report", "-i", session, "--print-only")
    assert not list(session.glob("report.*"))
    tables = json.loads(tracer.run(tracer.memtrace, "report", "-i", session, "--json").stdout)
    assert all(title.isupper() for title in tables)
    assert set(tables) < set(PageData(session / "report.html").tables)


def test_small_blocks_count_and_many_marks_are_thinned(tracer):
    report = tracer.collect("stepping", "small", 1500, "ranges", threshold=None).report()
    page = page_of(report)
    assert_sums_are_exact(page, report)
    assert page.row("ledgers", layer="heap")["live"] - report.ledger()["LIVE BYTES"] == \
        sum(row["BYTES"] for row in report.rows("SMALL BLOCKS (ESTIMATED)")) > 0
    assert [int(step["text"]) for step in page.rows("marks", kind="step")] == \
        list(range(1, 1502, 2))
    assert len(page.rows("marks")) + page.tables["marks"]["omitted"] == 1501 + 1500


def test_a_spike_of_one_event_in_a_million_is_kept(tracer):
    report = tracer.collect("sprawl", 100, 5000, 0).report()
    page = page_of(report)
    assert report.ledger()["ALLOCATION COUNT"] == 500001
    assert_sums_are_exact(page, report)
    heap = page.row("ledgers", layer="heap")["ledger"]
    assert len(page.rows("curves", ledger=heap)) <= 2000
    assert len([row for row in page.rows("curves", ledger=heap) if row["most"] > SPIKE_BYTES]) <= 2
    assert page.row("frames", ledger=heap, name="spike")["peak"] == SPIKE_BYTES
    assert page.row("findings", kind="peak")["function"] == "spike"


@pytest.mark.no_snapshot
def test_many_stacks_and_processes_fit(tracer):
    report = tracer.collect("sprawl", 50000, 2, 210, options=["--layers", "heap"]).report(cutoff=0)
    page = page_of(report)
    assert page.size < MOST_BYTES
    assert_sums_are_exact(page, report)
    assert (len(page.rows("ledgers")), page.tables["processes"]["omitted"]) == (211, 0)
    assert page.row("frames", name="spike")["peak"] == SPIKE_BYTES
    assert page.rows("frames", name="[smaller stacks]")
    kept = page.rows("AT PEAK")
    assert kept[0]["FUNCTION"] == "spike" and len({row["PID"] for row in kept}) == 211
    assert len(kept) + page.tables["AT PEAK"]["omitted"] == \
        len(report.sections["AT PEAK"]) - 1 > 50000


def test_idle_stretches_and_waste(tracer):
    report = tracer.collect(
        "env", "OCL_ICD_VENDORS=pocl.icd", "opencl-user", "start", "wasteful",
        options=["--layers", "device", "--events", "alloc,free,launch,access"]).report()
    page = page_of(report)
    names = names_of(page)
    blocks = page.rows("blocks")
    assert len(blocks) == 5
    culprits = {node["node"]: node["culprit"] for node in page.rows("frames")}
    shapes = {names[culprits[block["node"]]]: (block["idle from"] == block["start"],
                                               block["idle to"] == block["end"])
              for block in blocks}
    assert shapes["unused"] == (True, True)
    assert shapes["work"] != (True, True)
    assert all(block["start"] <= block["idle from"] < block["idle to"] <= block["end"]
               for block in blocks)
    assert [(row["level"], row["function"]) for row in page.rows("findings", label="Waste")] == [
        ("advice", row["FUNCTION"]) for row in report.rows("FINDINGS", None)
        if row["KIND"] == "inefficient"]


def test_a_session_cut_short_says_so_first(tracer):
    session = tracer.collect("heap", "early", "half_a_second", "late").session
    records = session / "records"
    records.write_bytes(records.read_bytes()[:-1])
    findings = page_of(tracer.report(session)).rows("findings")
    assert (findings[0]["level"], findings[0]["label"]) == ("alert", "Incomplete")
    assert any("cut short" in row["sentence"] for row in findings if not row["label"])


def test_a_failed_request_leads(tracer):
    first = page_of(tracer.collect("marks", "pool").report()).rows("findings")[0]
    assert (first["level"], first["kind"], first["function"]) == ("alert", "out of memory", "pool")
    assert "pool fpga:1" in first["sentence"] and "asked for 1.0 MiB" in first["sentence"]


def test_comparison(tracer):
    base, other = (tracer.collect(program, options=["--layers", "heap"], threshold=None).session
                   for program in ("revised-first", "revised-second"))
    result = Report(other, tracer.run(tracer.memtrace, "compare", base, other), "compare.csv",
                    "COMPARISON")
    page = page_of(result)
    assert page.kind == "compare"
    assert [title for title in page.tables if title.isupper()] == list(result.sections)
    assert page.row("frames", parent=None)["name"] == "heap"
    for side in "base", "other":
        for figure in "peak", "live", "allocated":
            assert sum(node[f"{side} {figure}"] for node in page.rows("frames")) == \
                result.ledger()[f"{side} {figure} bytes".upper()]
    assert sorted(node["other peak"] - node["base peak"]
                  for node in page.rows("frames", name="fill_tables")) == [0, 0, 30000]
    total, holder = page.rows("findings", kind="peak")
    assert "36.1 KiB more" in total["sentence"]
    assert holder["function"] == "fill_tables" and "29.3 KiB more" in holder["sentence"]
