"""Allocates from many kinds of code. For each block it prints Python's own view of the stack."""
import _thread
import itertools
import os
import posixpath
import sys

sizes = itertools.count(700_000, 1000)
THREADS = 12
LISTINGS = 20

if "t" in sys.abiflags:  # its objects never come from malloc
    import ctypes
    allocate, ADDED = ctypes.CDLL(None).malloc, 0
else:
    allocate, ADDED = bytearray, 1


def size():
    """The bytes for the caller to allocate, on the line of this call."""
    chosen, frame, names = next(sizes), sys._getframe(1), []
    source = f"{frame.f_code.co_filename}:{frame.f_lineno}"
    while frame:
        names.append(getattr(frame.f_code, "co_qualname", frame.f_code.co_name))
        frame = frame.f_back
    os.write(1, f"block|{chosen + ADDED}|{source}|{'|'.join(names)}\n".encode())
    return chosen


def plain():
    allocate(size())
    for _ in range(1):
        allocate(size())


class Model:
    def __init__(self):
        allocate(size())

    def __del__(self):
        allocate(size())


def closure():
    def callback(_):
        return bool(allocate(size()))

    sorted([0], key=callback)


def generator():
    yield allocate(size())
    yield allocate(size())


async def coroutine():
    allocate(size())


def größe():
    allocate(size())


def 分配():
    allocate(size())


def long_function():
    """Its table of lines takes several events, and has steps too long for one entry."""
    body = " x = x + 1\n" * 3000 + "\n" * 700 + " allocate(size())\n"
    exec(compile(f"def long(x):\n{body}long(0)", "long.py", "exec"), globals())


def short_lived_code():
    """Each is likely to get the addresses of the one before."""
    for number in range(5):
        exec(compile("\n" * number + "allocate(size())", f"made{number}.py", "exec"))


def in_child():
    allocate(size())
    os._exit(0)


def through_library():
    posixpath.join("x" * 300_000, "y" * 300_000)


def without_gil(done):
    """listdir() lets go of the GIL around opendir(), which allocates."""
    for _ in range(LISTINGS):
        os.listdir("/")
    done.release()


def threads():
    locks = [_thread.allocate_lock() for _ in range(THREADS)]
    for number, lock in enumerate(locks):
        lock.acquire()
        exec(f"def thread{number}(done): plain(); without_gil(done)", globals())
        _thread.start_new_thread(globals()[f"thread{number}"], (lock,))
    for lock in locks:
        lock.acquire()


def main():
    print("ready", flush=True)
    sys.stdin.readline()
    plain()
    Model()
    closure()
    list(generator())
    next(coroutine().__await__(), None)
    größe()
    分配()
    long_function()
    short_lived_code()
    through_library()
    threads()
    if "fork" in sys.argv:
        os.waitpid(os.fork() or in_child(), 0)


main()
