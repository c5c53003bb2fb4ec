"""Training loops that hold a tensor for nothing, and the same mended. Each runs in a child of its
own, which prints its name and PID."""
import os
import tempfile
from typing import Callable

import torch
from torch import nn

STEPS = 2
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
        trainer.learn(batches=8)
        if mended:
            file.seek(0)
            table = torch.load(file)
    table.sum()


def unused(trainer: Trainer, mended: bool) -> None:
    scratch = None if mended else torch.empty(TABLE)  # unused
    trainer.learn()
    del scratch


def gradients(trainer: Trainer, mended: bool) -> None:
    if mended:
        trainer.optimizer.zero_grad()
    outputs = trainer.model(torch.randn(trainer.batch, 32))
    with torch.no_grad():
        torch.cdist(outputs, outputs).min()
    trainer.optimizer.zero_grad()
    outputs.sum().backward()
    trainer.optimizer.step()


def run_in_child(step: Callable[[Trainer, bool], None], mended: bool) -> None:
    if os.fork():
        os.wait()
        return
    print(step.__name__ + "_mended" * mended, os.getpid(), flush=True)
    trainer = Trainer()
    for _ in range(STEPS):
        step(trainer, mended)
    os._exit(0)


def main() -> None:
    torch.set_num_threads(1)
    # Its peak lies in the optimizer's step. It also imports what the children need.
    print("healthy_small_batch", os.getpid(), flush=True)
    Trainer(batch=1).learn()
    run_in_child(healthy, False)
    for step in early, late, idle, unused, gradients:
        run_in_child(step, False)
        run_in_child(step, True)


if __name__ == "__main__":
    main()
