"""The layers of the things network, on two frames that have no known background."""

import torch

from training.things import network


class Network(network.Network):
    def forward(self, views):
        """It sees both frames, how they differ, and how much."""
        own, other = (views.permute(0, 3, 1, 2).float() / 64).split(3, 1)
        gap = own - other
        return self.layers(torch.cat([own - 2, other - 2, gap, gap.abs()], 1))[:, 0]
