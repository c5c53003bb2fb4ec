# expect: growing
# held by: history
# The kept dicts and tuples come from Python's free lists, which parse() has to refill.
import json
import time

BODY = json.dumps([{"id": number, "tags": [number, number]} for number in range(20)])
history = []


def parse():
    return json.loads(BODY)  # ALSO


def record(rows):
    history.append({"at": (time.time(), 0), "rows": [len(rows)]})  # CAUSE


for _ in range(120_000):
    record(parse())
