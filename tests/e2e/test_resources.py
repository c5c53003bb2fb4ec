"""Programs that lock, move or unmap their memory, give up rights, or run under tight limits."""
import re
from pathlib import Path

import pytest

from harness.truth import Truth

MIB = 1 << 20
on_ptrace = pytest.mark.engine("ptrace")


@pytest.fixture
def tracer(tracer):
    tracer.threshold = None
    return tracer


def assert_exact(recording):
    report = recording.report()
    recording.truth().assert_sites(report)
    report.assert_complete()
    return report


def locked_kib(process):
    return Truth(process.stdout).facts["locked"]


@pytest.mark.parametrize("scenarios", [
    ["lock_all", "many_threads"], ["many_threads", "lock_all"], ["lock_too_much", "work"],
], ids=["threads_after", "threads_before", "over_the_limit"])
def test_recorder_is_not_locked_with_the_program(tracer, scenarios):
    """One arena, as each further one would take 64 MiB of an ordinary user's limit."""
    command = ["env", "MALLOC_ARENA_MAX=1", "resources", *scenarios, "say_locked"]
    untraced, recording = tracer.run(*command), tracer.collect(*command)
    assert_exact(recording)
    assert recording.truth().facts.get("refused") == Truth(untraced.stdout).facts.get("refused")
    assert 0 <= locked_kib(recording.target) - locked_kib(untraced) < 512


@on_ptrace
def test_attach_to_a_locked_process_locks_and_leaves_little(tracer):
    target = tracer.start("resources", "lock_all", "say_locked", "ready", "work", "done",
                          "lock_all", "say_locked").expect("ready")
    before = locked_kib(target)
    recording = tracer.attach(target)
    target.resume().expect("done")
    flags = re.findall(r"memfd:memtrace.*?VmFlags:(.*?)\n",
                       Path(f"/proc/{target.pid}/smaps").read_text(), re.DOTALL)
    assert flags and all(" dd " in each and " lo " not in each for each in flags)
    assert_exact(recording.interrupt())
    assert locked_kib(target.finish()) - before < 512


@pytest.mark.parametrize("scenarios, status", [
    (["brief_peak", "fill_rings"], 0), (["fill_rings", "brief_peak"], 0), (["crash_at_peak"], 139),
], ids=["before_churn", "after_churn", "crash"])
@pytest.mark.long_if(tracer="uprobe", status=0)  # its rings are not in the process
def test_brief_peak_of_rss_is_the_programs_own(tracer, scenarios, status):
    recording = tracer.collect("resources", *scenarios, status=status,
                               options=["--buffer-size", "2M" if tracer.uid else "32M"])
    rows = recording.report().rows("PROCESS MEMORY", None)
    assert 20 * MIB <= max(row["RSS"] for row in rows) < 24 * MIB


@pytest.mark.parametrize("scenarios", [
    ["undumpable", "threads", "late_allocator", "many_threads"],
    pytest.param(["forbid_ticks", "work", "child"], marks=pytest.mark.x86_64),
    ["drop_code", "work", "threads", "child"],
], ids=lambda scenarios: scenarios[0])
def test_figures_stay_exact(tracer, scenarios):
    report = assert_exact(tracer.collect("resources", *scenarios))
    assert float(report.details["Whole Stacks (%)"]) == 100


@on_ptrace
@pytest.mark.x86_64
def test_attach_to_a_process_that_may_not_read_the_clock(tracer):
    assert_exact(tracer.follow("resources", "forbid_ticks", "ready", "work", "child"))


@on_ptrace
def test_child_of_an_undumpable_process_runs_on_and_the_gap_is_told(tracer):
    recording = tracer.collect("resources", "undumpable", "child")
    report = recording.report()
    report.assert_incomplete("not traced.*undumpable")
    assert "work" not in report.sites() and len(recording.truth().blocks) == 3


@pytest.mark.needs("namespaces")
def test_child_in_an_empty_root_has_its_parents_libraries(tracer):
    recording = tracer.collect(*tracer.unshare(), "resources", "empty_root", "child", "work")
    assert float(assert_exact(recording).details["Whole Stacks (%)"]) == 100
    assert "warning" not in recording.collector.stderr


@pytest.mark.parametrize("scenarios, cause", [
    pytest.param(["set_gs", "work", "threads", "check_gs"], "gs register",
                 marks=pytest.mark.x86_64),
    pytest.param(["write_gs", "work", "child", "check_gs"], "gs register",
                 marks=pytest.mark.x86_64),
    (["unmap_strange_memory", "work"], "unmapped"),
], ids=["arch_prctl", "wrgsbase", "munmap"])
def test_program_takes_what_the_recorder_needs(tracer, scenarios, cause):
    recording = tracer.collect("resources", *scenarios)
    if tracer.engine == "ptrace":
        recording.report().assert_incomplete(f"ended early.*{cause}")
    else:
        assert_exact(recording)


@pytest.mark.parametrize("scenario, options", [
    pytest.param("copy_code", [], marks=pytest.mark.smoke("6.1", tracer="uprobe")),
    ("copy_code", ["--layers", "heap"]),
    ("refill_code", ["--probe", "alloc:own_allocator,size=arg1,ptr=ret,layer=pool"]),
], ids=["mremap", "mremap_unrecorded", "mmap"])
@pytest.mark.parametrize("launched", [True, False], ids=["launched", "attached"])
def test_program_that_copies_its_code_runs_on(tracer, scenario, options, launched):
    command = ["resources", "ready", scenario, "work", "threads"]
    if launched:
        recording = tracer.collect(*command, options=options)
    else:
        recording = tracer.attach(tracer.start(*command).expect("ready"), options=options)
        recording.target.finish()
    assert len(recording.finish().truth().blocks) == 9
    if tracer.engine == "ptrace":
        assert float(assert_exact(recording).details["Whole Stacks (%)"]) == 100
    else:
        recording.report().assert_incomplete("copy of its code")


@pytest.mark.no_snapshot
def test_threads_of_memtrace_do_not_grow_with_the_processes(tracer):
    """These are more than one system call can wait for."""
    recording = tracer.launch("resources", "children_at_once")
    recording.target.expect("ready")
    assert len(list(Path(f"/proc/{recording.collector.pid}/task").iterdir())) <= 6
    assert len(assert_exact(recording.finish()).rows("LIVE AT END")) == 140


@pytest.mark.smoke("6.1")
@pytest.mark.guest_only
def test_collector_stops_before_its_cgroup_runs_out(workspace):
    root = Path("/sys/fs/cgroup")
    (root / "cgroup.subtree_control").write_text("+memory")
    (root / "tight").mkdir()
    (root / "tight/memory.max").write_text(str(40 * MIB))
    confined = ["sh", "-c", f'echo $$ >{root}/tight/cgroup.procs && exec "$@"', "sh"]
    # It leaves the cgroup, so that its own growth has no part in the outcome.
    program = f"echo $$ >{root}/cgroup.procs && sprawl 100000 1 0 && echo done && cat"
    collector = workspace.start(*confined, workspace.memtrace, "collect", "--memory-threshold", 0,
                                "sh", "-c", program)
    collector.expect("left under the limit of its cgroup", on_stderr=True).expect("done").finish()
    (root / "tight/memory.max").write_text(str(6 * MIB))
    report = workspace.run(*confined, workspace.memtrace, "report", "-i",
                           *workspace.folder.glob("memtrace-*"), status=2)
    assert "out of memory" in report.stderr and "limit of its cgroup" in report.stderr
    assert "oom_kill 0" in (root / "tight/memory.events").read_text()
