"""The options of collect, and profile."""
import re
import signal
from pathlib import Path

import pytest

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


def test_launched_program_runs_on_after_the_duration(tracer):
    recording = tracer.launch("heap", "early", "ready", "late", "exit_7", options=["-d", 1])
    assert recording.collector.expect("recording has stopped", on_stderr=True).running
    report = recording.finish(7).report()
    assert "late" in recording.target.stdout
    assert report.sites() == {"early": (1, MIB)}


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


def assert_loss_is_told(report):
    lost = report.details["Lost Events"]
    assert lost > 0 and report.details["Complete"] == "no"
    assert f"INCOMPLETE: {lost:,} events" in report.screen
    assert "--buffer-size" in report.screen
    assert "no leak" not in report.screen.lower()


@pytest.mark.parametrize("options", [[], ["--buffer-size", "64k"]], ids=["default", "tiny"])
def test_churn_is_exact_or_its_losses_are_counted(tracer, options):
    recording = tracer.collect("heap", "churn", options=options)
    report, facts = recording.report(), recording.truth().facts
    if options and report.details["Lost Events"]:
        assert_loss_is_told(report)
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
    assert_loss_is_told(recording.finish().report())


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
    assert report.rows("SMALL BLOCKS (ESTIMATED)") == []
    assert "small_leak" not in report.sites("GROWTH")


def test_profile_collects_and_reports_with_the_options_of_both(tracer):
    process = tracer.run(*tracer.command("--cutoff", 1, "heap", "early", "late", "exit_7",
                                         verb="profile"), status=7)
    report = Report(*tracer.sessions(), process)
    assert report.sites() == {"late": (1, 2 * MIB)}
    assert report.ledger()["LIVE BYTES"] == 3 * MIB
    assert all(line.startswith("allocated ") for line in process.stdout.splitlines())
    assert "late" in process.stderr
    assert "Generated report file: " in process.stderr
