"""Jobs of many processes, under real Open MPI and torchrun. Slurm is only its variables."""
import re
import shutil

import pytest

from harness import machine
from harness.report import Report

MIB = 1 << 20


def report_on(tracer, *folders):
    inputs = [word for folder in folders for word in ("-i", folder)]
    process = tracer.run(tracer.memtrace, "report", *inputs)
    *_, path = re.findall(r"^Generated report file: (.+)/report.csv$", process.stdout, re.MULTILINE)
    return Report(tracer.folder / path, process)


def differing(report, layer):
    return [(row["RANK"], row["FUNCTION"]) for row in report.rows("RANKS", layer)
            if row["DIFFERS"] == "yes"]


def mpirun(ranks):
    return [machine.installed("mpirun"), "--allow-run-as-root", "--oversubscribe", "-n", ranks]


def test_mpirun_twice_into_one_folder(tracer):
    for ranks, odd in (5, 4), (4, 2):
        tracer.run(*mpirun(ranks), *tracer.command("-o", "out", "ranked", odd, threshold=None))
    assert len(tracer.sessions("out")) == 9
    report = report_on(tracer, "out")
    assert [row["RANK"] for row in report.rows("RANKS")] == [0, 1, 2, 3]
    assert differing(report, "heap") == [(2, "hoard")]
    assert report.fields("SYSTEM DETAILS")["Rank"] == 2
    assert "Rank 2 differs" in report.screen
    assert len(list(tracer.folder.glob("out/*/report.csv"))) == 4


@pytest.mark.engine("ptrace")
def test_mpirun_under_collect_with_no_odd_rank(tracer):
    report = tracer.collect(*mpirun(3), "ranked", -1, threshold=None).report()
    assert [row["RANK"] for row in report.rows("RANKS")] == [0, 1, 2]
    assert "No rank differs" in report.screen


@pytest.mark.engine("ptrace")
def test_slurm_variables_with_a_folder_for_each_host(tracer):
    for rank in range(3):
        tracer.run("env", "SLURM_JOB_ID=77", f"SLURM_PROCID={rank}",
                   *tracer.command("-o", f"host{rank // 2}", "ranked", 0))
    report = report_on(tracer, "host0", "host1")
    assert differing(report, "heap") == [(0, "hoard")]
    assert report.fields("SYSTEM DETAILS")["Job"] == 77


@pytest.mark.engine("ptrace")
@pytest.mark.no_snapshot
def test_torchrun(tracer):
    script = shutil.copy(machine.CHECKOUT / "tests/programs/training/ranked.py", tracer.folder)
    report = tracer.collect(
        "env", "GLOO_SOCKET_IFNAME=lo", machine.python_with_torch(), "-m", "torch.distributed.run",
        "--nproc_per_node=2", "--rdzv_backend=c10d", "--rdzv_endpoint=127.0.0.1:0",
        "--local_addr=127.0.0.1", script, options=["--layers", "pool"]).report(cutoff=None)
    peaks = [row["PEAK BYTES"] for row in report.rows("RANKS", "pool")]
    assert peaks[1] - peaks[0] == pytest.approx(20 * MIB, rel=0.1)
    assert differing(report, "pool") == [(1, "hoard")]
    assert "Rank 1 differs" in report.screen
