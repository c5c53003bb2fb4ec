"""`memtrace check` on sessions that are cut or have gaps."""
import pytest

from harness.exports import export

LIMITS = "--max-peak", "--max-live", "--max-step-leak", "--max-rss"


def statuses(tracer, session):
    """Of each limit: far above the figure, and far below it."""
    def status(*limit):
        return int(tracer.output("sh", "-c", '"$@" >/dev/null 2>&1; echo $?', "sh",
                                 tracer.memtrace, "check", "-i", session, *limit))

    return [(status(option, "1G"), status(option, 1)) for option in LIMITS]


@pytest.mark.parametrize("steps", [400, 30000])
def test_a_session_at_its_size_limit_fails_only_on_peaks(tracer, steps):
    """The short run may be over before the collector has met the limit."""
    recording = tracer.collect("stepping", "leaky", steps, threshold=None,
                               options=["--max-session-size", "8k" if steps < 1000 else "64k"])
    report = recording.report()
    report.assert_incomplete("max-session-size")
    assert report.notes.count("max-session-size") == 1
    peak = (2, 2) if report.details["Lost Events"] else (2, 1)
    assert statuses(tracer, recording.session) == [peak, (2, 2), (2, 2), (2, 1)]


def test_a_lost_end_and_missing_events(tracer):
    session = tracer.collect("stepping", "leaky", 20, threshold=None).session
    assert statuses(tracer, session) == [(0, 1)] * 4

    # A release may be among the missing events, so the peak is not certain.
    export(tracer, session, "events.csv")
    events = (tracer.folder / "events.csv").read_text().splitlines(keepends=True)
    events.remove(next(line for line in events if "FREE" in line))
    assert statuses(tracer, tracer.write("gap.csv", "".join(events))) == [(2, 2)] * 3 + [(2, 1)]

    records = session / "records"
    records.write_bytes(records.read_bytes()[:-1])
    assert [passing for passing, _ in statuses(tracer, session)] == [2] * 4
