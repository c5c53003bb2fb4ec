"""For tests on a runtime's double, or on the real one with no device (tests/programs/probed.h)."""
import re
from collections.abc import Collection

from harness import machine
from harness.report import Report
from harness.tracer import Recording


def symbols(source: str, library: str) -> list[str]:
    """What a file in runtimes/ probes in a launched program, in the library of that macro."""
    table = (machine.CHECKOUT / "user/collect/probes/runtimes" / source).read_text()
    names = re.findall(r"\{" + library + r', "(\w+)"(?!.*AFTER_ATTACH)', table)
    assert names, f"no row of {library} was found in {source}; has the table's form changed?"
    return names


def assert_placed_as_named(recording: Recording, family: str) -> Report:
    """Each function that allocates has a name that ends in `on_host`, or in `on_` and a device."""
    report = recording.report()
    recording.truth().assert_sites(report, "device")
    rows = report.rows("TOP ALLOCATORS", "device")
    assert rows
    for row in rows:
        place = row["FUNCTION"].rpartition("on_")[2]
        assert row["DEVICE"] == (place if place == "host" else f"{family}:{place}"), row
    return report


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
