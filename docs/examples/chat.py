"""A chat server's loop. It caches 100 rooms, and forgets to unsubscribe the clients that leave."""
import time
from typing import Callable

subscribers: list[Callable[[bytes], None]] = []
histories: dict[int, bytes] = {}


class Client:
    def __init__(self) -> None:
        self.buffer = bytearray(16_384)
        subscribers.append(self.send)

    def send(self, message: bytes) -> None:
        self.buffer[:len(message)] = message


def load_history(room: int) -> bytes:
    if room not in histories:
        histories[room] = b"hello\n" * 80_000
    return histories[room]


for number in range(2000):
    Client().send(load_history(number % 100)[:100])
    time.sleep(0.001)
