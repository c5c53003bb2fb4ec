"""For tests on a vendor's own library with no device (tests/programs/probed.h)."""
import re
from collections.abc import Collection

from harness import machine
from harness.tracer import Recording


def symbols(source: str, library: str) -> list[str]:
    """What a file in runtimes/ probes in a launched program, in the library of that macro."""
    table = (machine.CHECKOUT / "user/collect/probes/runtimes" / source).read_text()
    names = re.findall(r"\{" + library + r', "(\w+)"(?!.*AFTER_ATTACH)', table)
    assert names, f"no row of {library} was found in {source}; has the table's form changed?"
    return names


def assert_attached_and_failed(recording: Recording, exported: Collection[str],
                               failures: dict[str, int]) -> None:
    probed = recording.truth().facts
    assert exported, "no symbol is expected, so nothing would be checked"
    assert set(exported) - set(probed) == set()
    assert [name for name in probed if not probed[name]] == []
    report = recording.report()
    assert {row["DEVICE"]: (row["FAILED COUNT"], row["ALLOCATION COUNT"])
            for row in report.rows("MEMORY SUMMARY", "device")} \
        == {device: (count, 0) for device, count in failures.items()}
    report.assert_complete()
