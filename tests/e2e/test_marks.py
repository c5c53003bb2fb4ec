"""memtrace.h, NVTX from NVIDIA's headers, and doubles of ROCTx, mstx and libnvToolsExt."""
import re
import signal

import pytest

from harness import machine
from harness.process import wait_until

VARIABLES = {"NVTX_INJECTION64_PATH", "MSTX_INJECTION_PATH", "PYTHONPATH"}
NVTX_PLAIN = {("mark", "mark A"): 1, ("mark", "mark Ex"): 1, ("range", "push A"): 1,
              ("range", "push Ex"): 1, ("range", "start A"): 1, ("range", "start Ex"): 1}
NVTX_OTHERS = {
    ("mark", "mark W é€😀"): 1, ("mark", "mark Ex W"): 1, ("mark", ""): 3,
    ("range", "start W"): 1, ("range", "push W"): 1,
    ("mark", "registered A"): 1, ("mark", "registered W"): 1,
    ("range", "in one"): 1, ("range", "in two"): 1, ("range", "started in one"): 1,
}


def counts(report):
    return {(row["KIND"], row["TEXT"]): row["COUNT"] for row in report.rows("MARKS", None)}


def assert_end_in_order(report, *texts):
    ends = {row["TEXT"]: row["FIRST TIME (ns)"] + (row["DURATION (ns)"] or 0)
            for row in report.rows("MARKS", None)}
    times = [ends[text] for text in texts]
    assert times == sorted(set(times)), ends


def reserves(report):
    return {row["DEVICE"]: (row["PEAK RESERVED BYTES"], row["RESERVED AT END"])
            for row in report.rows("POOL RESERVE", "pool")}


def collect_with(tracer, setting, *program):
    command = tracer.command("--", *program)
    process = tracer.run("env", setting, *command)
    return process, tracer.report(tracer.sessions()[-1])


def test_calls_do_nothing_untraced(workspace):
    process = workspace.run("marks", "phases", "steps", "texts")
    assert (process.stdout, process.stderr, list(workspace.folder.iterdir())) == ("", "", [])


def test_ranges_steps_and_a_pool(tracer):
    recording = tracer.collect("marks", "steps", "pool", "text_on_untouched_pages")
    report = recording.report()
    assert counts(report) == {("range", "outer"): 1, ("range", "in a thread"): 200,
                              ("range", "nap"): 3, ("step", ""): 3, ("mark", "done"): 1,
                              ("mark", "untouched"): 1}
    durations = {row["TEXT"]: row["DURATION (ns)"] for row in report.rows("MARKS", None)}
    least = 0 if "time-stamp counter" in report.notes else 29e6
    assert least <= durations["nap"] <= durations["outer"]
    recording.truth().assert_exact(report, "pool")
    assert reserves(report) == {"fpga:1": (65536, 65536)}
    assert len(recording.report(cutoff=1).rows("MARKS", None)) == 3


@pytest.mark.engine("ptrace")
def test_ranges_past_the_limit_are_counted_and_the_rest_still_pair(tracer):
    report = tracer.collect("marks", "too_deep").report()
    assert counts(report)["range", "deep"] == 65535
    assert "further ones were left out (5 times)" in report.notes
    assert_end_in_order(report, "back", "outermost")


def test_marks_after_attach(tracer):
    report = tracer.follow("marks", "ready", "phases").report()
    assert counts(report) == {("mark", "warm"): 2, ("range", "epoch"): 2, ("range", "endless"): 1}


def test_window_by_marks_is_exact(tracer):
    """Each block's size is one bit."""
    recording = tracer.collect("marks", "phases")
    for options, size in {
        ("--to", "warm"): 1,
        ("--from", "warm"): 254,
        ("--from", "warm", "--to", "warm"): 62,
        ("--from", "epoch", "--to", "epoch"): 28,
        ("--from", "0", "--to", "epoch"): 15,
        ("--from", "epoch", "--to", "endless"): 252,
    }.items():
        assert recording.report(*options).ledger("pool")["ALLOCATED BYTES"] == size, options
    for options, message in {
        ("--from", "Epo"): "--from: 'Epo'.*similar marks: 'epoch'$",
        ("--to", "1,5"): "--to: '1,5'.*seconds.*'warm', 'epoch', 'endless'$",
        ("--from", "endless", "--to", "epoch"): "window is empty",
        ("--from", "endless", "--to", "0.000001"): "window is empty",
    }.items():
        process = tracer.run(tracer.memtrace, "report", "-i", recording.session, *options, status=2)
        assert re.search(message, process.stderr), process


def test_texts_stay_text(tracer):
    recording = tracer.collect("marks", "texts")
    report = recording.report("--from", 'say "hi", twice', "--to", "=cmd()")
    assert len(counts(report)) == 4
    report = recording.report()
    texts = {text for _, text in counts(report)}
    assert texts == {'say "hi", twice', r"two\x0alines", r"\x1b[2Jclear", "'=cmd()",
                     "bad \ufffd\ufffd", "größe", "", "x" * 4095}
    refusal = tracer.run(tracer.memtrace, "report", "-i", recording.session, "--to", "\033?",
                         status=2).stderr
    assert "clear" in refusal and refusal.count("\n") == 1 and len(refusal) < 400
    assert "\033" not in refusal + report.screen


@pytest.mark.parametrize("program", ["nvtx-user", "nvtx-library-user"])
def test_nvtx_in_every_form(tracer, program):
    report = tracer.collect("sh", "-c", f"cd /; {machine.built(program)} plain wide domains",
                            threshold=None).report()
    assert counts(report) == NVTX_PLAIN | NVTX_OTHERS
    assert_end_in_order(report, "push Ex", "push A")
    assert_end_in_order(report, "start Ex", "start A")
    assert_end_in_order(report, "start W", "push W", "in one", "started in one", "in two")
    assert not report.rows("LIVE AT END")
    report.assert_complete()


def test_double_of_nvtx_library_after_attach(tracer):
    report = tracer.follow(machine.built("nvtx-library-user"), "ready", "plain", "wide").report()
    assert NVTX_PLAIN.items() < counts(report).items()
    assert "could not be read (5 times)" in report.notes


def test_earlier_nvtx_tool_still_hears(tracer):
    setting = f"NVTX_INJECTION64_PATH={tracer.programs}/plugins/libnvtx-tool.so"
    process, report = collect_with(tracer, setting, machine.built("nvtx-user"), "plain")
    assert process.stdout == tracer.run("env", setting, "nvtx-user", "plain").stdout
    assert "its own range ends" in process.stdout
    assert counts(report) == NVTX_PLAIN


def test_double_of_roctx(tracer):
    report = tracer.collect("roctx-user").report()
    assert set(counts(report).values()) == {1}
    assert_end_in_order(report, "pushed", "first", "point", "second")


def test_double_of_mstx(tracer):
    recording = tracer.collect("mstx-user", "marks", "heaps_that_add", "heaps_that_replace")
    report = recording.report()
    assert_end_in_order(report, "plain", "point", "in a domain", "point in a domain")
    recording.truth().assert_sites(report, "pool")
    assert {row["DEVICE"]: row["LIVE BYTES"] for row in report.rows("MEMORY SUMMARY", "pool")} \
        == {"npu:3": 400, "npu:0": 512}
    assert reserves(report) == {"npu:3": (12288, 10240), "npu:0": (6144, 6144)}


@pytest.mark.parametrize("variable", ["MSTX_INJECTION_PATH", "LD_PRELOAD"])
def test_double_of_mstx_with_an_earlier_tool(tracer, variable):
    process, report = collect_with(tracer, f"{variable}={tracer.programs}/plugins/libmstx-tool.so",
                                   "mstx-user", "heaps_that_add")
    assert "tool_regions 3" in process.stdout
    assert report.sites("LIVE AT END", "pool") == {"heaps_that_add": (1, 400)}


def test_environment_differs_by_the_injection_variables_alone(tracer):
    recording = tracer.collect("env")
    traced, plain = (set(run.stdout.splitlines()) for run in (recording.target, tracer.run("env")))
    added = dict(line.split("=", 1) for line in traced - plain)
    assert plain < traced and set(added) == VARIABLES
    assert all(path.startswith(f"{recording.session}/") for path in added.values())
    assert not [path for path in recording.session.iterdir() if path.is_dir()]


@pytest.mark.needs("namespaces")
@pytest.mark.engine("ptrace")
def test_session_on_a_noexec_mount(tracer):
    script = ('mkdir out && mount -t tmpfs -o noexec none out && "$@" && '
              'cp out/*/report.csv . && ! test -e "$(cat folder)"')
    program = f'dirname "$NVTX_INJECTION64_PATH" >folder; {machine.built("nvtx-user")} plain'
    tracer.run(*tracer.unshare(), "sh", "-c", script, "sh",
               *tracer.command("-o", "out", "sh", "-c", program, verb="profile"))
    assert "mark Ex" in (tracer.folder / "report.csv").read_text()


@pytest.mark.needs("root")
@pytest.mark.parametrize("options, owner", [([], 65534), (["--as-root"], 0)])
def test_under_sudo_the_library_belongs_to_its_user(workspace, public_build, options, owner):
    workspace.folder.chmod(0o777)
    script = 'f=$NVTX_INJECTION64_PATH; stat -c %u "$f" "${f%/*}" "${f%/*/*}"; "$0" marks'
    process = workspace.run("env", "SUDO_UID=65534", "SUDO_GID=65534", workspace.memtrace,
                            "collect", *options, "sh", "-c", script, public_build[1] / "mstx-user")
    assert process.stdout.split() == [str(owner)] * 3


@pytest.mark.parametrize("scenarios", [["plain", "ready"], ["ready"]], ids=["loaded", "unloaded"])
def test_program_outlives_memtrace_and_the_library(tracer, scenarios):
    recording = tracer.launch(machine.built("nvtx-user"), *scenarios, "plain", "domains", "goodbye")
    recording.target.expect("ready")
    recording.collector.signal(signal.SIGKILL)
    tracer.run("rm", "-r", *tracer.sessions())
    recording.target.resume()
    wait_until(lambda: "goodbye" in recording.target.stdout, "the program's end")
