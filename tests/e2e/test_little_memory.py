"""Under `ulimit -v`, a command that reads a session gives the whole result or a clear refusal."""
import re
import shutil
import subprocess

import pytest

from harness import machine

STEP_KIB = 256
COMMANDS = {
    "report": ["report", "-i", "session", "--json", "--cutoff", "0", "--data-format", "db"],
    "compare": ["compare", "session", "session"],
    "check": ["check", "-i", "session", "--max-peak", "1G"],
    "export": ["export", "-i", "session", "--format", "trace", "-o", "session/trace.json"],
}


def run(workspace, limit, *arguments):
    return subprocess.run(["sh", "-c", f'ulimit -v {limit} && exec "$@"', "sh", workspace.memtrace,
                           *arguments], cwd=workspace.folder, capture_output=True, text=True,
                          timeout=machine.PATIENCE, check=False)


def least_to_start(workspace):
    low, high = 0, 1 << 20
    while high - low > 16:
        middle = (low + high) // 2
        starts = run(workspace, middle, "--version").returncode == 0
        low, high = (low, middle) if starts else (middle, high)
    return high


def take_results(session):
    results = {path.name: path.read_bytes() for path in session.iterdir() if path.name != "records"}
    for name in results:
        (session / name).unlink()
    return results


@pytest.mark.parametrize("command", COMMANDS)
def test_whole_result_or_refusal(workspace, command):
    session = workspace.folder / "session"
    session.mkdir()
    shutil.copy(machine.CHECKOUT / "tests/sessions/format-1/training/records", session)
    whole = run(workspace, "unlimited", *COMMANDS[command])
    assert whole.returncode == 0, whole.stderr
    expected = take_results(session)

    least = least_to_start(workspace)
    for limit in range(least, least + 65536, STEP_KIB):
        limited = run(workspace, limit, *COMMANDS[command])
        results = take_results(session)
        if limited.returncode == 0:
            break
        assert limited.returncode == 2, limited
        assert re.search(f"error: out of memory.*'ulimit -v {limit}'", limited.stderr), limited
        assert results.items() <= expected.items()
    assert limit > least
    assert (limited.returncode, limited.stdout, results) == (0, whole.stdout, expected)
