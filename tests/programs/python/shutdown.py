"""shutdown.py ENDING: each function allocates a block, around the interpreter's shutdown."""
import _thread
import atexit
import functools
import mmap
import sys
import threading

SIZE = (1001 << 12) - 1  # a bytearray adds a byte, and a mapping is rounded up
TOUCHED = 64 << 20
# A free-threaded build's objects never come from malloc.
allocate = functools.partial(mmap.mmap, -1) if "t" in sys.abiflags else bytearray


def held_by_global():
    return allocate(SIZE)


def held_by_daemon():
    local.block = allocate(SIZE)
    started.release()
    threading.Event().wait()


def made_by_late_thread():
    threading.main_thread().join()
    kept.append(allocate(SIZE))


def made_by_handler():
    kept.append(allocate(SIZE))
    # Too briefly for a periodic reading of RSS to be likely.
    kept.append(mmap.mmap(-1, TOUCHED, mmap.MAP_PRIVATE | 0x8000))  # MAP_POPULATE


def freed_by_handler():
    return allocate(SIZE)


class Finalizer:
    def __del__(self, make=allocate, size=SIZE):
        make(size)


print("ready", flush=True)
sys.stdin.readline()
kept, cleared = [held_by_global()], [freed_by_handler()]
finalizer, local, started = Finalizer(), _thread._local(), threading.Semaphore(0)
if sys.argv[1] == "daemon":
    threading.Thread(target=held_by_daemon, daemon=True).start()
    started.acquire()
threading.Thread(target=made_by_late_thread).start()
atexit.register(cleared.clear)
atexit.register(made_by_handler)
if sys.argv[1] == "exit":
    sys.exit(3)
if sys.argv[1] == "raise":
    raise ValueError
