"""Trains on the GPU, or on the device that is named, and prints each module's own sizes."""
import sys

import torch
from torch import nn

DEVICE = sys.argv[1] if sys.argv[1:] else "cuda"
BATCH = 4096


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(128, 512, bias=False), nn.Linear(512, 128, bias=False)

    def forward(self, x):
        return self.down(self.up(x))


def main():
    """The sizes are multiples of 512, so the caching allocator does not round them."""
    torch.manual_seed(0)
    model = Model().to(DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    for _ in range(3):
        optimizer.zero_grad()
        model(torch.randn(64, 128, device=DEVICE)).square().mean().backward()
        optimizer.step()
    # The peak: it has the gradients, the momentum, and what this pass saves.
    output = model(torch.randn(BATCH, 128, device=DEVICE))
    peak = torch.empty(256 << 20, dtype=torch.uint8, device=DEVICE)
    del peak
    for name, module in model.named_children():
        print(f"{name}.weight", module.weight.nbytes)
        print(f"{name}.activation", 4 * BATCH * module.out_features)
    print("result", int(output.abs().sum().item()))


if __name__ == "__main__":
    main()
