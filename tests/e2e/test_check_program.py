"""`memtrace check -- APP`, and what `check` counts."""
import re
import signal

import pytest

from harness.machine import CHECKOUT, installed, python_with_torch

pytestmark = pytest.mark.engine("ptrace")
SOURCE = CHECKOUT / "tests/programs/gated/gated.c"


def check(tracer, *arguments, status):
    """Temporary sessions go to the workspace."""
    command = tracer.command(*arguments, threshold=None, verb="check")
    return tracer.run("env", f"TMPDIR={tracer.folder}", *command, status=status).stderr


def check_stored(tracer, *arguments, status):
    process = tracer.run(tracer.memtrace, "check", *arguments, status=status)
    return process.stdout + process.stderr


def failures(text):
    return re.findall(r"^  FAILED +(.*)", text, re.MULTILINE)


def test_the_session_is_kept_unless_it_passed(tracer):
    assert "removed" in check(tracer, "--max-live=1M", "gated", "borrow", 4, status=0)
    assert list(tracer.folder.iterdir()) == []
    text = check(tracer, "--max-live=1M", "--", "gated", "leak", 4, status=1)
    [session] = tracer.sessions()
    assert f"memtrace report -i {session}\n" in text
    check(tracer, "--max-live=1M", "-o", "out", "gated", "borrow", 4, status=0)
    assert len(tracer.sessions("out")) == 1


def test_standard_output_is_the_programs(tracer):
    command = tracer.command("--max-rss=1G", "echo", "--max-live", "-i", verb="check")
    assert tracer.run(*command).stdout == "--max-live -i\n"


def test_a_program_that_allocates_nothing(tracer):
    assert "never used" in check(tracer, "--max-live=0", "gated", status=0)
    assert "was deferred" in check(tracer, "--max-live=1M", "--start-paused", "gated", "leak", 4,
                                   status=2)


def test_small_blocks_count(tracer):
    text = check(tracer, "--max-live=1M", "-o", "out", "gated", "small", 150, status=1)
    [figure] = re.findall(r"has about .* \((\d+) bytes, estimated\)", text)
    assert int(figure) == pytest.approx(150 << 20, rel=0.25)
    assert "from leak_small at" in text
    for limit in "--max-live", "--max-peak":
        check_stored(tracer, "-i", "out", limit, "1M", status=1)
        check_stored(tracer, "-i", "out", limit, "300M", status=0)
        for near in int(figure) - 1, int(figure) + 1:
            assert "--memory-threshold 0" in check_stored(tracer, "-i", "out", limit, near,
                                                          status=2)


def test_blocks_that_were_not_sampled(tracer):
    check(tracer, "--max-live=1M", "--sample-interval=0", "-o", "out", "gated", "small", 20,
          "leak", 2, status=1)
    assert "were not sampled" in check_stored(tracer, "-i", "out", "--max-live=10M", status=2)
    # They cannot be more than the RSS.
    check_stored(tracer, "-i", "out", "--max-live=100M", status=0)


def test_the_line_is_named_before_the_largest_stack(tracer):
    text = check(tracer, "--max-live=1M", "gated", "leak", 1, "wide", 64, status=1)
    line = next(number for number, code in enumerate(SOURCE.read_text().splitlines(), 1)
                if "many stacks" in code)
    assert re.search(rf"bytes\)\n +4.0 MiB from leak_at_depth at \S*gated.c:{line}\n"
                     r" +1.0 MiB from leak at", text)


def test_mappings_count_where_touched_and_not_the_allocators(tracer):
    check(tracer, "--max-rss=1G", "-o", "out", "gated", "reserve", 512, "leak", 32, "map", 16,
          status=0)
    for limit in "--max-live", "--max-peak":
        for scope in "process", "session":
            arguments = "-i", "out", "--layers=mapping", "--scope", scope, limit
            check_stored(tracer, *arguments, "17M", status=0)
            text = check_stored(tracer, *arguments, "15M", status=1)
            assert re.findall(r"from (\w+) at", text) == ["map"]


def test_numpy_is_not_charged_for_address_space(tracer):
    check(tracer, "--max-live=32M", "--max-peak=32M", python_with_torch(), "-c", "import numpy",
          status=0)


def test_untraced_memory_does_not_pass_in_silence(tracer):
    text = check(tracer, "--max-live=10M", "-o", "out", "gated", "leak", 1, "hide", 96, status=2)
    assert "could not see into" in text
    assert "could not see into" in check_stored(tracer, "-i", "out", "--max-live=200M", status=0)
    check_stored(tracer, "-i", "out", "--max-live=100k", status=1)


def test_growth(tracer):
    text = check(tracer, "--max-growth=1M", "-o", "out", "gated", "grow", 40, status=1)
    assert len(failures(text)) == 1 and "from grow at" in text
    check_stored(tracer, "-i", "out", "--max-growth=41M", "--max-live=1M", status=0)
    known = tracer.write("known", "leak:^grow$\n")
    check_stored(tracer, "-i", "out", "--max-growth=1M", "--suppressions", known, status=0)
    check(tracer, "--max-growth=1M", "gated", "work", 40, status=0)


@pytest.mark.parametrize("name", ["SIGSEGV", "SIGABRT", "SIGKILL"])
def test_a_crash_never_passes(tracer, name):
    check(tracer, "--max-peak=1G", "-o", "out", "gated", "leak", 4, "die",
          getattr(signal, name).value, status=2)
    assert re.search(rf"gated \(PID \d+\) .* {name}\n",
                     check_stored(tracer, "-i", "out", "--max-peak=1G", status=2))
    assert "but for the crash" in check_stored(tracer, "-i", "out", "--max-live=1M", status=2)
    check_stored(tracer, "-i", "out", "--max-peak=1M", status=1)


@pytest.mark.parametrize("name", ["SIGPIPE", "SIGTERM", "SIGKILL"])
def test_ordinary_deaths_of_children(tracer, name):
    check(tracer, "--max-live=1M", "gated", "fork", 0, "borrow", 4, "die",
          getattr(signal, name).value, status=0)


def test_a_crash_that_the_parent_hides(tracer):
    program = "gated", "fork", 0, "leak", 4, "die", signal.SIGSEGV.value
    assert "crashed with SIGSEGV" in check(tracer, "--max-live=1G", *program, status=2)
    check(tracer, "--max-live=1M", "--allow-crash=gat*", *program, status=0)


def test_a_failing_program_never_passes(tracer):
    program = "gated", "fork", 8, "borrow", 4
    assert "status 8" in check(tracer, "--max-peak=1G", *program, status=2)
    check(tracer, "--max-peak=1M", *program, status=1)
    assert "missing" in check(tracer, "--max-peak=1G", "./missing", status=2)


def test_scope(tracer):
    script = "gated leak 3 map 3; gated leak 3 map 3"
    check(tracer, "--max-live=4M", "-o", "out", "sh", "-c", script, status=0)
    text = check_stored(tracer, "-i", "out", "--max-live=4M", status=1)
    assert len(failures(text)) == 2 and "ran: gated leak 3 map 3" in text
    check_stored(tracer, "-i", "out", "--max-live=4M", "--scope=process", status=0)
    # They never ran at the same time.
    check_stored(tracer, "-i", "out", "--max-peak=4M", status=0)
    check_stored(tracer, "-i", "out", "--max-live=2M", "--process=sh", status=0)
    check_stored(tracer, "-i", "out", "--max-live=2M", "--process=g*", status=1)
    assert "No process matches" in check_stored(tracer, "-i", "out", "--max-live=1G",
                                                "--process=other", status=2)


def test_a_tool_is_judged_if_it_is_the_projects_own_or_alone(tracer):
    tracer.copy_program("gated", "sed")
    assert "of sed (PID" in check(tracer, "--max-live=1M", "sh", "-c",
                                  "gated borrow 1; ./sed leak 4", status=1)
    check(tracer, "--max-rss=1", "sh", "-c", "true", status=1)


def test_around_ctest(tracer):
    def ctest(last, status):
        tracer.write("CTestTestfile.cmake", "".join(
            f"add_test(t{i} {tracer.programs}/gated {arguments})\n"
            for i, arguments in enumerate(["borrow 8", "wide 12", "wide 13", last])))
        return check(tracer, "--max-live=1M", "--", installed("ctest"), "-j2", status=status)

    assert "left out (ctest" in ctest("borrow 2", 0)
    text = ctest("leak 5", 1)
    assert len(failures(text)) == 1 and re.search(r"ran: \S+/gated leak 5\n", text)
    assert "ctest ended with status 8" in ctest("fork 1", 2)


def test_around_make_check_with_a_build(tracer):
    tracer.write("unit.c", "#include <stdlib.h>\n"
                 "int main(int argc, char **argv) { return !malloc(atoi(argv[1])); }\n")
    tracer.write("Makefile", "CFLAGS = -g\ncheck: unit\n\t./unit 8\n\t./unit $(SIZE) | cat\n")
    command = "--max-live=64k", "--", "make", "-B", "check"
    check(tracer, *command, "SIZE=8", status=0)
    text = check(tracer, *command, "SIZE=70000", status=1)
    [failure] = failures(text)
    assert "of unit (PID" in failure and "ran: ./unit 70000\n" in text and "unit.c:2\n" in text


def test_all_sessions_of_a_folder(tracer):
    tracer.run("mkdir", "out")
    arguments = "-i", "out", "--max-live=1M"
    assert "holds none" in check_stored(tracer, *arguments, "--all", status=2)
    for folder, action, number, status in [("out", "borrow", 4, 0), ("out/a", "die", 11, 2),
                                           ("out", "leak", 4, 1), ("out", "borrow", 4, 1)]:
        tracer.collect("gated", "borrow", 1, action, number, options=["-o", folder],
                       status=139 if action == "die" else 0)
        text = check_stored(tracer, *arguments, "--all", status=status)
    assert "2 passed, 1 failed, 1 not judged" in text
    check_stored(tracer, *arguments, status=0)
