"""Training loops that hold a tensor for nothing, and the same mended. Each runs in a child of its
own, which prints its name and PID."""
import os
import tempfile

import torch
from torch import nn

STEPS = 3
TABLE = (1024, 1024)


class Trainer:
    def __init__(self, batch: int = 2048) -> None:
        self.batch = batch
        self.model = nn.Sequential(nn.Linear(32, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(),
                                   nn.Linear(256, 4))
        self.optimizer = torch.optim.Adam(self.model.parameters())

    def learn(self, batches: int = 1) -> None:
        for _ in range(batches):
            nn.functional.cross_entropy(self.model(torch.randn(self.batch, 32)),
                                        torch.randint(4, (self.batch,))).backward()
        self.optimizer.step()
        self.optimizer.zero_grad()


def healthy(trainer: Trainer, _mended: bool) -> None:
    trainer.learn()


def early(trainer: Trainer, mended: bool) -> None:
    if mended:
        trainer.learn()
    results = torch.empty(TABLE)  # early allocation
    if not mended:
        trainer.learn()
    results.normal_().sum()


def late(trainer: Trainer, mended: bool) -> None:
    raw = torch.rand(TABLE)  # late deallocation
    raw.mean()
    if mended:
        del raw
    trainer.learn()


def idle(trainer: Trainer, mended: bool) -> None:
    table = torch.rand(TABLE)  # temporary idleness
    with tempfile.TemporaryFile() as file:
        if mended:
            torch.save(table, file)
            del table
        trainer.learn(batches=50)
        if mended:
            file.seek(0)
            table = torch.load(file)
    table.sum()


def unused(trainer: Trainer, mended: bool) -> None:
    scratch = None if mended else torch.empty(TABLE)  # unused
    trainer.learn()
    del scratch


def main() -> None:
    torch.set_num_threads(1)
    Trainer(batch=1).learn()  # PyTorch imports much at its first step
    for step in healthy, early, late, idle, unused:
        for mended in False, True:
            if os.fork():
                os.wait()
                continue
            print(step.__name__ + "_mended" * mended, os.getpid(), flush=True)
            trainer = Trainer()
            for _ in range(STEPS):
                step(trainer, mended)
            os._exit(0)


if __name__ == "__main__":
    main()
