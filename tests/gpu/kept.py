"""Trains on the GPU, while a hook keeps each step's activations in a global list."""
import torch

model = torch.nn.Sequential(torch.nn.Linear(256, 2048), torch.nn.Linear(2048, 10)).cuda()
optimizer = torch.optim.Adam(model.parameters())
features = []
model[0].register_forward_hook(lambda module, inputs, output: features.append(output.detach()))
for _ in range(200):
    model(torch.randn(512, 256, device="cuda")).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
