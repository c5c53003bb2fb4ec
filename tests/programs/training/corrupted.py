"""Labels and watches tensors, and corrupts some. Comments name the lines for the tests."""
import threading

import numpy
import torch

import memtrace

torch.manual_seed(1)
layer = torch.nn.Linear(8, 16)  # weights
optimizer = torch.optim.SGD(layer.parameters(), lr=0.1)

with memtrace.describe("tables"):
    table = torch.arange(1000, dtype=torch.float32)  # table
    with memtrace.describe("=index"):
        index = torch.empty(500)
    untouched = torch.ones(100)
late = torch.empty(700)
memtrace.describe(late, owner="late")


@memtrace.describe("scratch")
def scratch():
    return torch.empty(300)


kept = scratch(), scratch()

shared = torch.from_numpy(array := numpy.zeros(4))
memtrace.watch(table[:500], name="first half")
memtrace.watch(untouched, name="untouched")
memtrace.watch(shared, name="shared")

brief = torch.zeros(1 << 20)
memtrace.watch(brief, name="brief")
del brief
shrunk = torch.zeros(10)
memtrace.watch(shrunk, name="shrunk")
shrunk.untyped_storage().resize_(0)

for step in range(1, 5):
    optimizer.zero_grad()
    hidden = layer(torch.ones(2, 3, 8))  # forward
    table[500:].add_(1)
    if step == 3:
        table[490:510].mul_(2)  # overruns
        hidden.detach().clamp_(min=0)  # clamps
    if step == 4:
        array[0] = 1
    loss = hidden.sum()  # sums
    hidden.detach().zero_()
    loss.backward()  # backward
    optimizer.step()
    memtrace.step()

thread = threading.Thread(target=lambda: torch.ones(1000).cumsum(0))
thread.start()
thread.join()

print("shrunk", shrunk.untyped_storage().nbytes())
for wrong in lambda: memtrace.watch([1]), lambda: memtrace.describe(late):
    try:
        wrong()
    except TypeError as error:
        print(error)
