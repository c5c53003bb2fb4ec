"""Makes every kind of event that a training job has, with a leak and an unused tensor."""
import torch

import memtrace


def leak():
    kept.append(torch.ones(25_000))


def waste():
    return torch.empty(1_000_000)


layer = torch.nn.Linear(64, 64)
optimizer = torch.optim.Adam(layer.parameters())
kept = []
with memtrace.describe("=table"):
    table = torch.zeros(100)
memtrace.watch(table, name="table")

for _ in range(5):
    memtrace.mark("next batch")
    with memtrace.range("train"):
        unused = waste()
        optimizer.zero_grad()
        layer(torch.ones(8, 64)).sum().backward()
        optimizer.step()
        del unused
    table.add_(1)
    leak()
memtrace.take_snapshot("trained")
