"""Children, execs, plugins and namespaces of a launched program."""
from pathlib import Path

import pytest

from harness.report import frames
from harness.tracer import each_threshold  # noqa: F401

pytestmark = pytest.mark.long_if(tracer="uprobe", each_threshold=None)


@pytest.mark.parametrize("scenario", [
    "child", "many_children", "spawn", "double_fork", "thread_execs", "main_exits_first",
    "late_allocator", "plugins_in_turn", "many_plugins",
])
def test_nothing_is_missed(tracer, scenario):
    recording = tracer.collect("processes", scenario)
    report = recording.report()
    recording.truth().assert_sites(report)
    report.assert_complete()


@pytest.mark.parametrize("script", [
    "heap family", "exec heap family", "heap family | cat; heap late",
])
def test_shell_wrapper(tracer, script):
    recording = tracer.collect("sh", "-c", script)
    report = recording.report()
    recording.truth().assert_sites(report)
    report.assert_complete()


def test_child_that_frees_an_inherited_block_and_execs(tracer):
    recording = tracer.collect("processes", "fork_and_exec", threshold=2000)
    report, truth = recording.report(), recording.truth()
    parent, child = truth.pid_of("fork_and_exec"), truth.pid_of("after_exec")
    columns = "PID", "ALLOCATED BYTES", "DEALLOCATION COUNT", "LIVE BYTES"
    ledgers = [tuple(row[column] for column in columns) for row in report.rows("MEMORY SUMMARY")]
    assert sorted(ledgers, key=lambda ledger: ledger[1]) == [
        (parent, 4000, 0, 4000), (child, 6000, 0, 0), (child, 7000, 0, 7000),
        ("all", 17000, 0, 11000),
    ]
    assert report.sites("LIVE AT END") == {"fork_and_exec": (1, 4000), "after_exec": (1, 7000)}
    assert report.ledger(pid="all")["PEAK BYTES"] == 11000


def test_total_peak_is_the_highest_simultaneous_sum(tracer):
    report = tracer.collect("processes", "many_children", threshold=2000).report()
    total = report.ledger(pid="all")
    assert (total["ALLOCATED BYTES"], total["PEAK BYTES"]) == (12 * 8000, 5000)
    assert "Live at end adds up processes" in report.screen


def test_no_inherit_leaves_children_out_and_still_follows_exec(tracer):
    recording = tracer.collect("processes", "child", "spawn", "exec", options=["--no-inherit"])
    report = recording.report()
    pids = [block.pid for block in recording.truth().blocks]
    assert len(set(pids)) == 3
    assert {row["PID"] for row in report.rows("MEMORY SUMMARY")} - {"all"} == {pids[-1]}
    assert report.sites()["after_exec"] == (1, 7000)
    assert "work" not in report.sites()


@pytest.mark.parametrize("scenario", ["plugin", "deepbind_plugin"])
@pytest.mark.smoke("6.12", scenario="plugin", each_threshold=0)
def test_constructor_of_a_plugin_has_its_whole_stack(tracer, scenario):
    row = tracer.collect("processes", scenario).report().row("first_constructor")
    stack = frames(row)
    assert (row["BYTES"], Path(row["MODULE"]).name) == (12345, "libfirst.so")
    assert stack[stack.index("load"):][:3] == ["load", scenario, "main"]
    assert stack[-1] == "_start"


def test_other_processes_are_not_recorded(tracer):
    recording = tracer.launch("heap", "ready", "early")
    recording.target.expect("ready")
    tracer.run("heap", "family")
    recording.finish().truth().assert_exact(recording.report())


def container(tracer, *scenarios):
    """A root that exists only in its own namespaces, with musl for its libc."""
    script = """
        mkdir root && mount -t tmpfs none root && mkdir root/lib &&
        cp /lib/ld-musl-*.so.1 root/lib && cp "$0" root/app && exec chroot root /app "$@"
    """
    return [*tracer.unshare("--pid", "--fork"), "sh", "-c", script, tracer.programs / "heap-musl",
            *scenarios]


def assert_container_figures(report):
    for section in "TOP ALLOCATORS", "LIVE AT END":
        sites = report.sites(section)
        assert (sites.get("early"), sites.get("late")) == ((1, 1 << 20), (1, 2 << 20)), sites
    assert "heap.c:" in report.row("early")["SOURCE"]


@pytest.mark.needs("namespaces")
def test_program_that_enters_a_container(tracer):
    assert_container_figures(tracer.collect(*container(tracer, "early", "late")).report())


@pytest.mark.needs("namespaces")
def test_attach_from_outside_a_container(tracer):
    assert_container_figures(tracer.follow(*container(tracer, "ready", "early", "late")).report())


@pytest.mark.needs("namespaces")
def test_memtrace_inside_a_container(tracer):
    tracer.run(*tracer.unshare("--pid", "--fork", "--mount-proc"),
               *tracer.command("heap-musl", "early", "late"))
    assert_container_figures(tracer.report(*tracer.sessions()))
