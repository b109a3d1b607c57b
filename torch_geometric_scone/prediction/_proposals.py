r"""Proposes bodies of rules, from the paths that join the ends of facts."""

import numpy as np

from .._compiled import compiled
from .._ragged import Ragged
from .._threads import on_threads
from ..graph import Adjacency
from ._paths import HUB_SIZE, MAX_LENGTH, NO_HOP

_CANDIDATES = 150
# The threads take the relations in so many parts.
_PARTS = 32
# So many facts of a relation are walked from, whatever work that takes.
_MIN_FACTS = 8


def propose(
    index: Adjacency,
    heads: Ragged,
    tails: Ragged,
    relations: np.ndarray,
    work: np.ndarray,
    use_links: bool,
) -> tuple[np.ndarray, np.ndarray]:
    r"""Takes some facts of each relation, and the steps that it may walk.
    Returns the most promising bodies, and which relation each is for."""
    # A body is written as a number, with a digit for each hop.
    base = int(index.relation.max(initial=0)) + 2
    keys = np.zeros((len(relations), _CANDIDATES), np.int64)
    facts = heads.ptr, heads.values, tails.values

    def walk(rows: np.ndarray) -> None:
        is_near = np.full(index.num_nodes, -1)
        for row in rows.tolist():
            start, end = facts[0][row : row + 2]
            if end == start:
                continue
            found, priority = _walk(
                index, *facts[1:], start, end, base, work[row], is_near
            )
            # A relation is no rule for itself.
            priority[found == relations[row] + 1] = 0
            if not use_links:
                priority[found < base] = 0
            order = np.argsort(-priority)[: np.count_nonzero(priority)]
            keys[row, : len(order)] = found[order[:_CANDIDATES]]

    parts = np.array_split(np.arange(len(relations)), _PARTS)
    on_threads(walk, parts[: len(relations)], 'Mining rules')
    owner, _ = keys.nonzero()
    digits = keys[keys > 0, None] // base ** np.arange(MAX_LENGTH) % base
    return digits + NO_HOP, owner


@compiled(nogil=True)
def _walk(
    index: Adjacency,
    heads: np.ndarray,
    tails: np.ndarray,
    first_fact: int,
    last_fact: int,
    base: int,
    work: float,
    is_near: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    r"""Lists the bodies that join some of these facts' ends. A body's priority
    grows with the chance that a random walk along them finds the tail."""
    node_ptr, slot_ptr, tail = index.node_ptr, index.slot_ptr, index.tail
    priority: dict[int, float] = {0: 0.0}
    for fact in range(first_fact, last_fact):
        head, end = heads[fact], tails[fact]
        if head == end or (work < 0 and fact >= first_fact + _MIN_FACTS):
            continue
        # Of the neighbours of a hub, only an even sample is marked. Its
        # shorter paths are all found by looking for it among the tails.
        first, last = slot_ptr[node_ptr[end]], slot_ptr[node_ptr[end + 1]]
        sampled = 1 + (last - first) // HUB_SIZE
        for edge in range(first, last, sampled):
            is_near[tail[edge]] = fact
        work -= (last - first) // sampled
        chances: dict[int, float] = {0: 0.0}
        # A walk is its last entity, its body, and its chance.
        walks = [(head, 0, 1.0)]
        for length in range(MAX_LENGTH):
            longer = walks[:0]
            is_last = length == MAX_LENGTH - 1
            for node, key, chance in walks:
                for slot in range(node_ptr[node], node_ptr[node + 1]):
                    start, stop = slot_ptr[slot], slot_ptr[slot + 1]
                    work -= 4
                    if length > 0 and stop - start > HUB_SIZE:
                        continue
                    body = key + base**length * (index.relation[slot] + 1)
                    each = chance / (stop - start)
                    if sampled > 1 or is_near[node] == fact:
                        at = start + np.searchsorted(tail[start:stop], end)
                        if at < stop and tail[at] == end:
                            share = each * sampled if is_last else each
                            chances[body] = chances.get(body, 0.0) + share
                    if is_last:
                        continue
                    stride = 1 + (stop - start) // (64 if length else 8)
                    work -= (stop - start) // stride
                    for edge in range(start + fact % stride, stop, stride):
                        other = np.int64(tail[edge])
                        may_lead = length == 0 or is_near[other] == fact
                        if may_lead and other not in (head, end, node):
                            longer.append((other, body, each * stride))
            walks = longer
        for body, chance in chances.items():
            priority[body] = priority.get(body, 0.0) + np.sqrt(chance)

    keys, values = np.empty(len(priority), np.int64), np.empty(len(priority))
    for row, (body, value) in enumerate(priority.items()):
        keys[row], values[row] = body, value
    return keys, values
