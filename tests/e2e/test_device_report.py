"""What the report says of a program that uses an accelerator, here a double of CUDA."""
import re

from harness import machine


def test_double_summary_is_about_the_device(tracer):
    recording = tracer.collect(machine.built("cuda-user"), "plain", "pinned",
                               options=["--device", "cuda:0,host", "--events", "launch,access"])
    report = recording.report()
    assert report.details["Devices"] == "cuda:0,host"
    assert "access" in report.details["Events"]
    requests = [row for row in report.rows("OUT OF MEMORY", "device") if row["ROLE"] == "request"]
    assert sum(row["COUNT"] for row in requests) == recording.truth().failures > 0
    assert re.search(r"1. Failed +OUT OF MEMORY: a request failed in device "
                     r".*2. Lost [^\n]* of device cuda:0 memory.*\n  device host ",
                     report.screen, re.DOTALL)
    assert ("live at end", "device") in {(row["KIND"], row["LAYER"])
                                         for row in report.rows("FINDINGS", None)}
