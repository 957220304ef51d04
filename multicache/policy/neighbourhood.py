"""What the keys round a query say about which answer it wants.

Keys are grouped by kin. Each votes with its weight in a kernel regression of the query on its
neighbours, so ten near-copies count for little more than one.
"""

from collections.abc import Sequence
from math import exp, log
from typing import NamedTuple

import numpy as np

from multicache.tiers.tier import Neighbour

BREADTH = 24
FEATURES = 11
_RIDGE = 0.1
_SOFTMAX_WIDTH = 0.05
_SIMILARITY_UNIT = 0.1


class Neighbourhood(NamedTuple):
    ranked: list[list[Neighbour]]
    """The keys of each kin, nearest first. The likeliest kin leads."""
    features: list[float]
    """Of the leading kin, each within a few units of zero."""


def survey(neighbours: Sequence[Neighbour]) -> Neighbourhood:
    near = neighbours[:BREADTH]
    similarities = [neighbour.similarity for neighbour in near]
    vectors = np.frombuffer(b"".join([neighbour.sketch for neighbour in near]), np.int8)
    rows = vectors.reshape(len(near), -1).astype(np.float32)
    gram = rows @ rows.T
    lengths = np.sqrt(gram.diagonal())
    kernel = np.exp(gram / lengths / lengths[:, None] - 1)
    kernel.flat[:: len(near) + 1] += _RIDGE
    closeness = np.exp(np.array(similarities, np.float32) - 1)
    weights = np.linalg.solve(kernel, closeness)

    keys: dict[int, list[Neighbour]] = {}
    votes: dict[int, float] = {}
    for neighbour, weight in zip(near, weights.tolist(), strict=True):
        keys.setdefault(neighbour.kin, []).append(neighbour)
        votes[neighbour.kin] = votes.get(neighbour.kin, 0) + weight
    order = sorted(votes, key=votes.__getitem__, reverse=True)
    ranked = [keys[kin] for kin in order]

    # With few keys in the scope, the unseen ones are taken to be far away.
    edge = similarities[-1] if len(near) == BREADTH else min(similarities[-1], 0.3)
    own = [neighbour.similarity for neighbour in ranked[0]]
    rival = max([kin[0].similarity for kin in ranked[1:]], default=edge)
    mass = sum([exp((similarity - own[0]) / _SOFTMAX_WIDTH) for similarity in own])
    total = sum([exp((similarity - own[0]) / _SOFTMAX_WIDTH) for similarity in similarities])
    features = [
        (own[0] - 0.8) / _SIMILARITY_UNIT,
        min(own[0] - rival, 0.3) / _SIMILARITY_UNIT,
        (sum([*own, edge, edge][:3]) / 3 - 0.7) / _SIMILARITY_UNIT,
        (edge - 0.6) / _SIMILARITY_UNIT,
        log(len(own)) - 1,
        float(len(own) == 1),
        log(len(ranked)) - 1,
        log((mass + 0.002) / (total - mass + 0.002)) / 3,
        4 * votes[order[0]] - 2.5,
        6 * (votes[order[1]] if len(order) > 1 else 0) - 1,
        10 * (1 - float(weights @ closeness)) - 2,
    ]
    return Neighbourhood(ranked, features)
