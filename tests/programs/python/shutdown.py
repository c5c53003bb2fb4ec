"""shutdown.py ENDING: each function allocates a block, around the interpreter's shutdown."""
import _thread
import atexit
import mmap
import sys
import threading

SIZE = 1_000_000
TOUCHED = 64 << 20


def held_by_global():
    return bytearray(SIZE)


def held_by_daemon():
    local.block = bytearray(SIZE)
    started.release()
    threading.Event().wait()


def made_by_late_thread():
    threading.main_thread().join()
    kept.append(bytearray(SIZE))


def made_by_handler():
    kept.append(bytearray(SIZE))
    # Too briefly for a periodic reading of RSS to be likely.
    kept.append(mmap.mmap(-1, TOUCHED, mmap.MAP_PRIVATE | 0x8000))  # MAP_POPULATE


def freed_by_handler():
    return bytearray(SIZE)


class Finalizer:
    def __del__(self, make=bytearray, size=SIZE):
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
