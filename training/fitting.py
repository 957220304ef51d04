"""What the networks share: their layers, the training loop and the export."""

import torch
from torch import nn

_EASY = 0.1


def block(before, after, side, stride):
    return nn.Conv2d(before, after, side, stride, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU()


def fitted(build, tried, count, epochs, batch_size):
    """`tried(network, batch)` gives the loss on those samples, and each one's error from 0 to 1."""
    torch.manual_seed(0)
    network = build().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    steps = count // 2 // batch_size
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=epochs * steps)
    errors = torch.ones(count)
    for epoch in range(epochs):
        # Most samples are easy, so each epoch takes half of them: mainly those that it got wrong.
        chosen = torch.multinomial(errors.sqrt() + _EASY, steps * batch_size)
        for batch in chosen[torch.randperm(len(chosen))].view(steps, batch_size):
            loss, errors[batch] = tried(network, batch)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
        print(f"Epoch {epoch + 1}: {(errors > 0.5).float().mean():.2%} wrong", flush=True)
    return network.eval()


def export(network, path, name, shape, free_axes):
    example = torch.zeros(shape, dtype=torch.uint8)
    names = {"input_names": [name], "dynamic_axes": {name: dict(enumerate(free_axes))}}
    torch.onnx.export(network, (example,), path, opset_version=17, dynamo=False, **names)
