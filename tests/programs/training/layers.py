"""Trains a small model. `gated` adds one layer to it, and `wide` widens one."""
import sys

import torch

BATCH, WIDTH, STEPS = 32, 256, 3


class Model(torch.nn.Module):
    def __init__(self, variant):
        super().__init__()
        hidden = 2 * WIDTH if variant == "wide" else WIDTH
        self.first = torch.nn.Linear(64, WIDTH)
        self.middle = torch.nn.Linear(WIDTH, hidden)
        self.gate = torch.nn.GELU() if variant == "gated" else torch.nn.Identity()
        self.last = torch.nn.Linear(WIDTH, 10)

    def forward(self, x):
        x = self.first(x).relu()
        x = self.middle(x)
        x = self.gate(x)
        return self.last(x[:, :WIDTH])


model = Model(sys.argv[1])
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for _ in range(STEPS):
    optimizer.zero_grad()
    model(torch.ones(BATCH, 64)).sum().backward()
    optimizer.step()
