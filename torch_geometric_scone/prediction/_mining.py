r"""Finds each relation's rules, and counts how often they hold."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch

from .._compiled import compiled
from .._progress import tracked
from .._ragged import offsets
from ..graph import Adjacency, find_slot
from ._paths import (
    MAX_LENGTH,
    NO_HOP,
    WeightedFacts,
    follow,
    inverse_bodies,
    workspace,
)
from ._rules import MIN_CONFIDENCE, NUM_LEVELS, Rules, confidence_of, level_of

_FACTS_TO_PROPOSE_FROM = 200
_CANDIDATES, _MAX_RULES = 150, 40
# Work is measured in facts read. Firing all of a relation's rules may take
# this much for an average source.
_WORK_TO_FIRE = 40_000
# Counting the candidates of all relations may take this much, and so may
# counting the rules that are kept.
_WORK_TO_COUNT = 6e8
# Counting one rule for a reason may take this much.
_WORK_TO_RECOUNT = 5e6
# The work of following a body backwards is measured from this many entities.
_PILOT_SOURCES = 12


def functional_directions(index: Adjacency, num_relations: int) -> np.ndarray:
    r"""Of each relation and its inverse, the one with more sources, which
    therefore has fewer targets for each."""
    sources = np.bincount(index.relation, minlength=num_relations)
    return np.arange(0, num_relations, 2) + (sources[1::2] > sources[::2])


def mine_rules(
    paths: WeightedFacts,
    directions: np.ndarray,
    seed: int,
    effort: float = 1.0,
    use_links: bool = True,
) -> Rules:
    r"""Mines the rules of each of the functional ``directions``.

    A rule's cases are the pairs that its body joins, among the sources that
    have some fact of that direction. This is the partial completeness
    assumption: about the other sources, the graph may simply say nothing.
    """
    index = paths.facts
    sizes = np.bincount(
        index.relation, index.slot_size, minlength=1 + directions.max()
    )[directions]
    shares = np.sqrt(sizes) / max(1, np.sqrt(sizes).sum())

    def mine(relation: int, share: float) -> list[np.ndarray]:
        rng = np.random.default_rng((seed, relation, 5))
        work = effort * _WORK_TO_COUNT * share
        bodies, *counts = _rules_of(paths, relation, work, use_links, rng)
        return [inverse_bodies(bodies) if relation % 2 else bodies, *counts]

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        mined = pool.map(mine, directions.tolist(), shares)
        parts = list(tracked(mined, 'Mining rules', len(directions)))
    ptr = offsets(np.array([len(bodies) for bodies, *_ in parts]))
    return Rules(ptr, *map(np.concatenate, zip(*parts, strict=True)))


def _rules_of(
    paths: WeightedFacts,
    relation: int,
    work: float,
    use_links: bool,
    rng: np.random.Generator,
) -> list[np.ndarray]:
    index = paths.facts
    counts = index.counts(relation)
    sources = rng.permutation(np.flatnonzero(counts))
    heads = sources[:_FACTS_TO_PROPOSE_FROM]
    tails = np.array(
        [rng.choice(index.tails(head, relation)) for head in heads], np.int64
    )
    bodies, priority = _propose(index, heads, relation, tails)
    if not use_links:
        priority[bodies[:, 1] == NO_HOP] = 0
    bodies = bodies[np.argsort(-priority)[: np.count_nonzero(priority)]]
    bodies = bodies[:_CANDIDATES]

    def count(
        bodies: np.ndarray, relation: int, sources: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        each = work / max(1, len(bodies))
        hits, cases, *rest = _count(paths, bodies, relation, sources, each)
        return hits, _pooled(hits), _pooled(cases), *rest

    hits, *pooled, num_facts, cost = count(bodies, relation, sources)
    *_, cost_back = count(
        inverse_bodies(bodies), relation ^ 1, tails[:_PILOT_SOURCES]
    )
    confidence = confidence_of(*pooled)
    # A rule's utility is the mean confidence that it gives to stated facts.
    utility = (hits * confidence).sum(axis=1) / num_facts.clip(min=1)
    utility *= confidence.max(axis=1, initial=0) >= 2 * MIN_CONFIDENCE
    bodies = bodies[_affordable(utility, (cost + cost_back) / 2)]
    return [bodies, *count(bodies, relation, sources)[1:3]]


class RuleCounts(NamedTuple):
    r"""A body's hits and cases at each level, and the share of the relation's
    facts that come with it. A costly body ``is_sampled``."""

    hits: np.ndarray
    cases: np.ndarray
    coverage: float
    is_sampled: bool


def count_rule(
    paths: WeightedFacts, body: tuple[int, ...], direction: int
) -> RuleCounts:
    r"""Takes a body from head to tail. Unlike in mining, every pair that it
    joins is a case, whether or not its source has the relation."""
    bodies = (
        inverse_bodies(np.array([body])) if direction % 2 else np.array([body])
    )
    counts = paths.facts.counts(direction)
    sources = np.flatnonzero(counts + paths.facts.counts(bodies[0, 0]))
    sources = np.random.default_rng(0).permutation(sources)
    hits, cases, total, cost = _count(
        paths, bodies, direction, sources, _WORK_TO_RECOUNT
    )
    is_sampled = bool(cost[0] * len(sources) > _WORK_TO_RECOUNT)
    return RuleCounts(
        hits[0], cases[0], hits.sum() / max(1, total[0]), is_sampled
    )


def _affordable(utility: np.ndarray, cost: np.ndarray) -> list[int]:
    r"""Greedily picks the rules with the most utility for their cost."""
    chosen: list[int] = []
    left = float(_WORK_TO_FIRE)
    for rule in np.argsort(-utility / (cost + _WORK_TO_FIRE / 4)):
        if utility[rule] > 0 and cost[rule] <= left:
            chosen.append(rule)
            left -= cost[rule]
    return chosen[:_MAX_RULES]


def _pooled(counts: np.ndarray) -> np.ndarray:
    r"""Adds to each level its two neighbours."""
    padded = np.pad(counts, ((0, 0), (1, 1)))
    return padded[:, :-2] + counts + padded[:, 2:]


@compiled(nogil=True)
def _count(
    paths: WeightedFacts,
    bodies: np.ndarray,
    relation: int,
    sources: np.ndarray,
    work: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    r"""Follows each body from sources until its ``work`` is spent. Returns
    its hits and cases, those sources' facts, and its work per source."""
    hits = np.zeros((len(bodies), NUM_LEVELS), np.int64)
    cases = np.zeros((len(bodies), NUM_LEVELS), np.int64)
    num_facts, cost = np.zeros(len(bodies)), np.zeros(len(bodies))
    weights, nodes = workspace(paths.facts)
    for rule in range(len(bodies)):
        spent, taken = 0, 0
        while taken < len(sources) and spent < work:
            source = sources[taken]
            found, read = follow(paths, source, bodies[rule], weights, nodes)
            start, end = find_slot(paths.facts, source, relation)
            for edge in range(start, end):
                strength = weights[0, paths.facts.tail[edge]]
                if strength > 0:
                    hits[rule, round(level_of(strength))] += 1
            for place in range(found):
                target = nodes[0, place]
                strength, weights[0, target] = weights[0, target], 0.0
                if strength > 0:
                    cases[rule, round(level_of(strength))] += 1
            num_facts[rule] += end - start
            spent, taken = spent + 8 + read + 2 * found, taken + 1
        cost[rule] = spent / max(1, taken)
    return hits, cases, num_facts, cost


@compiled(nogil=True)
def _propose(
    index: Adjacency, heads: np.ndarray, relation: int, tails: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    r"""Lists the bodies that join some of these facts' ends. A body's priority
    grows with the chance that a random walk along them finds the tail."""
    node_ptr, slot_ptr, tail = index.node_ptr, index.slot_ptr, index.tail
    base = index.relation.max() + 2
    priority: dict[int, float] = {0: 0.0}
    is_near = np.full(len(node_ptr), -1)
    for fact in range(len(heads)):
        head, end = heads[fact], tails[fact]
        if head == end:
            continue
        is_near[
            tail[slot_ptr[node_ptr[end]] : slot_ptr[node_ptr[end + 1]]]
        ] = fact
        chances: dict[int, float] = {0: 0.0}
        # A walk is its last entity, its body as digits, and its chance.
        walks = [(head, 0, 1.0)]
        for length in range(MAX_LENGTH):
            longer = walks[:0]
            for node, key, chance in walks:
                for slot in range(node_ptr[node], node_ptr[node + 1]):
                    start, stop = slot_ptr[slot], slot_ptr[slot + 1]
                    body = key + base**length * (index.relation[slot] + 1)
                    each = chance / (stop - start)
                    if is_near[node] == fact:
                        at = start + np.searchsorted(tail[start:stop], end)
                        if at < stop and tail[at] == end:
                            chances[body] = chances.get(body, 0.0) + each
                    if length == MAX_LENGTH - 1:
                        continue
                    stride = 1 + (stop - start) // (64 if length else 8)
                    for edge in range(start + fact % stride, stop, stride):
                        other = np.int64(tail[edge])
                        may_lead = length == 0 or is_near[other] == fact
                        if may_lead and other not in (head, end, node):
                            longer.append((other, body, each * stride))
            walks = longer
        for body, chance in chances.items():
            priority[body] = priority.get(body, 0.0) + np.sqrt(chance)

    priority[relation + 1] = 0.0  # A relation is no rule for itself.
    bodies = np.empty((len(priority), MAX_LENGTH), np.int64)
    values = np.empty(len(priority))
    for row, (body, value) in enumerate(priority.items()):
        values[row] = value
        for hop in range(MAX_LENGTH):
            bodies[row, hop] = body // base**hop % base - 1
    return bodies, values
