"""Trains a small model. The argument is the class of one of its layers."""
import sys

import torch

BATCH, WIDTH, STEPS = 32, 256, 3


class Model(torch.nn.Module):
    def __init__(self, gate):
        super().__init__()
        self.first = torch.nn.Linear(64, WIDTH)
        self.middle = torch.nn.Linear(WIDTH, WIDTH)
        self.gate = gate()
        self.last = torch.nn.Linear(WIDTH, 10)

    def forward(self, x):
        x = self.first(x).relu()
        x = self.middle(x)
        x = self.gate(x)
        return self.last(x)


model = Model(getattr(torch.nn, sys.argv[1]))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for _ in range(STEPS):
    optimizer.zero_grad()
    model(torch.ones(BATCH, 64)).sum().backward()
    optimizer.step()
