"""memtrace debug: breakpoints and run control, from scripts and at a terminal."""
import contextlib
import re
import signal
from pathlib import Path

import pytest

from harness.process import wait_until
from harness.terminal import Terminal

pytestmark = pytest.mark.engine("ptrace")

STATUS = 7
SOURCE = (Path(__file__).parents[1] / "programs/debugged.c").read_text().splitlines()
MARKED_LINE = 1 + next(i for i, line in enumerate(SOURCE) if "the marked line" in line)


def start(tracer, script, *target):
    tracer.write("script", script)
    return tracer.start(tracer.memtrace, "debug", "--batch", "-x", "script", *target)


def assert_in_order(text, *patterns):
    position = 0
    for pattern in patterns:
        match = re.compile(pattern, re.MULTILINE).search(text, position)
        assert match, f"{pattern!r} is missing after {text[:position][-200:]!r} in:\n{text}"
        position = match.end()


def stop(number, event, function, stage):
    return (rf"^Breakpoint {number}: {event}.*\n  thread \d+ of process \d+, in {function} .*\n"
            rf"\(memtrace\) x int32 stage\n(.*\n)?.*\s{stage}$")


def is_untraced_and_running(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return "TracerPid:\t0\n" in status and re.search(r"State:\t[RS]", status)


def test_blocks_are_followed_while_python_shuts_down(tracer):
    script = tracer.write("job.py", "kept = bytearray(30 << 20)")
    run = start(tracer, "break free size >= 30M\ncontinue\nblocks heap\ncontinue\n",
                "/usr/bin/python3", script).finish()
    assert_in_order(run.stderr, r"^Breakpoint 1: release of 30\.0 MiB", "^heap on host: ",
                    "has exited with status 0")


def test_each_stop_is_at_its_event(tracer):
    go_on = "continue\nx int32 stage\n"
    run = start(tracer, "break alloc size >= 10M\nbreak alloc in make_note\n"
                        f"break debugged.c:{MARKED_LINE}\nbreak drop_table\nbreak fail\n"
                        "break live>20M\nbreak alloc layer mapping and size==3MiB\n"
                        "run\nx int32 stage\nbreak free $block\ndelete 1\n" + go_on * 7 +
                        "breakpoints\ncontinue\n", "debugged").finish(STATUS)
    assert run.stdout == "finished at stage 200\n"
    assert_in_order(run.stderr,
                    stop(1, r"allocated 12\.0 MiB", "load_table", 1),
                    stop(2, "allocated 7 B", "make_note", 3),
                    stop(3, "reached", "make_note", 3),
                    stop(4, "reached", "drop_table", 4),
                    stop(8, r"release of 12\.0 MiB", "drop_table", 5),
                    stop(5, "failed to allocate .* heap", "overreach", 6),
                    stop(6, r"20\.0 MiB live", "fill_cache", 119),
                    stop(7, r"allocated 3\.0 MiB .* mapping", "map_arena", 150),
                    r"^ +2 +1  alloc in make_note$", f"exited with status {STATUS}")


def test_no_hit_of_any_thread_or_child_is_missed(tracer):
    calls = 4 * 5 + 1
    run = start(tracer, "break handle_request\nbreak alloc size == 7777\nrun\nthreads\n" +
                "continue\n" * 2 * calls, "--", "debugged", "threads").finish(STATUS)
    for event in "1: reached", "2: allocated":
        places = re.findall(rf"^Breakpoint {event}.*\n  thread (\d+) of process (\d+), in "
                            "handle_request", run.stderr, re.MULTILINE)
        assert len(places) == calls
        assert (len(set(places)), len({pid for _, pid in places})) == (5, 2)
    assert re.search(r"^\* +\d+ +\d+  debugged +handle_request", run.stderr, re.MULTILINE)
    assert "has run on" not in run.stderr


def test_pending_until_the_library_loads(tracer):
    run = start(tracer, "break first_constructor\nbreakpoints\nrun\n", "debugged", "plugin")
    assert_in_order(run.finish(STATUS).stderr, r"first_constructor \(pending\)",
                    r"in first_constructor \(plugin\.c:\d+\)", "Detached")


def test_fatal_signal(tracer):
    run = start(tracer, "run\ncontinue\n", "debugged", "crash").finish(128 + signal.SIGSEGV)
    assert_in_order(run.stderr, "SIGSEGV at address 0x10;", r"in crash \(debugged\.c:\d+\)",
                    "killed by signal 11")


def test_kernel_by_name(tracer):
    run = start(tracer, "break kernel other\nbreak kernel sca*\nrun\n",
                "env", "OCL_ICD_VENDORS=pocl.icd", "opencl-user", "start", "kernels")
    assert_in_order(run.finish().stderr, r"^Breakpoint 2: launch of scale on opencl:0\n.* in run ")


def test_python(tracer):
    tracer.write("job.py", "import memtrace\n"
                           "def load():\n    return bytearray(5_000_000)\n"
                           "other = bytearray(5_000_000)\n"
                           "for step in range(1, 5):\n"
                           "    print('step', step, flush=True)\n"
                           "    memtrace.mark(f'batch {step}')\n"
                           "    memtrace.step()\n"
                           "data = load()\n")
    run = start(tracer, "break mark batch 2\nbreak step 4\nbreak alloc in load size > 4M\n"
                        "run\ncontinue\ncontinue\nbt\ncontinue\n", "python3", "job.py").finish()
    assert_in_order(run.stderr, '^Breakpoint 1: mark "batch 2"', "^Breakpoint 2: step 4 begins",
                    r"^Breakpoint 3: allocated 4\.8 MiB.*\n.* in load \(job\.py:3\)",
                    r"<module>.*job\.py:9", "exited with status 0")


@pytest.mark.parametrize("leaving", ["quit", "detach"])
def test_attached_server_runs_on(tracer, leaving):
    server = tracer.start("server", "large_blocks").expect("ready")
    run = start(tracer, "break alloc in leak_request\ncontinue\ndelete\nbreak refresh_cache\n"
                        f"continue\n{leaving}\n", "-p", server.pid).expect("(memtrace) continue")
    server.resume()
    assert_in_order(run.finish().stdout, r"allocated 2\.0 KiB.*\n.* in leak_request ",
                    r"reached refresh_cache\n.* in refresh_cache ", "runs on")
    assert is_untraced_and_running(server.pid)


@pytest.mark.parametrize("place", ["alloc in handle_request", "handle_request"])
def test_killed_while_stopped(tracer, place):
    server = tracer.start("debugged", "serve")
    tracer.write("script", f"break {place}\ncontinue\n")
    run = tracer.start(tracer.memtrace, "debug", "-x", "script", "-p", server.pid)
    run.expect("  thread ").signal(signal.SIGKILL)
    (tracer.folder / "stop").touch()
    assert server.finish(STATUS).stdout == "finished at stage 2\n"


def test_mistakes_get_a_message_and_the_script_goes_on(tracer):
    mistakes = {"brek alloc": "did you mean 'break'", "break aloc size > 1": "none of alloc",
                "break alloc size >= lots": "'lots'", "break alloc layer hep": "'hep'",
                "break alloc sise > 1": "not a condition", "break free 0x10": "no live block",
                "break live": "give a limit", "break a.c:x": "not FILE:LINE",
                "break job.py:3": "Python's lines", "delete 9": "no breakpoint '9'",
                "thread 1": "no stopped thread", "break 'alloc": "quote"}
    run = start(tracer, "\n".join(mistakes) + "\nrun\n", "debugged", "threads").finish(125)
    assert_in_order(run.stderr, *(f"script:{line}: .*{re.escape(message)}"
                                  for line, message in enumerate(mistakes.values(), 1)),
                    f"exited with status {STATUS}")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_script_as_an_editor_saves_it(tracer, encoding):
    text = "Break alloc size>=10 MB  # it's the table\r\n\r\n  # don't\r\n\trun\r\nquit"
    tracer.write("saved", "").write_bytes(text.encode(encoding))
    run = tracer.run(tracer.memtrace, "debug", "--batch", "-x", "saved", "debugged",
                     status=128 + signal.SIGKILL)
    assert_in_order(run.stderr, "in load_table", "Killed process")


def test_bad_usage(workspace):
    for arguments, status, message in [(["--batch"], 125, "add -x FILE"),
                                       (["--batch", "-x", "absent"], 125, "cannot read"),
                                       (["-x", "/dev/zero"], 2, "too long"),
                                       (["--engine", "uprobe"], 2, "only the ptrace engine")]:
        run = workspace.run(workspace.memtrace, "debug", *arguments, "true", status=status)
        assert message in run.stderr


def test_at_a_terminal(tracer):
    with contextlib.closing(Terminal(tracer, rows=60)) as terminal:
        terminal.type("stty -g >modes;", tracer.memtrace, "debug debugged serve; echo status $?")
        pid = int(re.search(r"Process (\d+)", terminal.expect(r"^\(memtrace\)$"))[1])
        terminal.type("contnue")
        terminal.expect(r"did you mean 'continue'\?\n\(memtrace\)$")
        terminal.press("junk", "C-c", "bre", "Tab", "Space", "al", "Tab", "size > 1M", "Enter")
        terminal.expect(r"^Breakpoint 1: alloc size > 1M\n\(memtrace\)$")
        terminal.type("run")
        terminal.expect(r"in load_table .*\n\(memtrace\)$")
        terminal.press("Up", "Up", "Enter")
        terminal.expect(r"^Breakpoint 2: alloc size > 1M\n\(memtrace\)$")
        terminal.type("c")
        wait_until(lambda: "tracing stop" not in Path(f"/proc/{pid}/status").read_text(),
                   "the program to go on")
        terminal.press("C-c")
        terminal.expect(r"^Interrupted\n.*\n\(memtrace\)$")
        terminal.press("C-c", "detach", "Enter")
        terminal.expect("waiting for debugged")
        assert is_untraced_and_running(pid)
        (tracer.folder / "stop").touch()
        terminal.expect("^finished at stage 2\nstatus 0$")
        terminal.type("stty -g | cmp - modes; echo modes $?")
        assert "modes 0" in terminal.expect(r"modes \d")
