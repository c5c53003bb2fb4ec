"""At default settings, every view gives the same heap figures, with the small blocks in them."""
import re

import pytest

from harness.events import tables
from harness.exports import Trace, export, ms_print, pprof_top, read_folded
from harness.page_data import PageData
from harness.report import Report
from harness.truth import Truth

pytestmark = pytest.mark.engine("ptrace")

MIB = 1 << 20
FEW, MANY = 20_000, 1_000_000
SECTIONS = "TOP ALLOCATORS", "AT PEAK", "LIVE AT END"


def record(tracer, *counts):
    return tracer.collect("small_heap", *counts, threshold=None, options=["--layers=heap"]).session


def compare(tracer, base, other):
    process = tracer.run(tracer.memtrace, "compare", "--cutoff=0", base, other)
    return Report(other, process, "compare.csv", "COMPARISON")


def exported_figures(tracer, session, is_estimated):
    """The peak and the live bytes, by format."""
    def folded(measure):
        export(tracer, session, "a.folded", "--measure", measure)
        return sum(read_folded(tracer.folder / "a.folded").values())

    for name in "a.pprof", "a.massif", "a.trace":
        assert ("estimated from samples" in export(tracer, session, name).stderr) == is_estimated
    massif, trace = ms_print(tracer, "a.massif"), Trace(tracer.folder / "a.trace")
    assert ("estimated from samples" in massif.text) == is_estimated
    (counter,) = (values for (_, name), values in trace.counters.items() if name == "heap")
    (peak,) = trace.of("peak")
    assert ("margin" in peak["args"]) == is_estimated
    export(tracer, session, "a.csv")
    (read_back,) = tables(tracer, "a.csv")["MEMORY SUMMARY"]
    assert (read_back["ESTIMATED"] == "yes") == is_estimated
    return {
        "pprof": tuple(pprof_top(tracer, "a.pprof", f"-sample_index={kind}_space")[0]
                       for kind in ("peak", "inuse")),
        "folded": (folded("peak"), folded("live")),
        "massif": (massif.peak, massif.totals[-1]),
        "trace counter": (max(counter), counter[-1]),
        "trace events": (peak["args"]["bytes"],
                         sum(leak["args"]["BYTES"] for leak in trace.of("leak")
                             if leak["args"]["SECTION"] != "GROWTH")),
        "csv": (read_back["TOTAL PEAK BYTES"], read_back["TOTAL LIVE BYTES"])}


@pytest.mark.parametrize("nodes, is_estimated", [(FEW, False), (MANY, True)])
def test_every_view_has_the_same_figures(tracer, nodes, is_estimated):
    top = tracer.run(*tracer.command("-o", ".", "--layers=heap", "small_heap", nodes,
                                     threshold=None, verb="top"))
    (session,) = tracer.sessions()
    report = tracer.report(session)
    heap, truth = report.ledger(), Truth(top.stdout, 0).facts
    peak, live = heap["TOTAL PEAK BYTES"], heap["TOTAL LIVE BYTES"]
    assert (peak, live) == pytest.approx((truth["peak"], truth["live"]), rel=0.2 * is_estimated)
    assert (heap["PEAK BYTES"], heap["LIVE BYTES"]) == (MIB, MIB)

    page = PageData(session / "report.html")
    ledger, curve, frames = page.row("ledgers"), page.rows("curves"), page.rows("frames")
    windows = report.rows("TIMELINE")
    compared = compare(tracer, session, session).ledger()
    figures = {
        "tiles": (ledger["peak"], ledger["live"]),
        "curve": (max(window["most"] for window in curve), curve[-1]["last"]),
        "flame graph": tuple(sum(frame[each] for frame in frames) for each in ("peak", "live")),
        "compare": (compared["OTHER TOTAL PEAK BYTES"], compared["OTHER TOTAL LIVE BYTES"]),
        **exported_figures(tracer, session, is_estimated)}
    assert figures == dict.fromkeys(figures, (peak, live))
    assert max(window["TOTAL MOST BYTES"] for window in windows) == peak
    assert max(window["MOST BYTES"] for window in windows) == MIB
    assert {row["ESTIMATED"] for row in (heap, compared, *windows)} \
        == {"yes" if is_estimated else "no"}
    assert bool(ledger["peak margin"]) == any(frame["samples"] for frame in frames) == is_estimated

    last, mark = top.stderr[top.stderr.index("At the end"):], "~" * is_estimated
    assert re.search(rf"^> heap +{mark}{live / MIB:.1f} MiB +{mark}{live / MIB - 1:.1f} MiB "
                     rf"+{mark}{peak / MIB:.1f} MiB ", last, re.MULTILINE)
    assert re.search(rf"^ *{mark}{live / MIB - 1:.1f} MiB .* build_nodes", last, re.MULTILINE)
    assert ("~" in last) == is_estimated


def test_compare_is_exact_where_every_small_block_was_taken(tracer):
    result = compare(tracer, record(tracer, FEW), record(tracer, FEW, 3))
    for section in SECTIONS:
        assert [(row["FUNCTION"], row["COUNT CHANGE"], row["BYTES CHANGE"], row["ESTIMATED"])
                for row in result.rows(section)] == [("leak_nodes", 3, 3 * 64, "no")]
    assert "~" not in result.screen


def test_compare_tells_a_regression_from_sampling_noise(tracer):
    base = record(tracer, MANY, 0, FEW)
    same = compare(tracer, base, record(tracer, MANY, 0, FEW))
    assert [same.rows(section) for section in SECTIONS] == [[], [], []]
    assert re.search(r"heap +~\S+ MiB +~\S+ MiB +~0 +~0 +~0$", same.screen, re.MULTILINE)
    for node in PageData(same.path.with_suffix(".html")).rows("frames"):
        assert (node["base peak"], node["base live"]) == (node["other peak"], node["other live"])

    for counts, function in ((MANY // 2, FEW), "leak_nodes"), ((0, FEW + MANY // 2), "scatter"):
        result = compare(tracer, base, record(tracer, MANY, *counts))
        for section in SECTIONS:
            rows = result.rows(section)
            assert {(row["FUNCTION"], row["ESTIMATED"]) for row in rows} == {(function, "yes")}
            assert sum(row["BYTES CHANGE"] for row in rows) \
                == pytest.approx(MANY // 2 * 64, rel=0.3)
        assert function in result.screen

    # Too little to show in the noise of the total, yet plain in its own stack.
    screen = compare(tracer, base, record(tracer, MANY, FEW, FEW)).screen
    change = re.findall(r"(\S+ [KM]iB) +\+\d+ new +leak_nodes", screen)[0]
    assert re.search(rf"heap +~\S+ MiB +~\S+ MiB +{re.escape(change)} ", screen)


def test_a_rank_differs_by_its_small_blocks(tracer):
    for rank, leaked in enumerate([0, 2 * FEW, 0]):
        tracer.run("env", "SLURM_JOB_ID=77", f"SLURM_PROCID={rank}",
                   *tracer.command("-o", "out", "small_heap", FEW, leaked, threshold=None))
    process = tracer.run(tracer.memtrace, "report", "-i", "out")
    first, odd, last = Report(tracer.folder / re.findall(
        r"^Generated report file: (.+)/", process.stdout, re.MULTILINE)[-1], process).rows("RANKS")
    assert [row["DIFFERS"] for row in (first, odd, last)] == ["no", "yes", "no"]
    assert (odd["FUNCTION"], odd["PEAK BYTES"]) == ("leak_nodes", first["PEAK BYTES"])
    assert odd["TOTAL PEAK BYTES"] - first["TOTAL PEAK BYTES"] == 2 * FEW * 64


def test_every_view_ends_python_at_its_shutdown(tracer):
    script = tracer.write("job.py", "kept = [bytearray(1 << 20) for _ in range(30)]")
    top = tracer.run(*tracer.command("-o", ".", "--layers=heap", "/usr/bin/python3", script,
                                     threshold=None, verb="top"))
    (session,) = tracer.sessions()
    heap = tracer.report(session).ledger()
    peak, live = heap["TOTAL PEAK BYTES"], heap["TOTAL LIVE BYTES"]
    assert live > 30 * MIB
    figures = exported_figures(tracer, session, heap["ESTIMATED"] == "yes")
    # Those leave out what the report suppresses.
    del figures["trace events"]
    assert figures == dict.fromkeys(figures, (peak, live))
    assert re.search(rf"At the end.*^> heap +~?{live / MIB:.1f} MiB", top.stderr,
                     re.MULTILINE | re.DOTALL)
    events = (tracer.folder / "a.csv").read_text().partition("SYSTEM,SHUTDOWN")[2]
    assert len(re.findall(r"FREE,HOST,.*size:1048577", events)) == 30
