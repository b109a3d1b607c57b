r"""Notices a reasoner that has learned or reads what it is asked to rank."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..datasets import QueryDataset
from ..graph import (
    Adjacency,
    KnowledgeGraph,
    are_among,
    exact_answers,
    graph_inputs,
    trained_on,
)
from ..loader import Queries, gather
from ..query import AnsweredQueries, Operator, to_answered

_CHECKED_QUERIES = 1000


def graph_of(reasoner: Any, queries: Queries) -> KnowledgeGraph | None:
    r"""The graph that the queries ask about, if anything tells."""
    for holder in (queries, reasoner):
        if isinstance(graph := getattr(holder, 'graph', None), KnowledgeGraph):
            return graph
    graph = trained_on(reasoner)
    if graph is None or any(
        edges.adjacency is not graph.adjacency(edges.split or 'train')
        for edges in graph_inputs(reasoner)
    ):
        return None
    return graph


def spot_check(queries: Queries, num_nodes: int) -> AnsweredQueries:
    r"""Evenly spread queries that can be answered on a graph of this size.
    Ranking says what is wrong with any others."""
    if len(queries) > 0:
        rows = np.linspace(0, len(queries) - 1, _CHECKED_QUERIES).astype(int)
        answered = to_answered(gather(queries, np.unique(rows).tolist()))
        answered = answered.take(np.flatnonzero(~answered.queries.has_numbers))
        arrays, answers, _ = answered
        arrays.parents()
        anchors = arrays.arg[arrays.op == Operator.ANCHOR]
        ids = np.append(answers.values, anchors)
        if ((ids >= 0) & (ids < num_nodes)).all():
            return answered
    return AnsweredQueries.concat([])


def leaked_split(
    reasoner: Any, queries: Queries, allow_leak: bool
) -> str | None:
    r"""Returns the last split of the facts that give the reasoner answers
    away, and raises instead unless that is allowed."""
    checked: dict[int, AnsweredQueries] = {}
    for split, facts, reason in _known_facts(reasoner, queries):
        size = facts.num_nodes
        checked[size] = checked.get(size) or spot_check(queries, size)
        if not _prove_answers(facts, checked[size]):
            continue
        if allow_leak:
            return split
        raise ValueError(
            f'{reason}. To rank them all the same, pass allow_leak=True'
        )
    return None


def _known_facts(
    reasoner: Any, queries: Queries
) -> Iterator[tuple[str, Adjacency, str]]:
    r"""Yields facts with their last split, and what it means if they prove the
    answers."""
    read = [
        (edges.split or 'train', edges.adjacency)
        for edges in graph_inputs(reasoner)
        if edges.adjacency is not None
    ]
    if getattr(reasoner, 'reads_facts', False):
        read.append((reasoner.split, reasoner.graph.adjacency(reasoner.split)))
    for split, facts in read:
        if split != 'train':
            yield (
                split,
                facts,
                f'The reasoner reads the {split} facts, which state the '
                f"answers to rank: make it with split='train'",
            )
    learned = trained_on(reasoner)
    if isinstance(queries, QueryDataset):
        yield (
            'train',
            queries.graph.adjacency('train'),
            'The train facts state the answers to rank, so the figures would '
            'say nothing about missing facts: make the queries with '
            "split='test'",
        )
    graph = graph_of(reasoner, queries)
    known = [facts for split, facts in read if split == 'train']
    if learned is not None and graph is not None:
        if learned.entities == graph.entities:
            known.append(learned.adjacency('train'))
        elif learned.num_nodes == graph.num_nodes and not graph_inputs(
            reasoner
        ):
            raise ValueError(
                'The model was trained on another graph, whose ids stand for '
                'other entities than those of the queries'
            )
    for facts in known:
        yield (
            'train',
            facts,
            'The model was trained on, or reads, facts that state the answers '
            'to rank: take held-out queries of its own split, as from '
            "run.dataset('test') or with the seed that it was trained with",
        )


def _prove_answers(facts: Adjacency, answered: AnsweredQueries) -> bool:
    arrays, answers, _ = answered
    if arrays.size == 0:
        return False
    stated = exact_answers(facts, arrays)
    is_stated = are_among(answers, stated, facts.num_nodes)
    is_proven = answers.where(is_stated).counts > 0
    # With a negation, fewer facts can give more answers, now and then.
    is_plain = ~arrays.contain(Operator.NEGATION)
    return bool(is_proven[is_plain].any() or is_proven.mean() > 0.5)
