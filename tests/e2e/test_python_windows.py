"""The findings of a part of a Python run: stop(), the pytest plugin and %%memtrace."""
import json
import re
import shutil
import signal
from xml.etree import ElementTree

import pytest

from harness.machine import CHECKOUT
from harness.process import wait_until
from harness.report import Report

PYTHON = "/usr/bin/python3"
PROGRAMS = CHECKOUT / "tests/programs/limits"
MIB = 1 << 20
PYTEST = [PYTHON, "-m", "pytest", "-p", "pytest_memtrace", "-p", "no:cacheprovider",
          "--junitxml=results.xml", "--strict-markers", "--basetemp=base", "test_marked.py"]
ONE_TEST = "import memtrace, pytest\n@pytest.mark.max_peak('1G')\ndef test(): {}"


def environment(workspace):
    """With the package as if installed, and temporary files in the workspace."""
    shutil.copytree(CHECKOUT / "user/target/python", workspace.folder / "site", dirs_exist_ok=True)
    workspace.run("mkdir", "-p", "tmp")
    return ["env", f"PATH={workspace.memtrace.parent}", f"PYTHONPATH={workspace.folder}/site",
            f"TMPDIR={workspace.folder}/tmp", f"HOME={workspace.folder}"]


def copy(workspace, name, new_name=None):
    return workspace.write(new_name or name, (PROGRAMS / name).read_text())


def line_of(name, comment):
    [number] = [number for number, line in enumerate((PROGRAMS / name).read_text().splitlines(), 1)
                if line.endswith(f"# {comment}")]
    return number


def outcomes(workspace):
    """By test: its failure's text, "skipped", or nothing."""
    cases = ElementTree.parse(workspace.folder / "results.xml").iter("testcase")
    return {case.get("name"): "".join(child.tag if child.tag == "skipped" else child.text
                                      for child in case) for case in cases}


def brief(findings):
    return [(row["KIND"], int(row["SOURCE"].rpartition(":")[2]), round(row["BYTES"] / MIB))
            for row in findings]


def assert_no_session(workspace):
    wait_until(lambda: not list(workspace.folder.glob("tmp/memtrace-*")), "the session's removal")
    assert not list(workspace.folder.glob("memtrace-*"))


def test_each_stop_returns_its_own_findings(tracer):
    process = tracer.run(*tracer.command(PYTHON, copy(tracer, "rounds.py"), "repeated",
                                         threshold=None))
    unstarted, *rounds, first_loss, second_loss = json.loads(process.stdout)
    keep, spike, lose = (line_of("rounds.py", name) for name in ("keep", "spike", "lose"))
    assert unstarted == []
    assert [brief(each) for each in rounds] == [
        [("peak", spike, 20), ("live at end", keep, size)] for size in (1, 2, 3)]
    assert rounds[0][1]["HELD BY"] is None
    assert rounds[2][1]["HELD BY"].startswith("__main__.kept")
    assert [brief(each) for each in (first_loss, second_loss)] == [[("lost", lose, 3)],
                                                                   [("lost", lose, 2)]]


def test_a_forked_child_has_findings_of_its_own(workspace):
    process = workspace.run(*environment(workspace), PYTHON, copy(workspace, "rounds.py"), "forked")
    (inherited, child), parent = map(json.loads, process.stdout.splitlines())
    keep = line_of("rounds.py", "keep")
    assert (inherited, brief(child), brief(parent)) == ([], [("live at end", keep, 5)],
                                                        [("live at end", keep, 1)])


def test_stop_says_that_the_collector_died(workspace):
    process = workspace.start(workspace.memtrace, "collect", PYTHON, copy(workspace, "rounds.py"),
                              "collector_killed")
    process.finish(-signal.SIGKILL)
    wait_until(lambda: "]" in process.stdout, "the program, which outlives its collector")
    [finding] = json.loads(process.stdout)
    assert finding["KIND"] == "incomplete" and "stopped recording" in finding["FINDING"]


@pytest.mark.parametrize("prefix, options", [
    ([], ["--capture=sys"]), (["memtrace", "collect", "-o", "kept"], ["-n", "2"])],
    ids=["own collector", "launched with xdist"])
def test_markers(workspace, prefix, options):
    copy(workspace, "marked.py", "test_marked.py")
    process = workspace.run(*environment(workspace), *prefix, *PYTEST, *options, status=1)
    found = outcomes(workspace)
    bad = {name: found.pop(name) for name in list(found) if name.startswith("test_bad_")}
    assert len(bad) == 6
    for name, text in bad.items():
        assert f" test_marked.py:{line_of('marked.py', name)} " in text.splitlines()[1], text
    assert "max_peak(1.0 MiB): the test held 8.0 MiB of heap memory" in bad["test_bad_peak"]
    assert "held by test_marked.KEPT" in bad["test_bad_leak"]
    assert "it is lost" in bad["test_bad_native_loss"]
    assert "its own message" in found.pop("test_own_failure")
    assert "'lots' is not a size" in found.pop("test_wrong_size")
    assert {name: text for name, text in found.items() if text} == {
        "test_known_leak": "skipped", "test_skipped": "skipped"}
    assert "8 failed, 10 passed, 1 skipped, 1 xfailed" in process.stdout
    assert re.search(r"test_cache: max_peak.* only in its first run", process.stdout)
    assert_no_session(workspace)


def test_each_xdist_worker_runs_a_collector_that_config_can_keep(unprivileged):
    unprivileged.write("conftest.py", "import memtrace; memtrace.config(output='kept')")
    unprivileged.write("test_marked.py", ONE_TEST.replace("1G", "1M").format("bytearray(2 << 20)"))
    process = unprivileged.run(*environment(unprivileged), *PYTEST, "-n", "2", "--dist=each",
                               status=1)
    assert "2 failed" in process.stdout and "2.0 MiB  test_marked.py:3" in process.stdout
    wait_until(lambda: len(list(unprivileged.folder.glob("kept/*/report.csv"))) == 2, "reports")


@pytest.mark.parametrize("prefix, body, cause", [
    (["PATH=/nowhere"], "pass", "memtrace is not on PATH"),
    (["TMPDIR=/proc"], "pass", "cannot write the session in /proc"),
    ([], "memtrace.stop()", "recording was paused"),
    (["memtrace", "collect", "--layers", "pool"], "pass", "heap is not among the layers")])
def test_a_test_that_cannot_be_measured_fails(workspace, prefix, body, cause):
    workspace.write("test_marked.py", ONE_TEST.format(body))
    workspace.run(*environment(workspace), *prefix, *PYTEST, status=1)
    assert cause in outcomes(workspace)["test"]


def test_a_killed_test_leaves_no_session(workspace):
    workspace.write("test_marked.py", ONE_TEST.format("import os; os.kill(os.getpid(), 9)"))
    workspace.run(*environment(workspace), *PYTEST, status=-signal.SIGKILL)
    assert_no_session(workspace)


def test_magic_in_a_kernel(workspace):
    process = workspace.run(
        *environment(workspace), PYTHON, copy(workspace, "notebook.py"), "%load_ext memtrace",
        "def load():\n    return [bytes(4096) for _ in range(1000)]",
        "%%memtrace\n\nrows = load()\nlen(bytearray(30 << 20))",
        "%%memtrace\nbytearray(5 << 20)\n1 / 0", "%%memtrace\nlen(rows);", "%%memtrace -x\n1")
    _, _, full, failed, quiet, wrong = json.loads(process.stdout)
    assert full[0] == "ok"
    assert re.fullmatch(r"memtrace: heap peak ~?3[34]\.\d MiB, ~?[34]\.\d MiB not freed\n"
                        r"Peak +30.0 MiB  Cell In\[3\], line 4  len\(bytearray\(30 << 20\)\)\n"
                        r"Not freed +~?[34].\d MiB  Cell In\[2\], line 2  return \[bytes.*\n"
                        r" +held by __main__.rows \(list of 1,000 bytes objects\)\n31457280",
                        full[1])
    assert failed[0] == "error"
    assert re.search(r"5.0 MiB  Cell In\[4\], line 2 .*\nZeroDivisionError", failed[1])
    assert re.fullmatch(r"memtrace: .*\n", quiet[1])
    assert wrong[0] == "error" and "takes no arguments" in wrong[1]
    assert_no_session(workspace)


def test_python_m_memtrace(workspace):
    workspace.write("app.py", "import sys\nkept = bytearray(9 << 20)\n"
                              "print(sys.executable, sys.flags.optimize, *sys.argv[1:])\nexit(3)")
    module = [*environment(workspace), PYTHON, "-O", "-m", "memtrace"]
    process = workspace.run(*module, "-o", "out", "app.py", "-o", "x.py", status=3)
    assert process.stdout == f"{PYTHON} 1 -o x.py\n"
    report = Report(*workspace.folder.glob("out/*"), process)
    assert report.rows("FINDINGS", None)[0]["SOURCE"].endswith("app.py:2")
    assert "app.py:2" in workspace.run(*module, "check", "--max-peak", "8M", "-m", "app",
                                       status=1).stderr
    assert "app.py:2" in workspace.output(*module, "report", "-i", "out")


def test_a_running_session_is_complete_until_its_collector_dies(tracer):
    script = "import sys\ninput()\nkept = bytearray(9 << 20)\nprint('ready', flush=True)\ninput()"
    app = tracer.write("app.py", script)
    collector = tracer.start(*tracer.command(PYTHON, app, threshold=None))
    wait_until(tracer.sessions, "the session")
    [session] = tracer.sessions()
    collector.resume().expect("ready")

    check = [tracer.memtrace, "check", "-i", session, "--max-peak"]
    failed = tracer.run(*check, "8M", status=1).stdout
    assert "app.py:3" in failed and re.search(r"still being recorded; its first [\d.]+ s", failed)
    tracer.run(*check, "1G")
    report = tracer.report(session)
    report.assert_complete()
    assert "still being recorded" in report.notes
    for form in "csv", "folded":
        said = tracer.run(tracer.memtrace, "export", "-i", session, "--format", form, "-o",
                          f"out.{form}").stderr
        assert "still being recorded" in said
        assert "warning" not in said and "incomplete" not in said

    collector.signal(signal.SIGKILL).wait()
    tracer.report(session).assert_incomplete("cut short")
    tracer.run(*check, "1G", status=2)
