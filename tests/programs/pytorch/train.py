"""Trains a small network under PyTorch's profiler, and prints the peak that the profiler saw."""
import json

import torch


def train() -> None:
    model = torch.nn.Sequential(torch.nn.Linear(256, 512), torch.nn.ReLU(),
                                torch.nn.Linear(512, 10))
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(3):
        optimizer.zero_grad()
        model(torch.randn(64, 256)).square().mean().backward()
        optimizer.step()


with torch.profiler.profile(profile_memory=True) as profiler:
    train()
    held = torch.ones(250_000)
    try:
        torch.empty(1 << 50)
    except RuntimeError:
        print("raised 1")

profiler.export_chrome_trace("trace.json")
with open("trace.json") as trace:
    events = json.load(trace)["traceEvents"]
print("peak", max(event["args"]["Total Allocated"] for event in events
                  if event.get("name") == "[memory]"))
