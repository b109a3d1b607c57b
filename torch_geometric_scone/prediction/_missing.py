r"""Estimates the share of each relation's true facts that a graph lacks.

Where a *pattern* nearly always holds, each missing fact leaves an exception.
So the share of exceptions is an upper bound on the share that is missing, and
equals it if the pattern is exact. Two kinds of pattern are counted: that all
entities of one kind have a value of a single-valued relation, and that a rule
holds. Relations whose bounds agree measure the graph as a whole, and the
others borrow that figure.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._ragged import offsets
from ..graph import Adjacency, KnowledgeGraph
from ..query import CLASS_RELATIONS, COMPLETE, SINGLE_VALUED, SYMMETRIC
from ._kinds import EntityKinds
from ._mining import count_rule
from ._paths import MAX_LENGTH, NO_HOP, WeightedFacts
from ._rules import NUM_LEVELS, Rules

# The share that is assumed where a graph holds no evidence.
ASSUMED = 0.1
# No count shows that nothing at all is missing.
_LEAST = 0.001
# A pattern counts if it has so many cases, explains this share of its
# relation's facts, and holds more often than not.
_MIN_CASES, _MIN_COVERAGE, _MAX_EXCEPTIONS = 20, 0.4, 0.5
_RULES_TO_COUNT, _ENOUGH_CASES = 3, 2000
# A relation is single-valued if at most this share of its slots has several.
_SEVERAL = 0.02
# The relations that agree must have this share of the facts.
_MIN_SUPPORT = 0.2
_MOST, _NEARLY, _ROUNDING = 0.8, 0.9, 1e-9


class Pattern(NamedTuple):
    r"""Either that the entities of some ``kinds`` have a value of a relation,
    or that the pairs which a rule's ``body`` joins have its fact."""

    exceptions: float
    cases: float
    kinds: np.ndarray | None = None
    body: tuple[int, ...] = ()

    @property
    def share(self) -> float:
        return self.exceptions / self.cases

    @property
    def bound(self) -> float:
        return _bound(self.exceptions, self.cases)


def _bound(exceptions: Any, cases: Any) -> Any:
    r"""About two standard errors above the share of exceptions."""
    return (np.sqrt(exceptions) + 1) ** 2 / cases


class MissingShares(NamedTuple):
    r"""The ``shares`` of the relations, and the ``overall`` one that most of
    them borrow. ``is_exact`` marks those whose ``patterns`` agree on it. If
    none does, it is only assumed."""

    overall: float
    shares: np.ndarray
    is_exact: np.ndarray
    patterns: dict[int, Pattern]

    @staticmethod
    def given(graph: KnowledgeGraph, share: float) -> 'MissingShares':
        ids = range(0, graph.num_relations, 2)
        is_complete = np.array(
            [graph.has_trait(r, COMPLETE) for r in ids], bool
        )
        shares = np.where(is_complete, 0.0, share)
        return MissingShares(share, shares, np.zeros_like(is_complete), {})


def single_directions(
    graph: KnowledgeGraph, index: Adjacency, functional: np.ndarray
) -> np.ndarray:
    r"""Takes the relations' functional directions, and returns for each the
    direction in which its slots take one value, or -1."""
    filled, several = (
        np.bincount(relations, minlength=graph.num_relations)[functional]
        for relations in (index.relation, index.relation[index.slot_size > 1])
    )
    is_single = (filled >= _MIN_CASES) & (several <= _SEVERAL * filled)
    is_declared = [graph.has_trait(r, SINGLE_VALUED) for r in functional]
    measured = np.where(is_single, functional, -1)
    return np.where(is_declared, functional & ~1, measured)


def fullest_kind(kinds: EntityKinds, relation: int) -> Pattern | None:
    r"""The kind in which the fewest members lack the relation. The pattern
    also names the kinds that are nearly as full."""
    listed = slice(*kinds.ptr[relation : relation + 2])
    ids, having = kinds.kind[listed], kinds.having[listed]
    sizes = kinds.size[ids]
    is_fit = (kinds.relation[ids] != relation) & (sizes >= _MIN_CASES)
    is_fit &= having >= _MIN_COVERAGE * kinds.size[relation]
    is_fit &= having > _MAX_EXCEPTIONS * sizes
    if not is_fit.any():
        return None
    ids, lacking, sizes = ids[is_fit], (sizes - having)[is_fit], sizes[is_fit]
    # Of kinds that are about as full, the largest is the least lucky.
    is_near = lacking / sizes <= _bound(lacking, sizes).min()
    best = np.argmax(sizes * is_near)
    is_alike = lacking / sizes <= lacking[best] / sizes[best] + _SEVERAL
    return Pattern(float(lacking[best]), float(sizes[best]), ids[is_alike])


def _rule_patterns(
    graph: KnowledgeGraph,
    paths: WeightedFacts,
    rules: Rules,
    direction: int,
    withheld: float,
) -> Iterator[Pattern]:
    place = rules.of_relation(direction)
    holds = rules.hits[place].sum(axis=1) / (
        rules.cases[place].sum(axis=1) + _MIN_CASES
    )
    for rule in np.argsort(-holds)[:_RULES_TO_COUNT]:
        body = tuple(rules.bodies[place][rule].tolist())
        is_mirror = body[:2] == (direction | 1, NO_HOP)
        if holds[rule] < 1 - _MAX_EXCEPTIONS or (
            is_mirror and graph.has_trait(direction, SYMMETRIC)
        ):
            continue
        counts = count_rule(paths, body, direction)
        hits, cases = counts.hits.sum(), counts.cases.sum()
        if body[1] == NO_HOP and graph.is_split_by_pair:
            hits *= 1 - withheld  # Such a split leaves no exception here.
        if counts.coverage >= _MIN_COVERAGE and cases >= _MIN_CASES:
            yield Pattern(float(cases - hits), float(cases), body=body)


def estimate_missing(
    graph: KnowledgeGraph,
    index: Adjacency,
    kinds: EntityKinds,
    paths: WeightedFacts,
    rules: Rules,
    directions: np.ndarray,
    withheld: float = 0.0,
) -> MissingShares:
    r"""``index``, ``kinds`` and ``paths`` lack the share ``withheld`` of the
    graph's facts, which is not counted as missing."""
    count, singles = (
        len(directions),
        single_directions(graph, index, directions),
    )
    exceptions, cases = np.ones((2, count))
    patterns = {}
    for number in np.flatnonzero(
        (singles >= 0) | (np.diff(rules.ptr) > 0)
    ).tolist():
        direction = int(directions[number])
        if singles[number] >= 0:
            found = list(filter(None, [fullest_kind(kinds, singles[number])]))
        else:
            found = list(
                _rule_patterns(graph, paths, rules, direction, withheld)
            )
        if found:
            patterns[number] = min(found, key=lambda p: p.bound)
            exceptions[number], cases[number] = patterns[number][:2]
    share, upper = exceptions / cases, _bound(exceptions, cases)
    lower = (np.sqrt(exceptions) - 1).clip(min=0) ** 2 / cases

    # A table's rows have their class however little else is known of them.
    may_lend = (cases > 1) & np.isin(
        graph.relations, CLASS_RELATIONS, invert=True
    )
    may_lend &= MissingShares.given(graph, ASSUMED).shares > 0
    sizes = kinds.num_facts[::2]
    overall, is_exact = ASSUMED, np.zeros(count, bool)
    for bound in np.sort(upper[may_lend]):
        agree = may_lend & (lower <= bound)
        if sizes[agree].sum() < _MIN_SUPPORT * sizes.sum():
            continue
        # One pattern alone may have many true exceptions. Of several, the
        # median is that of the exact ones.
        weights = np.sqrt(cases[agree].clip(max=_ENOUGH_CASES))
        middle = np.quantile(
            share[agree], 0.5, weights=weights, method='inverted_cdf'
        )
        agree &= lower <= middle + _LEAST
        pooled = np.average(
            share[agree], weights=cases[agree].clip(max=_ENOUGH_CASES)
        )
        pooled = max(_LEAST, 1 - (1 - pooled) / (1 - withheld))
        # An undirected edge that is stored twice shows nothing.
        are_copies = all(
            patterns[i].body[1:2] == (NO_HOP,)
            and share[i] <= withheld + _ROUNDING
            for i in np.flatnonzero(agree).tolist()
        )
        if are_copies and (
            agree.sum() <= 2 or sizes[agree].sum() > _MOST * sizes.sum()
        ):
            break
        # If many facts were missing at random, no pattern could have far
        # fewer exceptions than the others.
        is_near = agree & (upper >= _NEARLY * middle)
        are_alike = sizes[is_near].sum() >= _NEARLY * sizes[agree].sum()
        if pooled <= ASSUMED or (is_near.sum() > 1 and are_alike):
            overall, is_exact = float(pooled), agree
        break
    shares = MissingShares.given(graph, overall).shares
    own = np.where(upper < overall, share.clip(min=_LEAST), 1)
    return MissingShares(overall, np.minimum(shares, own), is_exact, patterns)


def exact_rules(estimate: MissingShares) -> tuple[Rules, np.ndarray]:
    r"""The rules whose exceptions are mostly missing facts. Also returns for
    each relation a share of those exceptions that surely are."""
    sure = np.zeros(len(estimate.shares), np.float32)
    for number, pattern in estimate.patterns.items():
        if (
            pattern.body
            and estimate.overall > _LEAST
            and estimate.is_exact.any()
        ):
            explained = estimate.shares[number] / max(_LEAST, pattern.share)
            sure[number] = min(1, explained) ** 2
    bodies = [estimate.patterns[i].body for i in np.flatnonzero(sure).tolist()]
    hits = np.ones((len(bodies), NUM_LEVELS), np.int64)
    rules = Rules(
        offsets((sure > 0).astype(np.int64)),
        np.array(bodies, np.int64).reshape(-1, MAX_LENGTH),
        hits,
        hits,
    )
    return rules, sure
