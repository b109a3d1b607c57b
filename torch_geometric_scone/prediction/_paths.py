r"""Follows the body of a rule, a path of up to three relations.

A path visits no entity twice, so it never uses the fact that it predicts.
Its weight is the product, over the entities on the way, of
:math:`1 / \sqrt{a b}`, where :math:`a` facts of the relation before meet
:math:`b` of the one after. So a path through a hub counts for little, and a
path has the same weight from both ends. The *strength* of a body between two
entities is the sum of its paths' weights. Paths through the very largest hubs
say next to nothing and cost the most, so they are left out.
"""

from typing import NamedTuple

import numpy as np

from .._compiled import compiled
from ..graph import Adjacency, find_slot

MAX_LENGTH = 3
# A body with fewer relations is padded with this.
NO_HOP = -1
_MAX_CELLS = 2**21
# No path goes through an entity at which a or b is larger than this.
HUB_SIZE = 20_000


class WeightedFacts(NamedTuple):
    r"""Facts, each with the factor :math:`1 / \sqrt{a}` for arriving at its
    tail, where :math:`a` facts of its relation end. It is 0 at a hub."""

    facts: Adjacency
    arrival: np.ndarray

    @staticmethod
    def of(facts: Adjacency) -> 'WeightedFacts':
        return WeightedFacts(facts, _arrivals(facts))


def chunks(num_rows: int, num_nodes: int) -> list[np.ndarray]:
    r"""Splits rows, each with a value for every entity, to bound memory."""
    step = max(16, _MAX_CELLS // num_nodes)
    return [
        np.arange(start, min(start + step, num_rows))
        for start in range(0, num_rows, step)
    ]


def inverse_bodies(bodies: np.ndarray) -> np.ndarray:
    r"""The same paths, walked from their other end."""
    lengths = (bodies != NO_HOP).sum(axis=1, keepdims=True)
    place = lengths - 1 - np.arange(MAX_LENGTH)
    hops = np.take_along_axis(bodies, place.clip(min=0), axis=1)
    return np.where(place >= 0, hops ^ 1, NO_HOP)


def best_path(
    index: Adjacency, source: int, body: list[int], target: int
) -> list[int]:
    r"""The entities of the path that meets the smallest hubs."""
    if len(body) == 1:
        return [source, target]
    first = np.setdiff1d(index.tails(source, body[0]), [source, target])
    last = np.setdiff1d(index.tails(target, body[-1] ^ 1), [source, target])
    if len(body) == 2:
        inner_nodes = np.intersect1d(first, last)[:, None]
    else:
        inner_nodes = np.array(
            [
                (a, b)
                for a in first
                for b in np.intersect1d(index.tails(a, body[1]), last, True)
                if a != b
            ]
        )
    sizes = np.log(index.degree_of(inner_nodes)).sum(axis=1)
    return [source, *inner_nodes[sizes.argmin()].tolist(), target]


@compiled(nogil=True, allocates=False)
def follow(
    paths: WeightedFacts,
    source: int,
    body: np.ndarray,
    weights: np.ndarray,
    nodes: np.ndarray,
) -> tuple[int, int]:
    r"""Returns how many entities a body reaches, and the work that it took.

    They are the first of ``nodes[0]``, and ``weights[0]`` has the strength of
    each, which may be zero. Both arrays have the shape :math:`(3, N)`, and
    the caller must set those strengths back to zero.
    """
    index, arrival = paths
    tail = index.tail
    length = 1 + (body[1] != NO_HOP) + (body[2] != NO_HOP)
    nodes_here, here = nodes[length - 1], weights[length - 1]
    start, end = find_slot(index, source, body[0])
    count, work = 0, end - start
    for edge in range(start, end):
        if tail[edge] != source and (length == 1 or arrival[edge] > 0):
            nodes_here[count] = tail[edge]
            here[tail[edge]] = arrival[edge] if length > 1 else 1.0
            count += 1

    for hop in range(1, length):
        layer = length - 1 - hop
        nodes_there, there, found = nodes[layer], weights[layer], 0
        for place in range(count):
            node = nodes_here[place]
            weight, here[node] = here[node], 0.0
            first, last = find_slot(index, node, body[hop])
            if last - first > HUB_SIZE:
                continue
            work += 8 + last - first
            weight /= np.sqrt(max(1, last - first))
            # With unsigned indices, numba omits its test for negative ones.
            for edge in range(np.uint64(first), np.uint64(last)):
                other = np.uint32(tail[edge])
                step = weight * arrival[edge] if layer else weight
                if other != source and other != node and step > 0:
                    nodes_there[np.uint64(found)] = other
                    found += there[other] == 0.0
                    there[other] += step
        nodes_here, here, count = nodes_there, there, found

    # Paths that end at their own second entity are subtracted again.
    if length == MAX_LENGTH:
        for edge in range(start, end):
            node = tail[edge]
            if here[node] > 0.0:
                loops = arrival[edge] * _loop_weight(paths, source, node, body)
                rest = here[node] - loops
                here[node] = rest if rest > 1e-6 * loops else 0.0
    return count, work


@compiled(nogil=True, allocates=False)
def _loop_weight(
    paths: WeightedFacts, source: int, node: int, body: np.ndarray
) -> float:
    r"""The weight of a body's last two hops from ``node`` back to itself."""
    index, arrival = paths
    edge, end = find_slot(index, node, body[1])
    back, back_end = find_slot(index, node, body[2] ^ 1)
    total, size = 0.0, max(1, end - edge)
    while edge < end and back < back_end and size <= HUB_SIZE:
        there, other = index.tail[edge], index.tail[back]
        if there == other and there != source and there != node:
            total += np.float64(arrival[edge]) * arrival[back]
        edge += there <= other
        back += other <= there
    return total / np.sqrt(size)


def workspace(index: Adjacency) -> tuple[np.ndarray, np.ndarray]:
    r"""The two arrays that :func:`follow` needs. Unlike a kernel, NumPy clears
    only the pages that are used."""
    shape = (MAX_LENGTH, len(index.node_ptr))
    return np.zeros(shape), np.empty(shape, np.int32)


@compiled()
def _arrivals(index: Adjacency) -> np.ndarray:
    arrival = np.empty(len(index.tail), np.float32)
    for slot in range(len(index.relation)):
        for edge in range(index.slot_ptr[slot], index.slot_ptr[slot + 1]):
            back = index.relation[slot] ^ 1
            start, end = find_slot(index, index.tail[edge], back)
            arrival[edge] = (end - start <= HUB_SIZE) / np.sqrt(end - start)
    return arrival
