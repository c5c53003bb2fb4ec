#!/bin/sh
# A shop's traffic for the Redis server at ./redis.sock, until that stops: it caches 500 pages, and
# queues orders that nobody takes.
page=$(printf '%08000d' 0)
order=$(printf '%0200d' 0)
while redis-benchmark -s redis.sock -c 1 -n 100 -r 500 set page:__rand_int__ "$page" &&
    redis-benchmark -s redis.sock -c 1 -n 100 lpush orders "$order"; do
    sleep 0.2
done >/dev/null 2>&1
