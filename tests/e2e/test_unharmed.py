"""The traced program behaves as it does untraced, whatever happens to memtrace."""
import os
import pty
import re
import select
import shlex
import signal
from pathlib import Path

import pytest

from harness.process import wait_until
from harness.tracer import each_threshold  # noqa: F401
from harness.truth import Truth

pytestmark = pytest.mark.long_if(tracer="uprobe", each_threshold=None)


@pytest.mark.parametrize("program, scenarios, status", [
    ("heap", ["early", "exit_7"], 7),
    ("processes", ["work", "segfault"], 128 + signal.SIGSEGV),
    ("processes", ["own_handlers", "work"], 0),
    ("processes", ["close_everything", "work", "plugin", "child"], 0),
], ids=["exit", "crash", "own_handlers", "closed_descriptors"])
def test_status_is_the_programs_and_the_figures_are_whole(tracer, program, scenarios, status):
    recording = tracer.collect(program, *scenarios, status=status)
    report = recording.report()
    recording.truth().assert_sites(report)
    report.assert_complete()


@pytest.mark.parametrize("command", [
    ["env", "-u", "NVTX_INJECTION64_PATH", "-u", "MSTX_INJECTION_PATH", "-u", "PYTHONPATH"],
    ["ls", "/proc/self/fd"],
    ["grep", "-E", "^(Sig(Blk|Ign)|Umask|Uid|Gid|Cap|NoNewPrivs|Cpus)", "/proc/self/status"],
    ["cat", "/proc/self/limits", "/proc/self/personality"],
    ["printf", "[%s]", "", "two words", "--help", "-o", "é"],
], ids=["environment", "descriptors", "signals_and_rights", "limits", "arguments"])
def test_program_inherits_what_it_would_untraced(tracer, command):
    assert tracer.collect(*command).target.stdout == tracer.run(*command).stdout


def test_seccomp_allow_list_of_a_launched_program(tracer):
    recording = tracer.collect("processes", "sandbox", "work")
    recording.truth().assert_sites(recording.report())


def test_sandboxed_process_survives_an_attach_or_is_refused(tracer):
    target = tracer.start("processes", "sandbox", "ready", "work").expect("ready")
    collector = tracer.start(*tracer.command("-p", target.pid))
    wait_until(lambda: "recording" in collector.stderr or not collector.running, "the attach")
    target.finish()
    if collector.wait() == 0:
        Truth(target.stdout).assert_sites(tracer.report(*tracer.sessions()))
    else:
        assert "seccomp" in collector.finish(125).stderr


def test_killed_program_leaves_a_report(tracer):
    recording = tracer.launch("heap", "family", "ready")
    recording.target.expect("ready")
    os.kill(recording.truth().pid_of("use_malloc"), signal.SIGKILL)
    report = recording.finish(128 + signal.SIGKILL).report()
    recording.truth().assert_sites(report)
    assert report.fields("EXECUTION")["Exit Status"] == 137
    assert re.search("exit status 137|SIGKILL", report.screen)


def test_launched_program_outlives_a_killed_memtrace(tracer):
    recording = tracer.launch("processes", "work", "ready", "plugin", "child", "work", "done")
    recording.target.expect("ready")
    wait_until(lambda: tracer.start(tracer.memtrace, "report", "--print-only", "-i",
                                    *tracer.sessions()).wait() == 0, "the process to be stored")
    recording.collector.signal(signal.SIGKILL).finish(-signal.SIGKILL)
    wait_until(lambda: "done" in recording.target.stdout, "the program to run on")
    assert len(recording.truth().blocks) == 7
    tracer.report(*tracer.sessions()).assert_incomplete("cut|end")


def test_attached_process_outlives_a_killed_memtrace_and_can_be_traced_again(tracer):
    target = tracer.start("heap", "ready", "churn", "done", "early").expect("ready")
    tracer.attach(target).collector.signal(signal.SIGKILL).finish(-signal.SIGKILL)
    target.resume().expect("done")
    recording = tracer.attach(target)
    target.finish()
    recording.finish().truth().assert_exact(recording.report())


def test_sigterm_to_memtrace_leaves_a_whole_session(tracer):
    target = tracer.start("heap", "ready", "early", "done").expect("ready")
    recording = tracer.attach(target)
    target.resume().expect("done")
    recording.collector.signal(signal.SIGTERM).wait()
    recording.truth().assert_exact(recording.report())
    target.finish()


class Shell:
    """An interactive shell with job control, on a terminal of its own."""

    def __init__(self, tracer):
        self.terminal, far_end = pty.openpty()
        os.fchown(far_end, tracer.uid, -1)
        # The first terminal that a session's leader opens becomes its controlling one.
        tracer.start("sh", "-c", 'exec bash --norc --noediting -i <>"$0" >&0 2>&0',
                     os.ttyname(far_end))
        self.far_end = far_end
        self.text = self.unread = ""

    def type(self, keys):
        os.write(self.terminal, keys.encode())

    def expect(self, text):
        def shown():
            if select.select([self.terminal], [], [], 0)[0]:
                news = os.read(self.terminal, 65536).decode(errors="replace")
                print(news, end="")
                self.text += news
                self.unread += news
            return text in self.unread

        wait_until(shown, repr(text))
        self.unread = self.unread.partition(text)[2]

    def run(self, command):
        self.type(shlex.join(map(str, command)) + '; echo "status $?"\n')


@pytest.fixture
def shell(tracer):
    shell = Shell(tracer)
    yield shell
    os.close(shell.terminal)
    os.close(shell.far_end)


def test_program_reads_the_terminal(tracer, shell):
    shell.run(tracer.command("sh", "-c", 'echo "name"?; read name; echo "hello, $name"'))
    shell.expect("name?")
    shell.type("world\n")
    shell.expect("hello, world")
    shell.expect("status 0")


def test_ctrl_c_ends_the_program_and_keeps_the_session(tracer, shell):
    shell.run(tracer.command("heap", "early", "ready"))
    shell.expect("early\r\nready")
    shell.type("\x03")
    shell.expect("Generated data files path")
    shell.expect("status 130")
    Truth(shell.text).assert_sites(tracer.report(*tracer.sessions()))


def test_ctrl_c_reaches_a_handler_and_recording_goes_on(tracer, shell):
    script = 'trap "heap late; exit 3" INT; heap early ready'
    shell.run(tracer.command("sh", "-c", script))
    shell.expect("early\r\nready")
    shell.type("\x03")
    shell.expect("status 3")
    assert tracer.report(*tracer.sessions()).sites()["late"] == (1, 2 << 20)


def test_ctrl_z_stops_the_job_and_fg_resumes_it(tracer, shell):
    shell.run(tracer.command("heap", "early", "ready", "late", "exit_7"))
    shell.expect("early\r\nready")
    status = Path(f"/proc/{Truth(shell.text).pid_of('early')}/status")
    shell.type("\x1a")
    shell.expect("Stopped")
    wait_until(lambda: re.search(r"State:\t[Tt]", status.read_text()), "the program to stop")
    shell.run(["fg"])
    wait_until(lambda: "State:\tS" in status.read_text(), "the program to read again")
    shell.type("\n")
    shell.expect("status 7")
    Truth(shell.text).assert_exact(tracer.report(*tracer.sessions()))
