"""Operators, steps, owners and watches, on real PyTorch."""
import hashlib
import re
import shutil
import struct

import pytest

from harness import machine

pytestmark = [pytest.mark.engine("ptrace"), pytest.mark.no_snapshot]
FRAMEWORK_OWNERS = "weight", "gradient", "optimizer_state"


def train(tracer, name, *options):
    script = shutil.copy(machine.CHECKOUT / "tests/programs/training" / name, tracer.folder)
    return tracer.collect(machine.python_with_torch(), script, threshold=None,
                          options=["--layers", "pool", *options])


def owners(report, step, column):
    return {row["OWNER"]: row[column] for row in report.rows("DECOMPOSITION", "pool")
            if row["STEP"] == step}


def line_of(row):
    """The comment on the line of corrupted.py that a row names."""
    path, number = row["SOURCE"].rsplit(":", 1)
    assert path.endswith("corrupted.py"), row
    with open(path) as script:
        return script.read().splitlines()[int(number) - 1].partition("# ")[2]


def test_unedited_script_is_decomposed_and_unchanged(tracer):
    plain, followed = train(tracer, "owned.py"), train(tracer, "owned.py", "--analysis=decompose")
    assert "result" in plain.target.stdout and followed.target.stdout == plain.target.stdout
    report = followed.report("--analysis=decompose")
    report.assert_complete()
    pool, plain_pool = report.ledger("pool"), plain.report().ledger("pool")
    for column in "PEAK BYTES", "LIVE BYTES":
        assert pool[column] == plain_pool[column]
    # Python numbers become tensors a second time.
    further_blocks = pool["ALLOCATION COUNT"] - plain_pool["ALLOCATION COUNT"]
    assert pool["ALLOCATED BYTES"] - plain_pool["ALLOCATED BYTES"] == 8 * further_blocks

    sizes = followed.truth().facts
    assert tuple(sizes) == FRAMEWORK_OWNERS
    assert sizes.items() <= owners(report, "all", "MOST BYTES").items()
    assert sizes.items() <= owners(report, 3, "BYTES AT END").items()
    at_peak = owners(report, "all", "BYTES AT PEAK")
    assert sum(at_peak.values()) == pool["PEAK BYTES"]
    assert max(at_peak, key=at_peak.get) == "activation"
    assert 0 < at_peak["gradient"] < sizes["gradient"]
    assert re.search(r"Owners at the pool peak.*activation.*weight", report.screen, re.DOTALL)
    # Four steps of the first optimizer, none of the second, and what follows them.
    assert {row["STEP"] for row in report.rows("DECOMPOSITION", "pool")} == {"all", 1, 2, 3, 4, 5}
    assert report.launches("operator") == {}


def test_operators_labels_and_watches(tracer):
    recording = train(tracer, "corrupted.py", "--events=access", "--level=op",
                      "--watch", "AddMM:0, aten::sum, full-content")
    assert recording.target.stdout.splitlines() == [
        "shrunk 0", "expected a tensor or a module, not list",
        "describe() needs the name of an owner"]
    report = recording.report()
    report.assert_complete()

    counts = {name: count for name, (count, _) in report.launches("operator").items()}
    assert [counts[f"aten::{name}"] for name in ("addmm", "mm", "mul_", "cumsum")] == [4, 4, 1, 1]
    accesses = {(line_of(row), row["LAUNCH"], row["ACCESS"])
                for row in report.rows("BLOCK ACCESSES", "pool")}
    assert accesses >= {
        ("weights", "aten::addmm", "read"), ("forward", "aten::addmm", "write"),
        ("forward", "aten::mm", "read"), ("backward", "aten::mm", "write"),
        ("backward", "aten::add_", "read"), ("weights", "aten::add_", "read and write"),
        ("table", "aten::mul_", "read and write")}
    assert not {launch for _, launch, _ in accesses} & {"aten::t", "aten::slice", "aten::empty"}

    assert owners(report, 2, "BYTES AT END") == {
        "tables": 4400, "'=index": 2000, "late": 2800, "scratch": 2400, "weight": 576,
        "gradient": 576, "activation": 388, "aten::mm": 0, "aten::ones": 0}
    # The watch on it did not keep the 4 MiB alive.
    assert owners(report, 1, "BYTES AT END")["aten::zeros"] == 0

    rows = report.rows("WATCH", None)
    assert {row["NAME"]: row["COUNT"] for row in rows if row["EVENT"] == "begun"} == {
        "first half": 1, "untouched": 1, "shared": 1, "brief": 1, "shrunk": 1, "aten::addmm:0": 4}
    changes = [row for row in rows if row["EVENT"] != "begun"]
    assert [(row["NAME"], row["EVENT"], row["OPERATOR"], row["STEP"], line_of(row))
            for row in changes] == [
        ("first half", "changed by", "aten::mul_", 3, "overruns"),
        ("aten::addmm:0", "changed by", "aten::clamp_", 3, "clamps"),
        ("shared", "changed before", "aten::sum", 4, "sums")]
    assert re.search(r"1. Watch +first half .* step 3, by aten::mul_\.\n.*corrupted.py:\d+",
                     report.screen)
    for column, values in (("CHECKSUM BEFORE", range(500)),
                           ("CHECKSUM", [*range(490), *range(980, 1000, 2)])):
        content = struct.pack("500f", *values)
        assert changes[0][column] == "0x" + hashlib.sha256(content).hexdigest()[:16]
        assert (recording.session / "watch" / f"{changes[0][column]}.bin").read_bytes() == content


def test_a_double_of_pytorch_1_is_named_as_too_old(tracer):
    tracer.write("torch.py", "__version__ = '1.13.0'\n")
    script = tracer.write("train.py", "import torch\n")
    recording = tracer.collect("/usr/bin/python3", script, options=["--analysis", "leaks"])
    assert "they need PyTorch 2, and this is 1.13.0" in " ".join(recording.report().screen.split())
