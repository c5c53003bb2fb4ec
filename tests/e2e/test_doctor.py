"""doctor's trial recording. The hardened kernel is a double: tests/programs/doctor/."""
import re

import pytest


def verdict(process, engine):
    return re.search(f"^{engine} engine +(.*)$", process.stdout, re.MULTILINE)[1]


def test_an_engine_that_records_is_ok_and_leaves_nothing(tracer):
    doctor = tracer.run(tracer.memtrace, "doctor")
    assert verdict(doctor, tracer.engine) == "ok"
    assert doctor.stderr == ""
    assert list(tracer.folder.iterdir()) == []


@pytest.mark.smoke("6.12")
@pytest.mark.guest_only
def test_both_engines_record_on_a_kernel_with_kprobes(workspace):
    doctor = workspace.run(workspace.memtrace, "doctor")
    assert (verdict(doctor, "ptrace"), verdict(doctor, "uprobe")) == ("ok", "ok")
    assert "seen by kprobes" in doctor.stdout


@pytest.mark.parametrize("action, cause", [("refuse", "cannot write to .*Input/output error"),
                                           ("kill", "memtrace was killed: Bad system call")])
def test_double_of_a_kernel_that_forbids_writes_to_code(unprivileged, action, cause):
    doctor = unprivileged.run("read-only-code-double", action, unprivileged.memtrace, "doctor",
                              status=1)
    assert re.match(f"no: a trial recording failed: .*{cause}", verdict(doctor, "ptrace"))
    assert "attaching with -p: yes" not in doctor.stdout
    assert list(unprivileged.folder.iterdir()) == []


def test_double_that_discards_writes_to_code(unprivileged):
    """Every call succeeds, so only the result of the recording can tell."""
    doctor = unprivileged.run("env", f"LD_PRELOAD={unprivileged.programs}/liblost-jumps-double.so",
                              unprivileged.memtrace, "doctor", status=1)
    assert re.match(r"no: .*a malloc of \d+ bytes was not seen", verdict(doctor, "ptrace"))
