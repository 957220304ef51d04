"""What the keys round a query say about which answer it wants.

Keys are grouped by kin. Each votes with its weight in a kernel regression of the query on its
neighbours, so ten near-copies count for little more than one.
"""

from collections.abc import Sequence
from math import exp, log, sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from multicache.tiers.tier import Neighbour

BREADTH = 48
LEANINGS = (0.3, 0.1, -0.4, -0.1, 0.2, 0.2, 0.1, 0, 0, -1.3, 0.7, -0.6, 0.4, 0.1, 0, -0.2, 0.3)
"""For each feature, roughly how it raises the risk, as fitted on public intent data."""
_INNER = 20
_RIDGE, _INNER_RIDGE = 0.3, 0.1
_SOFTMAX_WIDTH = 0.05
_FAR = 0.3


class Neighbourhood(NamedTuple):
    ranked: list[list[Neighbour]]
    """The keys of each kin, nearest first. The likeliest kin leads."""
    features: list[float]
    """Of the leading kin, shifted and scaled to lie within a few units of zero."""


def survey(neighbours: Sequence[Neighbour]) -> Neighbourhood:
    near = neighbours[:BREADTH]
    places: dict[int, list[int]] = {}
    for place, neighbour in enumerate(near):
        places.setdefault(neighbour.kin, []).append(place)
    similarities = [neighbour.similarity for neighbour in near]
    closeness = np.exp(np.array(similarities) - 1)
    kernel = _kernel(near)
    wide = _weights(kernel, closeness, _RIDGE).tolist()
    inner_weights = _weights(kernel[:_INNER, :_INNER], closeness[:_INNER], _INNER_RIDGE)
    inner = inner_weights.tolist() + [0.0] * BREADTH
    votes = [
        (sum([wide[place] for place in kin]), sum([inner[place] for place in kin]), kin)
        for kin in places.values()
    ]
    votes.sort(key=lambda vote: vote[0] + vote[1], reverse=True)
    (wide_vote, inner_vote, leading), *rivals = votes

    # With few keys in the scope, the unseen ones are taken to be far away.
    edge = similarities[_INNER] if len(near) > _INNER else min(similarities[-1], _FAR)
    own = [similarities[place] for place in leading]
    rival = max([similarities[kin[0]] for _, _, kin in rivals], default=edge)
    wide_rival, inner_rival = (max([0.0, *[vote[k] for vote in rivals]]) for k in (0, 1))
    shares = [exp((similarity - own[0]) / _SOFTMAX_WIDTH) for similarity in similarities]
    mass = sum([shares[place] for place in leading])
    features = [
        10 * own[0] - 8,
        (5 * own[0] - 4) ** 2,
        10 * min(own[0] - rival, 0.3),
        10 * sum([*own, edge, edge][:3]) / 3 - 7,
        10 * edge - 6,
        log(len(own)) - 2,
        float(len(own) == 1),
        log(len(votes)) - 2,
        log((mass + 0.002) / (sum(shares) - mass + 0.002)) / 3,
        4 * wide_vote - 2.5,
        6 * wide_rival - 1,
        4 * inner_vote - 2.5,
        (3 * inner_vote - 2) ** 2,
        6 * inner_rival - 1,
        4 * sqrt(inner_rival) - 1.5,
        5 * sum([min(vote[1], 0) for vote in rivals]) + 0.5,
        10 * (1 - float(inner_weights @ closeness[:_INNER])) - 2,
    ]
    return Neighbourhood([[near[place] for place in kin] for _, _, kin in votes], features)


def _kernel(near: Sequence[Neighbour]) -> NDArray[np.float32]:
    sketches = np.frombuffer(b"".join([neighbour.sketch for neighbour in near]), np.int8)
    rows = sketches.reshape(len(near), -1).astype(np.float32)
    gram = rows @ rows.T
    lengths = np.sqrt(gram.diagonal())
    kernel: NDArray[np.float32] = np.exp(gram / lengths / lengths[:, None] - 1)
    return kernel


def _weights(kernel: NDArray[np.float32], closeness: NDArray[Any], ridge: float) -> NDArray[Any]:
    damped = kernel.astype(float)
    damped.flat[:: len(damped) + 1] += ridge
    return np.linalg.solve(damped, closeness)
