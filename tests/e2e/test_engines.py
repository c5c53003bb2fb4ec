"""The choice of an engine, and that it makes no difference to the figures."""
import contextlib
import re

import pytest

from harness.engines import ENGINES
from harness.machine import installed
from harness.report import Report
from harness.tracer import Tracer
from harness.truth import Truth

needs_uprobes = pytest.mark.needs("root", "bpf")


def assert_took(engine, workspace, collector):
    assert f"with the {engine} engine" in collector.stderr
    (session,) = workspace.folder.glob("memtrace-*")
    report = Report(session, workspace.run(workspace.memtrace, "report", "-i", session))
    assert (report.details["Engine"], report.details["Engine Used"]) == ("auto", engine)
    report.assert_complete()
    return report


def assert_launch_takes(engine, workspace, layer):
    words = ["heap", "early"] if layer == "heap" else ["--layers", layer, "mappings", "hole"]
    collector = workspace.run(workspace.memtrace, "collect", *words)
    assert words[-1] in assert_took(engine, workspace, collector).sites(layer=layer)


def attach(engine, workspace, target, *options, pid=None):
    collector = workspace.start(workspace.memtrace, "collect", "-p", pid or target.pid, *options)
    collector.expect("recording", on_stderr=True)
    target.finish()
    return assert_took(engine, workspace, collector.finish())


@needs_uprobes
@pytest.mark.parametrize("layer, engine", [("heap", "ptrace"), ("mapping", "uprobe")])
def test_auto_launches_with_ptrace_for_the_heap_alone(workspace, layer, engine):
    assert_launch_takes(engine, workspace, layer)


@needs_uprobes
@pytest.mark.parametrize("layer, engine", [("heap", "ptrace"), ("mapping", "uprobe")])
def test_auto_attaches_with_ptrace_for_the_heap_alone(workspace, layer, engine):
    target = workspace.start("heap", "ready", "early").expect("ready")
    report = attach(engine, workspace, target, "--layers", layer)
    assert report.ledger(layer)["LIVE BYTES"] >= 1 << 20


@needs_uprobes
def test_auto_attaches_with_uprobes_where_ptrace_is_refused(workspace):
    debugger = workspace.start(installed("strace"), "-o", "/dev/null", "heap", "early", "ready",
                               "late").expect("ready")
    pid = Truth(debugger.stdout).pid_of("early")
    assert attach("uprobe", workspace, debugger, pid=pid).sites() == {"late": (1, 2 << 20)}


@needs_uprobes
def test_second_memtrace_is_refused_and_the_first_stays_exact(workspace):
    target = workspace.start("heap", "ready", "early").expect("ready")
    first = workspace.start(workspace.memtrace, "collect", "-p", target.pid)
    first.expect("recording", on_stderr=True)
    second = workspace.run(workspace.memtrace, "collect", "-p", target.pid, status=125)
    assert "another memtrace is recording it" in second.stderr
    target.finish()
    assert assert_took("ptrace", workspace, first.finish()).sites() == {"early": (1, 1 << 20)}


@pytest.mark.needs("root", "bpf", "namespaces")
@pytest.mark.x86_64
def test_program_that_will_turn_on_a_shadow_stack_gets_no_hooks(workspace):
    """The processor's flag is a double: a changed copy of /proc/cpuinfo."""
    workspace.write("cpuinfo", "flags : user_shstk\n")
    script = ('mount --bind cpuinfo /proc/cpuinfo && '
              'GLIBC_TUNABLES=glibc.cpu.hwcaps=SHSTK exec "$0" collect "$@" heap early')
    command = [*workspace.unshare(), "sh", "-c", script, workspace.memtrace]
    assert "shadow stack" in workspace.run(*command, "--engine=ptrace", status=125).stderr
    report = assert_took("uprobe", workspace, workspace.run(*command))
    assert report.sites() == {"early": (1, 1 << 20)}


@pytest.mark.parametrize("layer", ["heap", "mapping"])
def test_ordinary_user_launches_with_no_set_up(unprivileged, layer):
    assert_launch_takes("ptrace", unprivileged, layer)


def test_ordinary_user_attaches_with_no_set_up(unprivileged):
    target = unprivileged.start("heap", "ready", "early").expect("ready")
    assert attach("ptrace", unprivileged, target).sites() == {"early": (1, 1 << 20)}


def test_named_engine_that_cannot_run_is_an_error_that_names_the_other(unprivileged):
    process = unprivileged.run(unprivileged.memtrace, "collect", "--engine", "uprobe", "heap",
                               "early", status=125)
    assert "sudo" in process.stderr and "--engine ptrace" in process.stderr
    assert process.stdout == ""


def test_doctor_tells_an_ordinary_user_that_ptrace_works(unprivileged):
    findings = unprivileged.run(unprivileged.memtrace, "doctor").stdout
    assert re.search(r"^ptrace engine +ok\n +attaching with -p: yes$", findings, re.MULTILINE)


def figures(report):
    """All that depends neither on times nor on PIDs, in an order that does not either."""
    def comparable(section):
        return sorted(sorted((column, str(value)) for column, value in row.items()
                             if column not in ("PID", "ALLOCATION TIME (ns)"))
                      for row in report.rows(section, None) if row["PID"] != "all")

    report.assert_complete()
    return {section: comparable(section)
            for section in ("MEMORY SUMMARY", "TOP ALLOCATORS", "AT PEAK", "LIVE AT END",
                            "SUPPRESSED", "TEMPORARY ALLOCATIONS")}


@needs_uprobes
@pytest.mark.parametrize("command, threshold", [
    (["heap", "family", "glibc_extras", "failures", "realloc_across_edges"], 0),
    (["heap", "family", "edges", "realloc_across_edges", "small_leak"], None),
    (["heap-musl-static", "family"], 0),
    (["operators", "every_operator", "nested_calls", "throwing"], 0),
    (["mappings", "hole", "fixed_inside", "remap_larger", "opened_later"], 0),
    (["processes", "work", "plugin", "fork_and_exec"], 0),
    (["unusual", "coroutines"], 0),
], ids=["malloc", "threshold", "musl", "operators", "mappings", "processes", "coroutines"])
def test_engines_give_equal_figures(public_build, command, threshold):
    def figures_on(engine):
        with contextlib.closing(Tracer(*public_build, engine)) as tracer:
            return figures(tracer.collect(*command, threshold=threshold).report())

    first, second = map(figures_on, ENGINES)
    assert first["TOP ALLOCATORS"]
    for section in first:
        assert first[section] == second[section], section
