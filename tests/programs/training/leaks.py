"""Training loops that leak, and healthy ones. Each that is named runs in a process of its own."""
import multiprocessing
import sys

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

STEPS = 40
BATCH, WIDTH = 64, 256


def network():
    return nn.Sequential(nn.Linear(WIDTH, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU(),
                         nn.Linear(64, 10))


def trainee():
    model = network()
    return model, torch.optim.Adam(model.parameters())


def examples(count=BATCH):
    return torch.randn(count, WIDTH), torch.randint(10, (count,))


def learn(model, optimizer, inputs, labels):
    optimizer.zero_grad()
    loss = nn.functional.cross_entropy(model(inputs), labels)  # graph
    loss.backward()
    optimizer.step()
    return loss


def tensor(mended=False):
    model, optimizer = trainee()
    history = []
    for _ in range(STEPS):
        learn(model, optimizer, *examples())
        weights = model[0].weight.detach().clone()  # tensor
        history.append(weights.norm().item() if mended else weights)


def losses(mended=False):
    model, optimizer = trainee()
    losses = []
    for _ in range(STEPS):
        loss = learn(model, optimizer, *examples())
        losses.append(loss.item() if mended else loss)


def total(mended=False):
    model, optimizer = trainee()
    total = 0
    for _ in range(STEPS):
        loss = learn(model, optimizer, *examples())
        total += loss.item() if mended else loss


def batches(mended=False):
    model, optimizer = trainee()
    loader = DataLoader(TensorDataset(*examples(STEPS // 2 * BATCH)), BATCH, num_workers=2)
    seen = []
    for _ in range(2):
        for inputs, labels in loader:  # batches
            learn(model, optimizer, inputs, labels)
            seen.append(len(inputs) if mended else inputs)


def accumulation():
    model, optimizer = trainee()
    for index in range(STEPS * 3):
        inputs, labels = examples()
        nn.functional.cross_entropy(model(inputs), labels).backward()
        if index % 3 == 2:
            optimizer.step()
            optimizer.zero_grad()


def two_optimizers():
    """The second steps once in five, on losses whose graphs wait for it."""
    (critic, first), (actor, second) = trainee(), trainee()
    pending = 0
    for step in range(STEPS):
        inputs, labels = examples()
        learn(critic, first, inputs, labels)
        pending = pending + nn.functional.cross_entropy(actor(inputs), labels)
        if step % 5 == 4:
            second.zero_grad()
            pending.backward()
            second.step()
            pending = 0


def validation():
    model, optimizer = trainee()
    for step in range(STEPS):
        learn(model, optimizer, *examples())
        if step % 10 == 7:
            output = model(examples(4 * BATCH)[0])  # validation
    return output


if __name__ == "__main__":
    torch.set_num_threads(1)
    trainee()  # the first optimizer imports much, which the processes then share
    for case in sys.argv[1:]:
        name = case.removeprefix("mended_")
        process = multiprocessing.get_context("fork").Process(
            target=globals()[name], args=[True] if name != case else [])
        process.start()
        process.join()
        assert process.exitcode == 0
        print(case, process.pid, flush=True)
