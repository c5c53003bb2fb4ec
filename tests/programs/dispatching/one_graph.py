"""An optimizer's step and a mark, each compiled once to one graph and once with graph breaks."""
import memtrace
import torch


class Halving(torch.optim.Optimizer):
    @torch.no_grad()
    def step(self):
        self.param_groups[0]["params"][0].mul_(0.5)


weight = torch.nn.Parameter(torch.full((1,), 64.0))
optimizer = Halving([weight], {})


def train():
    memtrace.mark("training")
    optimizer.step()


for is_one_graph in True, False:
    torch.compiler.reset()
    compiled = torch.compile(train, backend="eager", fullgraph=is_one_graph)
    for _ in range(2):
        compiled()
print(weight.item())
