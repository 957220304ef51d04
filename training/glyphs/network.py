"""The network, and what it is asked to get right."""

from math import ceil

import torch
from torch import nn

from multicache.vision.glyphs import PATCH
from training.fitting import block, export, fitted

_BATCH = 256


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            *block(6, 16, 4, 2),
            *block(16, 24, 3, 2),
            *block(24, 32, 3, 1),
            *block(32, 32, 3, 2),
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


def train(patches, labels, epochs, path):
    patches, labels = torch.from_numpy(patches), torch.from_numpy(labels).float()

    def tried(network, batch):
        odds = network(_varied(patches[batch]))
        loss = nn.functional.binary_cross_entropy_with_logits(odds, labels[batch])
        return loss, (odds.detach().sigmoid() - labels[batch]).abs()

    network = fitted(Network, tried, len(labels), epochs, _BATCH)
    export(network, path, "patches", (2, 2, *PATCH[::-1], 3), ["count"])


def _varied(patches):
    """Either frame may be the new one, and either tone the ink."""
    patches[::2] = patches[::2].flip(1)
    patches[: _BATCH // 2] ^= 255
    return patches
