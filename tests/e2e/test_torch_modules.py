"""BY MODULE, and the tensors that findings name, on real PyTorch."""
import json
import re
import shutil
import subprocess

import pytest

from harness import machine

pytestmark = [pytest.mark.engine("ptrace"), pytest.mark.no_snapshot]
SCRIPTS = machine.CHECKOUT / "tests/programs/training"
COLUMNS = "WEIGHT BYTES", "GRADIENT BYTES", "OPTIMIZER BYTES", "ACTIVATION BYTES"


def decompose(tracer, name):
    return tracer.collect(machine.python_with_torch(), shutil.copy(SCRIPTS / name, tracer.folder),
                          threshold=None, options=["--layers", "pool", "--analysis=decompose"])


def modules_of(report):
    return {row["MODULE PATH"]: [row[column] for column in COLUMNS]
            for row in report.rows("BY MODULE", None)}


def test_an_encoder_agrees_with_pytorch(tracer):
    untraced = json.loads(subprocess.check_output(
        [machine.python_with_torch(), SCRIPTS / "encoder.py", "tracked"], timeout=machine.PATIENCE))
    recording = decompose(tracer, "encoder.py")
    assert json.loads(recording.target.stdout)["result"] == untraced["result"]
    report = recording.report()
    report.assert_complete()

    modules = modules_of(report)
    modules[""] = modules.pop("[TransformerEncoder]")
    assert {path: sizes[:3] for path, sizes in modules.items() if any(sizes[:3])} == {
        path: sizes for path, sizes in untraced["state"].items() if any(sizes)}
    activations = {path: sizes[3] for path, sizes in modules.items()}
    activations["peak"] = activations[""] + activations.get("[no module]", 0)
    assert len(untraced["activations"]) == 4
    for path, size in untraced["activations"].items():
        assert activations[path] == pytest.approx(size, rel=0.05), path


def test_inference_has_owners_and_its_leak_has_a_module(tracer, browser):
    report = decompose(tracer, "served.py").report()
    report.assert_complete()
    modules = modules_of(report)
    up, kept = 4 * (64 * 512 + 512), 100 * 4 * 8 * 32 * 512
    assert modules["blocks.2.up"] == [up, 0, 0, kept]
    # Tied weights count once. Those that no operator took were found after the move.
    assert modules["embedding"][0] == 4 * 1000 * 64 and "head" not in modules
    assert modules["spare"] == [4 * 10 * 10, 0, 0, 0]
    assert {row["MODULE PATH"]: row["BUFFER BYTES"] for row in report.rows("BY MODULE", None)
            if row["BUFFER BYTES"]} == dict.fromkeys(
                ["[Model]", "spare", "[Model#2]", "[Model#2].spare"], 4 * 30)
    assert modules["[Model#2]"] == [modules["[Model]"][0], 0, 0, 0]
    assert modules["[Model#2].blocks.2.up"] == [up, 0, 0, 0]
    assert modules["[Sequential].0"] == [4 * 16 * 32, 4 * 16 * 32, 0, 0]
    assert modules["[Sequential].1"] == [0, 0, 0, 4 * 4 * 32]
    assert modules["[ModuleDict].pair"][0] == 4 * 128 and "[ModuleDict].pair.0" not in modules
    assert modules["[ModuleDict#2]" + ".m" * 63][0] == 4 * 16

    owners = {row["OWNER"]: row["BYTES AT PEAK"] for row in report.rows("DECOMPOSITION", "pool")}
    assert owners["weight"] + owners["activation"] > 0.999 * report.ledger("pool")["PEAK BYTES"]
    assert owners["aten::randint"] == 8 * 8 * 32 and "libtorch_cpu.so" not in owners
    findings = {row["KIND"]: row for row in reversed(report.rows("FINDINGS", None))}
    for kind in "growing", "peak":
        assert [findings[kind][column] for column in ("MODULE PATH", "OPERATOR", "TENSOR")] == [
            "blocks.2.up", "aten::addmm", "float32[8,32,512]"]
    phrase = "100 tensors from aten::addmm: float32[8,32,512] in blocks.2.up"
    assert phrase in report.screen
    assert re.search(r"Largest modules at the peak on host: 50.1 MiB blocks.2.up,", report.screen)

    browser.open(report.path.with_suffix(".html"))
    assert browser.texts("#findings .tensors")[0] == phrase
    assert browser.texts("#modules code")[:8] == [
        "[Model]", "embedding", "blocks", "0", "1", "2", "up", "down"]
    assert browser.texts("#modules tbody tr:nth-child(7) .number") == [
        "50.1 MiB", "130.0 KiB", "", "", "50.0 MiB", ""]
    browser.click("#modules button")
    assert "blocks" not in browser.texts("#modules code")
    browser.assert_quiet()
