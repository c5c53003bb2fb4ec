"""Ways to train one model for a few steps. Each returns all that training has changed."""
import os
import pickle
import tempfile

import torch
import torch.distributed as distributed
from torch import func, nn
from torch.utils.checkpoint import checkpoint

STEPS = 3


class Model(nn.Module):
    def __init__(self, reentrant=None):
        super().__init__()
        self.reentrant = reentrant
        self.first, self.last = nn.Linear(8, 16), nn.Linear(16, 2)
        self.block = nn.Sequential(nn.LayerNorm(16), nn.Linear(16, 16), nn.GELU(), nn.Dropout())

    def forward(self, x):
        x = self.first(x)
        return self.last(self.block(x) if self.reentrant is None
                         else checkpoint(self.block, x, use_reentrant=self.reentrant))


def backward(model, batch):
    loss = model(batch).float().square().mean()
    loss.backward()
    return loss.detach()


def with_autocast(model, batch):
    with torch.autocast("cpu"):
        loss = model(batch).float().square().mean()
    loss.backward()
    return loss.detach()


def by_sample(model, batch):
    weights = {name: weight.detach() for name, weight in model.named_parameters()}
    gradients, losses = func.vmap(
        func.grad_and_value(lambda w, x: func.functional_call(model, w, x).square().mean()),
        in_dims=(None, 0), randomness="different")(weights, batch)
    for name, weight in model.named_parameters():
        weight.grad = gradients[name].clamp(-1, 1).mean(0)
    return losses


def train(model, differentiate=backward):
    optimizer, losses = torch.optim.AdamW(model.parameters()), []
    for _ in range(STEPS):
        optimizer.zero_grad()
        losses.append(differentiate(model, torch.randn(4, 8)))
        optimizer.step()
    return (losses, [(weight.detach(), weight.grad) for weight in model.parameters()],
            [list(state.values()) for state in optimizer.state.values()], torch.get_rng_state())


def compiled(backend):
    torch.compiler.reset()
    return train(torch.compile(Model(), backend=backend, fullgraph=True))


def as_rank(rank, store):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    torch.manual_seed(rank)
    torch.compiler.reset()
    parallel = nn.parallel.DistributedDataParallel
    results = (train(parallel(Model())),
               train(torch.compile(parallel(Model(reentrant=False), gradient_as_bucket_view=True),
                                   backend="aot_eager"), with_autocast))
    distributed.destroy_process_group()
    return results


def ddp():
    """The second rank is forked, which saves an import."""
    with tempfile.TemporaryDirectory() as folder:
        child = os.fork()
        if not child:
            try:
                with open(f"{folder}/results", "wb") as file:
                    pickle.dump(as_rank(1, f"{folder}/store"), file)
            finally:
                os._exit(0)
        own = as_rank(0, f"{folder}/store")
        os.waitpid(child, 0)
        with open(f"{folder}/results", "rb") as file:
            return own, pickle.load(file)


CASES = {
    "train_compiled": lambda: compiled("aot_eager"),
    "train_checkpointed": lambda: [train(Model(reentrant)) for reentrant in (False, True)],
    "train_under_vmap": lambda: train(Model(), by_sample),
    "train_with_autocast": lambda: train(Model(), with_autocast),
    "train_with_ddp": ddp,
}
