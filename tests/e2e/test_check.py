"""`memtrace check`"""
import pytest

pytestmark = pytest.mark.engine("ptrace")


def record(tracer, *arguments, options=()):
    return tracer.collect("stepping", *arguments, options=options, threshold=None)


def check(tracer, session, *options, status):
    process = tracer.run(tracer.memtrace, "check", "-i", session, *options, status=status)
    return process.stdout + process.stderr


def test_each_limit_passes_at_its_figure_and_fails_below(tracer):
    recording = record(tracer, "leaky", 20)
    report = recording.report()
    rss = max(row["RSS"] for row in report.rows("PROCESS MEMORY", None))
    for option, layer, figure, culprit in [
            ("--max-peak", "heap", report.ledger()["PEAK BYTES"], "churn at"),
            ("--max-live", "heap", (1024 + 256) * 1024 + 20 * 10000, "set_up at"),
            ("--max-live", "mapping", 20 * 8192, "leak_pages at"),
            ("--max-step-leak", "all", 10000, "leak at"),
            ("--max-step-leak", "mapping", 8192, "leak_pages at"),
            ("--max-rss", "all", rss, "stepping (PID")]:
        limited = recording.session, "--layers", layer, option
        assert check(tracer, *limited, figure, status=0).endswith("Check passed.\n")
        failure = check(tracer, *limited, figure - 1, status=1)
        assert f"({figure} bytes)" in failure and culprit in failure

    known = tracer.write("known", "leak:^leak$\nleak:^leak_pages$\nleak:set_up\n")
    check(tracer, recording.session, "--suppressions", known, "--max-step-leak=0",
          "--max-live=256KiB", status=0)


def test_what_is_held_passes(tracer):
    check(tracer, record(tracer, "healthy", 23).session, "--max-step-leak", 0, status=0)


def test_what_cannot_be_judged_does_not_pass(tracer):
    short = record(tracer, "leaky", 4, options=["--layers", "heap"]).session
    assert "takes 5 steps" in check(tracer, short, "--max-step-leak", "1G", status=2)
    assert "pool layer was not recorded" in check(tracer, short, "--max-peak", "1G", "--layers",
                                                  "heap,pool", status=2)
    check(tracer, short, "--max-step-leak", "1G", "--max-peak", 1, status=1)
    assert "memtrace_step()" in check(tracer, record(tracer, "leaky", 0).session,
                                      "--max-step-leak", "1G", status=2)


def test_a_folder_covers_every_rank(tracer):
    for rank, mode in enumerate(["healthy", "leaky", "healthy"]):
        tracer.run("env", f"RANK={rank}", "WORLD_SIZE=3",
                   *tracer.command("-o", "job", "stepping", mode, 10, threshold=None))
    sessions = check(tracer, "job", "--max-step-leak", "1k", status=1).split(", rank ")[1:]
    assert [(text[0], "FAILED     --max" in text) for text in sessions] == [
        ("0", False), ("1", True), ("2", False)]


@pytest.mark.parametrize("arguments, cause", [
    (["-i", "."], "no limit was set"),
    (["--max-peak", "1G"], "no session was named"),
    (["-i", ".", "--max-peak", "lots"], "--max-peak: 'lots'"),
    (["-i", ".", "--max-live", "1", "--layers", "hep"], "--layers: 'hep'"),
    (["-i", ".", "--max-step-leek", "1"], "did you mean --max-step-leak"),
    (["--max-peak", "1G", "."], "name a session with -i ."),
    (["-i", ".", "--max-peak", "1G", "true"], "not both"),
    (["-i", ".", "--max-peak", "1G", "--no-inherit"], "--no-inherit is for recording"),
    (["--all", "--max-peak", "1G", "true"], "--all needs a folder"),
    (["--max-peak", "1G", "--scope=session", "--process=a", "true"], "leave out --scope"),
    (["--max-peak", "1G", "--engine=none", "true"], "--engine: 'none'"),
    (["-i", "missing", "--max-rss", "1G"], "cannot open missing"),
])
def test_bad_usage(workspace, arguments, cause):
    assert cause in workspace.run(workspace.memtrace, "check", *arguments, status=2).stderr
