"""Trains a small network on random data, and keeps its errors for a chart."""
import torch
from torch import nn

model = nn.Sequential(nn.Linear(512, 1024), nn.ReLU(), nn.Linear(1024, 512))
optimizer = torch.optim.Adam(model.parameters())
errors = []

for step in range(50):
    batch = torch.randn(256, 512)
    optimizer.zero_grad()
    error = (model(batch) - batch).square()
    error.mean().backward()
    optimizer.step()
    errors.append(error.detach())

print(len(errors), "steps")
