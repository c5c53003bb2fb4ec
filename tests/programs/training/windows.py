"""Uses the memtrace package, without PyTorch. The arguments name a scenario and its values.

Blocks have sizes that nothing else has.
"""
import ctypes
import mmap
import multiprocessing
import os
import signal
import sys
import threading
import time

import memtrace

UNIT = 100_003
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
libc.free.argtypes = [ctypes.c_void_p]


def allocate(units):
    return libc.malloc(units * UNIT)


def marks():
    @memtrace.range("decorated")
    def twice():
        memtrace.mark("größe, \"quoted\"")

    twice()
    memtrace.take_snapshot("before")
    with memtrace.range("block"):
        allocate(100)
        twice()
    memtrace.step()
    memtrace.take_snapshot("after")
    memtrace.stop()
    print("done")


def windows():
    early = allocate(1)
    memtrace.start()
    libc.free(early)
    released_in_pause = allocate(2)
    pages = mmap.mmap(-1, 777 * mmap.PAGESIZE, mmap.MAP_PRIVATE)
    allocate(3)
    memtrace.stop()
    libc.free(released_in_pause)
    pages.close()
    from_pause = allocate(4)
    more_pages = mmap.mmap(-1, 888 * mmap.PAGESIZE, mmap.MAP_PRIVATE)
    allocate(5)
    memtrace.start()
    libc.free(from_pause)
    more_pages.close()
    allocate(6)


def work(pipe):
    for units in iter(pipe.recv, None):
        pipe.send(allocate(units))


def steps(method):
    """In step N it keeps N units, and its worker 10 + N. It stops for step 6."""
    context = multiprocessing.get_context(method)
    ours, theirs = context.Pipe()
    worker = context.Process(target=work, args=(theirs,))
    worker.start()
    for step in range(1, 9):
        if step in (6, 7):
            memtrace.stop() if step == 6 else memtrace.start()
        allocate(step)
        ours.send(10 + step)
        ours.recv()
        memtrace.step()
    ours.send(None)
    worker.join()


def nap():
    time.sleep(0.01)


def fail():
    raise KeyError


def calls():
    nap()
    memtrace.start()
    for _ in range(3):
        nap()
    try:
        fail()
    except KeyError:
        thread = threading.Thread(target=nap)
    thread.start()
    thread.join()


def self_started(engine):
    allocate(20)
    memtrace.config(output="own traces", engine=engine, memory_threshold=1, steps=[2, "5-7"])
    memtrace.config(memory_threshold="64k", no_inherit=False, data_format="csv")
    assert memtrace.start()
    try:
        os.wait()
    except ChildProcessError:
        steps("spawn")
    memtrace.config(output="too late")
    sys.exit(3)


def killed(engine):
    memtrace.config(engine=engine)
    assert memtrace.start()
    allocate(1)
    memtrace.mark("the end")
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
