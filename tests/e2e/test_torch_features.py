"""Following PyTorch's operators and optimizers changes no result, whatever features are used."""
import os
import shutil
import tempfile

import pytest

from harness import machine

SCRIPTS = machine.CHECKOUT / "tests/programs/dispatching"
ANALYSES = "--analysis=leaks,inefficient,decompose"
EVERY_FLAG = [ANALYSES, "--level=kernel,op", "--events=alloc,free,launch,access"]
UNTRACED = {}


def command(tracer, name, *arguments, environment=()):
    for script in SCRIPTS.glob("*.py"):
        shutil.copy(script, tracer.folder)
    return ("env", "OMP_NUM_THREADS=1", *environment, machine.python_with_torch(), name, *arguments)


def untraced(tracer, program):
    if program not in UNTRACED:
        UNTRACED[program] = tracer.run(*program).stdout
    return UNTRACED[program]


def traced(tracer, program, *options):
    return tracer.collect(*program, threshold=None, options=["--layers", "pool", *options])


@pytest.mark.long_if(tracer="uprobe")
def test_results_equal_the_untraced_ones(tracer):
    program = command(tracer, "features.py")
    recording = traced(tracer, program, *EVERY_FLAG)
    assert recording.target.stdout == untraced(tracer, program)
    assert "Dynamo does not know" not in recording.target.stderr
    report = recording.report()
    report.assert_complete()
    # It runs nowhere but in the body of the while_loop: 3 times, besides on meta tensors.
    assert report.launches("operator")["aten::asinh"][0] >= 3
    assert len({row["PID"] for row in report.rows("MEMORY SUMMARY", "pool")} - {"all"}) == 2


@pytest.fixture(scope="module")
def inductor_settings():
    """Each run generates its code anew. Only what the C++ compiler made of that is shared."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o1777)
        yield (f"TMPDIR={folder}", "TORCHINDUCTOR_FX_GRAPH_CACHE=0", "CXX=g++",
               "TORCHINDUCTOR_AUTOGRAD_CACHE=0", "TORCHINDUCTOR_COMPILE_THREADS=1")


@pytest.mark.engine("ptrace")
@pytest.mark.no_snapshot
@pytest.mark.parametrize("flags", [machine.long_form(flags) for flags in (
    "--layers=heap,mapping,pool,device,driver", "--analysis=leaks", "--analysis=inefficient",
    "--analysis=decompose", "--level=op", "--events=alloc,free,access",
    "--events=alloc,free,traceback", "--watch=aten::addmm,aten::gelu",
    f"{ANALYSES} --steps=2,5-20", " ".join(EVERY_FLAG))])
def test_results_equal_the_untraced_ones_under_each_flag(tracer, inductor_settings, flags):
    program = command(tracer, "features.py", "--inductor", environment=inductor_settings)
    expected = untraced(tracer, program)
    recording = traced(tracer, program, *flags.split())
    assert recording.target.stdout == expected
    assert "train_with_inductor" in expected
    assert recording.report().rows("MEMORY SUMMARY", "pool")


@pytest.mark.long_if(tracer="uprobe")
def test_a_function_still_compiles_to_one_graph(tracer):
    recording = traced(tracer, command(tracer, "one_graph.py"), "--analysis=leaks")
    assert recording.target.stdout == "4.0\n"
    report = recording.report()
    report.assert_incomplete("steps, marks or snapshots are not recorded.*fullgraph")
    assert {row["KIND"]: row["COUNT"] for row in report.rows("MARKS", None)} == {
        "mark": 2, "step": 2}
