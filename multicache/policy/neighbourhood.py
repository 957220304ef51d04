"""What the keys round a query say about which answer it wants.

Keys are grouped by kin. Each votes with its weight in a kernel regression of the query on its
neighbours, so ten near-copies count for little more than one.
"""

from collections.abc import Sequence
from math import log, sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from multicache.policy.products import product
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
    similarities, _, _, kins, _, sketches = zip(*near, strict=True)
    number_of = {kin: number for number, kin in enumerate(dict.fromkeys(kins))}
    numbers = np.array([number_of[kin] for kin in kins])
    offsets = np.array(similarities) - 1
    closeness, kernel = np.exp(offsets), _kernel(sketches)
    weights = _weights(kernel[:_INNER, :_INNER], closeness[:_INNER], _INNER_RIDGE)
    wide = np.bincount(numbers, _weights(kernel, closeness, _RIDGE))
    inner = np.bincount(numbers[:_INNER], weights, len(wide))
    order = (-wide - inner).argsort(kind="stable")
    wide_vote, *wide_rivals = wide[order].tolist()
    inner_vote, *inner_rivals = inner[order].tolist()
    wide_rival, inner_rival = max([0.0, *wide_rivals]), max([0.0, *inner_rivals])

    keys: list[list[Neighbour]] = [[] for _ in number_of]
    for neighbour in near:
        keys[number_of[neighbour.kin]].append(neighbour)
    ranked = [keys[number] for number in order.tolist()]
    # With few keys in the scope, the unseen ones are taken to be far away.
    edge = similarities[_INNER] if len(near) > _INNER else min(similarities[-1], _FAR)
    own = [neighbour.similarity for neighbour in ranked[0][:3]]
    rival = next((kin[0].similarity for kin in keys if kin is not ranked[0]), edge)
    shares = np.bincount(numbers, np.exp((offsets + (1 - own[0])) / _SOFTMAX_WIDTH)).tolist()
    mass = shares[order[0]]
    features = [
        10 * own[0] - 8,
        (5 * own[0] - 4) ** 2,
        10 * min(own[0] - rival, 0.3),
        10 * sum([*own, edge, edge][:3]) / 3 - 7,
        10 * edge - 6,
        log(len(ranked[0])) - 2,
        float(len(own) == 1),
        log(len(ranked)) - 2,
        log((mass + 0.002) / (sum(shares) - mass + 0.002)) / 3,
        4 * wide_vote - 2.5,
        6 * wide_rival - 1,
        4 * inner_vote - 2.5,
        (3 * inner_vote - 2) ** 2,
        6 * inner_rival - 1,
        4 * sqrt(inner_rival) - 1.5,
        5 * sum([vote for vote in inner_rivals if vote < 0]) + 0.5,
        10 * (1 - float(weights @ closeness[:_INNER])) - 2,
    ]
    return Neighbourhood(ranked, features)


def _kernel(sketches: Sequence[bytes]) -> NDArray[np.float32]:
    rows = np.frombuffer(b"".join(sketches), np.int8).reshape(len(sketches), -1).astype(np.float32)
    gram = product(rows, rows.copy())  # With itself it would take a routine that always threads.
    lengths = np.sqrt(gram.diagonal())
    kernel: NDArray[np.float32] = np.exp(gram / lengths / lengths[:, None] - 1)
    return kernel


def _weights(kernel: NDArray[np.float32], closeness: NDArray[Any], ridge: float) -> NDArray[Any]:
    damped = kernel.astype(float)
    damped.flat[:: len(damped) + 1] += ridge
    return np.linalg.solve(damped, closeness)
