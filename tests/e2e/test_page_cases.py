"""Recordings whose page once misled, and what snapshots add to it, in real Chromium."""
import os
import re
import shutil
import subprocess
import sys

import pytest

from harness import machine
from harness.page_data import PageData

pytestmark = pytest.mark.engine("ptrace")
MIB = 1 << 20


def page_of(report):
    return report.path.with_suffix(".html")


def record(tracer, *case):
    return tracer.collect("page_cases", *case, threshold=None).report()


def test_compare_keeps_the_lines_of_a_function_apart(tracer, browser):
    for folder, sizes in ("before", (50, 1)), ("after", (1, 40)):
        tracer.collect("page_cases", "lines", *sizes, options=["-o", folder, "--layers", "heap"])
    tracer.run(tracer.memtrace, "compare", "before/", "after")
    browser.open(next(tracer.folder.glob("after/*/compare.html")))
    bars = browser.flame()
    first, second = sorted(name for name in bars if name.startswith("page_cases.c:"))
    assert [bars[name] for name in ("two_lines", first, second)] == [
        "−10.0 MiB", "−49.0 MiB", "+39.0 MiB"]
    assert browser.texts(".lines .source") == [first, second]
    browser.choose("table", "AT PEAK")
    assert {"Bytes (before)", "Bytes (after)"} <= set(browser.texts("#tables th"))
    assert not re.search("BASE|OTHER", browser.one("#findings").text)

    linked = [each for each in browser.follow_findings() if each["flame"]]
    assert len(linked) == 3
    for finding in linked:
        assert finding["bytes"] == -49 * MIB and finding["place"][1].endswith(first)
        assert finding["flame"] == {"bytes": -49 * MIB, "place": finding["place"], "seen": True,
                                    "lit": 1, "lines": 1}
    browser.assert_quiet()


def test_a_failed_request_has_a_stack_though_no_block(tracer, browser):
    report = record(tracer, "failure")
    assert report.rows("FINDINGS", None)[0]["KIND"] == "out of memory"
    browser.assert_findings_match(report)


def test_a_line_is_not_mixed_with_those_that_begin_alike(tracer, browser):
    lines = ["a = bytearray(30 << 20)", *[""] * 9, "b = bytearray(20 << 20)",
             "c = bytearray(10 << 20)"]
    tracer.write("m.py", "\n".join(lines))
    report = tracer.collect(sys.executable, "m.py", threshold=None).report()
    browser.open(page_of(report))
    browser.click(".lines button")
    assert re.fullmatch(r"<module>m\.py:1 30\.0 MiB, \d+%", browser.texts("#found")[0])
    assert len(browser.all(".flame .match")) == 1


@pytest.mark.parametrize("ending", [[], ["freed"]], ids=["kept", "freed"])
def test_lifetimes_have_the_shape_of_the_timeline(tracer, ending):
    page = PageData(page_of(record(tracer, "steps", *ending)))
    ledger = page.row("ledgers", layer="pool")
    blocks = [block for block in page.rows("blocks") if block["bytes"] < MIB or block["count"] > 1]
    assert len(page.rows("blocks")) <= 3000 and page.tables["blocks"]["omitted"]
    for window in page.rows("curves", ledger=ledger["ledger"])[::20]:
        drawn = sum(block["bytes"] for block in blocks
                    if block["start"] <= window["time"] < (block["end"] or ledger["end"] + 1))
        if window["time"] < ledger["peak time"]:
            assert window["least"] - 2 * MIB < drawn < window["most"] + 2 * MIB


def test_a_range_shows_its_own_peak(tracer, browser):
    report = record(tracer, "spikes")
    marks = {row["TEXT"]: row["FIRST TIME (ns)"] for row in report.rows("MARKS", None)}
    ledger = PageData(page_of(report)).row("ledgers", layer="heap")["ledger"]
    for window, name, size in ((f"from={marks['low']}&to={marks['leak']}", "low_spike", "24.0 MiB"),
                               (f"from={marks['leak']}", "freed_at_exit", "10.0 MiB"),
                               (f"to={marks['leak']}", "high_spike", "64.0 MiB")):
        browser.open(page_of(report), f"#flame&ledger={ledger}&{window}")
        assert browser.flame()[name] == size == browser.flame()["main"]
        assert "curve reaches" not in browser.texts("#measure-hint")[0]


@pytest.mark.no_snapshot
def test_every_process_can_be_chosen(tracer, browser):
    report = tracer.collect("sprawl", 20, 2, 152).report(cutoff=None)
    browser.open(page_of(report))
    options = browser.texts("#process option")
    sizes = {row["PID"]: row["TOTAL PEAK BYTES"] for row in report.rows("MEMORY SUMMARY")
             if isinstance(row["PID"], int)}
    assert sorted(int(re.search(r"PID (\d+)\): .*heap", text)[1]) for text in options) \
        == sorted(sizes)
    assert len(options) == 153 and f"(PID {max(sizes, key=sizes.get)})" in options[0]

    def subjects():
        return {text.split(",")[0] for text in browser.texts("section:not([hidden]) .subject")}
    assert subjects() - {""} == {options[0].split(":")[0]}
    browser.one("#process").send_keys("\ue010")  # End
    assert subjects() - {""} == {options[-1].split(":")[0]}
    browser.assert_quiet()


def test_the_rss_curve_reaches_its_peak(tracer):
    report = record(tracer, "rss")
    page = PageData(page_of(report))
    peak = max(row["RSS"] for row in report.rows("PROCESS MEMORY", None))
    assert max(row["rss"] for row in page.rows("resident")) == page.row("processes")["rss"] == peak
    assert peak > 60 * MIB


def cells(browser, selector):
    return browser.driver.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map((row) => [...row.cells].map("
        "(cell) => /^[\\d,]+ bytes?$/.test(cell.title) ? Number(cell.title.replace(/\\D/g, ''))"
        " : cell.textContent))", selector)


def test_snapshot_views_equal_the_csv(tracer, browser):
    report = tracer.collect("clients", "lose").report()
    browser.open(page_of(report))
    assert {row[0]: row[2] for row in cells(browser, "#contents tbody tr")} == {
        row["TYPE"]: row["BYTES"] for row in report.rows("HEAP CONTENTS", None)}
    assert {row[0]: row[2] for row in cells(browser, "#resident tbody tr")} in [
        {row["KIND"]: row["BYTES"] for row in report.rows("RESIDENT", None)
         if row["BYTES"] and row["SNAPSHOT"] == number} for number in (1, 2)]

    holder = report.rows("HOLDERS", None)[0]
    tree = cells(browser, "#holders tbody tr")
    assert tree[0][0] == "server.clients"
    assert [holder["RETAINED BYTES"], holder["REACHED BYTES"]] in [row[1:3] for row in tree]
    browser.one("#holders .opener").click()
    assert len(cells(browser, "#holders tbody tr")) < len(tree)
    browser.press("\ue007")  # Enter
    assert cells(browser, "#holders tbody tr") == tree

    for measure, expected in (
            ("lost", report.ledger()["LOST BYTES"]),
            ("resident", sum(row["RESIDENT BYTES"] for row in report.rows("BY LINE")))):
        browser.open(page_of(report), f"#flame&measure={measure}&search=main")
        title = browser.one("#found .amount").get_attribute("title")
        assert int(re.sub(r"\D", "", title)) == pytest.approx(expected, abs=8192) != 0
    browser.assert_quiet()


def test_source_is_embedded_only_on_request(tracer, browser):
    tracer.write("app.c", "#include <stdlib.h>\nvoid *kept;\nint main(void)\n{\n"
                          "\tkept = malloc(1 << 20); /* <b>secret</b> */\n}\n")
    subprocess.run(["gcc", "-g", "app.c", "-o", "app"], cwd=tracer.folder, check=True)
    os.utime(tracer.folder / "app.c", (0, 0))
    recording = tracer.collect("./app")
    assert "secret" not in str(PageData(page_of(recording.report())).tables)
    browser.open(page_of(recording.report("--source")))
    assert browser.texts(".code .culprit") == ["    kept = malloc(1 << 20); /* <b>secret</b> */"]
    assert len(browser.all(".code li")) == 5
    assert "secret" not in (recording.session / "report.csv").read_text()

    shutil.copy(tracer.folder / "app.c", tracer.folder / "new.c")
    os.replace(tracer.folder / "new.c", tracer.folder / "app.c")
    browser.open(page_of(recording.report("--source")))
    assert not browser.all(".code") and "has changed since" in browser.one("#findings").text


@pytest.mark.parametrize("blocks", [100_000, machine.long_form(10_000_000)])
def test_a_large_snapshot_fits_and_says_what_is_left_out(tracer, browser, blocks):
    report = tracer.collect("block_tree", blocks, 1000, threshold=None).report(cutoff=None)
    assert report.rows("HEAP SNAPSHOTS", None)[-1]["COUNT"] >= blocks
    assert page_of(report).stat().st_size < 5_000_000
    browser.assert_findings_match(report)
    assert "Single heap blocks" in browser.one("#omitted").text
