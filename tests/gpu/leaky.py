"""Trains on the GPU, keeps a tensor each step, and prints the model's own sizes."""
import torch


def size(tensors):
    """As the caching allocator counts: in units of 512 bytes."""
    return sum(-(-tensor.nbytes // 512) * 512 for tensor in tensors if tensor.is_cuda)


def main():
    torch.manual_seed(0)
    model = torch.nn.Sequential(
        torch.nn.Linear(256, 512), torch.nn.ReLU(), torch.nn.Linear(512, 128)).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    kept = []
    for _ in range(12):
        optimizer.zero_grad()
        output = model(torch.randn(64, 256, device="cuda"))
        kept.append(output.detach().clone())  # leaks
        output.square().sum().backward()
        optimizer.step()
    print("weight", size(model.parameters()))
    print("gradient", size(weight.grad for weight in model.parameters()))
    print("optimizer_state",
          size(value for state in optimizer.state.values() for value in state.values()))
    print("leak", size(kept[:1]))
    print("result", int(kept[-1].abs().sum().item() * 1000))


if __name__ == "__main__":
    main()
