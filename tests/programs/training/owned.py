"""Knows nothing of memtrace. Trains with two optimizers, and prints its sizes and results."""
import hashlib

import torch

STEPS = 4


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = torch.nn.Embedding(500, 64)
        self.convolution = torch.nn.Conv1d(16, 16, 3, padding=1)
        self.norm = torch.nn.BatchNorm1d(16)
        self.attention = torch.nn.TransformerEncoderLayer(64, 4, 256, batch_first=True)
        self.head = torch.nn.Linear(64, 10)

    def forward(self, tokens):
        hidden = self.embedding(tokens)
        hidden = hidden + self.norm(self.convolution(hidden)).relu_() * 0.5
        return self.head(self.attention(hidden)[:, -1])


def size_of(tensors):
    return sum(tensor.numel() * tensor.element_size() for tensor in tensors)


torch.manual_seed(1)
torch.set_num_threads(1)
model = Network()
body = [weight for name, weight in model.named_parameters() if not name.startswith("head")]
optimizers = torch.optim.Adam(body), torch.optim.AdamW(model.head.parameters(), foreach=True)
for _ in range(STEPS):
    model.zero_grad()
    loss = torch.nn.functional.cross_entropy(model(torch.randint(500, (32, 16))),
                                             torch.randint(10, (32,)))
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    for optimizer in optimizers:
        optimizer.step()

try:
    torch.ones(2, 3) @ torch.ones(2, 3)
except RuntimeError as error:
    print(error)

print("weight", size_of(model.parameters()))
print("gradient", size_of(weight.grad for weight in model.parameters()))
print("optimizer_state", size_of(tensor for optimizer in optimizers
                                 for state in optimizer.state.values()
                                 for tensor in state.values()))
print("result", hashlib.sha256(b"".join(weight.detach().numpy().tobytes()
                                        for weight in model.parameters())).hexdigest())
