"""What valgrind and memtrace each find lost, as a count of blocks and their bytes."""
import re

from harness.machine import installed
from harness.report import Report
from harness.workspace import Workspace


def lost_by_valgrind(workspace: Workspace, *command: object) -> tuple[int, int]:
    """Definitely and indirectly. What it finds possibly lost, memtrace finds reachable."""
    # Its heap would lie so low that a time or a count could point into a large block.
    run = workspace.run(installed("valgrind"), "--leak-check=summary",
                        "--aspace-minaddr=0x200000000", *command)
    summary = run.stderr.replace(",", "")
    assert "HEAP SUMMARY" in summary, run
    lines = re.findall(r"(?:definitely|indirectly) lost: (\d+) bytes in (\d+) blocks", summary)
    return sum(int(count) for _, count in lines), sum(int(size) for size, _ in lines)


def lost_in(report: Report) -> tuple[int, int]:
    assert {row["CERTAINTY"] for row in report.rows("HEAP SNAPSHOTS", None)} == {"certain"}
    rows = report.rows("LOST") if "LOST" in report.sections else []
    return sum(row["COUNT"] for row in rows), sum(row["BYTES"] for row in rows)
