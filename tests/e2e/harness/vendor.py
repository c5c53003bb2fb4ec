"""For tests on a vendor's own library with no device (tests/programs/probed.h)."""
import re
from collections.abc import Iterable

from harness import machine
from harness.tracer import Recording


def symbols(source: str, library: str) -> list[str]:
    """What a file in runtimes/ probes in a launched program, in the library of that macro."""
    table = (machine.CHECKOUT / "user/collect/runtimes" / source).read_text()
    return re.findall(r"\{" + library + r', "(\w+)"(?!.*AFTER_ATTACH)', table)


def assert_attached_and_failed(recording: Recording, exported: Iterable[str],
                               failures: dict[str, int]) -> None:
    probed = recording.truth().facts
    assert set(exported) - set(probed) == set()
    assert [name for name in probed if not probed[name]] == []
    report = recording.report()
    assert {row["DEVICE"]: (row["FAILED COUNT"], row["ALLOCATION COUNT"])
            for row in report.rows("MEMORY SUMMARY", "device")} \
        == {device: (count, 0) for device, count in failures.items()}
    report.assert_complete()
