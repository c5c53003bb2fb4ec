"""STEP LEAKS and MARK LEAKS, on a C program whose every block is known."""
import pytest

KIB = 1 << 10


def stepping(tracer, *arguments, options=()):
    return tracer.collect("stepping", *arguments, options=options, threshold=None)


def growing(report):
    return {row["FUNCTION"]: row["BYTES PER STEP"] for row in report.rows("STEP LEAKS", None)
            if row["VERDICT"] == "growing"}


def test_leaks_are_told_from_what_is_held(tracer):
    report = stepping(tracer, "leaky", 20).report()
    assert growing(report) == {"leak": 10000, "leak_pages": 8 * KIB}
    columns = "VERDICT", "COUNT", "BYTES", "STEP", "ESTIMATED", "FREED LATER"
    assert {row["FUNCTION"]: [row[column] for column in columns]
            for row in report.rows("STEP LEAKS")} == {
        "leak": ["growing", 18, 180000, 2, "no", "no"],
        "accumulate": ["held", 9, 9 * 64 * KIB, 2, "no", "yes"],
        "validate": ["held", 1, 256 * KIB, 3, "no", "no"],
    }
    assert "1. Step leak heap memory grows by 9.8 KiB a step" in report.screen
    assert "It is allocated at: stepping.c:" in " ".join(report.screen.split())


@pytest.mark.parametrize("arguments", [["small", 60], ["small", 60, "ranges"], ["threads", 60]])
def test_a_step_leak_of_small_blocks_is_found(tracer, arguments):
    report = stepping(tracer, *arguments).report()
    assert growing(report) == {"leak_small": pytest.approx(8000, rel=0.05)}
    assert report.row("leak_small", "STEP LEAKS")["ESTIMATED"] == "no"


@pytest.mark.engine("ptrace")
def test_a_chosen_interval_holds_in_steps_too(tracer):
    report = stepping(tracer, "small", 60, options=["--sample-interval", "8k"]).report()
    row = report.row("leak_small", "SMALL BLOCKS (ESTIMATED)")
    assert row["BYTES"] == row["SAMPLES"] * 8 * KIB
    assert growing(report) == {"leak_small": pytest.approx(8000, rel=0.25)}
    assert "grows by about" in report.screen


@pytest.mark.engine("ptrace")
def test_no_leak_and_no_verdict(tracer):
    report = stepping(tracer, "healthy", 21).report()
    assert growing(report) == {}
    assert "No step leak was seen in 21 steps." in report.screen

    report = stepping(tracer, "leaky", 4).report()
    assert report.row("leak", "STEP LEAKS")["VERDICT"] == "N/A"
    assert "that takes 5 steps, and the recording has 4" in report.screen

    report = stepping(tracer, "leaky", 0).report("--analysis", "leaks")
    assert "the session has no steps" in report.screen


@pytest.mark.engine("ptrace")
def test_steps_that_were_left_out_do_not_level_a_leak_off(tracer):
    report = stepping(tracer, "leaky", 40, options=["--steps", "5,6,7,8,9,10"]).report()
    assert growing(report) == {"leak": 10000, "leak_pages": 8 * KIB}
    assert report.row("leak", "STEP LEAKS")["STEP"] == 5


def test_mark_leaks(tracer):
    recording = stepping(tracer, "leaky", 8)
    for index, kept in (2, {"validate": (1, 256 * KIB)}), (4, {"accumulate": (1, 64 * KIB)}):
        report = recording.report("--leak-marks", "batch", "--start-index", index)
        assert report.sites("MARK LEAKS") == {"leak": (1, 10000), **kept}
        assert report.sites("MARK LEAKS", "mapping") == {"leak_pages": (1, 8 * KIB)}
    assert "Mark leak 64.0 KiB of heap memory allocated between marks 4 and 5" in report.screen

    for options, cause in [(["Batch"], "no mark is named 'Batch', but one is named 'batch'"),
                           (["batch", "--start-index", 6], "needs 9 marks 'batch', and no process "
                                                           "made more than 8")]:
        refusal = tracer.run(tracer.memtrace, "report", "-i", recording.session, "--leak-marks",
                             *options, status=2)
        assert cause in refusal.stderr
