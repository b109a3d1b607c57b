r"""Finds the stated facts that break the graph's own schema.

An audit's network learns from facts with one end replaced, and seldom meets
one that is reversed or of the wrong class. Counting finds those.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ..graph import Adjacency, KnowledgeGraph
from ..query import CLASS_RELATIONS, split_iri
from ._missing import single_directions

# An end is out of place if its kind has at most this share of the relation's
# facts, and is this many times rarer there than in the whole graph.
_MAX_SHARE, _MIN_RARITY = 0.1, 8
# A relation with fewer facts shows no usual kind.
_MIN_FACTS = 20
_PSEUDO_COUNT, _FEW = 0.5, 0.03


class Misfits(NamedTuple):
    r"""For each fact: the log of how much likelier its ends are for a wrong
    fact than for a right one, or 0, and the reason."""

    log_ratio: np.ndarray
    reasons: dict[int, str]


def _kinds(
    graph: KnowledgeGraph, index: Adjacency
) -> tuple[sparse.csr_array, list[int]]:
    r"""Each entity's classes, if most have any, and else its relations. Also
    returns the relations that lead to those classes."""
    ids = [
        2 * i for i, n in enumerate(graph.relations) if n in CLASS_RELATIONS
    ]
    for relation in ids:
        if 2 * np.count_nonzero(index.counts(relation)) > graph.num_nodes:
            return index.matrix(relation), [relation]
    return index.incidence(graph.num_relations), []


def misplaced_ends(
    graph: KnowledgeGraph, index: Adjacency, facts: np.ndarray
) -> Misfits:
    kinds, by_class = _kinds(graph, index)
    weights = kinds.copy()
    if not by_class:
        weights.data = index.slot_size.astype(float)
    # How often each kind is at an end of the graph's facts.
    ends = facts[~np.isin(facts[:, 1], by_class), ::2].ravel()
    usual = (
        np.bincount(ends, minlength=graph.num_nodes)
        @ kinds
        / max(1, len(ends))
    )
    ratio, reasons = np.zeros((len(facts), 2)), {}
    for relation in np.setdiff1d(facts[:, 1], by_class).tolist():
        rows = np.flatnonzero(facts[:, 1] == relation)
        if len(rows) < _MIN_FACTS:
            continue
        words: dict[int, list[str]] = {}
        usual_kinds = []
        for side, end in enumerate(('head', 'tail')):
            of_facts = kinds[facts[rows, 2 * side]]
            counts = np.asarray(of_facts.sum(axis=0)).ravel()
            usual_kinds.append(counts > _MAX_SHARE * len(rows))
            share = (counts - 1 + _PSEUDO_COUNT) / len(rows)
            rarity = np.where(
                share <= _MAX_SHARE, usual / share.clip(min=1e-9), 0
            )
            # A class that is rare everywhere is out of place too, unless many
            # small classes make up the relation.
            is_rare = share <= _MAX_SHARE / _MIN_RARITY
            if by_class and counts[is_rare].sum() <= _FEW * len(rows) + 1:
                rarity = np.maximum(rarity, _MAX_SHARE / share.clip(min=1e-9))
            row = np.arange(len(rows)).repeat(np.diff(of_facts.indptr))
            # One usual class is enough. Without classes, most of an entity's
            # facts must be odd, or one wrong fact would taint its others.
            of_kinds = rarity[of_facts.indices]
            worst = np.zeros(len(rows))
            np.maximum.at(worst, row, of_kinds)
            weight = weights[facts[rows, 2 * side]].data
            odd = np.bincount(
                row, weight * (of_kinds >= _MIN_RARITY), len(rows)
            )
            total = np.bincount(row, weight, len(rows))
            worst *= odd == total if by_class else 2 * odd > total
            for at in np.flatnonzero(worst >= _MIN_RARITY):
                own = of_facts[[at]].indices
                kind = own[rarity[own].argmax()]
                ratio[rows[at], side] = np.log(worst[at])
                words.setdefault(rows[at], []).append(
                    f'its {end} {_kind_words(graph, kind, bool(by_class))}, '
                    f'as in only '
                    f'{counts[kind]:,.0f} of the {len(rows):,} such facts'
                )
        for fact, parts in words.items():
            fits_back = all(
                is_usual[kinds[[entity]].indices].any()
                for is_usual, entity in zip(
                    usual_kinds[::-1], facts[fact, ::2], strict=True
                )
            )
            start = (
                'It seems reversed'
                if fits_back and len(parts) == 2
                else 'It is out of place'
            )
            reasons[int(fact)] = f'{start}: {", and ".join(parts)}.'
    return Misfits(ratio.sum(axis=1), reasons)


def _kind_words(graph: KnowledgeGraph, kind: int, is_class: bool) -> str:
    if is_class:
        name = graph.entities[kind]
        return f'has the class {graph.labels.get(name, split_iri(name)[1])}'
    end = 'tail' if kind % 2 else 'head'
    return f'is also the {end} of {graph.relations[kind // 2]}'


def second_values(
    graph: KnowledgeGraph,
    index: Adjacency,
    facts: np.ndarray,
    directions: np.ndarray,
) -> list[np.ndarray]:
    r"""The rows of each group of facts that share a slot for one value."""
    groups = []
    singles = single_directions(graph, index, directions)
    for direction in singles[singles >= 0].tolist():
        rows = np.flatnonzero(facts[:, 1] == direction & ~1)
        source = facts[rows, 2 * (direction % 2)]
        is_several = index.counts(direction)[source] > 1
        places = (
            pd.Series(source[is_several]).groupby(source[is_several]).indices
        )
        rows = rows[is_several]
        groups += [rows[each] for each in places.values()]
    return groups
