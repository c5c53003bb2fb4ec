"""Calls that a signal interrupts, and calls that do not leave by a `ret` of their own."""
import signal

import pytest

from harness.machine import PAGE

pytestmark = [pytest.mark.parametrize("threshold", [0, None]),
              pytest.mark.long_if(tracer="uprobe", threshold=None)]


def test_nothrow_new_that_jumps_through_a_pointer_is_exact(tracer, threshold):
    recording = tracer.collect("unseen_returns", "nothrow_form", "throwing_form", "jumping",
                               threshold=threshold)
    report = recording.report()
    recording.truth().assert_sites(report)
    assert report.ledger()["FAILED COUNT"] == recording.truth().failures == 2
    report.assert_complete()


def test_new_whose_return_is_unseen_fails_only_when_it_throws(tracer, threshold):
    recording = tracer.collect("unseen_returns-throwing", "throwing_form", threshold=threshold)
    report = recording.report()
    assert report.ledger()["FAILED COUNT"] == 1
    if tracer.engine == "ptrace":
        recording.truth().assert_sites(report)
        report.assert_complete()
    else:
        report.assert_incomplete("_Znwm .* cannot follow")
        assert report.details["Lost Events"] == 100


@pytest.mark.parametrize("scenario, failures", [("uncaught", 1), ("aborting", 0)])
def test_abort_inside_new_is_a_failure_only_after_a_throw(tracer, threshold, scenario, failures):
    recording = tracer.collect("unseen_returns", scenario, threshold=threshold,
                               status=128 + signal.SIGABRT)
    assert recording.report().ledger()["FAILED COUNT"] == failures


@pytest.mark.parametrize("scenario, layer, function", [
    ("in_malloc", "heap", "use_heap"), ("in_mmap", "mapping", "use_mapping"),
    ("in_malloc_from_above", "heap", "use_heap")])
@pytest.mark.smoke("6.12", scenario="in_malloc_from_above", threshold=0)
def test_mapping_in_a_signal_handler_is_exact_or_counted(tracer, threshold, scenario, layer,
                                                         function):
    recording = tracer.collect("interrupted_calls", scenario, threshold=threshold,
                               options=["--buffer-size", "32M"])
    report, facts = recording.report(), recording.truth().facts
    missing = (facts["calls"] - report.sites(layer=layer)[function][0],
               facts["signals"] - report.sites(layer="mapping").get("on_alarm", (0, 0))[0])
    # The recorder cannot record a handler that interrupts the recorder itself.
    if tracer.engine == "ptrace" and report.details["Lost Events"]:
        assert min(missing) >= 0 and sum(missing) <= report.details["Lost Events"]
        assert report.details["Complete"] == "no"
        return
    report.assert_complete()
    assert missing == (0, 0)
    kept = facts["signals"] // 2
    assert report.sites("LIVE AT END", "mapping")["on_alarm"] == (kept, kept * PAGE)
    assert function not in report.sites("LIVE AT END", layer)


def test_wrapper_of_mmap_with_a_large_frame_counts_once(tracer, threshold):
    wrapper = tracer.programs / "plugins/libmmap-wrapper.so"
    report = tracer.collect("env", f"LD_PRELOAD={wrapper}", "interrupted_calls", "undisturbed",
                            threshold=threshold).report()
    assert report.sites(layer="mapping")["use_mapping"] == (300, 300 * 2 * PAGE)
    assert "use_mapping" not in report.sites("LIVE AT END", "mapping")
    report.assert_complete()
