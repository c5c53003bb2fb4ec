"""Trains on the GPU, runs out of memory once, and prints the allocator's own figures."""
import torch


def main() -> None:
    model = torch.nn.Sequential(
        torch.nn.Linear(1024, 4096), torch.nn.ReLU(), torch.nn.Linear(4096, 10)).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(5):
        optimizer.zero_grad()
        model(torch.randn(256, 1024, device="cuda")).sum().backward()
        optimizer.step()
    try:
        torch.empty(1 << 40, device="cuda")
    except torch.OutOfMemoryError:
        print("refused 1")
    for name, value in torch.cuda.memory_stats().items():
        print(name, value)


if __name__ == "__main__":
    main()
