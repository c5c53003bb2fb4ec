"""A worker that handles jobs for ever, and remembers those that failed."""
import itertools
import json
import time


class Worker:
    def __init__(self) -> None:
        self.prices = {f"item-{number}": number * 0.5 for number in range(100_000)}
        self.failures: list[Exception] = []

    def handle(self, number: int) -> None:
        body = json.dumps({"job": number, "padding": "x" * 20_000})
        json.loads(body[:-1] if number % 10 == 0 else body)

    def run(self) -> None:
        for number in itertools.count():
            try:
                self.handle(number)
            except ValueError as error:
                self.failures.append(error)
            time.sleep(0.001)


worker = Worker()
worker.run()
