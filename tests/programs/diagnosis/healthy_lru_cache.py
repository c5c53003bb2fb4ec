# expect: healthy
# attach: 3
# Its cache is full before the attach, and evicts at random.
import functools
import itertools
import random


@functools.lru_cache(maxsize=50_000)
def look_up(key):
    return [str(key + part) for part in range(5)]


for count in itertools.count():
    look_up(random.randrange(200_000))
    if count == 300_000:
        print("ready", flush=True)
