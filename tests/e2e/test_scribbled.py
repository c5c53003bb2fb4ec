"""A program that writes over the memory it shares with memtrace spoils only its own figures."""
import pytest

# The program finds that memory through the gs register.
pytestmark = [pytest.mark.engine("ptrace"), pytest.mark.x86_64]


@pytest.mark.parametrize("scenarios, options", [
    (["noise"], []),
    (["forged_events", "forged_requests", "noise"], []),
    (["forged_requests", "forged_events", "noise"], ["--watch", "alloc=main,length=8"]),
    (["late_events"], []),
    (["damaged_event"], []),
], ids=["noise", "forgeries", "forgeries_with_a_watch", "late_events", "last_event"])
def test_the_collector_lives_and_tells_of_the_loss(tracer, scenarios, options):
    seed = len(scenarios) + len(options)
    recording = tracer.collect("scribbler", seed, *scenarios, options=options)
    assert recording.target.stdout.endswith("done\n")
    report = recording.report()
    assert report.details["Complete"] == "no" and report.details["Lost Events"] > 0
    assert report.sites()["main"] == (1, 5000)


def test_a_file_in_the_place_of_the_memfd_is_left_alone(tracer):
    kept = tracer.write("kept", "text")
    kept.chmod(0o666)
    recording = tracer.collect("scribbler", 0, "swapped_memfd")
    assert recording.target.stdout.endswith("done\n")
    assert kept.stat().st_size == len("text")
