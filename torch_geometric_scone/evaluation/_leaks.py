r"""Notices a reasoner that has learned or reads what it is asked to rank."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, cast

import numpy as np
from torch import Tensor
from torch.nn import Module, ModuleList
from torch.nn.modules.module import register_module_forward_pre_hook

from ..datasets import QueryDataset
from ..graph import (
    Adjacency,
    KnowledgeGraph,
    are_among,
    exact_answers,
    graph_inputs,
    learned_by,
)
from ..loader import Queries, gather
from ..query import AnsweredQueries, Operator, Query, to_answered

_CHECKED_QUERIES = 1000

_READS = (
    'The reasoner reads the {} facts, which state the answers to rank: make '
    "it with split='train'"
)
_TRAIN_QUERIES = (
    'The train facts state the answers to rank, so the figures would say '
    "nothing about missing facts: make the queries with split='test'"
)
_OTHER_SPLIT = (
    'The model was trained on, or reads, facts that state the answers to '
    'rank: take held-out queries of its own split, as from '
    "run.dataset('test') or with the seed that it was trained with"
)
_LEARNED = (
    "The model's loader was given {} queries, so it may have learned them"
)


def graph_of(reasoner: Any, queries: Queries) -> KnowledgeGraph | None:
    r"""The graph that the queries ask about, if anything tells."""
    for holder in (queries, reasoner):
        if isinstance(graph := getattr(holder, 'graph', None), KnowledgeGraph):
            return graph
    graph = next((learned.graph for learned in learned_by(reasoner)), None)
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


class Watched:
    r"""A function may hide any models and reasoners. This finds those that its
    first call runs, and checks them before it returns the scores."""

    def __init__(
        self,
        function: Callable[[Query], Tensor],
        check: Callable[[Module], object],
    ) -> None:
        self.function, self.check, self.is_checked = function, check, False

    def __call__(self, query: Query) -> Tensor:
        if self.is_checked:
            return self.function(query)
        called: dict[Module, None] = {}
        with register_module_forward_pre_hook(
            lambda m, _: called.setdefault(m)
        ):
            scores = self.function(query)
        self.check(ModuleList(called))
        self.is_checked = True
        return scores


def _known_facts(
    reasoner: Any, queries: Queries
) -> Iterator[tuple[str, Adjacency, str]]:
    r"""Yields facts with their last split, and what it means if they prove the
    answers."""
    inputs = graph_inputs(reasoner)
    read = [(x.split or 'train', x.adjacency) for x in inputs if x.adjacency]
    parts = reasoner.modules() if isinstance(reasoner, Module) else [reasoner]
    for part in cast(Iterable[Any], parts):
        if getattr(part, 'reads_facts', False):
            read.append((part.split, part.graph.adjacency(part.split)))
    for split, facts in read:
        if split != 'train':
            yield split, facts, _READS.format(split)
    if isinstance(queries, QueryDataset):
        yield 'train', queries.graph.adjacency('train'), _TRAIN_QUERIES
    for split, facts in read:
        if split == 'train':
            yield split, facts, _OTHER_SPLIT
    asked = graph_of(reasoner, queries)
    for graph, split in learned_by(reasoner):
        if asked is not None and _have_same_ids(graph, asked, bool(inputs)):
            reason = (
                _OTHER_SPLIT if split == 'train' else _LEARNED.format(split)
            )
            yield split, graph.adjacency(split), reason


def _have_same_ids(
    learned: KnowledgeGraph, asked: KnowledgeGraph, reads_graph: bool
) -> bool:
    r"""Only a model that reads its graph may be asked about another."""
    names = [(graph.entities, graph.relations) for graph in (learned, asked)]
    if names[0] != names[1]:
        if not reads_graph and learned.num_nodes == asked.num_nodes:
            raise ValueError(
                'The model was trained on another graph, whose ids stand for '
                'other entities or relations than those of the queries'
            )
        return False
    if not reads_graph:
        return True
    # Two graphs of numbered nodes may have the same names by chance.
    return (
        asked.adjacency('test').are_stated(learned.facts['train']).mean() > 0.5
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
