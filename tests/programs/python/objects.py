"""
Keeps small objects. Each argument is a step: a function of this file, "fork", or tracemalloc's
"start" or "stop". "trace:FUNCTION" prints the live bytes of each line, as tracemalloc counts them.
"""
import collections
import dataclasses
import datetime
import os
import sys

KEPT = []
PAUSES = iter(range(1, 10))


@dataclasses.dataclass
class Order:
    number: int
    customer: str
    lines: list


def orders(count):
    for number in range(count):
        customer = "customer-%0150d" % number
        lines = [(item, number * 1.5) for item in range(6)]
        scratch = [str(item * number) for item in range(10)]
        KEPT.append(Order(number, customer, lines))
    return scratch


def index(count):
    places = collections.defaultdict(list)
    for number in range(count):
        text = " ".join(f"word{(number * 7 + i) % 5000}" for i in range(12))
        for position, word in enumerate(text.split()):
            places[word].append((number, position))
        KEPT.append(text.encode() * 2)
        KEPT.append(10 ** 60 + number)
    KEPT.append(places)


def log(count):
    start = datetime.datetime(2020, 1, 1)
    for number in range(count):
        time = start + datetime.timedelta(0, number)
        entry = {"time": time, "level": "info", "a": 1, "b": 2, "c": 3, "d": 4}
        entry["text"] = time.isoformat() * 3
        KEPT.append(entry)
        if number % 10 == 0:
            KEPT.append(bytes(2000))  # more than pymalloc serves


def small():
    for number in range(1000):
        KEPT.append(bytes(167) + b"x")
    for number in range(1000):
        KEPT.append(bytes(699) + b"x")
    for number in range(1000):
        len(bytes(267) + b"x")


def wait():
    print("ready", next(PAUSES), flush=True)
    sys.stdin.readline()


def trace(function):
    import tracemalloc
    tracemalloc.start()
    function(10000)
    for line in tracemalloc.take_snapshot().statistics("lineno"):
        if line.traceback[0].filename == __file__:
            print("line", line.traceback[0].lineno, line.size)


for word in sys.argv[1:]:
    if word.startswith("trace:"):
        trace(globals()[word[6:]])
    elif word in ("start", "stop"):
        getattr(__import__("tracemalloc"), word)()
    elif word == "fork":
        if os.fork():
            os._exit(os.waitstatus_to_exitcode(os.wait()[1]))
    elif word in ("small", "wait"):
        globals()[word]()
    elif word == "brief":
        log(100)
    else:
        globals()[word](10000)
print("done", flush=True)
os._exit(0)
