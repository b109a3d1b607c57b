r"""Finds each relation's rules, and counts how often they hold."""

from typing import NamedTuple

import numpy as np

from .._compiled import compiled
from .._ragged import Ragged, offsets
from .._threads import interleaved, on_threads
from ..graph import Adjacency, find_slot
from ._paths import (
    WeightedFacts,
    follow,
    inverse_bodies,
    workspace,
)
from ._proposals import propose
from ._rules import MIN_CONFIDENCE, NUM_LEVELS, Rules, confidence_of, level_of

_FACTS_TO_PROPOSE_FROM, _MAX_RULES = 200, 40
# A body with one hit may hold only for the fact that it was proposed from.
_MIN_HITS = 2
# Work is measured in facts read. Firing all of a relation's rules may take
# this much for an average source.
_WORK_TO_FIRE = 40_000
# Counting the candidates of all relations may take this much, and so may
# counting the rules that are kept.
_WORK_TO_COUNT = 6e8
# Proposing the candidates of all relations may take this much.
_WORK_TO_PROPOSE = 1.5e9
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
    index, rng = paths.facts, np.random.default_rng((seed, 5))
    slots = _shuffled_slots(index, directions, rng)
    sources = Ragged(index.slot_head[slots.values], slots.ptr)
    owner = np.arange(len(directions)).repeat(slots.counts)
    sizes = index.slot_size[slots.values]
    shares = np.sqrt(np.bincount(owner, sizes, len(directions)))
    shares *= effort / max(1, shares.sum())
    # Each source stands for one of its facts.
    drawn = index.slot_ptr[slots.values] + rng.integers(sizes)
    tails = Ragged(index.tail[drawn].astype(np.int64), slots.ptr)
    bodies, owner = propose(
        index,
        _first(sources, _FACTS_TO_PROPOSE_FROM),
        _first(tails, _FACTS_TO_PROPOSE_FROM),
        directions,
        _WORK_TO_PROPOSE * shares,
        use_links,
    )

    def count(
        bodies: np.ndarray, owner: np.ndarray, sources: Ragged, end: int = 0
    ) -> list[np.ndarray]:
        work = _WORK_TO_COUNT * shares[owner] / np.bincount(owner)[owner]
        relation = directions[owner] ^ end
        return _counts(paths, bodies, relation, sources, owner, work)

    hits, cases, num_facts, cost = count(bodies, owner, sources)
    is_found = hits.sum(axis=1) >= _MIN_HITS
    bodies, owner, hits, cases, num_facts, cost = (
        x[is_found] for x in (bodies, owner, hits, cases, num_facts, cost)
    )
    *_, cost_back = count(
        inverse_bodies(bodies), owner, _first(tails, _PILOT_SOURCES), 1
    )
    confidence = confidence_of(_pooled(hits), _pooled(cases))
    # A rule's utility is the mean confidence that it gives to stated facts.
    utility = (hits * confidence).sum(axis=1) / num_facts.clip(min=1)
    utility *= confidence.max(axis=1, initial=0) >= 2 * MIN_CONFIDENCE
    kept = _affordable(owner, utility, (cost + cost_back) / 2)
    bodies, owner = bodies[kept], owner[kept]
    hits, cases, *_ = count(bodies, owner, sources)
    is_inverse = directions[owner] % 2 == 1
    bodies[is_inverse] = inverse_bodies(bodies[is_inverse])
    ptr = offsets(np.bincount(owner, minlength=len(directions)))
    return Rules(ptr, bodies, _pooled(hits), _pooled(cases))


def _shuffled_slots(
    index: Adjacency, relations: np.ndarray, rng: np.random.Generator
) -> Ragged:
    r"""The slots of each of some sorted relations, in a random order."""
    slots = rng.permutation(np.flatnonzero(np.isin(index.relation, relations)))
    slots = slots[np.argsort(index.relation[slots], stable=True)]
    starts = np.searchsorted(index.relation[slots], relations)
    return Ragged(slots, np.append(starts, len(slots)))


def _first(rows: Ragged, count: int) -> Ragged:
    place = np.arange(len(rows.values)) - rows.ptr[:-1].repeat(rows.counts)
    return rows.where(place < count)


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
    has = paths.facts.relation
    slots = np.flatnonzero((has == direction) | (has == int(bodies[0, 0])))
    sources = paths.facts.slots(slots)[:, 0]
    sources = sources[np.diff(sources, prepend=-1) > 0]
    sources = np.random.default_rng(0).permutation(sources)
    hits, cases, total, cost = _counts(
        paths,
        bodies,
        np.array([direction]),
        Ragged(sources, np.array([0, len(sources)])),
        np.zeros(1, np.int64),
        np.array([_WORK_TO_RECOUNT]),
    )
    is_sampled = bool(cost[0] * len(sources) > _WORK_TO_RECOUNT)
    return RuleCounts(
        hits[0], cases[0], hits.sum() / max(1, total[0]), is_sampled
    )


def _affordable(
    owner: np.ndarray, utility: np.ndarray, cost: np.ndarray
) -> np.ndarray:
    r"""Greedily picks each relation's rules with the most utility for their
    cost."""
    order = np.lexsort((-utility / (cost + _WORK_TO_FIRE / 4), owner))
    chosen, current, count, left = [], -1, 0, 0.0
    for rule in order[utility[order] > 0].tolist():
        if owner[rule] != current:
            current, count, left = owner[rule], 0, _WORK_TO_FIRE
        if cost[rule] <= left and count < _MAX_RULES:
            chosen.append(rule)
            count, left = count + 1, left - cost[rule]
    return np.array(chosen, np.int64)


def _pooled(counts: np.ndarray) -> np.ndarray:
    r"""Adds to each level its two neighbours."""
    padded = np.pad(counts, ((0, 0), (1, 1)))
    return padded[:, :-2] + counts + padded[:, 2:]


def _counts(
    paths: WeightedFacts,
    bodies: np.ndarray,
    relation: np.ndarray,
    sources: Ragged,
    owner: np.ndarray,
    work: np.ndarray,
) -> list[np.ndarray]:
    r"""Follows each body from the ``sources`` of its ``owner`` until its
    ``work`` is spent. Returns its hits and cases, those sources' facts, and
    its work per source."""
    levels = np.zeros((2, len(bodies), NUM_LEVELS), np.int64)
    results = [*levels, *np.zeros((2, len(bodies)))]
    spans = np.column_stack([sources.ptr[owner], sources.ptr[owner + 1]])
    rules = np.ascontiguousarray(bodies), relation, spans, work

    def count(rows: np.ndarray) -> None:
        space = workspace(paths.facts)
        _count(paths, rows, *rules, sources.values, *space, *results)

    on_threads(count, interleaved(len(bodies), 2))
    return results


@compiled(nogil=True, allocates=False)
def _count(
    paths: WeightedFacts,
    rows: np.ndarray,
    bodies: np.ndarray,
    relations: np.ndarray,
    spans: np.ndarray,
    work: np.ndarray,
    sources: np.ndarray,
    weights: np.ndarray,
    nodes: np.ndarray,
    hits: np.ndarray,
    cases: np.ndarray,
    num_facts: np.ndarray,
    cost: np.ndarray,
) -> None:
    for rule in rows:
        spent, taken, first = 0, 0, spans[rule, 0]
        while first + taken < spans[rule, 1] and spent < work[rule]:
            source, relation = sources[first + taken], relations[rule]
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
