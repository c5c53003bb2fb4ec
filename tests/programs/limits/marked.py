"""For the pytest plugin to judge. Each test_bad_* must fail, at the line that has its name."""
import ctypes
import functools
import logging
import subprocess
import sys
import threading
import unittest
import warnings

import pytest

MIB = 1 << 20
KEPT = []
RUNS = []
latest = None


@pytest.fixture
def own_store():
    return []


@pytest.fixture(scope="session")
def shared_store():
    RUNS.append("shared_store")
    store = []
    yield store
    store.clear()


@functools.lru_cache
def table():
    return bytearray(4 * MIB)


@pytest.mark.max_peak("1 MiB")
def test_bad_peak():
    assert len(bytearray(8 * MIB))  # test_bad_peak


@pytest.mark.max_leak("100 kB")
def test_bad_leak():
    scratch = bytearray(8 * MIB)
    KEPT.append(bytes(scratch[:2 * MIB]))  # test_bad_leak


@pytest.mark.max_leak("100k")
def test_bad_small_objects():
    KEPT.append([str(number) * 2 for number in range(50_000)])  # test_bad_small_objects


@pytest.mark.max_leak(100_000)
def test_bad_native_loss():
    for _ in range(100):
        ctypes.CDLL(None).malloc(10_000)  # test_bad_native_loss


@pytest.mark.max_leak("100k", repeat=False)
def test_bad_without_repeat():
    RUNS.append("without_repeat")
    assert RUNS.count("without_repeat") == 1
    KEPT.append(bytearray(MIB))  # test_bad_without_repeat


@pytest.mark.xfail(strict=True, reason="a known leak")
@pytest.mark.max_leak("100k")
def test_known_leak():
    KEPT.append(bytearray(MIB))


@pytest.mark.max_peak("1M")
def test_own_failure():
    assert not len(bytearray(8 * MIB)), "its own message"


@pytest.mark.max_peak("lots")
def test_wrong_size():
    pass


@pytest.mark.skip
@pytest.mark.max_leak(0)
def test_skipped():
    pass


@pytest.mark.max_peak("9M")
@pytest.mark.max_leak(0)
def test_within_limits_runs_once():
    RUNS.append("within")
    assert len(bytearray(8 * MIB)) and RUNS.count("within") == 1


@pytest.mark.max_peak("1M")
@pytest.mark.max_leak(0)
def test_import():
    import asyncio
    import http.server
    assert asyncio and http.server


@pytest.mark.max_peak("1M")
@pytest.mark.max_leak(0)
def test_cache():
    assert table()


@pytest.mark.max_leak(0)
def test_replaced():
    global latest
    latest = bytearray(MIB)


@pytest.mark.max_leak(0)
def test_fixture_and_cycle(own_store, tmp_path):
    own_store += [bytearray(MIB), own_store]
    (tmp_path / "file").write_bytes(own_store[0])


@pytest.mark.max_peak("200k")
@pytest.mark.max_leak(0)
def test_output():
    for number in range(500):
        print("x" * 1000)
        logging.warning(f"{number:1000}")
        warnings.warn(f"{number % 2:1000}")


@pytest.mark.max_leak(0)
def test_reads_its_output(caplog, capsys):
    logging.warning("x" * MIB)
    print("y" * MIB)
    assert len(caplog.text) > MIB and len(capsys.readouterr().out) > MIB


@pytest.mark.max_peak("1M")
@pytest.mark.max_leak(0)
def test_thread_and_child():
    thread = threading.Thread(target=subprocess.check_call,
                              args=([sys.executable, "-Sc", "kept = bytearray(8 << 20)"],))
    thread.start()
    thread.join()


@pytest.mark.max_leak(0)
class TestInstance:
    def test_attribute(self):
        self.data = bytearray(MIB)


@pytest.mark.max_leak(0)
class Case(unittest.TestCase):
    def test_attribute(self):
        self.data = bytearray(MIB)


# The last, so that the fixture would be gone by the usual end of its teardown.
@pytest.mark.max_leak("100k")
def test_bad_shared_fixture(shared_store):
    assert RUNS.count("shared_store") == 1
    shared_store.append(bytearray(MIB))  # test_bad_shared_fixture
