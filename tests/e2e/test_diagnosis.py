"""The first screen at default settings, for programs whose memory problem is known.

The first comments of each program in tests/programs/diagnosis say what is right:
  expect:  the KINDs that the first finding may have, or `healthy`
  held by: text that a finding's HELD BY must contain
  attach:  trace it with -p for this many seconds, after it prints a line
  outlast: trace it for this many times as long as the attach took, if that is longer
  flags:   options for memtrace
Each line marked CAUSE must be in the summary. No line is accused unless it is marked CAUSE or ALSO.
Each finding is also followed through the page, in Chromium.
"""
import re
import shutil
import subprocess
import time

import pytest

from harness import machine

pytestmark = pytest.mark.engine("ptrace")

SOURCES = sorted(path for path in (machine.CHECKOUT / "tests/programs/diagnosis").iterdir()
                 if path.is_file())
COMPILERS = {".c": ["gcc", "-O2", "-pthread"], ".cpp": ["g++", "-O2", "-pthread"],
             ".rs": ["rustc", "-O"]}
LEAKS = {"lost", "growing", "step leak"}


def command_for(tracer, source):
    shutil.copy(source, tracer.folder)
    if source.suffix == ".py":
        # Threads that wait for each other would crawl beside other tests.
        return ["env", "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", machine.python_with_torch(),
                source.name]
    if machine.IS_CROSS:
        tracer.copy_program(f"diagnosis/{source.name}.app", "app")
        return ["./app"]
    # In the caller's environment, which rustup needs.
    subprocess.run([*COMPILERS[source.suffix], "-g", source.name, "-o", "app"], cwd=tracer.folder,
                   check=True)
    return ["./app"]


def record(tracer, source, header):
    command, options = command_for(tracer, source), header.get("flags", "").split()
    if "attach" not in header:
        return tracer.collect(*command, options=options, threshold=None)
    target = tracer.start(*command).expect("ready")
    start = time.monotonic()
    recording = tracer.attach(target, options=options, threshold=None)
    delay = time.monotonic() - start
    time.sleep(max(float(header["attach"]), float(header.get("outlast", 0)) * delay))
    return recording.interrupt()


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.name)
@pytest.mark.long_if(source=["rare_validation.py", "memoized_method.py"])
def test_first_screen_names_the_cause(request, tracer, source):
    text = source.read_text()
    header = dict(re.findall(r"^(?://|#) (expect|held by|attach|outlast|flags): (.+)", text,
                             re.MULTILINE))
    kinds = set(header["expect"].split(", "))
    causes, also = ({number for number, line in enumerate(text.splitlines(), 1) if mark in line}
                    for mark in ("CAUSE", "ALSO"))
    report = record(tracer, source, header).report(cutoff=None)
    print(report.screen)

    def own_lines(words):
        return [int(number) for number in re.findall(re.escape(source.name) + r":(\d+)", words)]

    findings = report.rows("FINDINGS", None)
    leaks = [row for row in findings if row["KIND"] in LEAKS]
    if kinds == {"healthy"}:
        assert findings and not leaks
        assert not re.search("Growing|Step leak|Lost", report.screen)
    else:
        assert findings[0]["KIND"] in kinds
    if causes:
        named = own_lines(report.screen)
        assert causes <= set(named) and named[0] in causes | also
    if "held by" in header:
        assert any(header["held by"] in (row["HELD BY"] or "") for row in findings)
        assert header["held by"] in report.screen
    if kinds <= LEAKS:
        assert not re.search("No leak|No step leak|No verdict", report.screen)
    for row in leaks:
        if row["BYTES"] > leaks[0]["BYTES"] / 5:
            assert set(own_lines(row["SOURCE"])) & (causes | also), row
    if not machine.IS_CROSS:
        request.getfixturevalue("browser").assert_findings_match(report)
