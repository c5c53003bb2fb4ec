"""Allocates from many kinds of code. For each block it prints Python's own view of the stack."""
import _thread
import os
import posixpath
import sys

sizes = iter(range(700_000, 1_000_000, 1000))
THREADS = 12
LISTINGS = 20


def size():
    """The bytes for the caller to allocate, on the line of this call."""
    chosen, frame, names = next(sizes), sys._getframe(1), []
    source = f"{frame.f_code.co_filename}:{frame.f_lineno}"
    while frame:
        names.append(getattr(frame.f_code, "co_qualname", frame.f_code.co_name))
        frame = frame.f_back
    os.write(1, f"block|{chosen}|{source}|{'|'.join(names)}\n".encode())
    return chosen


def plain():
    bytearray(size())
    for _ in range(1):
        bytearray(size())


class Model:
    def __init__(self):
        bytearray(size())

    def __del__(self):
        bytearray(size())


def closure():
    def callback(_):
        return len(bytearray(size()))

    sorted([0], key=callback)


def generator():
    yield bytearray(size())
    yield bytearray(size())


async def coroutine():
    bytearray(size())


def größe():
    bytearray(size())


def 分配():
    bytearray(size())


def long_function():
    """Its table of lines takes several events, and has steps too long for one entry."""
    body = " x = x + 1\n" * 3000 + "\n" * 700 + " bytearray(size())\n"
    exec(compile(f"def long(x):\n{body}long(0)", "long.py", "exec"), {"size": size})


def short_lived_code():
    """Each is likely to get the addresses of the one before."""
    for number in range(5):
        exec(compile("\n" * number + "bytearray(size())", f"made{number}.py", "exec"))


def in_child():
    bytearray(size())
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
        exec(f"def thread{number}(done): without_gil(done)", globals())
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
