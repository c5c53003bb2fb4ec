"""BPF cannot read a page while the kernel migrates it, which compaction may do at any moment."""
import re
import warnings
from pathlib import Path
from typing import Optional

import pytest
from _pytest.runner import runtestprotocol


def migrated_pages() -> int:
    counts = re.findall(r"^pgmigrate_\w+ (\d+)", Path("/proc/vmstat").read_text(), re.MULTILINE)
    return sum(map(int, counts))


def run_undisturbed(item: pytest.Item, next_item: Optional[pytest.Item]) -> None:
    """A test that fails while pages are migrated runs once more, and a warning says so."""
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    before = migrated_pages()
    reports = runtestprotocol(item, log=False, nextitem=next_item)
    failures = [report.longreprtext for report in reports if report.failed]
    if failures and migrated_pages() != before:
        warnings.warn(f"ran again, as pages were migrated when it failed:\n{failures[0]}")
        reports = runtestprotocol(item, log=False, nextitem=next_item)
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
