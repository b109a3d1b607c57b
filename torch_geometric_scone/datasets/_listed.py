r"""Answers for queries that a user lists."""

import copy
from collections.abc import Iterable, Sequence

import numpy as np
import torch

from .._ragged import Ragged, offsets
from ..graph import (
    SPLITS,
    KnowledgeGraph,
    answer_for_split,
    are_among,
    exact_answers,
    other_answers,
)
from ..query import (
    AnsweredQueries,
    Operator,
    Query,
    QueryArrays,
    check_ids,
    one_query,
)


def answer_listed(
    graph: KnowledgeGraph, queries: Iterable[Query | str], split: str | None
) -> tuple[AnsweredQueries, str]:
    r"""Also returns the split, which by default is that of the carried
    answers, or else the train split."""
    listed = [graph.parse(q) if isinstance(q, str) else q for q in queries]
    if any(query.limit is not None for query in listed):
        raise ValueError('A query with a LIMIT cannot be part of a data set')
    arrays = QueryArrays.concat(list(map(one_query, listed)))
    arrays.check(graph.num_nodes, graph.num_relations)
    has_answers = {'answer' in query for query in listed}
    if len(has_answers) > 1:
        raise ValueError("Either all queries carry an 'answer', or none does")
    if True in has_answers:
        answers = _ragged([q.answer for q in listed], graph.num_nodes)
        split = split or split_of(
            graph, AnsweredQueries.plain(arrays, answers)
        )
        split = split or 'test'
        others = other_answers(graph, split, arrays, answers)
        easy = [
            q.get('easy_answer', others.row(i)) for i, q in enumerate(listed)
        ]
        answered = AnsweredQueries(
            arrays, answers, _ragged(easy, graph.num_nodes)
        )
    else:
        split = split or 'train'
        answered = answer_for_split(graph, split, arrays)
    if len(unanswered := np.flatnonzero(answered.answers.counts == 0)) > 0:
        raise ValueError(
            f'{len(unanswered):,} of the queries have no answer to learn or '
            f'rank in the {split} split. The first is number {unanswered[0]}'
        )
    return answered, split


def split_of(graph: KnowledgeGraph, answered: AnsweredQueries) -> str | None:
    r"""The first split whose facts, with the earlier ones, give all
    answers."""
    # An answer of a negation may hold in one split and not in a later one, so
    # the queries without a negation decide, if there are any.
    plain = np.flatnonzero(~answered.queries.contain(Operator.NEGATION))
    queries, answers, _ = answered.take(plain) if len(plain) > 0 else answered
    for split in SPLITS if queries.size > 0 else ():
        true = exact_answers(graph.adjacency(split), queries)
        if are_among(answers, true, graph.num_nodes).all():
            return split
    return None


def with_easy_answers(
    graph: KnowledgeGraph | None, queries: Sequence[Query]
) -> Sequence[Query]:
    r"""Gives the queries that carry only an ``answer`` their other answers in
    the graph, which would otherwise count against a model."""
    rows = [
        row
        for row, query in enumerate(queries)
        if 'answer' in query and 'easy_answer' not in query
    ]
    if not rows:
        return queries
    if graph is None:
        raise ValueError(
            "The queries have no 'easy_answer', so their other answers cannot "
            'be filtered: pass QueryDataset.from_queries(graph, queries)'
        )
    completed = list(map(copy.copy, queries))
    answered, _ = answer_listed(graph, [completed[row] for row in rows], None)
    for number, row in enumerate(rows):
        easy = torch.from_numpy(answered.easy_answers.row(number)).long()
        completed[row].num_answers = torch.tensor([len(queries[row].answer)])
        completed[row].easy_answer = easy
        completed[row].num_easy_answers = torch.tensor([len(easy)])
    return completed


def _ragged(rows: Iterable[object], num_nodes: int) -> Ragged:
    ids = [np.unique(torch.as_tensor(row).cpu().long()) for row in rows]
    values = np.concatenate(ids)
    check_ids(values, num_nodes, 'Entity')
    counts = np.array(list(map(len, ids)))
    return Ragged(values.astype(np.int32), offsets(counts))
