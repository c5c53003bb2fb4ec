"""Following PyTorch's operators and optimizers changes no result, whatever features are used."""
import functools
import shutil
import subprocess

from harness import machine

SCRIPTS = machine.CHECKOUT / "tests/programs/dispatching"


@functools.cache
def untraced(name):
    return subprocess.check_output([machine.python_with_torch(), SCRIPTS / name], text=True,
                                   env={"OMP_NUM_THREADS": "1"}, timeout=machine.PATIENCE)


def traced(tracer, name, *options):
    return tracer.collect("env", "OMP_NUM_THREADS=1", machine.python_with_torch(),
                          shutil.copy(SCRIPTS / name, tracer.folder), threshold=None,
                          options=["--layers", "pool", *options])


def test_results_equal_the_untraced_ones(tracer):
    recording = traced(tracer, "features.py", "--analysis=decompose", "--level=op")
    assert recording.target.stdout == untraced("features.py")
    assert "Dynamo does not know" not in recording.target.stderr
    report = recording.report()
    report.assert_complete()
    # It runs nowhere but in the body of the while_loop: 3 times, besides on meta tensors.
    assert report.launches("operator")["aten::asinh"][0] >= 3


def test_a_function_still_compiles_to_one_graph(tracer):
    recording = traced(tracer, "one_graph.py", "--analysis=leaks")
    assert recording.target.stdout == "4.0\n"
    report = recording.report()
    report.assert_incomplete("steps, marks or snapshots are not recorded.*fullgraph")
    assert {row["KIND"]: row["COUNT"] for row in report.rows("MARKS", None)} == {
        "mark": 2, "step": 2}
