"""When the system does not let memtrace trace, the message names the cause and the way out."""
import os
import pwd
import shutil

import pytest

from harness.machine import installed
from harness.report import Report
from harness.truth import Truth

on_ptrace = pytest.mark.engine("ptrace")
OWNER = pwd.getpwnam("daemon")


def assert_refused(tracer, command, *phrases):
    process = tracer.run(*command, status=125)
    for phrase in phrases:
        assert phrase in process.stderr
    assert process.stdout == ""
    assert tracer.sessions() == []


def test_launch_in_a_container_without_the_right_to_trace(tracer):
    assert_refused(tracer, ["without_ptrace", *tracer.command("heap", "early")],
                   "seccomp filter", "--cap-add=SYS_PTRACE")


@on_ptrace
def test_attach_in_a_container_without_the_right_to_trace(tracer):
    target = tracer.start("heap", "ready", "early").expect("ready")
    assert_refused(tracer, ["without_ptrace", *tracer.command("-p", target.pid)],
                   "seccomp filter", "--cap-add=SYS_PTRACE")
    target.finish()


def test_doctor_in_a_container_without_the_right_to_trace(unprivileged):
    findings = unprivileged.run("without_ptrace", unprivileged.memtrace, "doctor", status=1).stdout
    (verdict,) = (line for line in findings.splitlines() if line.startswith("ptrace engine"))
    assert "no: " in verdict and "seccomp filter" in verdict and "SYS_PTRACE" in verdict


def start_debugged(tracer):
    debugger = tracer.start(installed("strace"), "-o", "/dev/null", "heap", "early", "ready",
                            "late").expect("ready")
    return debugger, Truth(debugger.stdout).pid_of("early")


@on_ptrace
def test_attach_to_a_process_that_has_a_debugger(tracer):
    debugger, pid = start_debugged(tracer)
    assert_refused(tracer, tracer.command("-p", pid),
                   f"already traced by strace (PID {debugger.pid})", "--engine uprobe -p")
    assert "late" in debugger.finish().stdout


@pytest.mark.engine("uprobe")
def test_uprobes_are_the_way_past_a_debugger(tracer):
    debugger, pid = start_debugged(tracer)
    recording = tracer.attach(debugger, pid=pid)
    debugger.finish()
    assert recording.finish().report().sites() == {"late": (1, 2 << 20)}


@on_ptrace
def test_launch_under_a_debugger_that_follows_children(tracer):
    debugger = [installed("strace"), "-f", "-o", "/dev/null"]
    assert_refused(tracer, [*debugger, *tracer.command("heap", "early")],
                   "already traced by strace", "detach")


def make_setuid(workspace, program):
    path = workspace.folder / "privileged"
    shutil.copy(program, path)
    os.chown(path, OWNER.pw_uid, OWNER.pw_gid)
    path.chmod(0o4755)
    return path


@on_ptrace
@pytest.mark.needs("root", "setuid")
def test_launch_of_a_setuid_program(tracer):
    program = make_setuid(tracer, installed("id"))
    assert_refused(tracer, tracer.command(program, "-u"), "is setuid", "sudo")


@on_ptrace
@pytest.mark.needs("root", "setuid")
def test_attach_to_a_setuid_program(tracer):
    target = tracer.start(make_setuid(tracer, tracer.programs / "heap"), "ready").expect("ready")
    assert_refused(tracer, tracer.command("-p", target.pid), "is setuid", "sudo")
    target.finish()


@pytest.mark.needs("root", "setuid")
def test_root_traces_a_setuid_program_with_its_rights(workspace):
    program = make_setuid(workspace, installed("id"))
    collector = workspace.run(workspace.memtrace, "profile", "--memory-threshold", 0, program, "-u")
    assert collector.stdout == f"{OWNER.pw_uid}\n"
    report = Report(*workspace.folder.glob("memtrace-*"), collector)
    report.assert_complete()
    assert report.ledger()["ALLOCATION COUNT"] > 0


@on_ptrace
@pytest.mark.needs("root", "setuid")
def test_setuid_child_keeps_its_rights_and_the_gap_is_reported(tracer):
    program = make_setuid(tracer, installed("id"))
    recording = tracer.collect("sh", "-c", '"$0" -u; true', program)
    assert recording.target.stdout == f"{OWNER.pw_uid}\n"
    recording.report().assert_incomplete("privileged is setuid.*sudo")


@on_ptrace
@pytest.mark.smoke("6.1")
@pytest.mark.guest_only
def test_yama(tracer, set_yama_scope):
    set_yama_scope(1)
    target = tracer.start("heap", "ready").expect("ready")
    assert_refused(tracer, tracer.command("-p", target.pid), "Yama", "ptrace_scope is 1",
                   "launch the program under memtrace", "sudo")
    target.finish()
    assert "attaching with -p: no: Yama" in tracer.run(tracer.memtrace, "doctor").stdout

    set_yama_scope(2)
    assert_refused(tracer, tracer.command("heap", "early"), "Yama", "ptrace_scope is 2", "sudo")

    set_yama_scope(1)
    recording = tracer.collect("heap", "early")
    recording.truth().assert_exact(recording.report())
