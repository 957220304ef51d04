"""The network, and how it is fitted."""

from math import ceil

import torch
from torch import nn

from multicache.vision.glyphs import PATCH

_BATCH = 256
_EASY = 0.1


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            *_block(6, 16, 4, 2),
            *_block(16, 24, 3, 2),
            *_block(24, 32, 3, 1),
            *_block(32, 32, 3, 2),
            nn.Flatten(),
            nn.Linear(32 * ceil(PATCH[0] / 8) * ceil(PATCH[1] / 8), 24),
            nn.ReLU(),
            nn.Linear(24, 1),
        )

    def forward(self, patches):
        """It sees what both frames show and how they differ, in units of the change."""
        new, old = patches.permute(0, 1, 4, 2, 3).float().unbind(1)
        both, change = (new + old) / 4, new - old
        middle = ..., slice(6, -6), slice(12, -12)
        both = both - both[middle].mean((2, 3), keepdim=True)
        unit = change[middle].abs().amax((1, 2, 3), keepdim=True) + 20
        return self.layers(torch.cat([both, change], 1) * (1 / unit))[:, 0]


def _block(before, after, side, stride):
    return nn.Conv2d(before, after, side, stride, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU()


def fitted(patches, labels, epochs):
    torch.manual_seed(0)
    patches, labels = torch.from_numpy(patches), torch.from_numpy(labels).float()
    network = Network().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    steps = len(labels) // 2 // _BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=epochs * steps)
    errors = torch.ones(len(labels))
    for epoch in range(epochs):
        # Most patches are easy, so each epoch takes half of them: mainly those that it got wrong.
        chosen = torch.multinomial(errors.sqrt() + _EASY, steps * _BATCH)
        for batch in chosen[torch.randperm(len(chosen))].view(steps, _BATCH):
            odds = network(_varied(patches[batch]))
            optimiser.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(odds, labels[batch]).backward()
            optimiser.step()
            schedule.step()
            errors[batch] = (odds.detach().sigmoid() - labels[batch]).abs()
        print(f"Epoch {epoch + 1}: {(errors > 0.5).float().mean():.2%} wrong", flush=True)
    return network.eval()


def _varied(patches):
    """Either frame may be the new one, and either tone the ink."""
    patches[::2] = patches[::2].flip(1)
    patches[: _BATCH // 2] ^= 255
    return patches


def export(network, path):
    example = torch.zeros((2, 2, PATCH[1], PATCH[0], 3), dtype=torch.uint8)
    names = {"input_names": ["patches"], "dynamic_axes": {"patches": {0: "count"}}}
    torch.onnx.export(network, (example,), path, opset_version=17, dynamo=False, **names)
