"""train.py STEPS: trains a small transformer on one thread, and prints the loop's seconds."""

import sys
import time

import torch

WIDTH, TOKENS, BATCH, WORDS = 64, 32, 8, 256
WARM_UP_STEPS = 3


def main(steps: int) -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    layers = (torch.nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, batch_first=True)
              for _ in range(2))
    model = torch.nn.Sequential(torch.nn.Embedding(WORDS, WIDTH), *layers,
                                torch.nn.Linear(WIDTH, WORDS))
    optimizer = torch.optim.Adam(model.parameters())

    def train(count: int) -> None:
        for _ in range(count):
            words = torch.randint(WORDS, (BATCH, TOKENS))
            loss = torch.nn.functional.cross_entropy(model(words).flatten(0, 1), words.flatten())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

    train(WARM_UP_STEPS)
    start = time.perf_counter()
    train(steps)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(int(sys.argv[1]))
