"""The network, and what it is asked to get right."""

import torch
from torch import nn
from torch.nn.functional import softplus

from training.fitting import block, export, fitted
from training.things.samples import NOTHING, THING

_BATCH = 64


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            *block(12, 24, 4, 2),
            *block(24, 24, 3, 1),
            *block(24, 48, 4, 2),
            *block(48, 40, 3, 1),
            *block(40, 40, 3, 1),
            nn.Conv2d(40, 1, 1),
        )

    def forward(self, views):
        """It sees the frame, and how it differs from the background and from the other frame."""
        own, behind, other, behind_other = (views.permute(0, 3, 1, 2).float() / 64).split(3, 1)
        gaps = own - behind, own - other, other - behind_other
        # Whether a pixel differs matters more than by how much.
        shown = [(gap.abs().sum(1, keepdim=True) / 2).clamp(max=1) for gap in gaps]
        return self.layers(torch.cat([own - 2, *gaps[:2], *shown], 1))[:, 0]


def train(build, views, labels, epochs, path):
    views, labels = torch.from_numpy(views), torch.from_numpy(labels)

    def tried(network, batch):
        seen, truth = views[batch], labels[batch]
        if torch.rand(1) < 0.5:
            seen, truth = seen.flip(2), truth.flip(2)
        colours = torch.randperm(3) + 3 * torch.arange(seen.shape[-1] // 3)[:, None]
        odds = network(seen[..., colours.ravel()])
        # A verdict goes by the greatest odds, so those are what must be right.
        false, true = (odds.masked_fill(truth != kind, -30).flatten(1) for kind in (NOTHING, THING))
        alarm, miss = false.logsumexp(1), -true.amax(1)
        miss = miss.masked_fill(~(truth == THING).flatten(1).any(1), -30)
        each = softplus(-odds[truth == THING]).sum() / _BATCH / 20
        loss = (softplus(alarm) + softplus(miss)).mean() + each
        return loss, torch.maximum(alarm, miss).detach().sigmoid()

    network = fitted(build, tried, len(labels), epochs, _BATCH)
    export(network, path, "views", (2, *views.shape[1:]), ["count", "height", "width"])
