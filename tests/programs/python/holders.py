"""Keeps one block of bytes in each way that Python can, prints "ready", and waits for its input.

Each block has its own size, a multiple of UNIT, so that a test can tell which one a path holds.
"""
import collections
import ctypes
import functools
import gc
import sys
import threading
import weakref

UNIT = 100_000
SECRET = "-".join(["secret", "value"])
SECRET_KEY = "_".join(["secret", "key"])


def block(units):
    return b"x" * (units * UNIT)


class Worker:
    registry = {}

    def __init__(self):
        self.name = SECRET
        self.failures = []


class Slotted:
    __slots__ = ("first", "second")


class Wide:
    def __init__(self):
        self.a = self.b = self.c = self.d = self.e = self.f = self.g = self.h = self.i = None
        self.last = None


def make_callback(captured):
    return lambda: captured


def with_default(memo=[]):
    return memo


def produce(pending):
    yield


async def handle(request):
    pass


@functools.lru_cache(maxsize=None)
def fetch(units):
    return block(units)


def fail(payload):
    raise ValueError(SECRET)


def catch():
    try:
        fail(block(15))
    except ValueError as error:
        return error


def leak():
    """Bytes, instances that the collector tracks, and cycles that it could free."""
    for _ in range(20):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(block(1)))
        leaked = Worker()
        leaked.failures.append(block(2))
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(leaked))
        cycle = Worker()
        cycle.name, cycle.failures = cycle, block(1)


def serve(batch):
    print("ready", flush=True)
    sys.stdin.read()


gc.disable()
worker = Worker()
worker.failures += [block(1), block(1)]
Worker.registry[SECRET_KEY] = block(3)
slotted = Slotted()
slotted.second = block(4)
wide = Wide()
wide.last = block(5)
opened = Worker()
vars(opened)["name"] = block(6)
filled = Wide()
vars(filled).update({SECRET_KEY: block(7)})
callback = make_callback(block(8))
with_default().append(block(9))
generator = produce(block(10))
next(generator)
coroutine = handle(block(11))
fetch(12)
queue = collections.deque([None] * 100 + [block(13)] + [None] * 100)
ordered = collections.OrderedDict({SECRET: block(14)})
caught = catch()
members = {block(16), *range(100)}
pair = (None, bytearray(17 * UNIT))
local = threading.local()
local.buffer = block(18)

# These have shorter paths that hold nothing.
deep = [[[Worker()]]]
deep[0][0][0].name = block(19)
weak = weakref.ref(deep[0][0][0])
popped = [None] * 6 + [deep[0][0][0]]
popped.pop()
drained = collections.deque([deep[0][0][0], None])
drained.popleft()
by_id = {id(deep[0][0][0]): None}
ids = {id(deep[0][0][0])}

leak()
serve(block(20))
coroutine.close()
