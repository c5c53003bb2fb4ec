# expect: growing
# held by: seen
# The set is freed when main() returns, before the interpreter shuts down.
import hashlib
import time


def main():
    seen = set()
    for number in range(200_000):
        seen.add(hashlib.sha256(b"%d" % number).hexdigest())  # CAUSE
        if number % 1000 == 0:
            time.sleep(0.008)


main()
