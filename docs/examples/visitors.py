"""Prints the busiest addresses of a log, in which each line begins with one."""
import sys
from collections import Counter


def count_visitors(path: str) -> Counter[str]:
    with open(path) as log:
        lines = log.read().splitlines()
        return Counter(line.split()[0] for line in lines)


print(count_visitors(sys.argv[1]).most_common(3))
