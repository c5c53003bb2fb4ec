"""Runs, by way of scripts/vm, the tests that this machine cannot. One boot serves a test file."""
import fcntl
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pytest

from harness.machine import CHECKOUT, OF_THE_PROCESSOR, skip_reason

TIME_LIMIT = 3600
GUEST_DID_NOT_START = 77, 125


@dataclass
class Batch:
    """The tests of one boot."""

    tests: list[str] = field(default_factory=list)
    lacking: set[str] = field(default_factory=set)


class GuestTest(pytest.Item):
    """Stands in for a test, and has the outcome that the test had in the guest."""

    def __init__(self, *, batch: Batch, lacking: set[str], **arguments: Any) -> None:
        super().__init__(**arguments)
        self.batch = batch
        self.lacking = lacking
        batch.tests.append(f"{self.path}::{self.name}")
        batch.lacking |= lacking

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.name} (in the guest)"

    def runtest(self) -> None:
        folder = self.config.stash[RESULTS] / self.path.stem
        folder.mkdir(exist_ok=True)
        with open(folder / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / "status").exists():
                _run_batch(self.batch, folder)
        self._take_outcome(folder)

    def _take_outcome(self, folder: Path) -> None:
        log = (folder / "log").read_text(errors="replace")
        if not (folder / "junit.xml").exists():
            if int((folder / "status").read_text()) in GUEST_DID_NOT_START:
                pytest.skip(f"{skip_reason(self.lacking)}, and no guest starts: "
                            f"{log[-300:].strip()}")
            pytest.fail(log, pytrace=False)
        cases = ElementTree.parse(folder / "junit.xml").iter("testcase")
        for outcome in {case.get("name"): case for case in cases}[self.name]:
            if outcome.tag == "skipped":
                pytest.skip(f"in the guest: {outcome.get('message')}")
            if outcome.tag in ("failure", "error"):
                pytest.fail(outcome.text or log, pytrace=False)


# A folder that all of pytest-xdist's workers share.
RESULTS = pytest.StashKey[Path]()


def _run_batch(batch: Batch, folder: Path) -> None:
    command = [CHECKOUT / "scripts" / "vm", "--timeout", str(TIME_LIMIT), "--writable", folder,
               *(["--emulate"] if batch.lacking & OF_THE_PROCESSOR else []),
               sys.executable, "-m", "pytest", f"--junitxml={folder}/junit.xml", "--durations=0",
               *batch.tests]
    with open(folder / "log", "w") as log:
        status = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                cwd=CHECKOUT, timeout=2 * TIME_LIMIT).returncode
    (folder / "status").write_text(str(status))
