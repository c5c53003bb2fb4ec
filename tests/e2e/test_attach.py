"""collect -p."""
import re
import signal
from pathlib import Path

import pytest

from harness.process import wait_until
from harness.report import frames


@pytest.mark.smoke("6.12")
def test_attach_is_exact_and_the_process_runs_on_after_it(tracer):
    target = tracer.start("heap", "ready", "family", "done", "edges").expect("ready")
    recording = tracer.attach(target)
    target.resume().expect("done")
    truth = recording.interrupt().truth()
    target.finish()
    report = recording.report()
    truth.assert_exact(report)
    assert frames(report.row("use_malloc"))[-1] == "_start"


def test_duration_ends_an_attach(tracer):
    target = tracer.start("heap", "ready", "family").expect("ready")
    recording = tracer.attach(target, options=["-d", "0.2"]).finish()
    assert target.running
    target.finish()
    assert recording.report().sites() == {}


def test_release_of_an_older_block_is_not_counted(tracer):
    recording = tracer.follow("heap", "allocate_older", "ready", "release_older", "edges")
    report = recording.report()
    recording.truth().assert_exact(report)
    assert report.details["Unmatched Releases"] == 0
    assert not re.search(r"(^|,)\"?-\d", report.path.read_text(), re.MULTILINE)


@pytest.mark.parametrize("command", [
    ["threads", "waiting_workers"],
    ["threads", "hold_lock", "own_sizes"],
    ["processes", "waiting_descendants"],
    ["heap-static", "ready", "family"],
    ["heap-musl", "ready", "family"],
], ids=["existing_threads", "allocator_locked", "existing_descendants", "static", "musl"])
def test_attach_misses_nothing(tracer, command):
    recording = tracer.follow(*command)
    report = recording.report()
    recording.truth().assert_sites(report)
    report.assert_complete()


def test_no_inherit_leaves_existing_descendants_out(tracer):
    target = tracer.start("processes", "waiting_descendants", "after_exec").expect("ready")
    recording = tracer.attach(target, options=["--no-inherit"])
    target.finish()
    assert recording.finish().report().sites() == {"after_exec": (1, 7000),
                                                   "small_blocks": (597, 139300)}


@pytest.mark.parametrize("scenario, cause", [
    ("child", "child|fork"),
    ("exec", "exec"),
    ("thread_execs", "exec"),
    ("late_allocator", "loaded (the|a) library"),
    ("main_exits_first", "child|fork|thread|loaded (the|a) library"),
], ids=["child", "exec", "thread_execs", "late_allocator", "main_exits_first"])
def test_what_comes_later_is_followed_or_the_gap_is_reported(tracer, scenario, cause):
    recording = tracer.follow("processes", "ready", scenario)
    report = recording.report()
    if tracer.engine == "uprobe":
        report.assert_incomplete(cause)
    else:
        recording.truth().assert_sites(report)
        report.assert_complete()


@pytest.mark.engine("uprobe")
def test_children_that_end_as_they_are_found_share_one_note(tracer):
    script = "echo ready; read line; for i in $(seq 150); do sleep 0.00$((i % 10)); done"
    report = tracer.follow("sh", "-c", script).report()
    report.assert_incomplete("A child process was started")
    assert not re.search("No allocator|has ended", report.notes)


@pytest.mark.engine("uprobe")
def test_memory_for_a_backlog_is_given_back(tracer):
    script = ('$| = 1; print "ready\\n"; <>; for (1..60000) { $x = "x" x 99; undef $x } '
              'print "done\\n"; <>')
    target = tracer.start("perl", "-e", script).expect("ready")
    recording = tracer.attach(target, options=["--call-stack", "none"])

    def mib(field):
        status = Path(f"/proc/{recording.collector.pid}/status").read_text()
        return int(re.search(rf"{field}:\s+(\d+)", status)[1]) / 1024

    recording.collector.signal(signal.SIGSTOP)
    target.resume().expect("done")
    resident, own = mib("VmRSS"), mib("RssAnon")
    recording.collector.signal(signal.SIGCONT)
    wait_until(lambda: mib("VmHWM") > resident + 5 and mib("RssAnon") < own + 4,
               "the collector to grow and shrink")
    assert recording.interrupt().report().ledger()["ALLOCATION COUNT"] > 30000


@pytest.mark.engine("uprobe")
def test_uprobes_never_stop_the_process(tracer):
    target = tracer.start("heap", "ready", "family").expect("ready")
    status = Path(f"/proc/{target.pid}/status")

    def sleeps():
        """A stop would wake the process from its read, and make it sleep once more."""
        return re.search(r"^voluntary_ctxt_switches:\t(\d+)", status.read_text(), re.MULTILINE)[1]

    wait_until(lambda: "State:\tS" in status.read_text(), "the program to read")
    before = sleeps()
    recording = tracer.attach(target)
    assert "TracerPid:\t0\n" in status.read_text()
    recording.interrupt()
    assert sleeps() == before
    target.finish()


@pytest.mark.parametrize("scenario, estimated", [("large_blocks", False), ("small_blocks", True)])
def test_slow_leak_outranks_a_full_churning_cache(tracer, scenario, estimated):
    target = tracer.start("server", scenario).expect("ready")
    recording = tracer.attach(target, threshold=None, options=["--sample-interval", "8k"])
    target.resume().expect("done")
    report = recording.interrupt().report()
    leak, *others = report.rows("GROWTH")
    assert (leak["FUNCTION"], leak["VERDICT"]) == ("leak_request", "growing")
    assert leak["ESTIMATED"] == ("yes" if estimated else "no")
    assert leak["BYTES PER SECOND"] > 0
    assert [(row["FUNCTION"], row["VERDICT"]) for row in others] == [
        ("refresh_cache", "levelled off")]
    assert report.rows("LIVE AT END")[0]["FUNCTION"] == "refresh_cache"
    assert re.search("leak_request|refresh_cache", report.screen)[0] == "leak_request"
