"""memtrace top, in tmux and without a terminal."""
import contextlib
import os
import re
import signal
from pathlib import Path

import pytest

from harness.process import wait_until
from harness.terminal import Terminal

STATUS = 7
QUICK = ["--interval", "0.1", "--sample-interval", "16k"]
TABLE = r"^ +64\.0 MiB +- +- +1  load_table \(watched\.c:\d+\) <- serve"
LEAK = r"\+[\d.]+ [KM]iB .*  leak_request \(watched\.c:\d+\)"
SMALL_LEAK = r"^ *~[\d.]+ [KM]iB +~\+[\d.]+ [KM]iB .* ~[\d,]+  leak_small"
HOSTILE = re.escape("evil\\x1b]2;owned\\x07\ufffd漢 (\\x1b[2Jtwo\\x0alines.c:3)")
KEYS = r"^ q quit .*\n\Z"


@pytest.fixture
def terminal(tracer):
    with contextlib.closing(Terminal(tracer)) as terminal:
        terminal.type("stty -g >modes")
        yield terminal
        (tracer.folder / "stop").touch()


def top(tracer, *arguments):
    return tracer.command(*QUICK, *arguments, threshold=None, verb="top")


def start_view(tracer, terminal, *arguments):
    """Returns memtrace's PID."""
    terminal.type("XDG_RUNTIME_DIR=$HOME sh -c 'echo $$ >pid; exec \"$@\"' -",
                  *top(tracer, *arguments), "; echo status $?")
    terminal.expect(KEYS, tracer.engine)
    return int((tracer.folder / "pid").read_text())


def rounds(tracer):
    return int.from_bytes((tracer.folder / "rounds").read_bytes(), "little")


def await_rounds(tracer, count):
    goal = rounds(tracer) + count
    wait_until(lambda: rounds(tracer) >= goal, "the program to go on")


def assert_restored(terminal):
    wait_until(lambda: terminal.state("alternate_on") == "0", "the earlier screen")
    assert (terminal.state("cursor_flag"), terminal.state("keypad_cursor_flag")) == ("1", "0")
    terminal.type("stty -g | cmp - modes; echo modes $?")
    assert "modes 0" in terminal.expect(r"modes \d")


def test_launched(tracer, terminal):
    start_view(tracer, terminal, "watched", "serve")
    terminal.expect(r"^watched \(\d+\) .* RSS [\d.]+ MiB", "^output: ready$",
                    r"^> heap +~[\d.]+ MiB +~[\d.]+ [KM]iB +~[\d.]+ MiB +~?[\d.]+ [KM]iB",
                    rf"FASTEST GROWING in heap\n.*{LEAK}", rf"LARGEST in heap\n{TABLE}",
                    SMALL_LEAK, HOSTILE)
    assert "owned" not in terminal.state("pane_title")

    terminal.press("p")
    paused = terminal.expect("^PAUSED", "p resume")
    await_rounds(tracer, 50)
    assert terminal.screen() == paused
    terminal.press("s", "s")
    terminal.expect(r"BUSIEST in heap\n.*  churn ")
    terminal.press("s", "s", "End", "Up", "Home", "Enter")
    terminal.expect(r"^ +0  leak_request  .*watched\.c:\d+", r"^ +1  serve ", r" _start ")
    terminal.press("Escape")
    terminal.expect("LARGEST in heap")
    terminal.press("p", "Tab")
    terminal.expect("^> mapping", r"3\.0 MiB .*  map_arena", r"\[heap\] load_table", "p pause")

    terminal.resize(12, 3)
    terminal.expect(r"\A.*\.\.\.\n.*\n q quit")
    terminal.resize(130, 40)
    terminal.expect(r"\A(.*\n){39} q quit", "map_arena .* <- main$")

    terminal.press("q")
    terminal.expect("^ready$", "waiting for watched")
    await_rounds(tracer, 5)
    (tracer.folder / "stop").touch()
    terminal.expect(f"^goodbye\nstatus {STATUS}$")
    assert_restored(terminal)
    assert not list(tracer.folder.glob("memtrace*"))


def test_attached_through_a_stopped_terminal(tracer, terminal):
    target = tracer.start("watched", "serve").expect("ready")
    start_view(tracer, terminal, "-o", "out", "--buffer-size", "64k", "-p", target.pid)
    target.resume()
    terminal.expect("since attaching", TABLE, LEAK)

    terminal.press("C-s")
    await_rounds(tracer, 20)
    stopped = terminal.screen()
    (session,) = tracer.sessions("out")
    size = sum(file.stat().st_size for file in session.iterdir())
    await_rounds(tracer, 150)
    assert terminal.screen() == stopped
    assert sum(file.stat().st_size for file in session.iterdir()) > size
    terminal.press("C-q", "p")
    shown = re.search(r"([\d,]+)  leak_request", terminal.expect("^PAUSED"))

    terminal.press("q")
    terminal.expect("^Generated data files path", "^status 0$")
    assert_restored(terminal)
    await_rounds(tracer, 5)
    report = tracer.report(session)
    assert report.details["Complete"] == "yes"
    row = report.row("leak_request", "LIVE AT END")
    assert int(shown[1].replace(",", "")) <= row["COUNT"] <= rounds(tracer)


@pytest.mark.engine("ptrace")
def test_ctrl_c_is_the_programs_and_ctrl_z_is_off(tracer, terminal):
    start_view(tracer, terminal, "watched", "with_child")
    terminal.expect("in 2 processes", r"^> heap .* all$", r"\[\d+\] load_table")
    terminal.press("C-z", "Tab")
    screen = terminal.expect(r"^> heap .* \d+ watched$", "1  load_table")
    assert screen.count("load_table") == 1
    terminal.press("C-c")
    terminal.expect("^At the end: watched", "^status 130$")
    assert_restored(terminal)


@pytest.mark.engine("ptrace")
def test_killed(tracer, terminal):
    pid = start_view(tracer, terminal, "watched", "serve")
    terminal.expect(TABLE)
    os.kill(pid, signal.SIGKILL)
    terminal.expect("ready$")
    assert_restored(terminal)
    await_rounds(tracer, 5)
    (tracer.folder / "stop").touch()
    terminal.expect("goodbye$")


@pytest.mark.engine("ptrace")
@pytest.mark.parametrize("way_out", ["terminated", "hung up"])
def test_an_attached_process_outlasts_the_view(tracer, terminal, way_out):
    target = tracer.start("watched", "serve").expect("ready")
    pid = start_view(tracer, terminal, "-p", target.pid)
    target.resume()
    terminal.expect(TABLE)
    if way_out == "terminated":
        os.kill(pid, signal.SIGTERM)
        terminal.expect("^At the end: watched", TABLE, "^status 0$")
        assert_restored(terminal)
    else:
        terminal.hang_up()
    status = Path(f"/proc/{target.pid}/status")
    wait_until(lambda: "TracerPid:\t0" in status.read_text(), "memtrace to let go")
    (tracer.folder / "stop").touch()
    target.finish(STATUS)


@pytest.mark.engine("ptrace")
def test_the_programs_streams(tracer, terminal):
    tracer.write("input", "from a file\n")
    terminal.type(*top(tracer, "sh -c 'cat; echo aside >/dev/stderr' <input >output"))
    terminal.expect("^aside$", "^At the end")
    assert (tracer.folder / "output").read_text() == "from a file\n"

    terminal.type("clear; TERM=dumb", *top(tracer, "true"))
    terminal.expect("TERM is 'dumb'.* plain frames", r"^At the end: true")
    terminal.type("clear;", *top(tracer, "absent; echo status $?"))
    terminal.expect("cannot run absent", "^status 127$")
    assert_restored(terminal)

    flood = "head -c 5242880 /dev/zero; echo last"
    terminal.type("clear;", *top(tracer, f"--layers mapping sh -c '{flood}'"))
    terminal.expect(r"the first 1\.0 MiB of the program's output were dropped", "^last$")


def test_plain_frames_end_with_the_reports_figures(tracer):
    process = tracer.start(*top(tracer, "-o", "out", "--sort", "Growth", "watched", "serve"))
    process.resume().expect("leak_request", on_stderr=True)
    wait_until(lambda: re.search(LEAK, process.stderr), "a growing stack")
    (tracer.folder / "stop").touch()
    process.finish(STATUS)
    assert process.stdout == "\033[1mready\033[0m\ngoodbye\n"
    assert "\033" not in process.stderr

    last = process.stderr[process.stderr.index("At the end"):]
    assert re.search(HOSTILE, last)
    assert re.search(rf" {rounds(tracer):,}  leak_request", last)
    heap = tracer.report(*tracer.sessions("out")).ledger()
    live, peak = (f"~{heap[f'TOTAL {each} BYTES'] / 2**20:.1f} MiB" for each in ("LIVE", "PEAK"))
    assert re.search(rf"^> heap +{live} +~\S+ \S+ +{peak} ", last, re.MULTILINE)


@pytest.mark.engine("ptrace")
def test_plain_frames_stop_with_their_reader(tracer):
    target = tracer.start("watched", "serve").expect("ready").resume()
    command = " ".join(map(str, top(tracer, "-p", target.pid)))
    assert "leak_request" in tracer.run("sh", "-c", f"{command} | grep -m1 leak_request").stdout
    await_rounds(tracer, 5)
    assert not tracer.sessions()


@pytest.mark.parametrize("options, cause", [
    (["--interval", "0.01"], "--interval: give at least 0.1"),
    (["--sort", "name"], "--sort: 'name' is none of"),
    (["--max-session-size", "1M"], "add -o DIR"),
])
def test_bad_usage(workspace, options, cause):
    assert cause in workspace.run(workspace.memtrace, "top", *options, "true", status=125).stderr
