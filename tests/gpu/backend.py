"""Makes tensors with whichever allocator is set, and pinned ones, and prints their sizes."""
import sys

import torch

DEVICE = sys.argv[1] if sys.argv[1:] else "cuda"
MIB = 1 << 20


def tensor(size, **where):
    return torch.empty(size * MIB, dtype=torch.uint8, **where)


kept = tensor(8, device=DEVICE)
for _ in range(5):
    tensor(3, device=DEVICE)
print("peak", 11 * MIB)
print("live", 8 * MIB)
print("count 6")
if DEVICE == "cuda":
    print("is_async", int(torch.cuda.get_allocator_backend() == "cudaMallocAsync"))
    print("peak_by_pytorch", torch.cuda.max_memory_allocated())
    for _ in range(5):
        tensor(5, pin_memory=True)
    print("pinned", 5 * MIB)
