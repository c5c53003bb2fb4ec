"""What the summary says of a process tree's memory, and of the writers to watched memory."""
import re

import pytest

MIB = 1 << 20


def sentences(report):
    return " ".join(report.screen.split())


def test_only_workers_that_lived_together_are_summed(tracer):
    report = tracer.collect("copying-workers", threshold=None).report()
    report.assert_complete()
    (tree,) = report.rows("PROCESS TREE", None)
    assert 15 * MIB < tree["PEAK COPY-ON-WRITE"] < 18 * MIB
    assert 47 * MIB < tree["PEAK PSS"] < 53 * MIB
    assert f"together peaked at {tree['PEAK PSS'] / MIB:.1f} MiB" in sentences(report)
    assert f"took up to {tree['PEAK COPY-ON-WRITE'] / MIB:.1f} MiB at once" in sentences(report)
    assert [row["BYTES"] for row in report.rows("FINDINGS", None)
            if row["KIND"] == "copy-on-write"] == [tree["PEAK COPY-ON-WRITE"]]


def watched(tracer, *arguments):
    report = tracer.collect("few-writers", *arguments, options=["--watch", "symbol=counter"],
                            threshold=None).report()
    return re.findall(r"counter was written (\d+) times? by (\w+)", sentences(report)), report


@pytest.mark.engine("ptrace")
def test_each_of_a_few_writers_is_named(tracer):
    writers, report = watched(tracer)
    assert writers == [("1", "main"), ("3", "stray"), ("100", "bump")]
    assert "other stack" not in report.screen


@pytest.mark.engine("ptrace")
def test_the_rarest_of_many_writers_are_named(tracer):
    writers, report = watched(tracer, "more")
    assert writers == [("1", "main"), *[("2", "bump")] * 5]
    assert "written 103 more times from 2 other stacks" in sentences(report)
