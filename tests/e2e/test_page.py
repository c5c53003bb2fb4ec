"""report.html and compare.html in real Chromium."""
import contextlib
import re

import pytest

from harness.firefox import Firefox
from harness.machine import traps

pytestmark = pytest.mark.engine("ptrace")
ENTER, ESCAPE, TAB = "\ue007", "\ue00c", "\ue004"
DOWN, RIGHT, LEFT = "\ue015", "\ue014", "\ue012"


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
    headers = browser.texts("#tables th")
    assert headers.index("Total peak bytes") < headers.index("Peak bytes")
    assert "Only the totals include heap blocks under 1.0 KiB" in browser.one("#tables").text
    browser.assert_quiet()


def test_a_finding_leads_to_its_line(browser, report):
    assert browser.texts(".finding .tag")[0] == "Step leak"
    source = report.row("keep_tensor", "STEP LEAKS", "pool")["SOURCE"]
    assert browser.texts(".finding .place code")[:2] == ["keep_tensor", source.rpartition("/")[2]]
    browser.one(".finding .to-flame").click()
    assert list(browser.flame(".match")) == ["keep_tensor"]
    assert (len(browser.all(".block.leaked")), len(browser.all(".block.freed"))) == (32, 32)
    assert "scratch" in browser.texts(".owners span")


def test_dragging_zooms_and_shows_growth(browser, report):
    assert "serving" in browser.texts(".mark-label") and browser.all(".step")
    serving = next(row for row in report.rows("MARKS", None) if row["TEXT"] == "serving")
    share = serving["FIRST TIME (ns)"] / report.details["Profile Duration (ns)"]
    browser.drag("#timeline .plot", 0.1 + 0.9 * share, 0.97)
    assert re.fullmatch(r"[\d.]+ m?s to [\d.]+ m?s", browser.one("#range").text)
    assert browser.texts(".peak-label") == []
    browser.choose("measure", "growth")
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
    browser.one("#all").click()
    assert "_start" in browser.flame()
    browser.one("#inverted").click()
    assert browser.texts(".flame button")[1].startswith("spike")


def test_tables_sort_and_filter(browser, report):
    browser.choose("table", "TOP ALLOCATORS")
    browser.one("#exact").click()
    sizes = [row["BYTES"] for row in report.rows("TOP ALLOCATORS", None)]
    for descending in True, False:
        next(each for each in browser.all("#tables th button") if each.text == "Bytes").click()
        assert [int(row["BYTES"]) for row in browser.table()] == sorted(sizes, reverse=descending)
    browser.one("#filter").send_keys("Keep_Tensor")
    assert [row["FUNCTION"] for row in browser.table()] == ["keep_tensor"]
    browser.choose("table", "AT PEAK")
    assert len(browser.table()) == len(report.rows("AT PEAK", None))
    browser.one("#filter").send_keys("32.0 MiB")
    assert "spike" in [row["FUNCTION"] for row in browser.table()]
    browser.one("#filter").send_keys("!")
    assert "No row of this table has “32.0 MiB!”" in browser.one("#tables").text


def test_a_search_without_a_match_says_why(browser, report):
    for text, hint in (("malloc", "Stacks end at the caller of malloc"),
                       ("_start", "Only in hidden frames"), ("drip", "try All allocated"),
                       ("keep_tensor", "another layer")):
        browser.open(report.path.with_suffix(".html"), "#flame&search=" + text + "&ledger="
                     + browser.driver.current_url.rpartition("ledger=")[2])
        assert hint in browser.texts("#found")[0]


def test_stacks_can_be_read_and_copied(browser, report):
    source = report.row("load_table", "AT PEAK")["SOURCE"]
    browser.click('.flame [aria-label^="load_table"]')
    frames = browser.texts("#chosen-stack li")
    assert frames[0] == f"load_table {source.rpartition('/')[2]}"
    assert re.fullmatch(r"main phases\.c:\d+", frames[1])
    browser.driver.execute_cdp_cmd("Browser.grantPermissions", {
        "permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]})
    browser.one("#chosen-stack .copy").click()
    browser.wait_for(lambda: browser.texts("#chosen-stack .copy") == ["Copied"])
    copied = browser.driver.execute_async_script(
        "navigator.clipboard.readText().then(arguments[0])")
    assert copied.splitlines()[0] == f"load_table  {source}"

    browser.choose("table", "STEP LEAKS")
    browser.one("#tables .opener").click()
    assert all(re.search(r" phases\.c:\d+$", frame) for frame in browser.texts(".stack-row li")[:2])
    browser.driver.execute_script("arguments[0].scrollLeft = 999",
                                  browser.one("#tables .table-scroll"))
    assert browser.is_in_sight(".stack-row .frames")


def test_the_address_holds_the_view(browser, report):
    def view():
        return (browser.flame(), browser.flame(".match"), browser.texts("#range"),
                browser.table(), browser.texts("#theme"), browser.is_in_sight("#tables"))

    first = view()
    browser.one("#timeline .plot").send_keys("+")
    browser.choose("measure", "allocated")
    browser.click('.flame [aria-label^="main"]')
    browser.click(".lines button")
    browser.click("#theme")
    browser.choose("table", "AT PEAK")
    browser.click("#tables th button")
    browser.click('nav a[href^="#tables"]')
    last, address = view(), browser.driver.current_url
    assert last[-1] and all(a != b for a, b in zip(first, last))
    browser.driver.refresh()
    browser.wait_for(lambda: browser.all("#tables"))
    assert view() == last
    browser.driver.execute_script("history.go(-7)")
    browser.wait_for(lambda: view() == first)
    browser.open(report.path.with_suffix(".html"), address[address.index("#"):])
    assert view() == last
    for broken in "#tables", "#tables&ledger=x&from=9&to=1&zoom=a.b&line=-1&sort=99&measure=x":
        browser.open(report.path.with_suffix(".html"), broken)
        assert browser.is_in_sight("#tables") and "keep_tensor" in browser.flame()


def test_a_damaged_file_says_so(browser, report):
    page = report.path.with_suffix(".html")
    whole = page.read_bytes()
    data = whole.index(b"H4sI")
    for text in (whole[:2000], whole[:data // 2], whole[:data + 400],
                 whole[:data + 400] + b"AAAA" + whole[data + 404:]):
        page.write_bytes(text)
        browser.open(page, ready="#waiting")
        assert "damaged" in browser.one("body").text
        assert "JavaScript" not in browser.one("body").text
    browser.driver.get_log("browser")


def test_in_firefox(tracer):
    report = tracer.collect("clients", "keep", threshold=None).report()
    finding = next(row for row in report.rows("FINDINGS", None) if row["HELD BY"])
    number = report.rows("FINDINGS", None).index(finding) + 1
    with contextlib.closing(Firefox(tracer.folder / "profile")) as firefox:
        address = report.path.with_suffix(".html").as_uri()
        firefox.call("Navigate", url=f"{address}#finding={number}")
        figure = firefox.text(".chosen .details .amount")
        assert finding["SOURCE"].rpartition("/")[2] in firefox.text(".chosen .culprit")
        firefox.click(".chosen .to-flame")
        assert firefox.text("#found .amount") == figure
        assert firefox.text(".flame .match").startswith(finding["FUNCTION"])
        firefox.call("Back")
        firefox.click(".chosen .to-holders")
        assert firefox.text("#holders .chosen .reached")
        assert firefox.text("#timeline .peak-label").startswith("peak ")


def test_keyboard_and_themes(browser, report):
    browser.one("#timeline .plot").send_keys("+")
    zoomed = browser.one("#range").text
    browser.press(RIGHT)
    assert zoomed != browser.one("#range").text != "Drag to zoom"
    browser.press(ESCAPE)
    assert browser.one("#range").text == "Drag to zoom"

    browser.press(*[DOWN] * 2)
    assert re.match(r"[\d.]+ [MK]?i?B.*, at ", browser.texts("#timeline .reading")[0])
    readings = set()
    for _ in range(38):
        browser.press(DOWN)
        readings.add(browser.texts("#tip b")[0])
    assert any(reading.endswith("40.0 MiB") for reading in readings)

    browser.press(TAB, RIGHT)
    assert "spike" not in browser.flame() and "drip" in browser.flame()
    browser.press(LEFT)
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
    assert {"before", "after"} <= set(browser.texts("#holders th"))
    holder = browser.follow_findings()[1]
    assert holder["bytes"] > 0
    assert holder["holder"] == {"bytes": holder["bytes"], "step": "server->sessions", "seen": True}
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
