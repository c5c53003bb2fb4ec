"""Data-parallel training for torchrun, in which rank 1 keeps 4 MiB a step."""
import torch
import torch.distributed


def hoard(kept: list[torch.Tensor]) -> None:
    kept.append(torch.zeros(1 << 20))


def main() -> None:
    torch.distributed.init_process_group("gloo")
    model = torch.nn.Linear(256, 256)
    kept: list[torch.Tensor] = []
    for _ in range(5):
        model(torch.ones(8, 256)).sum().backward()
        torch.distributed.all_reduce(model.weight.grad)
        if torch.distributed.get_rank() == 1:
            hoard(kept)
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
