"""Four forked workers, which only read their parent's list."""
import multiprocessing
import time

names = [f"image-{number:08}.jpg" for number in range(500_000)]


def work() -> None:
    sum(len(name) for name in names)
    time.sleep(1)


workers = [multiprocessing.get_context("fork").Process(target=work) for _ in range(4)]
for worker in workers:
    worker.start()
for worker in workers:
    worker.join()
