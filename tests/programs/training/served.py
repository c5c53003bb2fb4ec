"""Serves a model that is never called as a whole, beside some others, and keeps one layer's output
of each request. Everything is live at the peak, which is in the last request."""
import copy

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(64, 512), nn.Linear(512, 64)

    def forward(self, x):
        return x + self.down(nn.ReLU()(self.up(x)))


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(1000, 64)
        self.blocks = nn.ModuleList(Block() for _ in range(3))
        self.head = nn.Linear(64, 1000, bias=False)
        self.head.weight = self.embedding.weight
        self.spare = nn.Linear(10, 10, bias=False)
        self.spare.register_buffer("table", torch.zeros(30))

    def generate(self, tokens):
        x = self.embedding(tokens)
        for block in self.blocks:
            x = block(x)
        return self.head(x[:, -1])


def serve():
    model.generate(torch.randint(1000, (8, 32)))


torch.set_num_threads(1)
model = Model().double().eval()
with torch.no_grad():
    serve()
model.float()
never_run = copy.deepcopy(model)

# Its gradients are never used, and it runs a second time in the backward pass.
tuned = nn.Sequential(nn.Linear(16, 32, bias=False), nn.Tanh())
recomputed = []
tuned[1].register_forward_hook(lambda module, inputs, output: recomputed.append(output.detach()))
checkpoint(tuned, torch.ones(4, 16, requires_grad=True), use_reentrant=True).sum().backward()
del recomputed[0]

flat = nn.ModuleDict({"pair": nn.Sequential(*(nn.Linear(8, 8, bias=False) for _ in range(2)))})
nn.utils.vector_to_parameters(torch.zeros(128), flat.parameters())
flat["pair"](torch.ones(8))

deep = innermost = nn.ModuleDict({"leaf": nn.Linear(4, 4, bias=False)})
for _ in range(2000):
    deep = nn.ModuleDict({"m": deep})
innermost["leaf"](torch.ones(4))
# It refuses a tensor that anything refers to weakly.
torch.utils.swap_tensors(innermost["leaf"].weight, nn.Parameter(torch.ones(4, 4)))
innermost["leaf"](torch.ones(4))

kept = []
model.blocks[2].up.register_forward_hook(lambda module, inputs, output: kept.append(output))
for request in range(100):
    with torch.inference_mode() if request % 2 else torch.no_grad():
        serve()
