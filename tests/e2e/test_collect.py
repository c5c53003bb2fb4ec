"""The options of collect, and profile."""
import re
import signal
from pathlib import Path

import pytest

from harness.process import wait_until
from harness.report import Report
from harness.truth import Truth

MIB = 1 << 20


def test_documented_command_with_the_default_engine(tracer):
    tracer.copy_program("heap", "app")
    collector = tracer.run(tracer.memtrace, "collect", "--trace", "memory", "--memory-threshold",
                           4096, "-o", "out", "./app", "edges")
    (session,) = tracer.sessions("out")
    assert re.fullmatch(r"memtrace-app-[\w-]+", session.name)
    assert re.fullmatch(rf"Generated data files path: .*out/{session.name}",
                        collector.stderr.splitlines()[-1])
    assert session.stat().st_mode & 0o777 == 0o700
    report = tracer.report(session)
    Truth(collector.stdout, 4096).assert_exact(report)
    assert report.details["Engine"] == "auto"
    assert report.details["Engine Used"] in collector.stderr
    assert Path(report.fields("EXECUTION")["Target Path"]).name == "app"


def test_sessions_are_never_made_over_each_other(tracer):
    spellings = [["-o", "a b/c"], ["--output=a b/c"], ["--output-dir", "a b/c"]]
    recordings = [tracer.launch("heap", "early", options=options) for options in spellings]
    sessions = sorted(recording.finish().session for recording in recordings)
    assert sessions == tracer.sessions("a b/c")
    for recording in recordings:
        recording.truth().assert_exact(recording.report())


def test_script_is_launched_as_by_a_shell(tracer):
    tracer.write("script", "#!/bin/sh\nheap early\n").chmod(0o755)
    recording = tracer.collect("./script")
    recording.truth().assert_sites(recording.report())


@pytest.mark.parametrize("layers", ["heap", "mapping", "mapping,heap"])
def test_layers_option(tracer, layers):
    report = tracer.collect("heap", "early", options=["--layers", layers]).report()
    assert {row["LAYER"] for row in report.rows("MEMORY SUMMARY", None)} == set(layers.split(","))


def finish_after_recording_has_stopped(recording):
    """The program, paused at `ready`, goes on to `late` and exits with 7."""
    wait_until(lambda: re.search("recording (has )?(ended|stopped)|stopped recording",
                                 recording.collector.stderr, re.IGNORECASE),
               "memtrace to say that the recording has stopped")
    assert recording.collector.running
    report = recording.finish(7).report()
    assert "late" in recording.target.stdout
    assert "late" not in report.sites()
    return report


def test_launched_program_runs_on_after_the_duration(tracer):
    recording = tracer.launch("heap", "early", "ready", "late", "exit_7", options=["-d", 1])
    assert finish_after_recording_has_stopped(recording).sites() == {"early": (1, MIB)}


def test_recording_ends_cleanly_at_the_size_limit(tracer):
    recording = tracer.collect("heap", "churn", "late", "exit_7", status=7,
                               options=["--max-session-size", "128k"])
    assert "--max-session-size" in recording.collector.stderr
    assert "late" in recording.target.stdout
    assert sum(file.stat().st_size for file in recording.session.iterdir()) <= 128 * 1024
    report = recording.report()
    assert 0 < report.row("churn")["COUNT"] < recording.truth().facts["count"]
    assert report.ledger()["LIVE COUNT"] <= 1
    assert "size" in report.notes


@pytest.mark.parametrize("options", [[], ["--buffer-size", "64k"]], ids=["default", "tiny"])
def test_churn_is_exact_or_its_losses_are_counted(tracer, options):
    recording = tracer.collect("heap", "churn", options=options)
    report, facts = recording.report(), recording.truth().facts
    if options and report.details["Lost Events"]:
        report.assert_incomplete("lost")
        assert re.search("incomplete|lost", report.screen, re.IGNORECASE)
        assert "--buffer-size" in recording.collector.stderr + report.screen
    else:
        report.assert_complete()
        assert report.sites() == {"churn": (facts["count"], facts["bytes"])}
        assert report.ledger()["LIVE BYTES"] == 0


def test_collector_that_falls_behind_never_holds_the_program_or_hides_the_loss(tracer):
    target = tracer.start("heap", "ready", "churn", "done").expect("ready")
    recording = tracer.attach(target, options=["--buffer-size", "64k"])
    recording.collector.signal(signal.SIGSTOP)
    target.resume().expect("done")
    recording.collector.signal(signal.SIGCONT)
    target.finish()
    report = recording.finish().report()
    report.assert_incomplete("lost")
    assert report.details["Lost Events"] > 0
    assert re.search("incomplete|lost", report.screen, re.IGNORECASE)


def test_small_blocks_are_estimated_apart_from_the_exact_figures(tracer):
    recording = tracer.collect("heap", "small_leak", "early", threshold=None,
                               options=["--sample-interval", "8k"])
    report = recording.report()
    recording.truth().assert_exact(report)
    row = report.row("small_leak", "SMALL BLOCKS (ESTIMATED)")
    # With about 780 samples, a quarter is seven standard deviations.
    assert row["BYTES"] == pytest.approx(recording.truth().facts["bytes"], rel=0.25)
    assert row["SAMPLES"] == pytest.approx(780, rel=0.25)


def test_sampling_can_be_turned_off(tracer):
    report = tracer.collect("heap", "small_leak", "early", threshold=None,
                            options=["--sample-interval", 0]).report()
    assert report.sites() == {"early": (1, MIB)}
    assert "small_leak <- " not in report.path.read_text()


@pytest.mark.smoke
def test_profile_collects_and_reports_with_the_options_of_both(tracer):
    process = tracer.run(*tracer.command("--cutoff", 1, "heap", "early", "late", "exit_7",
                                         verb="profile"), status=7)
    report = Report(*tracer.sessions(), process)
    assert report.sites() == {"late": (1, 2 * MIB)}
    assert report.ledger()["LIVE BYTES"] == 3 * MIB
    assert all(line.startswith("allocated ") for line in process.stdout.splitlines())
    assert "late" in process.stderr
    assert "Generated report file: " in process.stderr
