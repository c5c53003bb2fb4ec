"""--trace access on CUDA with no GPU: the real tool, patch and cubin, on a Sanitizer double."""
import re
import signal
import subprocess

import pytest

from harness import machine, reverse
from harness.process import wait_until

TRACE = ["--trace", "access"]
# The low 12 bits of an sm_90 instruction: LDG, STS, LDS, STG and REDG.
OPCODES = [0x981, 0x388, 0x984, 0x986, 0x98e]

pytestmark = pytest.mark.engine("ptrace")


@pytest.fixture(scope="module")
def offsets():
    cubin = machine.PROGRAMS / machine.built("reverse.cubin")
    dump = subprocess.run(["readelf", "-x", ".text._Z7reversePKfPfPj", cubin], text=True,
                          capture_output=True, check=True).stdout
    words = [line.split()[1] for line in dump.splitlines() if line.startswith("  0x")]
    opcodes = [int.from_bytes(bytes.fromhex(word), "little") & 0xfff for word in words]
    return [16 * opcodes.index(opcode) for opcode in OPCODES]


@pytest.fixture
def user(tracer, offsets):
    def command(launches, event="none", cubin=tracer.programs / "reverse.cubin",
                library=tracer.programs / "plugins/libsanitizer-double.so"):
        return ["env", f"MEMTRACE_SANITIZER_LIBRARY={library}", "sanitizer-user", cubin, launches,
                event, *offsets]
    return command


def test_double_accesses_are_exact(tracer, user):
    recording = tracer.collect(*user(3), options=[*TRACE, "--max-accesses", 720], threshold=None)
    reverse.assert_exact(tracer, recording, 3)
    report = recording.report()
    report.assert_complete()
    assert "was cut" not in report.screen


def test_double_is_cut_and_unpatched(tracer, user):
    recording = tracer.collect(*user(5), options=[*TRACE, "--max-accesses", 300], threshold=None)
    assert len(reverse.touches(tracer, recording)) == 300
    assert "60 of the 240 accesses" in " ".join(recording.report().screen.split())
    assert recording.truth().facts["patched"] == 0


def test_double_without_lines_names_offsets(tracer, user, offsets):
    cubin = tracer.folder / "cut.cubin"
    cubin.write_bytes((machine.PROGRAMS / "reverse.cubin").read_bytes()[:2000])
    recording = tracer.collect(*user(1, cubin=cubin), options=TRACE, threshold=None)
    assert {touch.place for touch in reverse.touches(tracer, recording)} \
        == {f"{reverse.KERNEL}+{offset:#x}@.:0" for offset in offsets}


@pytest.mark.parametrize("event", [
    "sanitizerSubscribe", "sanitizerAddPatches", "sanitizerAlloc", "sanitizerStreamSynchronize",
    "sanitizerMemcpyDeviceToHost", "graph"])
def test_double_gaps_are_reported(tracer, user, event):
    recording = tracer.collect(*user(1, event), options=TRACE, threshold=None)
    cause = "of a graph" if event == "graph" else f"{event} failed with error 14"
    assert cause in recording.collector.stderr
    recording.report().assert_incomplete(cause)


def test_double_damaged_files_are_refused(tracer, user):
    recording = tracer.collect(*user(1, "damage"), options=TRACE, threshold=None)
    assert "could not be read (4 times)" in recording.collector.stderr
    reverse.assert_exact(tracer, recording, 1)


def test_missing_library_is_reported(tracer, user):
    recording = tracer.collect(*user(1, library="/nowhere.so"), options=TRACE, threshold=None)
    recording.report().assert_incomplete("set MEMTRACE_SANITIZER_LIBRARY")


def test_missing_tool_is_reported(tracer, user):
    recording = tracer.collect("env", "-u", "CUDA_INJECTION64_PATH", *user(1), options=TRACE,
                               threshold=None)
    recording.report().assert_incomplete("did not load the tool")


def test_double_keeps_an_earlier_tool(tracer, user):
    earlier = tracer.programs / "plugins/libearlier-cuda-tool.so"
    run = tracer.run("env", f"CUDA_INJECTION64_PATH={earlier}",
                     *tracer.command(*TRACE, "--", *user(1), threshold=None))
    assert "earlier_tool_started 1" in run.stdout and "patched 1" in run.stdout


def test_double_runs_on_when_memtrace_is_killed(tracer, user):
    recording = tracer.launch(*user(100000, "wait"), options=TRACE, threshold=None)
    recording.target.expect("waiting")
    recording.collector.signal(signal.SIGKILL)
    wait_until(lambda: not recording.collector.running, "memtrace's end")
    recording.target.resume()
    wait_until(lambda: "patched 0" in recording.target.stdout, "the program's end")
    assert len(list(tracer.folder.glob("**/cuda/*"))) <= 3


def test_real_libcuda_loads_the_tool_and_the_real_library(tracer):
    machine.built("sanitizer-user")
    recording = tracer.collect(
        "env", f"LD_LIBRARY_PATH={machine.RUNTIMES}/cuda-compat", "CUDA_VISIBLE_DEVICES=",
        "LD_DEBUG=files", "cuda-real", options=TRACE, threshold=None)
    assert re.search(r"calling init: .*/libsanitizer-public.so", recording.collector.stderr)
    assert "are missing" not in recording.collector.stderr


@pytest.mark.parametrize("library", ["", "/absent/libsanitizer-public.so"])
def test_real_libcuda_loads_the_tool_which_subscribes(tracer, library):
    report = tracer.collect(
        "env", f"LD_LIBRARY_PATH={machine.RUNTIMES}/cuda-compat", "CUDA_VISIBLE_DEVICES=",
        f"MEMTRACE_SANITIZER_LIBRARY={library}", machine.built("cuda-real"), options=TRACE,
        threshold=None).report()
    if library:
        report.assert_incomplete(library)
    else:
        report.assert_complete()
