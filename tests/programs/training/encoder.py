"""Trains nn.TransformerEncoder. With the argument `tracked`, under PyTorch's own MemTracker."""
import hashlib
import json
import sys

import torch
from torch import nn

torch.manual_seed(1)
torch.set_num_threads(1)
model = nn.TransformerEncoder(nn.TransformerEncoderLayer(64, 4, 256, batch_first=True), 3)
optimizer = torch.optim.Adam(model.parameters())
batch = torch.randn(16, 64, 64)


def step():
    # The gradients stay, so that the peak has them all.
    optimizer.zero_grad(set_to_none=False)
    model(batch).square().mean().backward()
    optimizer.step()


def size_of(tensors):
    return sum(tensor.untyped_storage().nbytes() for tensor in tensors)


def tracked_step():
    """The activations at the peak, and those that each module's forward pass leaves."""
    from torch.distributed._tools.mem_tracker import MemTracker, _MemRefType, _ModState
    tracker = MemTracker()
    tracker.track_external(model, optimizer, batch)
    with tracker:
        step()

    def activations(snapshot):
        return snapshot[torch.device("cpu")][_MemRefType.ACT]

    moments = {name: tracker.memory_tracking[module].snapshots
               for name, module in model.layers.named_children()}
    return {"peak": activations(tracker.get_tracker_snapshot("peak")),
            **{f"layers.{name}": activations(each[_ModState.POST_FW][0])
               - activations(each[_ModState.PRE_FW][0]) for name, each in moments.items()}}


step()
step()
result = hashlib.sha256(b"".join(weight.detach().numpy().tobytes()
                                 for weight in model.parameters())).hexdigest()
state = {name: [size_of(module.parameters()),
                size_of(weight.grad for weight in module.parameters()),
                size_of(tensor for weight in module.parameters()
                        for tensor in optimizer.state[weight].values())]
         for name, module in model.named_modules()}
print(json.dumps({"result": result, "state": state,
                  "activations": tracked_step() if "tracked" in sys.argv else None}))
