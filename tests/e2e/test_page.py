"""report.html and compare.html in real Chromium."""
import contextlib
import re

import pytest

from harness.machine import traps

pytestmark = pytest.mark.engine("ptrace")
ENTER, ESCAPE, TAB, DOWN, RIGHT = "\ue007", "\ue00c", "\ue004", "\ue015", "\ue014"


@pytest.fixture(scope="session")
def browser():
    # Here, so that the guests do not spend time on importing selenium.
    from harness.browser import Browser
    with contextlib.closing(Browser()) as browser:
        yield browser


@pytest.fixture
def report(tracer, browser):
    """Of the program `phases`, with its page open at the heap."""
    report = tracer.collect("phases", threshold=None).report(cutoff=None)
    browser.open(report.path.with_suffix(".html"))
    choose_layer(browser, "heap")
    yield report
    browser.assert_quiet()


def choose_layer(browser, layer):
    browser.one("#timeline .segments")
    next(span for span in browser.all("#timeline .segments span")
         if span.text.startswith(layer)).click()


def exact(browser, figure):
    return int(re.sub(r"\D", "", browser.one(f"#figure-{figure}").get_attribute("title")))


def plain(cell):
    """Without what only keeps a spreadsheet from computing, and without a fraction's last zeros."""
    if re.fullmatch(r"\d+\.\d+", cell):
        return cell.rstrip("0").rstrip(".")
    return cell.removeprefix("'").replace("\\x3b", ";")


def assert_tables_equal(browser, report):
    browser.one("#exact").click()
    titles = [radio.get_attribute("value") for radio in browser.all('input[name="table"]')]
    expected = {title: report.sections[title] for title in report.sections
                if title != "FINDINGS" and len(report.sections[title]) > 1}
    assert sorted(titles) == sorted(expected)
    for title, (header, *lines) in expected.items():
        if header[0].endswith(":"):
            continue
        browser.choose("table", title)
        for more in browser.all("#more-rows"):
            more.click()
        assert [{name: plain(cell) for name, cell in row.items()} for row in browser.table()] == [
            {name.upper(): plain(cell) for name, cell in zip(header, line)} for line in lines
        ], title


def test_figures_equal_the_csv(browser, report):
    for layer in "pool", "heap":
        choose_layer(browser, layer)
        ledger = report.ledger(layer)
        assert [exact(browser, figure) for figure in ("peak", "live", "allocated")] == [
            ledger[f"{column} BYTES"] for column in ("TOTAL PEAK", "TOTAL LIVE", "ALLOCATED")]
    assert browser.texts(".peak-label") == ["peak 40.0 MiB"]
    for measure, sizes in (("peak", {"spike": "32.0 MiB", "load_table": "8.0 MiB"}),
                           ("live", {"load_table": "8.0 MiB", "drip": "2.0 MiB"}),
                           ("allocated", {"main": "42.0 MiB", "drip": "2.0 MiB"})):
        browser.choose("measure", measure)
        assert sizes.items() <= browser.flame().items()
    assert_tables_equal(browser, report)


def test_only_estimates_are_marked(tracer, browser):
    report = tracer.collect("small_heap", 100000, threshold=None,
                            options=["--sample-interval=8k"]).report()
    browser.open(report.path.with_suffix(".html"))
    choose_layer(browser, "heap")
    peak = f"~{report.ledger()['TOTAL PEAK BYTES'] / 2**20:.1f} MiB"
    assert browser.texts("#figure-peak dd")[0].startswith(f"{peak}±")
    assert browser.texts(".peak-label") == [f"peak {peak}"]
    assert browser.flame()["all of heap"] == peak
    assert sorted(size[0] == "~" for size in browser.texts(".lines b")) == [False, True, True]
    headers = browser.texts("th")
    assert headers.index("Total peak bytes") < headers.index("Peak bytes")
    assert "Only the totals include heap blocks under 1.0 KiB" in browser.one("#tables").text
    browser.assert_quiet()


def test_a_finding_leads_to_its_line(browser, report):
    assert browser.texts(".finding .tag")[0] == "Leak"
    source = report.row("keep_tensor", "STEP LEAKS", "pool")["SOURCE"]
    assert browser.texts(".finding .place code")[:2] == ["keep_tensor", source.rpartition("/")[2]]
    browser.one(".finding button").click()
    assert list(browser.flame(".match")) == ["keep_tensor"]
    browser.one("#reset-range").click()
    assert (len(browser.all(".block.leaked")), len(browser.all(".block.freed"))) == (32, 32)
    assert "scratch" in browser.texts(".owners span")


def test_dragging_zooms_and_shows_growth(browser, report):
    assert "serving" in browser.texts(".mark-label") and browser.all(".step")
    serving = next(row for row in report.rows("MARKS", None) if row["TEXT"] == "serving")
    share = serving["FIRST TIME (ns)"] / report.details["Profile Duration (ns)"]
    browser.drag("#timeline .plot", 0.1 + 0.9 * share, 0.97)
    assert re.fullmatch(r"[\d.]+ m?s to [\d.]+ m?s", browser.one("#range").text)
    assert browser.texts(".peak-label") == []
    assert set(browser.flame()) == {"all of heap", "main", "drip"}
    browser.one("#reset-range").click()
    assert browser.texts(".peak-label") == ["peak 40.0 MiB"]


def test_flame_graph_search_and_zoom(browser, report):
    browser.one("#search").send_keys("LOAD_")
    assert list(browser.flame(".match")) == ["load_table"]
    assert browser.one("#found").text == "8.0 MiB, 20%"
    browser.one(".flame .match").click()
    assert "spike" not in browser.flame()
    assert browser.one(".flame .match").size == browser.one(".flame .root").size
    browser.one("#reset-flame").click()
    assert "spike" in browser.flame() and "_start" not in browser.flame()
    browser.one("#all-frames").click()
    assert "_start" in browser.flame()
    browser.one("#inverted").click()
    assert browser.texts(".flame button")[1].startswith("spike")


def test_tables_sort_and_filter(browser, report):
    browser.choose("table", "TOP ALLOCATORS")
    browser.one("#exact").click()
    sizes = [row["BYTES"] for row in report.rows("TOP ALLOCATORS", None)]
    for descending in True, False:
        next(button for button in browser.all("th button") if button.text == "Bytes").click()
        assert [int(row["BYTES"]) for row in browser.table()] == sorted(sizes, reverse=descending)
    browser.one("#filter").send_keys("Keep_Tensor")
    assert [row["FUNCTION"] for row in browser.table()] == ["keep_tensor"]


def test_keyboard_and_themes(browser, report):
    browser.one("#timeline .plot").send_keys("+")
    zoomed = browser.one("#range").text
    browser.press(RIGHT)
    assert zoomed != browser.one("#range").text != "Drag to zoom"
    browser.press(ESCAPE)
    assert browser.one("#range").text == "Drag to zoom"

    browser.press(TAB, RIGHT)  # from growth round to the peak
    browser.one(".flame .root").send_keys(DOWN)
    browser.press(DOWN, RIGHT, ENTER)
    assert set(browser.flame()) == {"all of heap", "main", "load_table"}
    browser.press(ESCAPE)
    assert "spike" in browser.flame()

    def brightness():
        colour = browser.one("body").value_of_css_property("background-color")
        return int(re.findall(r"\d+", colour)[0])
    before = brightness()
    browser.one("#theme").send_keys(ENTER)
    assert abs(brightness() - before) > 200


def test_comparison(tracer, browser):
    base, other = (tracer.collect("phases", size, threshold=None).session for size in (8, 20))
    tracer.run(tracer.memtrace, "compare", base, other)
    browser.open(other / "compare.html")
    browser.one("#flame .segments")
    next(span for span in browser.all("#flame .segments span") if "heap" in span.text).click()
    assert browser.flame(".more")["load_table"] == "+12.0 MiB"
    assert browser.flame(".same") == {"spike": "0 B"}
    browser.assert_quiet()


def test_comparison_of_snapshots(workspace, browser):
    target = workspace.start("holding").expect("ready")
    workspace.run(workspace.memtrace, "snapshot", "-o", "before", "-p", target.pid)
    target.resume().expect("grown")
    workspace.run(workspace.memtrace, "snapshot", "-o", "after", "-p", target.pid)
    workspace.run(workspace.memtrace, "compare", "before", "after")
    browser.open(next(workspace.folder.glob("after/*/compare.html")))
    assert "server->sessions changed most" in browser.texts("body")[0]
    browser.assert_quiet()


@traps
def test_loads_and_stores_are_drawn(tracer, browser):
    report = tracer.collect("access-instructions", threshold=None,
                            options=["--trace", "access", "--allocated-by", "make_block"]).report()
    browser.open(report.path.with_suffix(".html"))
    assert browser.texts(".touched code")[0] == "make_block"
    stores = sum(path.get_attribute("d").count("M") for path in browser.all(".touched .store"))
    assert stores == sum(row["WRITES"] for row in report.rows("MEMORY ACCESSES"))
    browser.assert_quiet()


def test_hostile_text_stays_text(tracer, browser):
    recording = tracer.collect("odd_text", "</script><b>'\"\033[2J\n", threshold=None)
    report = recording.report(cutoff=0)
    browser.open(report.path.with_suffix(".html"))
    name = "<img src=x onerror=alert(2)><!--&amp;"
    for layer in "pool", "heap":
        choose_layer(browser, layer)
        assert {name, "</script><script>alert(1)</script>"} <= set(browser.flame())
    assert "</script><b>" in browser.one(".title").text
    assert_tables_equal(browser, report)
    assert (len(browser.all("script")), browser.all("img")) == (2, [])
    browser.assert_quiet()
