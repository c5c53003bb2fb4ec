"""Bad input gets a message that names the cause and the fix, and loses nothing."""
import re
import struct
from pathlib import Path

import pytest

from harness.report import Report
from harness.truth import Truth

OWN_FAILURE, CANNOT_RUN, NOT_FOUND, BAD_INPUT = 125, 126, 127, 2
# From memtrace-session(5).
RECORDS, HEADER_SIZE = "records", 16


def assert_refused(process, status, *patterns):
    process.finish(status)
    assert process.stdout == ""
    for pattern in patterns:
        assert re.search(pattern, process.stderr, re.IGNORECASE), process


@pytest.mark.parametrize("options, patterns", [
    (["--memory-treshold", "1"], ["--memory-treshold", "--memory-threshold"]),
    (["--memory-threshold", "lots"], ["--memory-threshold", "lots"]),
    (["--memory-threshold=-1"], ["--memory-threshold"]),
    (["--buffer-size", "99999999999999999999G"], ["--buffer-size"]),
    (["--engine", "uprob"], ["uprob", "uprobe"]),
    (["--layers", "haep"], ["haep", "heap"]),
    (["--trace", "cpu"], ["cpu", "memory"]),
    (["--call-stack", "c:many"], ["--call-stack"]),
    (["--call-stack", "c,java"], ["--call-stack", "java"]),
    (["--call-stack", "python:1000"], ["--call-stack", "384"]),
    (["--probe", "alloc:pool_take"], ["--probe", "size"]),
    (["--probe", "alloc:pool_take,size=arg0,ptr=ret"], ["--probe", "arg0"]),
    (["--watch", "aten::addmm"], ["--watch", "END"]),
    (["--watch", "addmm:first,relu"], ["--watch", "addmm:first"]),
    (["--watch", "addmm,relu,full"], ["--watch", "full-content"]),
    (["--watch", "variable=counter"], ["--watch", "symbol=NAME or alloc=FUNCTION"]),
    (["--watch", "symbol="], ["--watch", "a name must follow"]),
    (["--watch", "alloc=make,size=8"], ["--watch", "size=8", "length=N"]),
    (["--watch", "alloc=make,length=0"], ["--watch", "more than 0"]),
    (["-d", "soon"], ["soon"]),
], ids=lambda value: value[0])
def test_bad_option_of_collect_runs_nothing(workspace, options, patterns):
    process = workspace.start(workspace.memtrace, "collect", *options, "heap", "early")
    assert_refused(process, OWN_FAILURE, *patterns)
    assert list(workspace.folder.iterdir()) == []


@pytest.mark.parametrize("arguments, status, patterns", [
    (["colect"], BAD_INPUT, ["colect", "collect"]),
    (["collect"], OWN_FAILURE, ["-p"]),
    (["collect", "-p", "me"], OWN_FAILURE, [r"\bme\b"]),
    (["profile", "--cutoff", "few", "heap", "early"], OWN_FAILURE, ["--cutoff"]),
    (["profile", "--suppressions", "absent", "heap", "early"], OWN_FAILURE, ["absent"]),
    (["report"], BAD_INPUT, ["-i"]),
    (["report", "-i", "absent"], BAD_INPUT, ["absent"]),
    (["report", "-i", "."], BAD_INPUT, ["session", "collect"]),
    (["report", "-i", ".", "--cutof", "3"], BAD_INPUT, ["--cutoff"]),
], ids=lambda value: "_".join(value) if isinstance(value, list) else "")
def test_bad_usage(workspace, arguments, status, patterns):
    assert_refused(workspace.start(workspace.memtrace, *arguments), status, *patterns)
    assert list(workspace.folder.iterdir()) == []


@pytest.mark.parametrize("options, pattern", [
    (["--skip-frames", "("], "--skip-frames"),
    (["--from", "5", "--to", "1"], "--from"),
    (["--suppressions", "absent.supp"], "absent.supp"),
    (["--suppressions", "bad.supp"], r"bad\.supp.*2"),
], ids=["pattern", "window", "no_suppressions", "bad_suppressions"])
@pytest.mark.engine("ptrace")
def test_bad_option_of_report_keeps_the_earlier_report(tracer, options, pattern):
    recording = tracer.collect("heap", "early")
    path = recording.report().path
    before = path.read_bytes()
    tracer.write("bad.supp", "leak:fine\nno colon here\n")
    process = tracer.start(tracer.memtrace, "report", "-i", recording.session, *options)
    assert_refused(process, BAD_INPUT, pattern)
    assert path.read_bytes() == before


@pytest.mark.parametrize("program, status, cause", [
    ("./absent", NOT_FOUND, "no such file|not found"),
    ("absent", NOT_FOUND, "no such file|not found"),
    ("./text", CANNOT_RUN, "permission|executable"),
    pytest.param("heap-32-bit", OWN_FAILURE, "32-bit", marks=pytest.mark.x86_64),
])
def test_program_that_cannot_be_traced(tracer, program, status, cause):
    tracer.write("text", "not a program\n")
    assert_refused(tracer.launch(program, "early").collector, status, re.escape(program), cause)
    assert tracer.sessions() == []


def test_no_such_pid(tracer):
    beyond_the_last = Path("/proc/sys/kernel/pid_max").read_text().strip()
    assert_refused(tracer.start(*tracer.command("-p", beyond_the_last)), OWN_FAILURE,
                   beyond_the_last, "no (such )?process")
    assert tracer.sessions() == []


@pytest.mark.x86_64
def test_32_bit_process_is_refused_and_unharmed(tracer):
    target = tracer.start("heap-32-bit", "ready", "family").expect("ready")
    assert_refused(tracer.start(*tracer.command("-p", target.pid)), OWN_FAILURE, "32-bit")
    target.finish()


@pytest.mark.x86_64
def test_32_bit_child_runs_and_is_reported_as_a_gap(tracer):
    recording = tracer.collect("sh", "-c", "heap-32-bit early && heap late")
    report = recording.report()
    report.assert_incomplete("32-bit")
    assert report.sites()["late"] == (1, 2 << 20)


@pytest.mark.parametrize("output", ["file", "file/out", "/proc/out"])
def test_output_folder_that_cannot_be_written(tracer, output):
    file = tracer.write("file", "precious")
    assert_refused(tracer.launch("heap", "early", options=["-o", output]).collector, OWN_FAILURE,
                   output, r"-o\b|--output")
    assert file.read_text() == "precious"


@pytest.mark.needs("namespaces")
def test_full_disk_spares_the_program_and_leaves_a_readable_prefix(tracer):
    # With noexec, the launch files go elsewhere and take none of the room.
    script = """
        mkdir small && mount -t tmpfs -o size=1m,noexec none small || exit
        head -c 780k /dev/zero >small/other
        "$@"; status=$?
        cp -r small/memtrace-* . && exit $status
    """
    command = tracer.command("-o", "small", "heap", "churn", "churn", "late")
    process = tracer.run(*tracer.unshare(), "sh", "-c", script, "sh", *command, status=OWN_FAILURE)
    assert [block.function for block in Truth(process.stdout).blocks] == ["late"]
    assert re.search("no space|full", process.stderr, re.IGNORECASE)
    report = tracer.report(*tracer.sessions())
    assert report.details["Complete"] == "no"
    assert report.row("churn")["COUNT"] > 0


@pytest.fixture
def records(tracer):
    """The file of a session of several chunks."""
    return tracer.collect("heap", "early", "churn", "late").session / RECORDS


def test_session_cut_anywhere_gives_a_prefix_marked_as_one(tracer, records):
    whole = records.read_bytes()
    counts = []
    for length in [HEADER_SIZE + 5, *range(101, len(whole), len(whole) // 8), len(whole) - 1]:
        records.write_bytes(whole[:length])
        process = tracer.start(tracer.memtrace, "report", "-i", records.parent)
        if process.wait() == BAD_INPUT and not counts:
            assert_refused(process, BAD_INPUT, "cut|empty|short|ends")
            continue
        report = Report(records.parent, process.finish())
        report.assert_incomplete("cut|end")
        counts.append(report.sites().get("churn", (0, 0))[0])
    assert counts == sorted(counts) and counts[-1] > 0


def test_damaged_session_says_so_and_is_left_as_it_is(tracer, records):
    damaged = bytearray(records.read_bytes())
    damaged[len(damaged) * 3 // 4] ^= 0xff
    records.write_bytes(damaged)
    report = tracer.report(records.parent)
    report.assert_incomplete("damaged")
    assert "late" not in report.sites()
    assert records.read_bytes() == damaged


@pytest.mark.parametrize("content, patterns", [
    (b"MEMTRACE" + struct.pack("<Ii", 999, ~999), ["newer", "upgrade|update|newer memtrace"]),
    (b"something else, and long enough", ["not a .*session"]),
    (b"", ["empty|cut|short"]),
], ids=["newer", "foreign", "empty"])
def test_session_that_cannot_be_read(workspace, content, patterns):
    (workspace.folder / RECORDS).write_bytes(content)
    assert_refused(workspace.start(workspace.memtrace, "report", "-i", "."), BAD_INPUT, *patterns)
    assert (workspace.folder / RECORDS).read_bytes() == content


def test_uprobes_without_privileges(unprivileged):
    process = unprivileged.start(unprivileged.memtrace, "collect", "--engine", "uprobe", "heap",
                                 "early")
    assert_refused(process, OWN_FAILURE, "root", "CAP_BPF")
    assert list(unprivileged.folder.iterdir()) == []
