"""Following PyTorch's operators and optimizers changes no result, whatever features are used."""
import functools
import shutil
import subprocess

import pytest

from harness import machine

SCRIPTS = machine.CHECKOUT / "tests/programs/dispatching"
ANALYSES = "--analysis=leaks,inefficient,decompose"
EVERY_FLAG = [ANALYSES, "--level=kernel,op", "--events=alloc,free,launch,access"]


@functools.cache
def untraced(name, *arguments, environment=()):
    return subprocess.check_output(
        ["env", "OMP_NUM_THREADS=1", *environment, machine.python_with_torch(), "-B",
         SCRIPTS / name, *arguments],
        text=True, env={"PATH": machine.PATH}, timeout=5 * machine.PATIENCE)


def traced(tracer, name, *options, arguments=(), environment=()):
    for script in SCRIPTS.glob("*.py"):
        shutil.copy(script, tracer.folder)
    return tracer.collect("env", "OMP_NUM_THREADS=1", *environment, machine.python_with_torch(),
                          name, *arguments, threshold=None, options=["--layers", "pool", *options])


def test_results_equal_the_untraced_ones(tracer):
    recording = traced(tracer, "features.py", *EVERY_FLAG)
    assert recording.target.stdout == untraced("features.py")
    assert "Dynamo does not know" not in recording.target.stderr
    report = recording.report()
    report.assert_complete()
    # It runs nowhere but in the body of the while_loop: 3 times, besides on meta tensors.
    assert report.launches("operator")["aten::asinh"][0] >= 3
    assert len({row["PID"] for row in report.rows("MEMORY SUMMARY", "pool")} - {"all"}) == 2


@pytest.fixture(scope="module")
def inductor_settings(tmp_path_factory):
    """Each run generates its code anew. Only what the C++ compiler made of that is shared."""
    return (f"TORCHINDUCTOR_CACHE_DIR={tmp_path_factory.mktemp('inductor')}",
            "TORCHINDUCTOR_FX_GRAPH_CACHE=0", "TORCHINDUCTOR_AUTOGRAD_CACHE=0",
            "TORCHINDUCTOR_COMPILE_THREADS=1", "CXX=g++")


@pytest.mark.engine("ptrace")
@pytest.mark.no_snapshot
@pytest.mark.parametrize("flags", [machine.long_form(flags) for flags in (
    "--layers=heap,mapping,pool,device,driver", "--analysis=leaks", "--analysis=inefficient",
    "--analysis=decompose", "--level=op", "--events=alloc,free,access",
    "--events=alloc,free,traceback", "--watch=aten::addmm,aten::gelu",
    f"{ANALYSES} --steps=2,5-20", " ".join(EVERY_FLAG))])
def test_results_equal_the_untraced_ones_under_each_flag(tracer, inductor_settings, flags):
    expected = untraced("features.py", "--inductor", environment=inductor_settings)
    recording = traced(tracer, "features.py", *flags.split(), arguments=["--inductor"],
                       environment=inductor_settings)
    assert recording.target.stdout == expected
    assert "train_with_inductor" in expected
    assert recording.report().rows("MEMORY SUMMARY", "pool")


def test_a_function_still_compiles_to_one_graph(tracer):
    recording = traced(tracer, "one_graph.py", "--analysis=leaks")
    assert recording.target.stdout == "4.0\n"
    report = recording.report()
    report.assert_incomplete("steps, marks or snapshots are not recorded.*fullgraph")
    assert {row["KIND"]: row["COUNT"] for row in report.rows("MARKS", None)} == {
        "mark": 2, "step": 2}
