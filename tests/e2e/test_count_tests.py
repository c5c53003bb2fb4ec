"""The closing count of `make check`, on a report of pytest itself."""
import sys

import pytest

from harness.machine import CHECKOUT


@pytest.mark.parametrize("reason, options, status, count", [
    ("gdb is not installed", [], 0, "1 passed, 0 failed, 1 skipped"),
    ("gdb is not installed", ["--strict"], 1, "1 passed, 1 failed, 0 skipped"),
    ("needs protection-keys", ["--strict"], 1, "1 passed, 1 failed, 0 skipped"),
    ("needs an NVIDIA GPU", ["--strict"], 0, "1 passed, 0 failed, 1 skipped")])
def test_a_skip_is_named_and_fails_only_a_strict_count(workspace, reason, options, status, count):
    workspace.write("test_two.py", "import pytest\ndef test_runs(): pass\n"
                                   f"def test_skips(): pytest.skip({reason!r})\n")
    workspace.run(sys.executable, "-m", "pytest", "--junitxml=suite.xml", "test_two.py")
    workspace.write("suite.passed", "")
    counter = workspace.run(sys.executable, CHECKOUT / "scripts/count_tests.py", *options, ".",
                            "suite", status=status)
    named, total = counter.stdout.splitlines()
    assert f"test_skips: {reason}" in named and total == count
