"""Calls start() and stop() repeatedly, and prints what each stop() returned as JSON."""
import ctypes
import json
import os
import signal
import sys
import threading

import memtrace

MIB = 1 << 20
kept = []


def keep(size):
    kept.append(bytearray(size))  # keep


def lose(count):
    malloc = ctypes.CDLL(None).malloc
    for _ in range(count):
        malloc(10_000)  # lose


def repeated():
    results = [memtrace.stop()]
    for number in 1, 2, 3:
        memtrace.start()
        keep(number * MIB)
        len(bytearray(20 * MIB))  # spike
        results.append(memtrace.stop(holders=number == 3))
        keep(7 * MIB)
    for count in 300, 200:
        memtrace.start()
        # The main arena lies so low in Debian's Python that plain numbers look like pointers.
        thread = threading.Thread(target=lose, args=[count])
        thread.start()
        thread.join()
        results.append(memtrace.stop(holders=True))
    return results


def forked():
    memtrace.start()
    keep(MIB)
    if not os.fork():
        inherited = memtrace.stop()
        memtrace.start()
        keep(5 * MIB)
        print(json.dumps([inherited, memtrace.stop()]), flush=True)
        os._exit(0)
    os.wait()
    return memtrace.stop()


def collector_killed():
    memtrace.start()
    keep(MIB)
    os.kill(os.getppid(), signal.SIGKILL)
    return memtrace.stop()


print(json.dumps(globals()[sys.argv[1]]()), flush=True)
